package files_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/files"
)

func Example() {
	dir, err := os.MkdirTemp("", "workspace")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	workspace, err := files.New(files.Options{Workspace: dir})
	if err != nil {
		log.Fatal(err)
	}

	// An agent takes workspace.Tools(), and shows this preview when it asks for approval.
	ctx := context.Background()
	call := &tool.Call{Arguments: []byte(`{"path": "notes.txt", "content": "Buy milk.\n"}`)}
	fmt.Print(workspace.Write().Preview(ctx, call))

	_, err = workspace.Read().Run(ctx, &tool.Call{Arguments: []byte(`{"path": "../secret"}`)})
	fmt.Println(err)
	// Output:
	// --- /dev/null
	// +++ b/notes.txt
	// @@ -0,0 +1 @@
	// +Buy milk.
	// ../secret is outside the workspace; give a path relative to it
}
