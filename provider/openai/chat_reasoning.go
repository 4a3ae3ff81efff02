package openai

import (
	"cmp"
	"slices"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

// foreignSignature is Google's stand-in, for a call that Gemini did not make.
const foreignSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// FillReasoning implements [wire.ReasoningFiller].
func (f *chat) FillReasoning(parts []model.Part, field string) []model.Part {
	if field == "thought_signature" {
		if i := slices.IndexFunc(parts, func(part model.Part) bool { return part.Kind == model.KindCall }); i >= 0 {
			data, _ := f.Own(parts[i])
			parts[i].Opaque = &model.Opaque{Provider: f.Issuer, Data: cmp.Or(data, foreignSignature)}
		}
		return parts
	}
	i := slices.IndexFunc(parts, f.IsOwnReasoning)
	if i < 0 {
		i, parts = 0, slices.Insert(parts, 0, model.Part{Kind: model.KindReasoning})
	}
	data, _ := f.Own(parts[i])
	reasoning, _ := wire.ParseObject([]byte(data)) // A chatReasoning, or nothing.
	reasoning.Set("field", wire.Encode(field))
	parts[i].Opaque = &model.Opaque{Provider: f.Issuer, Data: string(reasoning.JSON())}
	parts[i].Text = cmp.Or(parts[i].Text, wire.PlaceholderReasoning)
	return parts
}
