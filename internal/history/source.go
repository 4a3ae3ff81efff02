package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/picture"
	"github.com/heddle/heddle/model"
)

// source is one saved message, with what the parsers of all formats do to one.
type source struct {
	mender *mender
	format string
	raw    jsontext.Value
	role   model.Role
	// content is the member of that name, which all formats have.
	content jsontext.Value
	// depth counts the contents that are being read, one inside another.
	depth int
}

// maxDepth allows for a document's content inside a result's, inside a message's.
const maxDepth = 3

// formatOfPart has the types of part that would be lost if a file were read in the wrong format.
var formatOfPart = map[string]string{
	"image_url": OpenAI, "tool_use": Anthropic, "tool_result": Anthropic, "thinking": Anthropic, "tool-call": AISDK, "tool-result": AISDK,
}

func (s *source) wrongFormat(sign, format string) error {
	return fmt.Errorf("%q belongs to the format %s, and not to %s", sign, format, s.format)
}

// read parses the message, and passes it to the mender.
func (s *source) read() error {
	var saved struct {
		dated
		Role    string         `json:"role"`
		Content jsontext.Value `json:"content"`
		Calls   jsontext.Value `json:"tool_calls"`
		Parts   jsontext.Value `json:"parts"`
	}
	if err := decode(s.raw, &saved); err != nil {
		return err
	}
	s.role, s.content = model.Role(strings.ToLower(strings.TrimSpace(saved.Role))), saved.Content
	switch {
	case s.role == "":
		return errors.New("it has no \"role\"")
	case !isAbsent(saved.Calls) && s.format != OpenAI:
		return s.wrongFormat("tool_calls", OpenAI)
	case !isAbsent(saved.Parts) && s.format != AISDK:
		return s.wrongFormat("parts", AISDK)
	case s.role == model.RoleUser && saved.Content == nil && saved.Parts == nil:
		return errors.New("it has no \"content\"")
	}
	at, zoned, err := saved.date()
	if err != nil {
		return err
	}
	s.mender.setDate(at, zoned)
	messages, err := parsers[s.format](s)
	if err != nil {
		return err
	}
	for _, m := range messages {
		if err := m.check(); err != nil {
			return err
		}
		s.mender.add(m)
	}
	return nil
}

// check refuses parts that the role cannot have.
func (m message) check() error {
	for _, p := range m.parts {
		if (p.Call != nil || p.Kind == model.KindReasoning) && m.role != model.RoleAssistant {
			return fmt.Errorf("only the assistant has calls and reasoning, and its role is %q", m.role)
		}
		if p.result == nil && m.role == model.RoleTool {
			return errors.New("its role is \"tool\", and it holds something other than results")
		}
	}
	return nil
}

func (s *source) unknownRole(known string) error {
	return fmt.Errorf("the role %.40q is not one of %s", s.role, known)
}

// systemText reads the system text that stands beside the messages of a request.
func (s *source) systemText(system jsontext.Value) ([]part, error) {
	return s.each(system, func(kind string, _ jsontext.Value) ([]part, error) { return s.unknown(kind) })
}

// each reads content, which is a string or a list of parts. All formats agree on text parts, and parse gets the others.
func (s *source) each(content jsontext.Value, parse func(kind string, raw jsontext.Value) ([]part, error)) (parts []part, _ error) {
	if isAbsent(content) {
		return nil, nil
	}
	if content.Kind() == '"' {
		return text(textOf(content)), nil
	}
	var list []jsontext.Value
	if decode(content, &list) != nil {
		return nil, errors.New("content must be a string or an array of parts")
	}
	if s.depth++; s.depth > maxDepth {
		return nil, fmt.Errorf("content is nested more than %d deep", maxDepth)
	}
	defer func() { s.depth-- }()
	for i, raw := range list {
		var saved struct {
			Type string `json:"type"`
			Text string `json:"text"`
		}
		var found []part
		err := decode(raw, &saved)
		switch {
		case err != nil:
		case saved.Type == "":
			err = errors.New("it has no \"type\"")
		case saved.Type == "text":
			found = text(saved.Text)
		default:
			found, err = parse(saved.Type, raw)
		}
		if err != nil {
			return nil, fmt.Errorf("part %d: %w", i+1, err)
		}
		parts = append(parts, found...)
	}
	return parts, nil
}

