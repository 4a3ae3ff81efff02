package anthropic

import (
	"bytes"
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

type event struct {
	Type    string            `json:"type"`
	Index   wire.Number       `json:"index"`
	Message *message          `json:"message"`
	Block   *content          `json:"content_block"`
	Delta   delta             `json:"delta"`
	Usage   wire.Loose[usage] `json:"usage"`
	Error   jsontext.Value    `json:"error"`
}

type message struct {
	ID          wire.Label        `json:"id"`
	Content     []content         `json:"content"`
	Model       wire.Label        `json:"model"`
	StopReason  wire.Label        `json:"stop_reason"`
	StopDetails jsontext.Value    `json:"stop_details"`
	Usage       wire.Loose[usage] `json:"usage"`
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
	Type        string         `json:"type"`
	Text        string         `json:"text"`
	Thinking    string         `json:"thinking"`
	Signature   string         `json:"signature"`
	PartialJSON string         `json:"partial_json"`
	StopReason  wire.Label     `json:"stop_reason"`
	StopDetails jsontext.Value `json:"stop_details"`
}

// usage counts uncached input, cache reads and cache writes apart.
type usage struct {
	Input      *wire.Number `json:"input_tokens"`
	CacheRead  *wire.Number `json:"cache_read_input_tokens"`
	CacheWrite *wire.Number `json:"cache_creation_input_tokens"`
	Output     wire.Number  `json:"output_tokens"`
	Details    wire.Loose[struct {
		Thinking wire.Number `json:"thinking_tokens"`
	}] `json:"output_tokens_details"`
}

type decoder struct {
	draft *wire.Draft
	event event // reused for each event
	// blocks holds the latest block at each index, or nil for one of a type that is not read.
	blocks map[wire.Number]*wire.Block
	// inputs holds arguments that came with a block's start. They count if no delta follows.
	inputs map[*wire.Block]string
}

func (*messages) Decoder(draft *wire.Draft) wire.Decoder {
	return &decoder{draft: draft, blocks: map[wire.Number]*wire.Block{}, inputs: map[*wire.Block]string{}}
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
		d.readUsage(e.Usage.Value)
		if wire.IsSet(e.Delta.StopDetails) {
			d.draft.StopDetails = e.Delta.StopDetails
		}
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
	d.draft.ServedModel, d.draft.ResponseID, d.draft.StopDetails = string(m.Model), string(m.ID), m.StopDetails
	d.readUsage(m.Usage.Value)
	for i := range m.Content {
		d.blocks[wire.Number(i)] = d.start(&m.Content[i])
	}
}

func (d *decoder) start(c *content) (block *wire.Block) {
	d.draft.Count(len(c.Type) + len(c.Signature) + len(c.Data) + len(c.ID) + len(c.Name) + len(c.Input))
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

func (d *decoder) readDelta(index wire.Number, delta *delta) {
	block, started := d.blocks[index]
	if !started && delta.Type == "text_delta" {
		block = d.draft.Add(model.KindText)
		d.blocks[index] = block
	}
	switch {
	case block == nil: // A tool that the server runs is making progress.
		d.draft.Count(len(delta.PartialJSON))
	case delta.Type == "signature_delta":
		block.Opaque += delta.Signature
		d.draft.Count(len(delta.Signature))
	default:
		d.draft.Write(block, cmp.Or(delta.Text, delta.Thinking, delta.PartialJSON))
	}
}

// readUsage takes the counts that are present. Each is a total so far.
func (d *decoder) readUsage(u usage) {
	total := &d.draft.Usage
	total.OutputTokens = cmp.Or(u.Output.Count(), total.OutputTokens)
	total.ReasoningTokens = cmp.Or(u.Details.Value.Thinking.Count(), total.ReasoningTokens)
	uncached := countOr(u.Input, total.InputTokens-total.CachedTokens-total.CacheWriteTokens)
	read, written := countOr(u.CacheRead, total.CachedTokens), countOr(u.CacheWrite, total.CacheWriteTokens)
	if input := uncached + read + written; input > 0 {
		total.InputTokens, total.CachedTokens, total.CacheWriteTokens = input, read, written
	}
}

func countOr(count *wire.Number, absent int) int {
	if count == nil {
		return absent
	}
	return count.Count()
}

func (d *decoder) stop(reason wire.Label) error {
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
