package openai

import (
	"fmt"
	"strings"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

const maxResponsesCallID = 64

var responsesBlocks = blockStyle{
	text:        `{"type":"input_text","text":`,
	beforeImage: `{"type":"input_image","detail":"auto","image_url":`,
}

// responses is the Responses format, used without state on the server. The
// opaque data of a reasoning part is its whole item, and of a text part its phase.
type responses struct{ wire.Params }

func newResponses(params wire.Params) wire.Format { return &responses{params} }

// newResponsesV1 rebuilds stored requests of the first version, which read from
// the model's name whether it reasons.
func newResponsesV1(params wire.Params) wire.Format {
	var major int
	_, _ = fmt.Sscanf(params.Model, "gpt-%d", &major) // Other names leave it zero.
	params.NoReasoning = major != 0 && major < 5 || major == 35 || strings.Contains(params.Model, "chat")
	return newResponses(params)
}

func (*responses) Images() wire.Images { return imageRule }

func (f *responses) Head(b *wire.Buffer, system string, tools []model.Tool) {
	b.Raw(`{"model":`).Quote(f.Model)
	if len(tools) > 0 {
		b.Raw(`,"tools":[`)
		for _, tool := range tools {
			// Strict is the default here, and would make every property required.
			writeFunction(b.Next().Raw(`{"type":"function","strict":false,`), tool)
			b.Raw("}")
		}
		b.Raw("]")
	}
	if system != "" && f.Marker == "" {
		b.Raw(`,"instructions":`).Quote(system)
	}
	b.Raw(`,"input":[`)
	if system != "" && f.Marker != "" { // Only a message can carry a marker.
		responsesBlocks.writeSystem(b, system, f.Marker)
	}
}

func (f *responses) Message(b *wire.Buffer, message *model.Message) {
	switch message.Role {
	case model.RoleUser:
		responsesBlocks.writeUser(b, message.Parts, f.Marker != "")
	case model.RoleAssistant:
		f.writeReply(b, message.Parts)
	case model.RoleTool:
		for _, part := range message.Parts {
			b.Raw(`,{"type":"function_call_output","call_id":`).Quote(wire.ShortID(part.Result.CallID, maxResponsesCallID))
			responsesBlocks.writeContent(b.Raw(`,"output":`), wire.LabelledContent(part.Result), f.Marker != "")
			b.Raw("}")
		}
	}
}

func (f *responses) Snapshot(b *wire.Buffer, text string) {
	responsesBlocks.writeUser(b, []model.Part{model.TextPart(text)}, false)
}

func (f *responses) writeReply(b *wire.Buffer, parts []model.Part) {
	for _, part := range wire.WithoutTrailingReasoning(parts) {
		data, own := f.Own(part)
		switch {
		case part.Kind == model.KindImage:
			b.Fail("the Responses API cannot take an image in a reply")
		case part.Kind == model.KindReasoning && own:
			b.Raw(",").Raw(data)
		case part.Kind == model.KindText && !wire.Blank(part.Text):
			b.Raw(`,{"type":"message","role":"assistant","content":`).Quote(part.Text)
			if own {
				b.Raw(`,"phase":`).Quote(data)
			}
			b.Raw("}")
		case part.Kind == model.KindCall:
			b.Raw(`,{"type":"function_call","call_id":`).Quote(wire.ShortID(part.Call.ID, maxResponsesCallID))
			b.Raw(`,"name":`).Quote(wire.Alias(part.Call.Name)).Raw(`,"arguments":`).Quote(part.Call.Arguments).Raw("}")
		}
	}
}

func (f *responses) Fields(settings wire.Settings) (wire.Object, error) {
	fields := commonFields(&f.Params, settings)
	fields.SetRaw("store", "false")
	if !f.NoReasoning {
		fields.SetRaw("include", `["reasoning.encrypted_content"]`)
	}
	if settings.Choice != model.ToolChoiceAuto && fields.Get("tool_choice") == nil {
		fields.SetRaw("tool_choice", `{"type":"function","name":"`+string(settings.Choice)+`"}`)
	}
	if settings.OutputSchema != "" {
		format, err := outputFormat(settings.OutputSchema)
		if err != nil {
			return nil, err
		}
		format.SetRaw("type", `"json_schema"`)
		fields.SetRaw("text", `{"format":`+string(format.JSON())+"}")
	}
	return finishFields(fields, &f.Params, settings, "max_output_tokens"), nil
}