// unknown handles a part of a type that the format's parser does not read.
func (s *source) unknown(kind string) ([]part, error) {
	if format := formatOfPart[kind]; format != "" && format != s.format {
		return nil, s.wrongFormat(kind, format)
	}
	return s.omit(fmt.Sprintf("a part of the type %.40q", kind)), nil
}

// omit reports content that cannot be kept, and returns the note that takes its place.
func (s *source) omit(what string) []part {
	s.mender.report(omittedContent, "%s is left out, and a note says so", clip.Line(what, 200))
	return text("[Left out when the conversation was imported: " + what + "]")
}

// skip reports content that was never meant for the model.
func (s *source) skip(kind string) []part {
	s.mender.report(omittedContent, "a part of the type %.40q is left out", kind)
	return nil
}

// attachment returns an image or a text that is held in data, as base64 or a data URL. Any other file gets a note.
func (s *source) attachment(name, mediaType, data string) []part {
	if header, isURL := strings.CutPrefix(data, "data:"); isURL {
		header, _, _ = strings.Cut(header, ",")
		mediaType = cmp.Or(strings.TrimSuffix(header, ";base64"), mediaType)
	} else if strings.Contains(data, "://") {
		return s.omit("the file at " + clip.Head(data, 2000))
	}
	what := strings.TrimSpace(fmt.Sprintf("the %.100s file %.200s", cmp.Or(mediaType, "attached"), name))
	bytes, err := picture.DecodeBase64(data)
	switch {
	case err != nil:
	case strings.HasPrefix(mediaType, "text/") && utf8.Valid(bytes):
		return text(string(bytes))
	case strings.HasPrefix(mediaType, "image/"):
		var image model.Part
		if image, err = picture.Accept(model.Image{MediaType: mediaType, Data: bytes}); err == nil {
			return []part{{Part: image}}
		}
	default:
		return s.omit(what)
	}
	return s.omit(fmt.Sprintf("%s (%v)", what, err))
}

func text(value string) []part { return partOf(model.KindText, value) }

func reasoning(value string) []part { return partOf(model.KindReasoning, value) }

func partOf(kind model.Kind, value string) []part {
	if value = clip.Clean(value); value == "" {
		return nil
	}
	return []part{{Part: model.Part{Kind: kind, Text: value}}}
}

// call takes arguments as an object, or as a string that holds one.
func call(id, name string, arguments jsontext.Value) part {
	c := &model.ToolCall{ID: clip.Clean(id), Name: clip.Clean(name)}
	if !isAbsent(arguments) {
		c.Arguments = clip.Clean(textOf(arguments))
	}
	return part{Part: model.Part{Kind: model.KindCall, Call: c}}
}

// result keeps the texts and images of content.
func result(callID string, content []part, isError bool) part {
	r := &Result{ToolResult: model.ToolResult{CallID: clip.Clean(callID), IsError: isError}}
	for _, p := range content {
		if p.Kind == model.KindText || p.Image != nil {
			r.Content = append(r.Content, p.Part)
		}
	}
	return part{result: r}
}

// output reads a tool's output. Programs save it as the tool returned it, so what is not a list of parts is kept as JSON.
func (s *source) output(value jsontext.Value, parse func(string, jsontext.Value) ([]part, error), kinds ...string) ([]part, error) {
	var list []struct {
		Type string `json:"type"`
	}
	if isAbsent(value) {
		return nil, nil
	}
	if value.Kind() == '[' && decode(value, &list) == nil {
		for _, item := range list {
			if item.Type == "text" || slices.Contains(kinds, item.Type) {
				return s.each(value, parse)
			}
		}
	}
	return text(textOf(value)), nil
}
