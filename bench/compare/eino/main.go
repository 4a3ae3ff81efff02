// Eino runs the workload on Eino's ADK.
package main

import (
	"context"
	"errors"
	"io"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"

	"github.com/heddle/heddle/bench/compare/workload"
)

func main() { workload.Main(setUp) }

func setUp(ctx context.Context, job workload.Job) (workload.RunFunc, error) {
	model, err := openai.NewChatModel(ctx, &openai.ChatModelConfig{BaseURL: job.URL, APIKey: "none", Model: workload.Model, HTTPClient: workload.Client})
	if err != nil {
		return nil, err
	}
	lookup, err := utils.InferTool(workload.ToolName, workload.ToolDescription,
		func(_ context.Context, in workload.Arguments) (string, error) { return job.Lookup(in), nil })
	if err != nil {
		return nil, err
	}
	agent, err := adk.NewChatModelAgent(ctx, &adk.ChatModelAgentConfig{
		Name: "bench", Description: "bench", Instruction: workload.Instruction, Model: model, MaxIterations: job.Steps + 1,
		ToolsConfig: adk.ToolsConfig{ToolsNodeConfig: compose.ToolsNodeConfig{Tools: []tool.BaseTool{lookup}}},
	})
	if err != nil {
		return nil, err
	}
	runner := adk.NewRunner(ctx, adk.RunnerConfig{Agent: agent, EnableStreaming: true})
	return func(ctx context.Context, onText func(string)) error {
		events := runner.Query(ctx, workload.Prompt)
		for event, more := events.Next(); more; event, more = events.Next() {
			if event.Err != nil {
				return event.Err
			}
			if event.Output != nil && event.Output.MessageOutput != nil && event.Output.MessageOutput.IsStreaming {
				if err := drain(event.Output.MessageOutput, onText); err != nil {
					return err
				}
			}
		}
		return nil
	}, nil
}

func drain(output *adk.MessageVariant, onText func(string)) error {
	defer output.MessageStream.Close()
	for {
		piece, err := output.MessageStream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if output.Role == schema.Assistant && piece.Content != "" {
			onText(piece.Content)
		}
	}
}
