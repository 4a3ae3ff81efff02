// Fantasy runs the workload on charm.land/fantasy.
package main

import (
	"context"

	"charm.land/fantasy"
	"charm.land/fantasy/providers/openai"

	"github.com/heddle/heddle/bench/compare/workload"
)

func main() { workload.Main(setUp) }

func setUp(ctx context.Context, job workload.Job) (workload.RunFunc, error) {
	provider, err := openai.New(openai.WithBaseURL(job.URL), openai.WithAPIKey("none"), openai.WithHTTPClient(workload.Client))
	if err != nil {
		return nil, err
	}
	model, err := provider.LanguageModel(ctx, workload.Model)
	if err != nil {
		return nil, err
	}
	lookup := fantasy.NewAgentTool(workload.ToolName, workload.ToolDescription,
		func(_ context.Context, in workload.Arguments, _ fantasy.ToolCall) (fantasy.ToolResponse, error) {
			return fantasy.NewTextResponse(job.Lookup(in)), nil
		})
	agent := fantasy.NewAgent(model, fantasy.WithSystemPrompt(workload.Instruction), fantasy.WithTools(lookup))
	return func(ctx context.Context, onText func(string)) error {
		_, err := agent.Stream(ctx, fantasy.AgentStreamCall{
			Prompt:      workload.Prompt,
			OnTextDelta: func(_, text string) error { onText(text); return nil },
		})
		return err
	}, nil
}
