package main

import (
	"context"
	"regexp"
	"slices"

	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

type ticket struct {
	Problem string `json:"problem" jsonschema:"what a person has to look into"`
}

// tickets is a plugin that passes problems on to people. It has a tool, durable
// data, a context source, and a hook that keeps card numbers out of the store.
func tickets() plugin.Plugin {
	var open plugin.Data[ticket]
	escalate := tool.New("open_ticket", "Pass a problem that you cannot solve to a person.",
		func(ctx context.Context, call *tool.Call, t ticket) (string, error) {
			// The call's key is the same on every attempt, so a repeat opens no second ticket.
			return "The ticket is open.", open.OwnedBy(call.SessionID).Put(ctx, call.SessionID+"/"+call.Key, t)
		})
	escalate.Idempotent = true

	return plugin.Plugin{
		Name: "tickets",
		Start: func(_ context.Context, host *plugin.Host) error {
			open = plugin.NewData[ticket](host, "open")
			return nil
		},
		Tools: []tool.Tool{escalate},
		Source: func(ctx context.Context, scope window.Scope) ([]window.Contribution, error) {
			shown := window.Contribution{Key: "open tickets", Optional: true}
			for entry, err := range open.List(ctx, scope.SessionID+"/") {
				if err != nil {
					return nil, err
				}
				shown.Text += "- " + entry.Value.Problem + "\n"
			}
			return []window.Contribution{shown}, nil
		},
		Hooks: []plugin.Hook{plugin.BeforeStore.Handle(hideCards)},
	}
}

var cardNumber = regexp.MustCompile(`\b\d(?:[ -]?\d){12,18}\b`)

func hideCards(_ context.Context, content plugin.Content) (plugin.Content, error) {
	content.Texts = slices.Clone(content.Texts)
	for i, text := range content.Texts {
		content.Texts[i] = cardNumber.ReplaceAllString(text, "[card number]")
	}
	return content, nil
}
