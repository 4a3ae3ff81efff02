package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/transcript"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/window"
)

const sessionID = "replay"

// outcome is what one policy made of one transcript.
type outcome struct {
	bill
	summaries int
}

// snapshot is about 200 tokens that differ at every step.
func snapshot(step int) []window.Contribution {
	var text strings.Builder
	for i := range 10 {
		fmt.Fprintf(&text, "tab %d: src/module_%d.ts, cursor at line %d\n", i, (step+i)%23, step*7+i)
	}
	return []window.Contribution{{Key: "editor", Text: text.String()}}
}

// replay plays a transcript through the runtime, into a store.
func replay(ctx context.Context, c *counter, trace *transcript.Trace, budget window.Budget, store journal.Store) (outcome, error) {
	m := &meter{counter: c, next: trace.Replies()}
	agent, err := heddle.New(heddle.Options{
		Model: m, Instruction: trace.System, Tools: trace.Tools(), Budget: budget, Store: store,
		Sources: []window.Source{func(_ context.Context, scope window.Scope) ([]window.Contribution, error) {
			return snapshot(scope.Step), nil
		}},
		// The recording goes on where these would end a run.
		DisableGuard: true, Limits: heddle.Limits{Steps: len(trace.Messages)},
	})
	if err != nil {
		return outcome{}, err
	}
	defer func() { _ = agent.Close(ctx) }()
	session, err := agent.Sessions().Open(ctx, sessionID)
	if err != nil {
		return outcome{}, err
	}
	for i, prompt := range trace.Prompts() {
		run, err := session.Prompt(ctx, heddle.Text(prompt))
		if err == nil {
			_, err = run.Wait(ctx)
		}
		if err != nil {
			return outcome{}, fmt.Errorf("prompt %d: %w", i, err)
		}
	}
	result := outcome{bill: m.bill}
	for e, err := range session.Timeline(ctx, 0) {
		if err != nil {
			return outcome{}, err
		}
		if e.Type == heddle.EventCompactionCompleted {
			result.summaries++
		}
	}
	return result, nil
}
