package openai

import (
	"cmp"
	"slices"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

// FillReasoning implements [wire.ReasoningFiller]. This format has one place for
// the text of reasoning, whatever name the server or its upstream gives it.
func (f *responses) FillReasoning(parts []model.Part, _ string) []model.Part {
	i := slices.IndexFunc(parts, f.IsOwnReasoning)
	if i < 0 {
		empty := &model.Opaque{Provider: f.Issuer, Data: `{"type":"reasoning","summary":[]}`}
		i, parts = 0, slices.Insert(parts, 0, model.Part{Kind: model.KindReasoning, Opaque: empty})
	}
	item, _ := wire.ParseObject([]byte(parts[i].Opaque.Data))
	if len(wire.Decode[[]struct{}](item.Get("content"))) == 0 {
		text := wire.Encode(cmp.Or(parts[i].Text, wire.PlaceholderReasoning))
		item.SetRaw("content", `[{"type":"reasoning_text","text":`+string(text)+"}]")
		parts[i].Opaque = &model.Opaque{Provider: f.Issuer, Data: string(item.JSON())}
	}
	return parts
}
