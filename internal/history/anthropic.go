package history

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/model"
)

// parseAnthropic reads a message of the Messages API.
func parseAnthropic(s *source) ([]message, error) {
	if s.role != roleSystem && s.role != model.RoleUser && s.role != model.RoleAssistant {
		return nil, s.unknownRole("system, user and assistant")
	}
	parts, err := s.each(s.content, s.block)
	return []message{{s.role, parts}}, err
}

func (s *source) block(kind string, raw jsontext.Value) ([]part, error) {
	var saved struct {
		Thinking string         `json:"thinking"`
		ID       string         `json:"id"`
		Name     string         `json:"name"`
		Input    jsontext.Value `json:"input"`
		CallID   string         `json:"tool_use_id"`
		Content  jsontext.Value `json:"content"`
		IsError  bool           `json:"is_error"`
		Title    string         `json:"title"`
		Source   jsontext.Value `json:"source"`
	}
	if err := decode(raw, &saved); err != nil {
		return nil, err
	}
	switch {
	case kind == "thinking":
		return reasoning(saved.Thinking), nil
	case kind == "redacted_thinking":
		return s.skip(kind), nil
	case strings.HasSuffix(kind, "tool_use"): // the tools that Anthropic runs have a prefix
		return []part{call(saved.ID, saved.Name, saved.Input)}, nil
	case strings.HasSuffix(kind, "tool_result"):
		content, err := s.output(saved.Content, s.block, "image", "document", "search_result")
		return []part{result(saved.CallID, content, saved.IsError)}, err
	case kind == "search_result":
		content, err := s.each(saved.Content, s.block)
		return slices.Concat(text(saved.Title+" ("+textOf(saved.Source)+")\n"), content), err
	case (kind == "image" || kind == "document") && saved.Source != nil:
		return s.blockSource(saved.Title, saved.Source)
	default:
		return s.unknown(kind)
	}
}

// blockSource reads the source of an image or a document.
func (s *source) blockSource(title string, raw jsontext.Value) ([]part, error) {
	var saved struct {
		Type      string         `json:"type"`
		MediaType string         `json:"media_type"`
		Data      string         `json:"data"`
		URL       string         `json:"url"`
		FileID    string         `json:"file_id"`
		Content   jsontext.Value `json:"content"`
	}
	if err := decode(raw, &saved); err != nil {
		return nil, err
	}
	switch saved.Type {
	case "text":
		return text(saved.Data), nil
	case "content":
		return s.each(saved.Content, s.block)
	default:
		return s.attachment(cmp.Or(title, saved.FileID), saved.MediaType, cmp.Or(saved.Data, saved.URL)), nil
	}
}
