package subagent_test

import (
	"context"
	"fmt"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/toolkit/subagent"
)

func Example() {
	ctx, store := context.Background(), journal.NewMemory()
	researcher, _ := heddle.New(heddle.Options{
		ID: "researcher", Store: store,
		Model: heddletest.NewModel(heddletest.Say("Dune came out in 1965.")),
	})
	defer researcher.Close(ctx)

	agent, _ := heddle.New(heddle.Options{
		Store: store,
		Model: heddletest.NewModel(
			heddletest.Reply(heddletest.Call("research", `{"task":"When did Dune come out?"}`)),
			heddletest.Say("In 1965."),
		),
		Plugins: []plugin.Plugin{subagent.New(subagent.Child{Name: "research", Description: "Looks up facts.", Agent: researcher})},
	})
	defer agent.Close(ctx)

	session, _ := agent.Sessions().Open(ctx, "s1")
	run, _ := session.Prompt(ctx, heddle.Text("How old is Dune?"))
	for event := range run.Events(ctx) {
		if event.Type == heddle.EventCallEnded {
			fmt.Println(event.Call.Result.Text())
		}
	}
	// Output: Dune came out in 1965.
}
