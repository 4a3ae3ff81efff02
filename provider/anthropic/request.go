package anthropic

import (
	"cmp"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

const maxCallID = 64

// The API's limit of 5 MiB applies to an image's base64.
var imageRule = wire.Images{Types: []string{"image/png", "image/jpeg", "image/gif", "image/webp"}, MaxResultBytes: 5 << 20 * 3 / 4}

// The opaque data of a reasoning part is one of these, then the signature or the redacted data.
const (
	signedPrefix   = "thinking:"
	redactedPrefix = "redacted_thinking:"
)

// messages is the Messages format.
type messages struct{ wire.Params }

func newMessages(params wire.Params) wire.Format { return &messages{params} }

func (*messages) Images() wire.Images { return imageRule }

// Head ends with one cache marker, which sessions with the same head share.
func (f *messages) Head(b *wire.Buffer, system string, tools []model.Tool) {
	if f.Vertex { // The model is in the URL.
		b.Raw(`{"anthropic_version":"vertex-2023-10-16"`)
	} else {
		b.Raw(`{"model":`).Quote(f.Model)
	}
	if len(tools) > 0 {
		b.Raw(`,"tools":[`)
		for i, tool := range tools {
			b.Next().Raw(`{"name":`).Quote(tool.Name)
			if tool.Description != "" {
				b.Raw(`,"description":`).Quote(tool.Description)
			}
			b.Raw(`,"input_schema":`).Raw(string(tool.Parameters))
			if system == "" && i == len(tools)-1 {
				b.Raw(f.Marker.Member())
			}
			b.Raw("}")
		}
		b.Raw("]")
	}
	if system != "" {
		b.Raw(`,"system":[{"type":"text","text":`).Quote(system).Raw(f.Marker.Member()).Raw("}]")
	}
	b.Raw(`,"messages":[`)
}

func (f *messages) Message(b *wire.Buffer, message *model.Message) {
	if message.Role == model.RoleAssistant {
		b.Raw(`,{"role":"assistant","content":[`)
		if wire.HasImage(message.Parts) {
			b.Fail("the Messages API cannot take an image in a reply")
		}
	} else {
		b.Raw(`,{"role":"user","content":[`)
	}
	f.writeBlocks(b, wire.WithoutTrailingReasoning(message.Parts))
	b.Raw("]}")
}

func (f *messages) Snapshot(b *wire.Buffer, text string) { writeSnapshot(b, text, f.Binding) }

func writeSnapshot(b *wire.Buffer, text string, asSystem bool) {
	if asSystem {
		b.Raw(`,{"role":"system","clear_at":"next_user_message"`)
	} else {
		b.Raw(`,{"role":"user"`)
	}
	b.Raw(`,"content":[{"type":"text","text":`).Quote(text).Raw("}]}")
}

func (f *messages) writeBlocks(b *wire.Buffer, parts []model.Part) {
	for _, part := range parts {
		switch part.Kind {
		case model.KindText:
			if !wire.Blank(part.Text) {
				b.Next().Raw(`{"type":"text","text":`).Quote(part.Text).Mark().Raw("}")
			}
		case model.KindImage:
			b.Accept(part.Image, imageRule)
			b.Next().Raw(`{"type":"image","source":{"type":"base64","media_type":`).Quote(part.Image.MediaType)
			b.Raw(`,"data":`).Base64("", part.Image).Raw("}").Mark().Raw("}")
		case model.KindReasoning:
			f.writeThinking(b, part)
		case model.KindCall:
			b.Next().Raw(`{"type":"tool_use","id":`).Quote(wire.SafeID(part.Call.ID, maxCallID))
			b.Raw(`,"name":`).Quote(wire.Alias(part.Call.Name)).Raw(`,"input":`).Arguments(part.Call).Mark().Raw("}")
		case model.KindResult:
			f.writeResult(b, part.Result)
		}
	}
}

func (f *messages) writeThinking(b *wire.Buffer, part model.Part) {
	data, _ := f.Own(part)
	if signature, ok := strings.CutPrefix(data, signedPrefix); ok {
		b.Next().Raw(`{"type":"thinking","thinking":`).Quote(part.Text).Raw(`,"signature":`).Quote(signature).Raw("}")
	} else if redacted, ok := strings.CutPrefix(data, redactedPrefix); ok {
		b.Next().Raw(`{"type":"redacted_thinking","data":`).Quote(redacted).Raw("}")
	}
}

func (f *messages) writeResult(b *wire.Buffer, result *model.ToolResult) {
	b.Next().Raw(`{"type":"tool_result","tool_use_id":`).Quote(wire.SafeID(result.CallID, maxCallID))
	content := result.Content
	if wire.HasImage(content) {
		content = wire.LabelledContent(result) // The API takes only text with is_error.
	} else if result.IsError {
		b.Raw(`,"is_error":true`)
	}
	if slices.ContainsFunc(content, func(part model.Part) bool { return part.Image != nil || !wire.Blank(part.Text) }) {
		f.writeBlocks(b.Raw(`,"content":[`), content)
		b.Raw("]")
	} else if result.IsError {
		b.Raw(`,"content":[{"type":"text","text":"Error"}]`) // The API takes an empty result, but not an empty error.
	}
	b.Mark().Raw("}")
}

func (f *messages) Fields(settings wire.Settings) (wire.Object, error) {
	var fields wire.Object
	fields.SetRaw("stream", "true")
	fields.Set("max_tokens", wire.Encode(f.MaxTokens))
	if f.Temperature != nil {
		fields.Set("temperature", wire.Encode(*f.Temperature))
	}
	switch settings.Choice {
	case model.ToolChoiceAuto:
	case model.ToolChoiceNone:
		fields.SetRaw("tool_choice", `{"type":"none"}`)
	case model.ToolChoiceRequired:
		fields.SetRaw("tool_choice", `{"type":"any"}`)
	default:
		fields.SetRaw("tool_choice", `{"type":"tool","name":"`+string(settings.Choice)+`"}`)
	}
	if settings.OutputSchema != "" {
		schema, err := outputSchema(settings.OutputSchema)
		if err != nil {
			return nil, wire.OutputSchemaError(err)
		}
		fields.SetRaw("output_config", `{"format":{"type":"json_schema","schema":`+string(schema)+"}}")
	}
	fields.Patch(f.ExtraBody)
	if settings.MaxTokens > 0 {
		fields.Set("max_tokens", wire.Encode(settings.MaxTokens))
		// A short request, such as for a summary, may leave no room for the thinking budget.
		if wire.Decode[int](fields.Child("thinking").Get("budget_tokens")) >= settings.MaxTokens {
			fields.Delete("thinking")
		}
	}
	// With a budget, the API wants the present loop of calls to have opened with thinking.
	if settings.LoopLacksThinking && fields.Child("thinking").Text("type") == "enabled" {
		fields.Delete("thinking")
	}
	if thinking := fields.Child("thinking"); f.Binding && thinking.Text("type") != "disabled" {
		thinking.Set("type", wire.Encode(cmp.Or(thinking.Text("type"), "adaptive")))
		if thinking.Get("block_binding") == nil {
			thinking.SetRaw("block_binding", `{"prefix_mismatch_behavior":"drop_block"}`)
		}
		fields.Set("thinking", thinking.JSON())
	}
	return fields, nil
}
