package skills_test

import (
	"context"
	"fmt"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/toolkit/skills"
)

func Example() {
	ctx := context.Background()
	model := heddletest.NewModel(
		heddletest.Reply(heddletest.Call("skill_load", `{"name": "release"}`)),
		heddletest.Say("I will run the tests first."),
	)
	agent, _ := heddle.New(heddle.Options{Model: model, Plugins: []plugin.Plugin{skills.New("testdata")}})
	defer agent.Close(ctx)
	session, _ := agent.Sessions().Open(ctx, "s1")
	run, _ := session.Prompt(ctx, heddle.Text("Publish 1.2"))
	_, _ = run.Wait(ctx)

	request := model.Requests()[1]
	fmt.Println(request.System)
	fmt.Println(request.Messages[2].Parts[0].Result.Text())
	// Output:
	// Skills are instructions for particular tasks. When a task fits one, load it with skill_load before you begin.
	// - release: Cut a release. Use it when asked to tag or publish a version.
	// Run the tests, then tag the commit.
}
