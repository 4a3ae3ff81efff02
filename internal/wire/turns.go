package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/heddle/heddle/model"
)

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// updateTurns encodes the request's new and changed messages into the cache. It
// returns the part that cannot be cached, as it is sent in this step only: the
// snapshot, and any messages that it is merged with.
func (e *encoder) updateTurns(c *bodyCache, req *model.Request) (tail []byte, err error) {
	var expired []model.ExpiredSnapshot
	if e.params.Binding {
		expired = req.Expired
	}
	messages := req.Messages
	merging := e.params.Merge || e.params.Rules.Alternate
	c.dropChanged(messages, expired, e.params.Rules.cutImages(messages), merging)
	start := len(c.messages)
	for i := start; i < len(messages); i++ {
		if err := checkMessage(messages[i]); err != nil {
			return nil, fmt.Errorf("message %d cannot be sent: %w", i, err)
		}
	}

	b := buffers.Get().(*Buffer)
	defer b.release()
	snapshot := e.snapshot(req)
	for start < len(messages) {
		end, reply := start+1, isReply(messages[start])
		for merging && end < len(messages) && (isReply(messages[end]) == reply || saysNothing(messages[end].Parts)) {
			end++
		}
		turn := e.adapt(c, messages, start, end)
		if merging && end == len(messages) && !reply && snapshot != "" && !e.params.Binding {
			e.writeTurn(b.reset(), c, e.join(turn, snapshot), "")
			return c.copyPiece(b)
		}
		if merging {
			turn = e.join(turn, "")
		}
		b.reset()
		if !saysNothing(turn[0].Parts) {
			e.writeTurn(b, c, turn, expiredBefore(expired, start))
		}
		piece, err := c.copyPiece(b)
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", start, err)
		}
		c.add(messages[start:end], piece, b.mark, reply)
		start = end
	}
	if snapshot == "" {
		return nil, nil
	}
	if c.head.inlineSystem != "" && !c.hasContent() {
		snapshot = c.head.inlineSystem + "\n\n" + snapshot
	}
	e.format.Snapshot(b.reset(), snapshot)
	return c.copyPiece(b)
}

// adapt returns messages[start:end] with only what the server takes.
func (e *encoder) adapt(c *bodyCache, messages []*model.Message, start, end int) []*model.Message {
	turn, latest := slices.Clone(messages[start:end]), messages[len(messages)-1]
	for i, message := range turn {
		if message.Role == model.RoleAssistant {
			turn[i] = e.adaptReply(message, start+i, c.head)
		}
		turn[i] = c.cut.apply(turn[i], start+i, &e.params.Rules)
	}
	return e.format.Images().fit(turn, latest)
}

// join merges one side's messages, and the snapshot if there is one.
func (e *encoder) join(turn []*model.Message, snapshot string) []*model.Message {
	if e.params.Rules.Alternate {
		return alternate(turn, snapshot)
	}
	return []*model.Message{merge(append(turn, UserText(snapshot)))}
}

// writeTurn writes messages, after the snapshot that led to them if there is one.
func (e *encoder) writeTurn(b *Buffer, c *bodyCache, turn []*model.Message, expired string) {
	if rules := &e.params.Rules; (rules.Alternate || rules.NoSystem) && !c.hasContent() {
		turn = rules.firstTurn(turn, c.head.inlineSystem)
	}
	if !Blank(expired) {
		e.format.Snapshot(b, expired)
	}
	for _, message := range turn {
		e.format.Message(b, message)
	}
}

// snapshot returns the text to send after the history, or "".
func (e *encoder) snapshot(req *model.Request) string {
	text := req.Snapshot
	if Blank(text) {
		text = ""
	}
	if e.params.SchemaInPrompt && len(req.OutputSchema) > 0 {
		if text != "" {
			text += "\n\n"
		}
		schema, _ := compact(req.OutputSchema) // Format.Fields reports a bad one.
		text += "Give your final answer as JSON that matches this schema: " + string(schema)
	}
	return text
}

// expiredBefore returns the expired snapshot that precedes the message at an index, or "".
func expiredBefore(expired []model.ExpiredSnapshot, index int) string {
	i, found := slices.BinarySearchFunc(expired, index, func(snapshot model.ExpiredSnapshot, index int) int {
		return cmp.Compare(snapshot.Before, index)
	})
	if !found {
		return ""
	}
	return expired[i].Text
}

func (b *Buffer) reset() *Buffer {
	*b = Buffer{data: b.data[:0]}
	return b
}

func (b *Buffer) release() {
	const maxPooled = 256 << 10 // a busy pool would hold a larger buffer for good
	if cap(b.data) <= maxPooled {
		buffers.Put(b.reset())
	}
}

// copyPiece returns a copy of the buffer, to be the next piece in the list of messages.
// The first piece loses its leading comma, and the buffer's mark is adjusted for that.
func (c *bodyCache) copyPiece(b *Buffer) ([]byte, error) {
	data := b.data
	if len(data) > 0 && c.head.listIsEmpty() && !c.hasContent() {
		data, b.mark = data[1:], max(b.mark-1, 0)
	}
	return bytes.Clone(data), b.err
}
