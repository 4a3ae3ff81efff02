package apitest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/heddle/heddle/model"
)

type messagesRequest struct {
	Model   string
	Version string `json:"anthropic_version"`
	Tools   []struct {
		Name, Description string
		Schema            map[string]json.RawMessage `json:"input_schema"`
	}
	System     blocks
	Messages   []turn
	MaxTokens  int                         `json:"max_tokens"`
	ToolChoice struct{ Type, Name string } `json:"tool_choice"`
	Output     struct {
		Format struct{ Schema json.RawMessage }
	} `json:"output_config"`
	Thinking struct {
		Budget  int `json:"budget_tokens"`
		Binding *struct {
			OnMismatch string `json:"prefix_mismatch_behavior"`
		} `json:"block_binding"`
	}
}

type turn struct {
	Role    model.Role
	ClearAt string `json:"clear_at"`
	Content blocks
}

// block leaves out cache_control, which is no part of a prefix.
type block struct {
	Type, Text, Thinking, Signature, ID, Name string
	Input, Source                             json.RawMessage
	ToolUseID                                 string `json:"tool_use_id"`
	IsError                                   bool   `json:"is_error"`
	Content                                   blocks
}

// blocks is a list of content blocks, or a string.
type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*b = blocks{{Type: "text"}}
		return json.Unmarshal(data, &(*b)[0].Text)
	}
	return json.Unmarshal(data, (*[]block)(b))
}

var toolUseID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

func parseMessages(r *Request) error {
	var body messagesRequest
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model, r.MaxTokens, r.OutputSchema = body.Model, body.MaxTokens, body.Output.Format.Schema
	r.ToolChoice = model.ToolChoice(cmp.Or(body.ToolChoice.Name, map[string]string{"any": "required", "none": "none"}[body.ToolChoice.Type]))
	for _, block := range body.System {
		r.System += block.Text
	}
	betas := r.Header.Get("Anthropic-Beta")
	if r.atVertex() {
		r.Model = r.modelInPath()
	}
	switch {
	case r.atVertex() && (body.Version == "" || body.Model != ""):
		return errors.New("the body needs anthropic_version, and cannot name a model")
	case !r.atVertex() && r.Header.Get("Anthropic-Version") == "":
		return errors.New("the anthropic-version header is required")
	case body.MaxTokens <= body.Thinking.Budget:
		return errors.New("max_tokens is required, and must exceed the thinking budget")
	case bytes.Count(r.Body, []byte(`"cache_control":{`)) > 4:
		return errors.New("at most 4 blocks may have cache_control")
	case body.Thinking.Binding != nil && !strings.Contains(betas, "thinking-binding-controls-"):
		return errors.New("thinking.block_binding needs its beta header")
	}
	for _, tool := range body.Tools {
		if err := r.addTool(tool.Name, tool.Schema); err != nil {
			return err
		}
	}
	r.binding = &binding{
		prefix:     sign(encode(body.Tools), r.System),
		dropBlocks: body.Thinking.Binding != nil && body.Thinking.Binding.OnMismatch == "drop_block",
	}
	for i, turn := range body.Messages {
		if err := cmp.Or(checkPlace(body.Messages, i, betas), r.addTurn(turn, i)); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
		r.binding.prefix = sign(r.binding.prefix, encode(turn))
	}
	return nil
}

func checkPlace(turns []turn, i int, betas string) error {
	switch turn := turns[i]; {
	case len(turn.Content) == 0:
		return errors.New("the message is blank")
	case turn.ClearAt != "" && (turn.Role != "system" || !strings.Contains(betas, "mid-conversation-system-clear-at-")):
		return errors.New("clear_at needs a system message and its beta header")
	case turn.Role == "system":
		if i == 0 || turns[i-1].Role != model.RoleUser || i+1 < len(turns) && turns[i+1].Role != model.RoleAssistant {
			return errors.New("a system message must follow a user message, and be last or precede a reply")
		}
	case turn.Role != model.RoleUser && turn.Role != model.RoleAssistant:
		return fmt.Errorf("unknown role %q", turn.Role)
	case turn.Content[len(turn.Content)-1].Type == "thinking":
		return errors.New("the final block cannot be thinking")
	}
	return nil
}

