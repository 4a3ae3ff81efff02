package agui

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/picture"
	"github.com/heddle/heddle/model"
)

// Input is the protocol's RunAgentInput.
type Input struct {
	ThreadID string          `json:"threadId"`
	RunID    string          `json:"runId"`
	State    json.RawMessage `json:"state"`
	Messages []message       `json:"messages"`
	Tools    []model.Tool    `json:"tools"`
	Context  []contextItem   `json:"context"`
	Resume   []resumeEntry   `json:"resume"`
	// ForwardedProps may be any JSON.
	ForwardedProps json.RawMessage `json:"forwardedProps"`
}

// modelAt returns the model that the request names for a new thread, or "". To an
// agent that lists none, a property of that name is the client's own affair.
func (in *Input) modelAt(agent *heddle.Agent) string {
	var props struct {
		Model string `json:"model"`
	}
	if len(agent.Models()) == 0 || json.Unmarshal(in.ForwardedProps, &props) != nil {
		return ""
	}
	return props.Model
}

// wantsRewind returns whether a prompt that the client lacks is to be replaced, or nil if the request does not say.
func (in *Input) wantsRewind() *bool {
	var props struct {
		Rewind *bool `json:"rewind"`
	}
	if json.Unmarshal(in.ForwardedProps, &props) != nil {
		return nil
	}
	return props.Rewind
}

// Decode reads a request from well-formed JSON. It ignores unknown fields.
func Decode(data []byte) (*Input, error) {
	in := new(Input)
	err := json.Unmarshal(data, in)
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		return nil, invalid("%s cannot be a JSON %s", cmp.Or(wrong.Field, "the request"), wrong.Value)
	}
	if err != nil || in.ThreadID == "" || in.RunID == "" {
		return nil, invalid("the request needs threadId and runId")
	}
	return in, nil
}

type contextItem struct {
	Description string `json:"description"`
	Value       string `json:"value"`
}

// The roles of messages.
const (
	roleUser      = "user"
	roleAssistant = "assistant"
	roleTool      = "tool"
	roleReasoning = "reasoning"
	roleSystem    = "system"
	roleDeveloper = "developer"
)

type message struct {
	ID   string `json:"id"`
	Role string `json:"role"`
	// Content is a string or a list of parts.
	Content    json.RawMessage `json:"content,omitzero"`
	ToolCalls  []toolCall      `json:"toolCalls,omitempty"`
	ToolCallID string          `json:"toolCallId,omitzero"`
	Error      string          `json:"error,omitzero"`
	// sent is the message as the client sent it, so that it goes back with every field.
	sent json.RawMessage
}

type messageFields message

func (m *message) UnmarshalJSON(data []byte) error {
	m.sent = slices.Clone(data)
	return json.Unmarshal(data, (*messageFields)(m))
}

func (m message) MarshalJSON() ([]byte, error) {
	if m.sent != nil {
		return m.sent, nil
	}
	return json.Marshal(messageFields(m))
}

func (m message) isInstruction() bool { return m.Role == roleSystem || m.Role == roleDeveloper }

type toolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type part struct {
	Type     string   `json:"type"`
	Text     string   `json:"text,omitzero"`
	Source   source   `json:"source,omitzero"`
	Metadata metadata `json:"metadata,omitzero"`
}

// metadata is any JSON, in which clients commonly name the file.
type metadata struct {
	Filename string `json:"filename"`
}

func (m *metadata) UnmarshalJSON(data []byte) error {
	type fields metadata
	_ = json.Unmarshal(data, (*fields)(m)) // any other shape names no file
	return nil
}

type source struct {
	Type     string `json:"type"`
	Value    string `json:"value"`
	MimeType string `json:"mimeType"`
}

// read returns the message's text and images. The text has a note in place of each
// attachment that cannot be used: a client sends its whole conversation every time,
// so refusing one would refuse all that follow.
func (m message) read() (text string, images []model.Image, err error) {
	var parts []json.RawMessage
	if m.Content == nil || json.Unmarshal(m.Content, &text) == nil {
		return text, nil, nil
	}
	if json.Unmarshal(m.Content, &parts) != nil {
		return "", nil, invalid("the content of message %q is neither text nor a list of parts", m.ID)
	}
	var texts []string
	for _, raw := range parts {
		var p part
		if json.Unmarshal(raw, &p) == nil && p.Type == "text" {
			texts = append(texts, p.Text)
		} else if image, err := p.image(m.Role); err == nil {
			images = append(images, image)
		} else {
			texts = append(texts, fmt.Sprintf("[An attachment (%s) is left out: %v.]", p.label(), err))
		}
	}
	return strings.Join(texts, "\n\n"), images, nil
}

// image returns the part as an image in a message with that role, or says why it cannot be used.
func (p part) image(role string) (model.Image, error) {
	mediaType := p.Source.MimeType
	header, isDataURL := strings.CutPrefix(p.Source.Value, "data:")
	if mediaType == "" && isDataURL {
		mediaType, _, _ = strings.Cut(header, ";")
	}
	switch {
	case role != roleUser:
		return model.Image{}, fmt.Errorf("only the text of a %s message can be read", role)
	case p.Type != "image":
		return model.Image{}, errors.New("only text and images can be read")
	case p.Source.Type != "data" && !isDataURL:
		return model.Image{}, errors.New("an image can be read only if it is sent as data")
	}
	data, err := picture.DecodeBase64(p.Source.Value)
	if err != nil {
		return model.Image{}, err
	}
	accepted, err := picture.Accept(model.Image{MediaType: mediaType, Data: data})
	if err != nil {
		return model.Image{}, err
	}
	return *accepted.Image, nil
}

// label describes an attachment. It has no URL, which may hold a key.
func (p part) label() string {
	const maxChars = 200
	words := slices.DeleteFunc([]string{p.Type, p.Source.MimeType, p.Metadata.Filename}, func(word string) bool { return word == "" })
	return clip.Line(cmp.Or(strings.Join(words, ", "), "of no known type"), maxChars)
}

// contentOf encodes text and image parts: as a string, unless there is an image.
func contentOf(parts []model.Part) json.RawMessage {
	var (
		list     []part
		text     strings.Builder
		hasImage bool
	)
	for _, p := range parts {
		if p.Image != nil {
			hasImage = true
			list = append(list, part{Type: "image", Source: source{"data", base64.StdEncoding.EncodeToString(p.Image.Data), p.Image.MediaType}})
		} else if p.Kind == model.KindText && p.Text != "" {
			text.WriteString(p.Text)
			list = append(list, part{Type: "text", Text: p.Text})
		}
	}
	if !hasImage {
		return quote(text.String())
	}
	content, _ := json.Marshal(list) // strings always encode
	return content
}

func quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}

func (in *Input) hasMessage(id string) bool {
	return slices.ContainsFunc(in.Messages, func(m message) bool { return m.ID == id })
}

func invalid(format string, args ...any) error {
	return &heddle.Error{Code: heddle.CodeInvalid, Message: fmt.Sprintf(format, args...)}
}
