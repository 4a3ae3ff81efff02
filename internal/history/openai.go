package history

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/model"
)

// chatFunction is the call of a function, or of a custom tool, which takes Input.
type chatFunction struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
	Input     jsontext.Value `json:"input"`
}

// parseOpenAI reads a message of Chat Completions.
func parseOpenAI(s *source) ([]message, error) {
	var saved struct {
		Refusal string `json:"refusal"`
		Calls   []struct {
			ID       string        `json:"id"`
			Function chatFunction  `json:"function"`
			Custom   *chatFunction `json:"custom"`
		} `json:"tool_calls"`
		Function *chatFunction  `json:"function_call"`
		CallID   string         `json:"tool_call_id"`
		Audio    jsontext.Value `json:"audio"`
		// Compatible servers and agents add these.
		Reasoning        jsontext.Value `json:"reasoning"`
		ReasoningContent string         `json:"reasoning_content"`
		IsError          bool           `json:"is_error"`
	}
	if err := decode(s.raw, &saved); err != nil {
		return nil, err
	}
	role := s.role
	switch role {
	case model.RoleTool, "function":
		content, err := s.output(s.content, s.chatPart, "image_url", "tool-result")
		return []message{{model.RoleTool, []part{result(saved.CallID, content, saved.IsError)}}}, err
	case "developer":
		role = roleSystem
	case roleSystem, model.RoleUser, model.RoleAssistant:
	default:
		return nil, s.unknownRole("system, developer, user, assistant, tool and function")
	}
	content, err := s.each(s.content, s.chatPart)
	if saved.Reasoning.Kind() == '"' {
		saved.ReasoningContent = cmp.Or(saved.ReasoningContent, textOf(saved.Reasoning))
	}
	parts := slices.Concat(reasoning(saved.ReasoningContent), content, text(saved.Refusal))
	if !isAbsent(saved.Audio) {
		parts = append(parts, s.omit("a spoken reply")...)
	}
	for _, c := range saved.Calls {
		if c.Custom != nil {
			c.Function = chatFunction{Name: c.Custom.Name, Arguments: c.Custom.Input}
		}
		parts = append(parts, call(c.ID, c.Function.Name, c.Function.Arguments))
	}
	if f := saved.Function; f != nil {
		parts = append(parts, call("", f.Name, f.Arguments))
	}
	return []message{{role, parts}}, err
}

func (s *source) chatPart(kind string, raw jsontext.Value) ([]part, error) {
	var saved struct {
		Refusal string         `json:"refusal"`
		Image   jsontext.Value `json:"image_url"`
		File    *struct {
			Name string `json:"filename"`
			ID   string `json:"file_id"`
			Data string `json:"file_data"`
		} `json:"file"`
	}
	if err := decode(raw, &saved); err != nil {
		return nil, err
	}
	switch {
	case kind == "refusal":
		return text(saved.Refusal), nil
	case kind == "image_url" && saved.Image.Kind() == '"':
		return s.attachment("", "", textOf(saved.Image)), nil
	case kind == "image_url" && saved.Image != nil:
		var image struct {
			URL string `json:"url"`
		}
		err := decode(saved.Image, &image)
		return s.attachment("", "", image.URL), err
	case kind == "file" && saved.File != nil:
		return s.attachment(cmp.Or(saved.File.Name, saved.File.ID), "", saved.File.Data), nil
	default:
		return s.unknown(kind)
	}
}
