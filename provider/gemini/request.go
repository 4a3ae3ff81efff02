package gemini

import (
	"cmp"
	"slices"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

const (
	// dialectBefore3 needs no signature on a call, and takes neither an image in
	// a result nor JSON output together with tools.
	dialectBefore3 = "before-3"
	// foreignSignature is Google's stand-in, for a call that Gemini did not make.
	foreignSignature = "skip_thought_signature_validator"
	maxCallID        = 64
)

var imageRule = wire.Images{Types: []string{"image/png", "image/jpeg", "image/webp", "image/heic", "image/heif"}}

// generate is the generateContent format. A part's opaque data is its thought signature.
type generate struct{ wire.Params }

func newGenerate(params wire.Params) wire.Format { return &generate{params} }

func (*generate) Images() wire.Images { return imageRule }

func (f *generate) Head(b *wire.Buffer, system string, tools []model.Tool) {
	b.Raw("{")
	if len(tools) > 0 {
		b.Raw(`"tools":[{"functionDeclarations":[`)
		for _, tool := range tools {
			b.Next().Raw(`{"name":`).Quote(tool.Name).Raw(`,"description":`).Quote(tool.Description)
			b.Raw(`,"parametersJsonSchema":`).Raw(string(tool.Parameters)).Raw("}")
		}
		b.Raw("]}],")
	}
	if system != "" {
		b.Raw(`"systemInstruction":{"parts":[{"text":`).Quote(system).Raw("}]},")
	}
	b.Raw(`"contents":[`)
}

func (f *generate) Message(b *wire.Buffer, message *model.Message) {
	if message.Role == model.RoleAssistant {
		f.writeContent(b, "model", message.Parts)
		return
	}
	parts := message.Parts
	if message.Role == model.RoleTool && f.Dialect == dialectBefore3 {
		if images := wire.ResultImages(message); f.Merge {
			parts = slices.Concat(parts, images)
		} else if images != nil {
			f.writeContent(b, "user", parts)
			parts = images
		}
	}
	f.writeContent(b, "user", parts)
}

func (f *generate) Snapshot(b *wire.Buffer, text string) { f.Message(b, wire.UserText(text)) }

func (f *generate) writeContent(b *wire.Buffer, role string, parts []model.Part) {
	b.Raw(`,{"role":"`).Raw(role).Raw(`","parts":[`)
	firstCall := true
	for _, part := range parts {
		signature, signed := f.Own(part)
		if !signed && (part.Kind == model.KindReasoning || part.Kind == model.KindText && part.Text == "") {
			continue
		}
		b.Next().Raw("{")
		switch part.Kind {
		case model.KindText, model.KindReasoning:
			b.Raw(`"text":`).Quote(part.Text)
			if part.Kind == model.KindReasoning && part.Text != "" {
				b.Raw(`,"thought":true`)
			}
		case model.KindImage:
			writeImage(b, part.Image)
		case model.KindCall:
			f.writeCallName(b.Raw(`"functionCall":{`), part.Call.ID, part.Call.Name)
			b.Raw(`,"args":`).Arguments(part.Call).Raw("}")
			if firstCall && f.Dialect != dialectBefore3 {
				signature = cmp.Or(signature, foreignSignature)
			}
			firstCall = false
		case model.KindResult:
			f.writeResult(b, part.Result)
		}
		if signature != "" {
			b.Raw(`,"thoughtSignature":`).Quote(signature)
		}
		b.Raw("}")
	}
	b.Raw("]}")
}

// writeCallName writes what pairs a call with its result. Vertex AI refuses ids, and goes by their order.
func (f *generate) writeCallName(b *wire.Buffer, id, name string) {
	if !f.Vertex {
		b.Raw(`"id":`).Quote(wire.SafeID(id, maxCallID)).Raw(",")
	}
	b.Raw(`"name":`).Quote(wire.Alias(name))
}

func (f *generate) writeResult(b *wire.Buffer, result *model.ToolResult) {
	field := "output"
	if result.IsError {
		field = "error"
	}
	f.writeCallName(b.Raw(`"functionResponse":{`), result.CallID, result.Name)
	b.Raw(`,"response":{`).Quote(field).Raw(":").Quote(wire.Paragraphs(result.Content)).Raw("}")
	if wire.HasImage(result.Content) && f.Dialect != dialectBefore3 {
		b.Raw(`,"parts":[`)
		for _, part := range result.Content {
			if part.Kind == model.KindImage {
				writeImage(b.Next().Raw("{"), part.Image)
				b.Raw("}")
			}
		}
		b.Raw("]")
	}
	b.Raw("}")
}

func writeImage(b *wire.Buffer, image *model.Image) {
	b.Accept(image, imageRule)
	b.Raw(`"inlineData":{"mimeType":`).Quote(image.MediaType).Raw(`,"data":`).Base64("", image).Raw("}")
}

func (f *generate) Fields(settings wire.Settings) (wire.Object, error) {
	var fields, config wire.Object
	switch settings.Choice {
	case model.ToolChoiceAuto:
	case model.ToolChoiceNone:
		fields.SetRaw("toolConfig", `{"functionCallingConfig":{"mode":"NONE"}}`)
	case model.ToolChoiceRequired:
		fields.SetRaw("toolConfig", `{"functionCallingConfig":{"mode":"ANY"}}`)
	default:
		fields.SetRaw("toolConfig", `{"functionCallingConfig":{"mode":"ANY","allowedFunctionNames":["`+string(settings.Choice)+`"]}}`)
	}
	if f.MaxTokens > 0 {
		config.Set("maxOutputTokens", wire.Encode(f.MaxTokens))
	}
	if f.Temperature != nil {
		config.Set("temperature", wire.Encode(*f.Temperature))
	}
	if settings.OutputSchema != "" {
		schema, err := wire.ParseSchema([]byte(settings.OutputSchema))
		if err != nil {
			return nil, wire.OutputSchemaError(err)
		}
		if f.Dialect != dialectBefore3 || !settings.HasTools {
			config.SetRaw("responseMimeType", `"application/json"`)
			config.Set("responseJsonSchema", schema.JSON())
		}
	}
	if config != nil {
		fields.Set("generationConfig", config.JSON())
	}
	fields.Patch(f.ExtraBody)
	if settings.MaxTokens > 0 {
		config = fields.Child("generationConfig")
		config.Set("maxOutputTokens", wire.Encode(settings.MaxTokens))
		fields.Set("generationConfig", config.JSON())
	}
	return fields, nil
}
