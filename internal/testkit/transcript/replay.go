package transcript

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// Prompts returns what the user said. Each prompt starts a run.
func (t *Trace) Prompts() (prompts []string) {
	for _, message := range t.Messages {
		if message.Role == model.RoleUser {
			prompts = append(prompts, message.Text())
		}
	}
	return prompts
}

// Replies returns a function that gives the model's replies in turn.
func (t *Trace) Replies() func() (*model.Reply, error) {
	rest := t.Messages
	return func() (*model.Reply, error) {
		next := slices.IndexFunc(rest, func(m *model.Message) bool { return m.Role == model.RoleAssistant })
		if next < 0 {
			return nil, errors.New("the trace has no reply left")
		}
		reply := &model.Reply{Parts: rest[next].Parts, Finish: model.FinishStop}
		rest = rest[next+1:]
		return reply, nil
	}
}

// Tools returns the tools that the trace calls, which answer each call as recorded.
func (t *Trace) Tools() (tools []tool.Tool) {
	results, names := map[string]*model.ToolResult{}, map[string]bool{}
	for _, message := range t.Messages {
		for _, part := range message.Parts {
			if part.Result != nil {
				results[part.Result.CallID], names[part.Result.Name] = part.Result, true
			}
		}
	}
	run := func(_ context.Context, call *tool.Call) (tool.Result, error) {
		result := results[call.ID]
		if result == nil {
			return tool.Result{}, errors.New("the trace has no such call")
		}
		return tool.Result{Content: result.Content, IsError: result.IsError}, nil
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		tools = append(tools, tool.Tool{Name: name, Run: run})
	}
	return tools
}