func (r *Request) addTurn(turn turn, index int) error {
	message, said := Message{Role: turn.Role}, false
	for _, block := range turn.Content {
		if block.Type != "tool_result" {
			said = true
			if err := r.addBlock(&message, block, index); err != nil {
				return err
			}
			continue
		}
		if said || block.IsError && len(block.Content) == 0 {
			return errors.New("a tool_result must come first, and have content if it is an error")
		}
		result := Message{Role: model.RoleTool, CallID: block.ToolUseID}
		for _, inner := range block.Content {
			if block.IsError && inner.Type != "text" {
				return errors.New("a tool_result that is an error can hold only text")
			}
			if err := r.addBlock(&result, inner, index); err != nil {
				return err
			}
		}
		r.Messages = append(r.Messages, result)
	}
	if said {
		r.Messages = append(r.Messages, message)
	}
	return nil
}

func (r *Request) addBlock(message *Message, block block, index int) error {
	switch block.Type {
	case "text":
		if strings.TrimSpace(block.Text) == "" {
			return errors.New("a text block is blank")
		}
		message.addText(block.Text)
	case "image":
		message.Images++
	case "tool_use":
		if !toolUseID.MatchString(block.ID) {
			return fmt.Errorf("the id %q does not match %s", block.ID, toolUseID)
		}
		message.Calls = append(message.Calls, Call{block.ID, block.Name, string(block.Input)})
	case "thinking":
		prefix, valid := strings.CutPrefix(block.Signature, sign(string(Messages), block.Thinking))
		r.forged = r.forged || !valid
		if prefix != r.binding.prefix {
			r.binding.mismatched = append(r.binding.mismatched, index)
		}
		message.Reasoning += block.Thinking
	default:
		return fmt.Errorf("unknown block type %q", block.Type)
	}
	return nil
}

func (m *Message) addText(text string) {
	if m.Text != "" && m.Role != model.RoleAssistant {
		m.Text += "\n\n"
	}
	m.Text += text
}

func streamMessages(request *Request, reply Reply) (deltas, ending []string) {
	usage := reply.Usage
	deltas = []string{namedEvent("message_start", object{"message": object{"role": "assistant", "content": []object{}, "usage": object{
		"input_tokens":            usage.InputTokens - usage.CachedTokens - usage.CacheWriteTokens,
		"cache_read_input_tokens": usage.CachedTokens, "cache_creation_input_tokens": usage.CacheWriteTokens,
	}}})}
	index := -1
	start := func(block object) {
		index++
		deltas = append(deltas, namedEvent("content_block_start", object{"index": index, "content_block": block}))
	}
	add := func(kind, field string, pieces ...string) {
		for _, piece := range pieces {
			deltas = append(deltas, namedEvent("content_block_delta", object{"index": index, "delta": object{"type": kind, field: piece}}))
		}
	}
	stop := func() { deltas = append(deltas, namedEvent("content_block_stop", object{"index": index})) }
	if reply.Reasoning != "" {
		start(object{"type": "thinking", "thinking": ""})
		add("thinking_delta", "thinking", words(reply.Reasoning)...)
		add("signature_delta", "signature", sign(string(Messages), reply.Reasoning)+request.binding.prefix)
		stop()
	}
	if reply.Text != "" {
		start(object{"type": "text", "text": ""})
		add("text_delta", "text", words(reply.Text)...)
		stop()
	}
	reason := "end_turn"
	for _, call := range reply.Calls {
		reason = "tool_use"
		start(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}})
		add("input_json_delta", "partial_json", call.Arguments)
		stop()
	}
	return deltas, []string{
		namedEvent("message_delta", object{
			"delta": object{"stop_reason": finishReason(reply, reason, "max_tokens", "refusal")},
			"usage": object{"output_tokens": usage.OutputTokens},
		}),
		namedEvent("message_stop", object{}),
	}
}
