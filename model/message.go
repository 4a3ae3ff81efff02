package model

import (
	"iter"
	"strings"
)

// Role says who a message is from.
type Role string

// The roles of a conversation. The system text is not a message: see [Request].
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	// RoleTool holds every result for the calls of the message before it, in call order.
	RoleTool Role = "tool"
)

// Message is one turn of a conversation. It is immutable once it is in a
// [Request], because providers remember its encoding by pointer. To change a
// message, replace it.
type Message struct {
	Role  Role   `json:"role"`
	Parts []Part `json:"parts"`
}

// Text joins the message's text parts, leaving out reasoning and tool results.
func (m *Message) Text() string { return joinText(m.Parts) }

// Calls yields the message's tool calls in order.
func (m *Message) Calls() iter.Seq[*ToolCall] {
	return func(yield func(*ToolCall) bool) {
		for _, part := range m.Parts {
			if part.Call != nil && !yield(part.Call) {
				return
			}
		}
	}
}

// Kind says which field of a [Part] is set.
type Kind string

// The kinds of part.
const (
	KindText      Kind = "text"
	KindReasoning Kind = "reasoning"
	KindImage     Kind = "image"
	KindCall      Kind = "tool_call"
	KindResult    Kind = "tool_result"
)

// Part is one piece of a message.
type Part struct {
	Kind Kind `json:"kind"`
	// Text belongs to text and reasoning parts. Reasoning may be opaque only.
	Text   string      `json:"text,omitzero"`
	Image  *Image      `json:"image,omitzero"`
	Call   *ToolCall   `json:"call,omitzero"`
	Result *ToolResult `json:"result,omitzero"`
	// Opaque may accompany any part of an assistant message.
	Opaque *Opaque `json:"opaque,omitzero"`
}

// TextPart returns a part that holds text.
func TextPart(text string) Part { return Part{Kind: KindText, Text: text} }

// ImagePart returns a part that holds an image of the given type, such as "image/png".
func ImagePart(mediaType string, data []byte) Part {
	return Part{Kind: KindImage, Image: &Image{MediaType: mediaType, Data: data}}
}

// Image is a picture, held by value so that a journal replays without the network.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// ToolCall is the model's request to run a tool.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is the text that the model wrote. In a [Reply] it may be
	// anything; in a [Request] it is always a JSON object.
	Arguments string `json:"arguments"`
}

// ToolResult answers the [ToolCall] with the same id.
type ToolResult struct {
	CallID string `json:"call_id"`
	Name   string `json:"name"`
	// Content holds text and image parts. It may be empty.
	Content []Part `json:"content,omitempty"`
	IsError bool   `json:"is_error,omitzero"`
}

// Text joins the result's text parts.
func (r *ToolResult) Text() string { return joinText(r.Content) }

// Opaque is data, such as a signature or encrypted reasoning, that goes back
// unchanged to the provider that issued it and to no other.
type Opaque struct {
	Provider string `json:"provider"`
	Data     string `json:"data"`
}

func joinText(parts []Part) string {
	if len(parts) == 1 && parts[0].Kind == KindText {
		return parts[0].Text
	}
	var text strings.Builder
	for _, part := range parts {
		if part.Kind == KindText {
			text.WriteString(part.Text)
		}
	}
	return text.String()
}
