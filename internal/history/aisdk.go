package history

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/model"
)

// stepStart stands among a message's parts where the next reply begins.
const stepStart model.Kind = "step-start"

// sdkPart has the fields of the parts of a UIMessage and a ModelMessage, and of their forerunners in AI SDK 4.
type sdkPart struct {
	Text      string `json:"text"`
	Reasoning string `json:"reasoning"`

	Filename    string         `json:"filename"`
	Name        string         `json:"name"`
	MediaType   string         `json:"mediaType"`
	MimeType    string         `json:"mimeType"`
	ContentType string         `json:"contentType"`
	URL         string         `json:"url"`
	Data        jsontext.Value `json:"data"`
	Image       jsontext.Value `json:"image"`

	CallID    string         `json:"toolCallId"`
	Tool      string         `json:"toolName"`
	State     string         `json:"state"`
	Step      int            `json:"step"`
	Input     jsontext.Value `json:"input"`
	RawInput  jsontext.Value `json:"rawInput"`
	Args      jsontext.Value `json:"args"`
	Output    jsontext.Value `json:"output"`
	Result    jsontext.Value `json:"result"`
	IsError   bool           `json:"isError"`
	ErrorText string         `json:"errorText"`
	Approval  struct {
		Approved *bool  `json:"approved"`
		Reason   string `json:"reason"`
	} `json:"approval"`
	Invocation *sdkPart `json:"toolInvocation"`
}

// parseAISDK reads a message of Vercel's AI SDK. One of its UI holds all the steps of a run, with their results.
func parseAISDK(s *source) (messages []message, err error) {
	var saved struct {
		Parts       jsontext.Value `json:"parts"`
		Invocations []sdkPart      `json:"toolInvocations"`
		Attachments []sdkPart      `json:"experimental_attachments"`
	}
	if err := decode(s.raw, &saved); err != nil {
		return nil, err
	}
	switch s.role {
	case roleSystem, model.RoleUser, model.RoleAssistant, model.RoleTool:
	case "data":
		s.skip("data")
		return nil, nil
	default:
		return nil, s.unknownRole("system, user, assistant and tool")
	}
	parts, err := s.each(saved.Parts, s.sdkPart)
	if err == nil && len(parts) == 0 { // where a message has both, its content repeats its parts
		parts, err = s.each(s.content, s.sdkPart)
		parts = append(invocations(saved.Invocations), parts...)
	}
	for _, attached := range saved.Attachments {
		parts = append(parts, s.sdkFile(&attached)...)
	}
	messages = []message{{role: s.role}}
	for _, p := range parts {
		if last := &messages[len(messages)-1]; p.Kind != stepStart {
			last.parts = append(last.parts, p)
		} else if len(last.parts) > 0 {
			messages = append(messages, message{role: s.role})
		}
	}
	if last := len(messages) - 1; last > 0 && len(messages[last].parts) == 0 {
		messages = messages[:last]
	}
	return messages, err
}

func invocations(saved []sdkPart) (parts []part) {
	for i, p := range saved {
		if i > 0 && p.Step != saved[i-1].Step {
			parts = append(parts, part{Part: model.Part{Kind: stepStart}})
		}
		parts = append(parts, p.invocation(p.Tool)...)
	}
	return parts
}

func (s *source) sdkPart(kind string, raw jsontext.Value) ([]part, error) {
	var p sdkPart
	if err := decode(raw, &p); err != nil {
		return nil, err
	}
	switch {
	case kind == string(stepStart):
		return []part{{Part: model.Part{Kind: stepStart}}}, nil
	case kind == "reasoning":
		return reasoning(cmp.Or(p.Text, p.Reasoning)), nil
	case slices.Contains([]string{"image", "file", "media", "image-data", "image-url", "file-data", "file-url"}, kind):
		if strings.HasPrefix(kind, "image") && p.MediaType+p.MimeType == "" {
			p.MediaType = "image/png" // the data tells the true type
		}
		return s.sdkFile(&p), nil
	case kind == "tool-invocation" && p.Invocation != nil:
		return p.Invocation.invocation(p.Invocation.Tool), nil
	case kind == "dynamic-tool":
		return p.invocation(p.Tool), nil
	case strings.HasPrefix(kind, "tool-") && p.State != "":
		return p.invocation(strings.TrimPrefix(kind, "tool-")), nil
	case kind == "tool-call":
		return []part{p.call(p.Tool)}, nil
	case kind == "tool-result":
		return s.sdkResult(&p)
	case strings.HasPrefix(kind, "data-"), strings.HasPrefix(kind, "source"), strings.HasPrefix(kind, "tool-approval-"), kind == "redacted-reasoning":
		return s.skip(kind), nil
	default:
		return s.unknown(kind)
	}
}

func (s *source) sdkFile(p *sdkPart) []part {
	return s.attachment(cmp.Or(p.Filename, p.Name), cmp.Or(p.MediaType, p.MimeType, p.ContentType), cmp.Or(p.URL, textOf(p.Data), textOf(p.Image)))
}

func (p *sdkPart) call(name string) part {
	for _, arguments := range [...]jsontext.Value{p.Input, p.Args, p.RawInput} {
		if !isAbsent(arguments) {
			return call(p.CallID, name, arguments)
		}
	}
	return call(p.CallID, name, nil)
}

// invocation reads a UI's part for a tool, which is the call and, in some states, its result.
func (p *sdkPart) invocation(name string) []part {
	parts := []part{p.call(name)}
	switch approved := p.Approval.Approved; {
	case p.State == "output-available", p.State == "result":
		return append(parts, result(p.CallID, text(cmp.Or(textOf(p.Output), textOf(p.Result))), false))
	case p.State == "output-error":
		return append(parts, result(p.CallID, text(p.ErrorText), true))
	case p.State == "output-denied", approved != nil && !*approved:
		return append(parts, denied(p.CallID, p.Approval.Reason))
	case p.State == "approval-requested":
		return append(parts, denied(p.CallID, "Nobody approved it."))
	default:
		return parts
	}
}

func denied(callID, reason string) part {
	p := result(callID, text(strings.TrimSpace("The call was not allowed to run. "+reason)), true)
	p.result.Denied = true
	return p
}

// sdkResult reads a ModelMessage's result.
func (s *source) sdkResult(p *sdkPart) ([]part, error) {
	var output struct {
		Type   string         `json:"type"`
		Value  jsontext.Value `json:"value"`
		Reason string         `json:"reason"`
	}
	if p.Output.Kind() != '{' || decode(p.Output, &output) != nil {
		output.Type = ""
	}
	switch output.Type {
	case "text", "json", "error-text", "error-json":
		return []part{result(p.CallID, text(textOf(output.Value)), strings.HasPrefix(output.Type, "error"))}, nil
	case "content":
		content, err := s.each(output.Value, s.sdkPart)
		return []part{result(p.CallID, content, false)}, err
	case "execution-denied":
		return []part{denied(p.CallID, output.Reason)}, nil
	default:
		return []part{result(p.CallID, text(cmp.Or(textOf(p.Output), textOf(p.Result))), p.IsError)}, nil
	}
}
