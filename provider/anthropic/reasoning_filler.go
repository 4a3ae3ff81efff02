package anthropic

import (
	"slices"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

// FillReasoning implements [wire.ReasoningFiller], for servers such as DeepSeek's
// that want a thinking block in every reply and take it unsigned.
func (f *messages) FillReasoning(parts []model.Part, _ string) []model.Part {
	if slices.ContainsFunc(parts, f.IsOwnReasoning) {
		return parts
	}
	unsigned := &model.Opaque{Provider: f.Issuer, Data: signedPrefix}
	return slices.Insert(parts, 0, model.Part{Kind: model.KindReasoning, Text: wire.PlaceholderReasoning, Opaque: unsigned})
}
