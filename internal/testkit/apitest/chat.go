package apitest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/heddle/heddle/model"
)

// content is OpenAI's string, or list of text and images.
type content struct {
	text   string
	images int
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var blocks []struct{ Type, Text string }
	if err := json.Unmarshal(data, &blocks); err != nil {
		return err
	}
	var texts []string
	for _, block := range blocks {
		switch block.Type {
		case "text", "input_text", "output_text", "reasoning_text":
			texts = append(texts, block.Text)
		case "image_url", "input_image":
			c.images++
		default:
			return fmt.Errorf("unknown content type %q", block.Type)
		}
	}
	c.text = strings.Join(texts, "\n\n")
	return nil
}

// openAIChoice is a tool choice in either of OpenAI's formats.
type openAIChoice model.ToolChoice

func (c *openAIChoice) UnmarshalJSON(data []byte) error {
	if string(data) == `"auto"` {
		return nil
	} else if data[0] == '"' {
		return json.Unmarshal(data, (*string)(c))
	}
	var named struct {
		Name     string
		Function struct{ Name string }
	}
	err := json.Unmarshal(data, &named)
	*c = openAIChoice(named.Name + named.Function.Name)
	return err
}

type function struct {
	Name, Arguments string
	Parameters      map[string]json.RawMessage
}

type chatRequest struct {
	Model    string
	Tools    []struct{ Function function }
	Messages []struct {
		Role       model.Role
		Content    *content
		Reasoning  string `json:"reasoning_content"`
		ToolCallID string `json:"tool_call_id"`
		ToolCalls  []struct {
			ID       string
			Function function
		} `json:"tool_calls"`
	}
	ToolChoice          openAIChoice `json:"tool_choice"`
	MaxTokens           int          `json:"max_tokens"`
	MaxCompletionTokens int          `json:"max_completion_tokens"`
	ResponseFormat      struct {
		JSONSchema struct{ Schema json.RawMessage } `json:"json_schema"`
	} `json:"response_format"`
}

func parseChat(r *Request) error {
	var body chatRequest
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model, r.MaxTokens = body.Model, cmp.Or(body.MaxTokens, body.MaxCompletionTokens)
	r.ToolChoice, r.OutputSchema = model.ToolChoice(body.ToolChoice), body.ResponseFormat.JSONSchema.Schema
	for _, tool := range body.Tools {
		if err := r.addTool(tool.Function.Name, tool.Function.Parameters); err != nil {
			return err
		}
	}
	for i, sent := range body.Messages {
		if sent.Content == nil && len(sent.ToolCalls) == 0 {
			return fmt.Errorf("message %d is blank: it has no content", i)
		}
		said := cmp.Or(sent.Content, &content{})
		message := Message{Role: sent.Role, Text: said.text, Images: said.images, Reasoning: sent.Reasoning, CallID: sent.ToolCallID}
		for _, call := range sent.ToolCalls {
			message.Calls = append(message.Calls, Call{call.ID, call.Function.Name, call.Function.Arguments})
		}
		// OpenAI's own models have rules that compatible servers lack.
		if strings.HasPrefix(r.Model, "gpt-") && (len(message.CallID) > 40 || sent.Role != model.RoleUser && said.images > 0) {
			return fmt.Errorf("message %d has a call id over 40 characters, or an image that is not the user's", i)
		}
		if err := r.addOpenAI(message); err != nil {
			return err
		}
	}
	return nil
}

func (r *Request) addOpenAI(message Message) error {
	switch message.Role {
	case "system", "developer":
		r.System += message.Text
	case model.RoleUser, model.RoleAssistant, model.RoleTool:
		r.Messages = append(r.Messages, message)
	default:
		return fmt.Errorf("unknown role %q", message.Role)
	}
	return nil
}

func streamChat(_ *Request, reply Reply) (deltas, ending []string) {
	add := func(delta object) {
		deltas = append(deltas, dataEvent(object{"choices": []object{{"index": 0, "delta": delta}}}))
	}
	add(object{"role": "assistant"})
	for _, word := range words(reply.Reasoning) {
		add(object{"reasoning_content": word})
	}
	for _, word := range words(reply.Text) {
		add(object{"content": word})
	}
	reason := "stop"
	for i, call := range reply.Calls {
		reason = "tool_calls"
		add(object{"tool_calls": []object{{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name}}}})
		add(object{"tool_calls": []object{{"index": i, "function": object{"arguments": call.Arguments}}}})
	}
	reason = finishReason(reply, reason, "length", "content_filter")
	ending = []string{dataEvent(object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": reason}}})}
	if usage := reply.Usage; usage != (model.Usage{}) {
		ending = append(ending, dataEvent(object{"choices": []object{}, "usage": object{
			"prompt_tokens": usage.InputTokens, "completion_tokens": usage.OutputTokens,
			"prompt_tokens_details": tokenDetails(usage),
		}}))
	}
	return deltas, append(ending, "data: [DONE]\n\n")
}

func tokenDetails(usage model.Usage) object {
	return object{"cached_tokens": usage.CachedTokens, "cache_write_tokens": usage.CacheWriteTokens}
}

// finishReason picks a format's word for the reply's end.
func finishReason(reply Reply, stop, length, refused string) string {
	switch reply.Finish {
	case model.FinishLength:
		return length
	case model.FinishRefused:
		return refused
	}
	return stop
}
