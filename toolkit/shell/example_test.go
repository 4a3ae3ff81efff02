//go:build unix

package shell_test

import (
	"context"
	"fmt"
	"log"

	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/shell"
)

func Example() {
	shell.Init() // first in main

	sh, err := shell.New(shell.Options{Workspace: ".", HideEnv: []string{"API_KEY"}})
	if err != nil {
		log.Fatal(err)
	}

	// An agent takes sh.Tool(), and makes this call once it is approved.
	result, err := sh.Tool().Run(context.Background(), &tool.Call{
		Arguments: []byte(`{"command": "echo region=$REGION key=$API_KEY"}`),
		Env:       map[string]string{"REGION": "eu", "API_KEY": "secret"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(result.Content[0].Text)
	// Output: region=eu key=
}

func ExampleByPrefix() {
	policy, err := shell.ByPrefix(tool.Confirm, map[string]tool.Permission{"git status": tool.Allow, "git push": tool.Deny})
	if err != nil {
		log.Fatal(err)
	}
	for _, command := range []string{"git status -s", "git status > notes", "git status && git push"} {
		permission, _ := policy(context.Background(), &tool.Call{Arguments: fmt.Appendf(nil, `{"command": %q}`, command)})
		fmt.Println(permission, command)
	}
	// Output:
	// allow git status -s
	// confirm git status > notes
	// deny git status && git push
}
