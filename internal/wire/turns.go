package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/model"
)

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// updateTurns brings the sheet up to date with the request's messages. It
// returns the encoding of what holds for this step only: the snapshot, and any
// messages that it is merged with.
func (e *encoder) updateTurns(s *sheet, req *model.Request) (open []byte, err error) {
	var expired []model.ExpiredSnapshot
	if e.params.Binding {
		expired = req.Expired
	}
	messages := req.Messages
	s.keepMatching(messages, expired, e.params.Merge)
	start := len(s.messages)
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
		for e.params.Merge && end < len(messages) && (isReply(messages[end]) == reply || saysNothing(messages[end].Parts)) {
			end++
		}
		turn := e.format.Images().fit(messages[start:end], messages[len(messages)-1])
		message := turn[0]
		if e.params.Merge {
			if end == len(messages) && !reply && snapshot != "" && !e.params.Binding {
				e.format.Message(b.reset(), merge(append(slices.Clone(turn), UserText(snapshot))))
				return s.take(b)
			}
			message = merge(turn)
		}
		b.reset()
		if !saysNothing(message.Parts) {
			if text := expiredBefore(expired, start); !Blank(text) {
				e.format.Snapshot(b, text)
			}
			e.format.Message(b, message)
		}
		piece, err := s.take(b)
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", start, err)
		}
		s.add(messages[start:end], piece, b.mark, reply)
		start = end
	}
	if snapshot == "" {
		return nil, nil
	}
	e.format.Snapshot(b.reset(), snapshot)
	return s.take(b)
}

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

func expiredBefore(expired []model.ExpiredSnapshot, index int) string {
	i, found := slices.BinarySearchFunc(expired, index, func(s model.ExpiredSnapshot, index int) int {
		return cmp.Compare(s.Before, index)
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
	b.data = jsonx.Recycle(b.data)
	buffers.Put(b)
}

// take copies the buffer out as the next piece of the list. If it is the first,
// its comma goes, and the buffer's mark moves to match.
func (s *sheet) take(b *Buffer) ([]byte, error) {
	data := b.data
	if len(data) > 0 && s.head.listIsEmpty() && !s.hasContent() {
		data, b.mark = data[1:], max(b.mark-1, 0)
	}
	return bytes.Clone(data), b.err
}
