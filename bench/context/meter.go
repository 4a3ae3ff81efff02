package main

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/tiktoken-go/tokenizer/codec"

	"github.com/heddle/heddle/internal/budget/summary"
	"github.com/heddle/heddle/internal/testkit/transcript"
	"github.com/heddle/heddle/model"
)

// The price of a token, in units of one uncached input token at list price.
const repeatedPrice, freshPrice, outputPrice = 0.1, 1.25, 5

// framing is what Chat Completions adds to each message.
const framing = 4

// block is one message of a request, or its tools. Equal blocks are the same pointer.
type block struct{ tokens int }

// counter counts with o200k, each distinct text once.
type counter struct {
	o200k    *codec.Codec
	blocks   map[string]*block
	messages map[*model.Message][]*block
}

func newCounter() *counter {
	return &counter{codec.NewO200kBase(), map[string]*block{}, map[*model.Message][]*block{}}
}

func (c *counter) count(text string) int {
	count, err := c.o200k.Count(text)
	if err != nil {
		panic(err) // only a timeout can fail it, and none is set
	}
	return count
}

// block returns the block with the text. Blocks of different kinds never match.
func (c *counter) block(kind, text string) *block {
	key := kind + "\x00" + text
	if c.blocks[key] == nil {
		c.blocks[key] = &block{framing + c.count(text)}
	}
	return c.blocks[key]
}

// message returns a block for each result, or one for any other message.
func (c *counter) message(message *model.Message) []*block {
	if blocks, known := c.messages[message]; known {
		return blocks
	}
	var blocks []*block
	if message.Role == model.RoleTool {
		for _, part := range message.Parts {
			blocks = append(blocks, c.block(part.Result.CallID, part.Result.Text()))
		}
	} else {
		texts := []string{message.Text()}
		for call := range message.Calls() {
			texts = append(texts, call.Name, call.Arguments)
		}
		blocks = append(blocks, c.block(string(message.Role), strings.Join(texts, "\n")))
	}
	c.messages[message] = blocks
	return blocks
}

func (c *counter) request(req *model.Request) []*block {
	var tools strings.Builder
	for _, t := range req.Tools {
		fmt.Fprintf(&tools, `{"name":%q,"description":%q,"parameters":%s}`, t.Name, t.Description, t.Parameters)
	}
	blocks := []*block{c.block("tools", tools.String()), c.block("system", req.System)}
	for _, message := range req.Messages {
		blocks = append(blocks, c.message(message)...)
	}
	if req.Snapshot != "" {
		blocks = append(blocks, c.block("snapshot", req.Snapshot))
	}
	return blocks
}

// bill adds up the requests of a replay, those for summaries included.
type bill struct {
	input, repeated, summaryOutput int
	largest                        int
}

func (b bill) repeatedShare() float64 { return float64(b.repeated) / float64(b.input) }

func (b bill) cost() float64 {
	return repeatedPrice*float64(b.repeated) + freshPrice*float64(b.input-b.repeated) + outputPrice*float64(b.summaryOutput)
}

// meter is the model of a replay. It gives the recorded replies, writes stand-in
// summaries, reports o200k's count as its usage, and bills what it is sent.
type meter struct {
	bill
	counter  *counter
	next     func() (*model.Reply, error)
	previous []*block
}

func (m *meter) Name() string { return "meter" }

func (m *meter) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		reply, err := m.answer(ctx, req)
		yield(model.Chunk{Reply: reply}, err)
	}
}

func (m *meter) answer(_ context.Context, req *model.Request) (reply *model.Reply, err error) {
	if err := transcript.Check(req.Messages); err != nil {
		return nil, err
	}
	if strings.Contains(req.Messages[len(req.Messages)-1].Text(), summary.Instruction) {
		reply = m.standIn(req.MaxTokens / 2)
	} else if reply, err = m.next(); err != nil {
		return nil, err
	}
	reply.Usage = m.charge(m.counter.request(req))
	return reply, nil
}

func (m *meter) charge(blocks []*block) (usage model.Usage) {
	repeats := true
	for i, b := range blocks {
		usage.InputTokens += b.tokens
		if repeats = repeats && i < len(m.previous) && m.previous[i] == b; repeats {
			usage.CachedTokens += b.tokens
		}
	}
	m.previous, m.largest = blocks, max(m.largest, usage.InputTokens)
	m.input, m.repeated = m.input+usage.InputTokens, m.repeated+usage.CachedTokens
	return usage
}

// standIn returns a summary of about size tokens, which differs from those before it.
func (m *meter) standIn(size int) *model.Reply {
	const sentence = " The work went on, and the user agreed with what was done."
	text := fmt.Sprintf("Summary %d.", m.summaryOutput) + strings.Repeat(sentence, size/m.counter.count(sentence))
	m.summaryOutput += m.counter.count(text)
	return &model.Reply{Parts: []model.Part{model.TextPart(text)}, Finish: model.FinishStop}
}
