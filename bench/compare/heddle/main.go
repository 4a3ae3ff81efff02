// Heddle runs the workload through the public API. Its settings are the
// defaults, but for a step limit and a budget so high that nothing is trimmed.
package main

import (
	"context"
	"path/filepath"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/bench/compare/workload"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/store/sqlite"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

func main() { workload.Main(setUp) }

func setUp(ctx context.Context, job workload.Job) (_ workload.RunFunc, err error) {
	lookup := tool.New(workload.ToolName, workload.ToolDescription,
		func(_ context.Context, _ *tool.Call, in workload.Arguments) (string, error) {
			return job.Lookup(in), nil
		})
	opts := heddle.Options{
		Model: openai.New(openai.Options{Model: workload.Model, BaseURL: job.URL}), Instruction: workload.Instruction, Tools: []tool.Tool{lookup},
		Limits: heddle.Limits{Steps: job.Steps}, Budget: window.Budget{InputTokens: 100_000_000},
	}
	if job.Dir != "" {
		if opts.Store, err = sqlite.Open(ctx, filepath.Join(job.Dir, "bench.db"), sqlite.Options{}); err != nil {
			return nil, err
		}
	}
	agent, err := heddle.New(opts)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, onText func(string)) error {
		session, err := agent.Sessions().Create(ctx, heddle.SessionOptions{})
		if err != nil {
			return err
		}
		run, err := session.Prompt(ctx, heddle.Text(workload.Prompt))
		if err != nil {
			return err
		}
		for event, err := range run.Events(ctx) {
			if err != nil {
				return err
			}
			if event.Type == heddle.EventText {
				onText(event.Text)
			}
		}
		_, err = run.Wait(ctx)
		return err
	}, nil
}
