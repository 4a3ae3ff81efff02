package telemetry

import (
	"encoding/json"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
)

// maxChars bounds one piece of content, since a tool's result may be far larger than a collector takes.
const maxChars = 32_000

// message and part are the conventions' JSON form of a conversation.
type (
	message struct {
		Role         model.Role `json:"role"`
		Parts        []part     `json:"parts"`
		FinishReason string     `json:"finish_reason,omitzero"`
	}
	part struct {
		Type      string          `json:"type"`
		Content   string          `json:"content,omitzero"`
		ID        string          `json:"id,omitzero"`
		Name      string          `json:"name,omitzero"`
		Arguments json.RawMessage `json:"arguments,omitzero"`
		Response  *string         `json:"response,omitzero"`
		MimeType  string          `json:"mime_type,omitzero"`
	}
)

func requestContent(req *model.Request) []attribute.KeyValue {
	messages := make([]message, 0, len(req.Messages)+1)
	for _, m := range req.Messages {
		messages = append(messages, message{Role: m.Role, Parts: partsOf(m.Parts...)})
	}
	if req.Snapshot != "" {
		messages = append(messages, message{Role: model.RoleUser, Parts: partsOf(model.TextPart(req.Snapshot))})
	}
	content := []attribute.KeyValue{encode(semconv.GenAIInputMessagesKey, messages)}
	if req.System != "" {
		content = append(content, encode(semconv.GenAISystemInstructionsKey, partsOf(model.TextPart(req.System))))
	}
	return content
}

func replyContent(reply *model.Reply) attribute.KeyValue {
	return encode(semconv.GenAIOutputMessagesKey, []message{{model.RoleAssistant, partsOf(reply.Parts...), finishReason(reply)}})
}

// partsOf leaves out the bytes of images, and opaque reasoning.
func partsOf(parts ...model.Part) []part {
	out := make([]part, 0, len(parts))
	for _, p := range parts {
		switch {
		case p.Call != nil:
			arguments := json.RawMessage(bounded(p.Call.Arguments))
			if !json.Valid(arguments) {
				arguments, _ = json.Marshal(string(arguments)) // a string always encodes
			}
			out = append(out, part{Type: "tool_call", ID: p.Call.ID, Name: p.Call.Name, Arguments: arguments})
		case p.Result != nil:
			out = append(out, part{Type: "tool_call_response", ID: p.Result.CallID, Response: new(textOf(p.Result.Content))})
		case p.Image != nil:
			out = append(out, part{Type: "image", MimeType: p.Image.MediaType})
		case p.Text != "":
			out = append(out, part{Type: string(p.Kind), Content: bounded(p.Text)})
		}
	}
	return out
}

func encode[T message | part](key attribute.Key, list []T) attribute.KeyValue {
	text, _ := json.Marshal(list) // it holds only strings and valid JSON
	return key.String(string(text))
}

func textOf(content []model.Part) string { return bounded((&model.Message{Parts: content}).Text()) }

// bounded also makes text valid UTF-8, without which an exporter drops its whole batch.
func bounded(text string) string { return clip.Clean(clip.Head(text, maxChars)) }
