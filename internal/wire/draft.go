package wire

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/model"
)

// Draft is a reply that is still arriving.
type Draft struct {
	// Finish is set once the reply is known to be whole.
	Finish model.Finish
	// Ended is set by the stream's last event.
	Ended bool
	// Usage counts the latest request alone.
	Usage       model.Usage
	ServedModel string
	// ResponseID also stands in for the request id where no header gives one.
	ResponseID string
	// StopDetails is kept if it is an object.
	StopDetails jsontext.Value
	// Continuation is set if the reply goes on when the request is sent again with this member.
	Continuation Member

	// header is that of the latest response.
	header http.Header
	// tokens are what a cloud's credentials added to the request. AWS quotes one when a signature does not match.
	tokens []string
	// opening is the first block of text, where think tags are looked for.
	opening *Block
	tags    thinkSplitter

	blocks []*Block
	// size is how many bytes of content have come, and maxSize how many may.
	size, maxSize int

	yield func(model.Chunk, error) bool
	// shown and abandoned tell that the consumer got a delta, and that it wants no more.
	shown, abandoned bool
}

func newDraft(req *model.Request, maxSize int, yield func(model.Chunk, error) bool) *Draft {
	return &Draft{maxSize: maxSize, yield: yield, tags: thinkSplitter{req: req}}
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
	if d.Count(len(text)); d.size > d.maxSize {
		return
	}
	block.text.WriteString(text)
	if text == "" || block.Kind == model.KindCall {
		return
	}
	if block.Kind == model.KindReasoning {
		d.show(text, "")
		return
	}
	// A server that signs its reasoning leaves none in the text, and may check that the text comes back unchanged.
	if d.opening == nil && !slices.ContainsFunc(d.blocks, (*Block).isSignedReasoning) {
		d.opening = block
	}
	if d.opening != nil {
		d.show(d.tags.advance(d.opening.Text(), block != d.opening))
	}
	if block != d.opening {
		d.show("", text)
	}
}

func (b *Block) isSignedReasoning() bool { return b.Kind == model.KindReasoning && b.Opaque != "" }

func (d *Draft) show(reasoning, text string) {
	if reasoning != "" && !d.abandoned {
		d.shown, d.abandoned = true, !d.yield(model.Chunk{Reasoning: reasoning}, nil)
	}
	if text != "" && !d.abandoned {
		d.shown, d.abandoned = true, !d.yield(model.Chunk{Text: text}, nil)
	}
}

// separateThinking moves tagged reasoning out of the text of a whole reply, and
// sends the deltas again if they told it otherwise.
func (d *Draft) separateThinking() {
	if d.opening == nil {
		return
	}
	text := d.opening.Text()
	d.show(d.tags.advance(text, true))
	calls := slices.ContainsFunc(d.blocks, func(b *Block) bool { return b.Kind == model.KindCall })
	thought, answer, revised := d.tags.result(text, calls || d.Finish != model.FinishStop)
	if len(answer) < len(text) {
		reasoning := &Block{Kind: model.KindReasoning}
		reasoning.text.WriteString(thought)
		d.blocks = slices.Insert(d.blocks, slices.Index(d.blocks, d.opening), reasoning)
		d.opening.text.Reset()
		d.opening.text.WriteString(answer)
	}
	if !revised || d.abandoned {
		return
	}
	d.abandoned = !d.yield(model.Chunk{Reset: true}, nil)
	for _, block := range d.blocks {
		switch block.Kind {
		case model.KindReasoning:
			d.show(block.Text(), "")
		case model.KindText:
			d.show("", block.Text())
		default:
		}
	}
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
