package anthropic

import (
	"bytes"
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

type event struct {
	Type    string         `json:"type"`
	Index   int            `json:"index"`
	Message *message       `json:"message"`
	Block   *content       `json:"content_block"`
	Delta   delta          `json:"delta"`
	Usage   usage          `json:"usage"`
	Error   jsontext.Value `json:"error"`
}

type message struct {
	Content    []content `json:"content"`
	StopReason string    `json:"stop_reason"`
	Usage      usage     `json:"usage"`
}

type content struct {
	Type      string         `json:"type"`
	Text      string         `json:"text"`
	Thinking  string         `json:"thinking"`
	Signature string         `json:"signature"`
	Data      string         `json:"data"`
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Input     jsontext.Value `json:"input"`
}

type delta struct {
	Type        string `json:"type"`
	Text        string `json:"text"`
	Thinking    string `json:"thinking"`
	Signature   string `json:"signature"`
	PartialJSON string `json:"partial_json"`
	StopReason  string `json:"stop_reason"`
}

// usage counts uncached input, cache reads and cache writes apart.
type usage struct {
	Input      *int `json:"input_tokens"`
	CacheRead  *int `json:"cache_read_input_tokens"`
	CacheWrite *int `json:"cache_creation_input_tokens"`
	Output     int  `json:"output_tokens"`
}

type decoder struct {
	draft *wire.Draft
	event event // reused for each event
	// blocks holds the latest block at each index, or nil for one of a type that is not read.
	blocks map[int]*wire.Block
	// inputs holds arguments that came with a block's start. They count if no delta follows.
	inputs map[*wire.Block]string
}

func (*messages) Decoder(draft *wire.Draft) wire.Decoder {
	return &decoder{draft: draft, blocks: map[int]*wire.Block{}, inputs: map[*wire.Block]string{}}
}

func (d *decoder) Event(data []byte) error {
	if bytes.HasPrefix(data, []byte("[DONE]")) {
		return nil // Some proxies add it.
	}
	d.event = event{}
	e := &d.event
	if err := jsonx.Unmarshal(data, e); err != nil {
		return err
	}
	switch {
	case e.Type == "error" || wire.IsSet(e.Error):
		return wire.Classify(0, data)
	case e.Type == "message_start" && e.Message != nil:
		d.readMessage(e.Message)
	case e.Type == "content_block_start" && e.Block != nil:
		d.blocks[e.Index] = d.start(e.Block)
	case e.Type == "content_block_delta":
		d.readDelta(e.Index, &e.Delta)
	case e.Type == "message_delta":
		d.readUsage(e.Usage)
		if e.Delta.StopReason != "" {
			return d.stop(e.Delta.StopReason)
		}
	case e.Type == "message_stop":
		d.draft.Ended = true
		return d.stop("")
	}
	return nil
}

func (d *decoder) Whole(data []byte) error {
	var whole message
	if err := jsonx.Unmarshal(data, &whole); err != nil || whole.Content == nil {
		return wire.Classify(0, data)
	}
	d.readMessage(&whole)
	return d.stop(whole.StopReason)
}

func (d *decoder) readMessage(m *message) {
	d.readUsage(m.Usage)
	for i := range m.Content {
		d.blocks[i] = d.start(&m.Content[i])
	}
}

func (d *decoder) start(c *content) (block *wire.Block) {
	switch c.Type {
	case "text":
		block = d.draft.Add(model.KindText)
	case "thinking":
		block = d.draft.Add(model.KindReasoning)
		block.Opaque = signedPrefix + c.Signature
	case "redacted_thinking":
		block = d.draft.Add(model.KindReasoning)
		block.Opaque = redactedPrefix + c.Data
	case "tool_use":
		block = d.draft.Add(model.KindCall)
		block.ID, block.Name, d.inputs[block] = c.ID, c.Name, string(c.Input)
	default:
		return nil
	}
	d.draft.Write(block, c.Text+c.Thinking)
	return block
}

func (d *decoder) readDelta(index int, delta *delta) {
	block, started := d.blocks[index]
	if !started && delta.Type == "text_delta" {
		block = d.draft.Add(model.KindText)
		d.blocks[index] = block
	}
	switch {
	case block == nil:
	case delta.Type == "signature_delta":
		block.Opaque += delta.Signature
	default:
		d.draft.Write(block, cmp.Or(delta.Text, delta.Thinking, delta.PartialJSON))
	}
}

// readUsage takes the counts that are present. Each is a total so far.
func (d *decoder) readUsage(u usage) {
	total := &d.draft.Usage
	total.OutputTokens = cmp.Or(u.Output, total.OutputTokens)
	uncached := total.InputTokens - total.CachedTokens - total.CacheWriteTokens
	uncached = *cmp.Or(u.Input, &uncached)
	read, written := *cmp.Or(u.CacheRead, &total.CachedTokens), *cmp.Or(u.CacheWrite, &total.CacheWriteTokens)
	if input := uncached + read + written; input > 0 {
		total.InputTokens, total.CachedTokens, total.CacheWriteTokens = input, read, written
	}
}

func (d *decoder) stop(reason string) error {
	for block, input := range d.inputs {
		if block.Text() == "" {
			d.draft.Write(block, input)
		}
	}
	switch reason {
	case wire.WindowExceeded:
		return wire.Overflow(d.draft.Usage.InputTokens)
	case "max_tokens":
		d.draft.Finish = model.FinishLength
	case "refusal":
		d.draft.Finish = model.FinishRefused
	default:
		d.draft.Finish = cmp.Or(d.draft.Finish, model.FinishStop)
	}
	return nil
}
