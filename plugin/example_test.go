package plugin_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// A plugin with an action and durable data.
func Example() {
	type vote struct {
		For string `json:"for" jsonschema:"the candidate"`
	}
	var tally plugin.Data[int]
	votes := plugin.Plugin{
		Name: "votes",
		Start: func(_ context.Context, host *plugin.Host) error {
			tally = plugin.NewData[int](host, "tally")
			return nil
		},
		Actions: []plugin.Action{
			plugin.NewAction("cast", "Cast a vote.", func(ctx context.Context, v vote) (int, error) {
				return tally.Update(ctx, v.For, func(n *int) error { *n++; return nil })
			}),
		},
	}

	ctx := context.Background()
	agent, err := heddle.New(heddle.Options{Plugins: []plugin.Plugin{votes}})
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close(ctx)

	for _, payload := range []string{`{"for":"tea"}`, `{"for":"tea"}`, `{"for":7}`} {
		count, err := agent.Plugins().RunAction(ctx, "votes", "cast", []byte(payload))
		fmt.Printf("%q %v\n", count, errors.Is(err, plugin.ErrPayload))
	}
	// Output:
	// "1" false
	// "2" false
	// "" true
}

// A hook on one of the loop's points.
func ExampleGuard() {
	freeze := plugin.Plugin{Name: "freeze", Hooks: []plugin.Hook{
		plugin.ToolCall.Handle(func(_ context.Context, call *tool.Call) error {
			if call.Name == "deploy" {
				return errors.New("deploys are frozen until Monday")
			}
			return nil
		}),
	}}

	ctx := context.Background()
	agent, err := heddle.New(heddle.Options{Plugins: []plugin.Plugin{freeze}})
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close(ctx)

	fmt.Println(plugin.ToolCall.Run(ctx, agent.Plugins(), &tool.Call{Name: "deploy"}))
	fmt.Println(agent.Plugins().Guard(ctx, "tool.call", []byte(`{"name":"test"}`)))
	// Output:
	// plugin "freeze": tool.call: deploys are frozen until Monday
	// <nil>
}
