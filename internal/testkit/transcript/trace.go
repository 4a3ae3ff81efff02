package transcript

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/heddle/heddle/model"
)

// Trace is a recorded conversation.
type Trace struct {
	System string
	// Messages are numbered as a session would number them.
	Messages []*model.Message
}

// recorded is a Chat Completions message.
type recorded struct {
	Role, Content string
	CallID        string `json:"tool_call_id"`
	IsError       bool   `json:"is_error"`
	Calls         []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

// Read reads a file of Chat Completions messages, one a line.
func Read(path string) (*Trace, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	trace, tools := &Trace{}, map[string]string{}
	for i, line := range strings.Split(strings.TrimSpace(string(data)), "\n") {
		var message recorded
		if err = json.Unmarshal([]byte(line), &message); err == nil {
			err = trace.add(message, tools)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	if err := Check(trace.Messages); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return trace, nil
}

// add keeps the name of each call's tool in tools, by the call's id.
func (t *Trace) add(message recorded, tools map[string]string) error {
	var parts []model.Part
	if message.Content != "" {
		parts = append(parts, model.TextPart(message.Content))
	}
	switch role := model.Role(message.Role); role {
	case "system":
		t.System += message.Content
	case model.RoleUser, model.RoleAssistant:
		for _, call := range message.Calls {
			tools[call.ID] = call.Function.Name
			parts = append(parts, model.Part{Kind: model.KindCall, Call: &model.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments}})
		}
		t.Messages = append(t.Messages, &model.Message{Role: role, Parts: parts})
	case model.RoleTool:
		if len(t.Messages) == 0 || t.Messages[len(t.Messages)-1].Role != role {
			t.Messages = append(t.Messages, &model.Message{Role: role})
		}
		batch := t.Messages[len(t.Messages)-1]
		result := &model.ToolResult{CallID: message.CallID, Name: tools[message.CallID], Content: parts, IsError: message.IsError}
		batch.Parts = append(batch.Parts, model.Part{Kind: model.KindResult, Result: result})
	default:
		return fmt.Errorf("unknown role %q", role)
	}
	return nil
}
