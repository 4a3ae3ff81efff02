package goal_test

import (
	"context"
	"fmt"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/toolkit/goal"
)

func Example() {
	ctx := context.Background()
	agent, _ := heddle.New(heddle.Options{
		Model: heddletest.NewModel(
			heddletest.Say("Two tests still fail."),
			heddletest.Reply(heddletest.Call("goal_report", `{"status":"complete","summary":"All tests pass."}`)),
			heddletest.Say("The build is green."),
		),
		Plugins: []plugin.Plugin{goal.New(goal.Limits{})},
	})
	defer agent.Close(ctx)
	session, _ := agent.Sessions().Open(ctx, "s1")

	control := goal.Of(agent.Plugins(), session.ID())
	g, _ := control.Set(ctx, "Make the build green.", goal.Limits{MaxRounds: 5})
	for g.State == goal.Active {
		time.Sleep(10 * time.Millisecond)
		g, _ = control.Status(ctx)
	}
	fmt.Println(g.State, "in round", g.Rounds, "-", g.Reason)
	// Output: complete in round 2 - All tests pass.
}
