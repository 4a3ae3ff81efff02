package apitest

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/heddle/heddle/model"
)

type responsesRequest struct {
	Model, Instructions string
	Store               *bool
	Tools               []function
	Input               []responsesItem
	ToolChoice          openAIChoice `json:"tool_choice"`
	MaxTokens           int          `json:"max_output_tokens"`
	Text                struct {
		Format struct{ Schema json.RawMessage }
	}
}

type responsesItem struct {
	function
	Type      string
	Role      model.Role
	Content   content
	Output    *content
	CallID    string `json:"call_id"`
	Summary   []struct{ Text string }
	Encrypted string `json:"encrypted_content"`
}

func parseResponses(r *Request) error {
	var body responsesRequest
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model, r.System, r.MaxTokens = body.Model, body.Instructions, body.MaxTokens
	r.ToolChoice, r.OutputSchema = model.ToolChoice(body.ToolChoice), body.Text.Format.Schema
	if body.Store == nil || *body.Store {
		return errors.New("this server stores nothing: store must be false")
	}
	for _, tool := range body.Tools {
		if err := r.addTool(tool.Name, tool.Parameters); err != nil {
			return err
		}
	}
	for i, item := range body.Input {
		if err := r.addItem(item); err != nil {
			return fmt.Errorf("input %d: %w", i, err)
		}
		if item.Type == "reasoning" && (i+1 == len(body.Input) || !body.Input[i+1].isOutput()) {
			return fmt.Errorf("input %d: reasoning was provided without its required following item", i)
		}
	}
	return nil
}

func (item responsesItem) isOutput() bool {
	return item.Type == "reasoning" || item.Type == "function_call" || item.Role == model.RoleAssistant
}

func (r *Request) addItem(item responsesItem) error {
	if len(item.CallID) > 64 {
		return errors.New("the call id is over 64 characters")
	}
	switch {
	case item.isOutput():
		if len(r.Messages) == 0 || r.Last().Role != model.RoleAssistant {
			r.Messages = append(r.Messages, Message{Role: model.RoleAssistant})
		}
		reply := &r.Messages[len(r.Messages)-1]
		reply.Text += item.Content.text
		switch item.Type {
		case "function_call":
			reply.Calls = append(reply.Calls, Call{item.CallID, item.Name, item.Arguments})
		case "reasoning":
			summary := ""
			if len(item.Summary) > 0 {
				summary = item.Summary[0].Text // This server issues one part.
			}
			reply.Reasoning += summary
			r.forged = r.forged || item.Encrypted != sign(string(Responses), summary)
		}
		return nil
	case item.Type == "function_call_output" && item.Output != nil:
		return r.addOpenAI(Message{Role: model.RoleTool, Text: item.Output.text, Images: item.Output.images, CallID: item.CallID})
	case item.Type == "message" || item.Type == "":
		return r.addOpenAI(Message{Role: item.Role, Text: item.Content.text, Images: item.Content.images})
	}
	return fmt.Errorf("the item of type %q is unknown or incomplete", item.Type)
}

func streamResponses(_ *Request, reply Reply) (deltas, ending []string) {
	deltas = []string{namedEvent("response.created", object{"response": object{"status": "in_progress"}})}
	output := []object{}
	add := func(item object, deltaEvent string, pieces []string) {
		index := len(output)
		item["id"] = fmt.Sprintf("item_%d", index)
		start := object{"type": item["type"], "id": item["id"], "call_id": item["call_id"], "name": item["name"]}
		deltas = append(deltas, namedEvent("response.output_item.added", object{"output_index": index, "item": start}))
		for _, piece := range pieces {
			deltas = append(deltas, namedEvent(deltaEvent, object{"output_index": index, "item_id": item["id"], "delta": piece}))
		}
		deltas = append(deltas, namedEvent("response.output_item.done", object{"output_index": index, "item": item}))
		output = append(output, item)
	}
	if text := reply.Reasoning; text != "" {
		add(object{
			"type": "reasoning", "summary": []object{{"type": "summary_text", "text": text}},
			"encrypted_content": sign(string(Responses), text),
		}, "response.reasoning_summary_text.delta", words(text))
	}
	if text := reply.Text; text != "" {
		add(object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": text}}},
			"response.output_text.delta", words(text))
	}
	for _, call := range reply.Calls {
		add(object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": call.Arguments},
			"response.function_call_arguments.delta", []string{call.Arguments})
	}
	status := finishReason(reply, "completed", "incomplete", "incomplete")
	return deltas, []string{namedEvent("response."+status, object{"response": object{
		"status": status, "output": output,
		"incomplete_details": object{"reason": finishReason(reply, "", "max_output_tokens", "content_filter")},
		"usage": object{
			"input_tokens": reply.Usage.InputTokens, "output_tokens": reply.Usage.OutputTokens,
			"input_tokens_details": tokenDetails(reply.Usage),
		},
	}})}
}
