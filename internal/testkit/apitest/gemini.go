package apitest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/heddle/heddle/model"
)

type geminiRequest struct {
	SystemInstruction geminiContent
	Contents          []geminiContent
	Tools             []struct {
		FunctionDeclarations []struct {
			Name                 string
			ParametersJSONSchema map[string]json.RawMessage
		}
	}
	ToolConfig struct {
		FunctionCallingConfig struct {
			Mode                 string
			AllowedFunctionNames []string
		}
	}
	GenerationConfig struct {
		MaxOutputTokens    int
		ResponseJSONSchema json.RawMessage
	}
}

type geminiContent struct {
	Role  string
	Parts []geminiPart
}

type geminiPart struct {
	Text, ThoughtSignature string
	Thought                bool
	InlineData             *struct{ Data []byte }
	FunctionCall           *struct {
		ID, Name string
		Args     json.RawMessage
	}
	FunctionResponse *struct {
		ID, Name string
		Response *struct{ Output, Error string }
		Parts    []geminiPart
	}
}

func parseGemini(r *Request) error {
	var body geminiRequest
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model = r.modelInPath()
	r.MaxTokens, r.OutputSchema = body.GenerationConfig.MaxOutputTokens, body.GenerationConfig.ResponseJSONSchema
	calling := body.ToolConfig.FunctionCallingConfig
	r.ToolChoice = model.ToolChoice(cmp.Or(strings.Join(calling.AllowedFunctionNames, ","), map[string]string{"ANY": "required", "NONE": "none"}[calling.Mode]))
	for _, part := range body.SystemInstruction.Parts {
		r.System += part.Text
	}
	for _, tool := range body.Tools {
		for _, declared := range tool.FunctionDeclarations {
			if err := r.addTool(declared.Name, declared.ParametersJSONSchema); err != nil {
				return err
			}
		}
	}
	for i, content := range body.Contents {
		if err := r.addContent(content); err != nil {
			return fmt.Errorf("contents[%d]: %w", i, err)
		}
	}
	return nil
}

func (r *Request) addContent(content geminiContent) error {
	message := Message{Role: map[string]model.Role{"user": model.RoleUser, "model": model.RoleAssistant}[content.Role]}
	if message.Role == "" || len(content.Parts) == 0 {
		return errors.New("the content is blank, or its role is neither user nor model")
	}
	var asked []Call
	if len(r.Messages) > 0 {
		asked = r.Last().Calls
	}
	before3, answered := strings.HasPrefix(r.Model, "gemini-2"), 0
	for _, part := range content.Parts {
		if s := part.ThoughtSignature; s != "" && s != sign(string(Gemini)) && s != "skip_thought_signature_validator" {
			r.forged = true
		}
		switch call, result := part.FunctionCall, part.FunctionResponse; {
		case r.atVertex() && (call != nil && call.ID != "" || result != nil && result.ID != ""):
			return errors.New(`unknown name "id": cannot find field`)
		case call != nil:
			if len(message.Calls) == 0 && part.ThoughtSignature == "" && !before3 {
				return errors.New("the function call is missing a thought_signature")
			}
			if r.atVertex() { // It pairs calls and results by their order.
				call.ID = fmt.Sprintf("%d.%d", len(r.Messages), len(message.Calls))
			}
			message.Calls = append(message.Calls, Call{call.ID, call.Name, string(call.Args)})
		case result != nil:
			if answered == len(asked) || asked[answered].Name != result.Name {
				return fmt.Errorf("the response of %s is an orphan result", result.Name)
			}
			if result.Response == nil || before3 && result.Parts != nil {
				return errors.New("a function response needs a response, and has parts only from Gemini 3 on")
			}
			if r.atVertex() {
				result.ID = asked[answered].ID
			}
			answered++
			r.Messages = append(r.Messages, Message{
				Role: model.RoleTool, CallID: result.ID, Text: result.Response.Output + result.Response.Error, Images: len(result.Parts),
			})
		case part.InlineData != nil:
			message.Images++
		case part.Thought:
			message.Reasoning += part.Text
		case part.Text == "" && part.ThoughtSignature == "":
			return errors.New("a part is blank")
		default:
			message.addText(part.Text)
		}
	}
	if answered < len(content.Parts) {
		r.Messages = append(r.Messages, message)
	}
	return nil
}

// streamGemini signs a reply's first call or, after reasoning, an empty last part.
func streamGemini(_ *Request, reply Reply) (deltas, ending []string) {
	candidate := func(part object) object { return object{"content": object{"role": "model", "parts": []object{part}}} }
	add := func(part object) { deltas = append(deltas, dataEvent(object{"candidates": []object{candidate(part)}})) }
	for _, word := range words(reply.Reasoning) {
		add(object{"text": word, "thought": true})
	}
	for _, word := range words(reply.Text) {
		add(object{"text": word})
	}
	for i, call := range reply.Calls {
		var args any = call.Arguments // Arguments that are not JSON can only be sent as a string.
		if text := []byte(cmp.Or(call.Arguments, "{}")); json.Valid(text) {
			args = json.RawMessage(text)
		}
		part := object{"functionCall": object{"id": call.ID, "name": call.Name, "args": args}}
		if i == 0 {
			part["thoughtSignature"] = sign(string(Gemini))
		}
		add(part)
	}
	closing := object{"text": ""}
	if reply.Reasoning != "" && len(reply.Calls) == 0 {
		closing["thoughtSignature"] = sign(string(Gemini))
	}
	last := candidate(closing)
	last["finishReason"] = finishReason(reply, "STOP", "MAX_TOKENS", "SAFETY")
	return deltas, []string{dataEvent(object{"candidates": []object{last}, "usageMetadata": object{
		"promptTokenCount": reply.Usage.InputTokens, "cachedContentTokenCount": reply.Usage.CachedTokens,
		"candidatesTokenCount": reply.Usage.OutputTokens,
	}})}
}
