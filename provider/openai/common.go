package openai

import (
	"errors"
	"slices"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

const maxCacheKey = 64

var imageRule = wire.Images{Types: []string{"image/png", "image/jpeg", "image/gif", "image/webp"}}

// commonFields returns the fields that both styles spell alike.
func commonFields(params *wire.Params, settings wire.Settings) wire.Object {
	var fields wire.Object
	fields.SetRaw("stream", "true")
	if params.Temperature != nil {
		fields.Set("temperature", wire.Encode(*params.Temperature))
	}
	if settings.Choice == model.ToolChoiceNone || settings.Choice == model.ToolChoiceRequired {
		fields.Set("tool_choice", wire.Encode(string(settings.Choice)))
	}
	if settings.CacheKey != "" && (params.Dialect == dialectOpenAI || params.Dialect == dialectMistral) {
		fields.Set("prompt_cache_key", wire.Encode(wire.ShortID(settings.CacheKey, maxCacheKey)))
	}
	if params.Marker == wire.CacheBreakpoint {
		// The implicit breakpoint would pay to cache the snapshot, which is never read again.
		fields.SetRaw("prompt_cache_options", `{"mode":"explicit"}`)
	}
	return fields
}

// finishFields adds the output limit and the extra body.
func finishFields(fields wire.Object, params *wire.Params, settings wire.Settings, limitField string) wire.Object {
	if params.MaxTokens > 0 {
		fields.Set(limitField, wire.Encode(params.MaxTokens))
	}
	fields.Patch(params.ExtraBody)
	if settings.MaxTokens > 0 {
		fields.Delete("max_tokens", "max_completion_tokens")
		fields.Set(limitField, wire.Encode(settings.MaxTokens))
	}
	return fields
}

// outputFormat returns the name, schema and strictness of a JSON output format.
// It is strict only if the schema already meets that mode's rules, because
// rewriting it to meet them would change what it accepts.
func outputFormat(schema string) (wire.Object, error) {
	root, err := wire.ParseSchema([]byte(schema))
	if err != nil {
		return nil, wire.OutputSchemaError(err)
	}
	_, notStrict := wire.Rewrite(slices.Clone(root), checkStrict)
	return wire.Object{
		{Name: "name", Value: wire.Encode("response")},
		{Name: "schema", Value: root.JSON()},
		{Name: "strict", Value: wire.Encode(notStrict == nil && root.Text("type") == "object" && root.Get("anyOf") == nil)},
	}, nil
}

var errNotStrict = errors.New("not a strict schema")

func checkStrict(schema *wire.Object) error {
	for _, member := range *schema {
		switch member.Name {
		case "type", "properties", "required", "additionalProperties", "items", "anyOf", "enum", "const",
			"$ref", "$defs", "title", "description", "pattern", "minimum", "maximum", "minItems", "maxItems":
		default:
			return errNotStrict
		}
	}
	if schema.Get("type") == nil && schema.Get("anyOf") == nil && schema.Get("$ref") == nil ||
		schema.Get("$ref") != nil && len(*schema) > 1 ||
		wire.HasType(*schema, "array") && schema.Child("items") == nil ||
		wire.HasType(*schema, "object") && string(schema.Get("additionalProperties")) != "false" {
		return errNotStrict
	}
	required := wire.Decode[[]string](schema.Get("required"))
	for _, property := range schema.Child("properties") {
		if !slices.Contains(required, property.Name) || property.Value.Kind() != '{' {
			return errNotStrict
		}
	}
	return nil
}

// writeFunction writes the members that describe a tool.
func writeFunction(b *wire.Buffer, tool model.Tool) {
	b.Raw(`"name":`).Quote(tool.Name)
	if tool.Description != "" {
		b.Raw(`,"description":`).Quote(tool.Description)
	}
	b.Raw(`,"parameters":`).Raw(string(tool.Parameters))
}

func writeImageURL(b *wire.Buffer, image *model.Image) {
	b.Accept(image, imageRule)
	b.Base64("data:"+image.MediaType+";base64,", image)
}

// blockStyle is how a style spells a list of text and images.
type blockStyle struct{ text, beforeImage, afterImage string }

// writeContent writes parts as a string, which every server takes, or as a list
// if they hold an image or may need a cache marker.
func (s blockStyle) writeContent(b *wire.Buffer, parts []model.Part, markable bool) {
	if !wire.HasImage(parts) {
		if text := wire.Paragraphs(parts); !markable || wire.Blank(text) {
			b.Quote(text)
			return
		}
	}
	b.Raw("[")
	for _, part := range parts {
		if part.Kind == model.KindImage {
			writeImageURL(b.Next().Raw(s.beforeImage), part.Image)
			b.Raw(s.afterImage).Mark().Raw("}")
		} else if !wire.Blank(part.Text) {
			b.Next().Raw(s.text).Quote(part.Text).Mark().Raw("}")
		}
	}
	b.Raw("]")
}

// writeSystem writes the system text as a message that ends a cacheable prefix.
func (s blockStyle) writeSystem(b *wire.Buffer, text string, marker wire.Marker) {
	b.Raw(`{"role":"system","content":`)
	if marker == "" {
		b.Quote(text).Raw("}")
	} else {
		b.Raw("[").Raw(s.text).Quote(text).Raw(marker.Member()).Raw("}]}")
	}
}

func (s blockStyle) writeUser(b *wire.Buffer, parts []model.Part, markable bool) {
	s.writeContent(b.Raw(`,{"role":"user","content":`), parts, markable)
	b.Raw("}")
}
