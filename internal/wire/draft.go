package wire

import (
	"crypto/rand"
	"strings"

	"github.com/heddle/heddle/model"
)

// Draft is a reply that is still arriving.
type Draft struct {
	// Finish is set once the reply is known to be whole.
	Finish model.Finish
	// Ended is set by the stream's last event.
	Ended bool
	Usage model.Usage

	blocks []*Block
	yield  func(model.Chunk, error) bool
	// shown and abandoned tell that the consumer got a delta, and that it wants no more.
	shown, abandoned bool
}

// Block is one part of a [Draft].
type Block struct {
	Kind model.Kind
	// ID and Name belong to a call, whose text is its arguments.
	ID, Name string
	Image    *model.Image
	// Opaque is data to hand back with the part, if any.
	Opaque string
	text   strings.Builder
}

// Text returns what has been written to the block.
func (b *Block) Text() string { return b.text.String() }

// Add appends an empty block.
func (d *Draft) Add(kind model.Kind) *Block {
	block := &Block{Kind: kind}
	d.blocks = append(d.blocks, block)
	return block
}

// Write continues a block, and passes text and reasoning on to the consumer.
func (d *Draft) Write(block *Block, text string) {
	block.text.WriteString(text)
	if text == "" || block.Kind == model.KindCall || d.abandoned {
		return
	}
	chunk := model.Chunk{Text: text}
	if block.Kind == model.KindReasoning {
		chunk = model.Chunk{Reasoning: text}
	}
	d.shown, d.abandoned = true, !d.yield(chunk, nil)
}

// End records the stream's last event, which implies that the reply is whole.
func (d *Draft) End() {
	d.Ended = true
	if d.Finish == "" {
		d.Finish = model.FinishStop
	}
}

// parts returns the blocks as parts, with the tools' own names and a distinct id for each call.
func (d *Draft) parts(issuer string, names map[string]string) []model.Part {
	parts := make([]model.Part, 0, len(d.blocks))
	ids := map[string]bool{}
	for _, block := range d.blocks {
		part := model.Part{Kind: block.Kind, Image: block.Image}
		if block.Opaque != "" {
			part.Opaque = &model.Opaque{Provider: issuer, Data: block.Opaque}
		}
		if block.Kind == model.KindCall {
			part.Call = block.call(names, ids)
		} else if part.Text = block.Text(); part.Text == "" && part.Opaque == nil && part.Image == nil {
			continue
		}
		parts = append(parts, part)
	}
	return parts
}

func (b *Block) call(names map[string]string, ids map[string]bool) *model.ToolCall {
	call := &model.ToolCall{ID: b.ID, Name: b.Name, Arguments: b.Text()}
	if name, aliased := names[b.Name]; aliased {
		call.Name = name
	}
	if call.ID == "" || ids[call.ID] {
		call.ID = "call_" + rand.Text()
	}
	ids[call.ID] = true
	if Blank(call.Arguments) || call.Arguments == "null" {
		call.Arguments = "{}"
	}
	return call
}
