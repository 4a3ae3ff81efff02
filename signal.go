package heddle

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

const (
	maxSignals     = 100
	maxSignalBytes = 1 << 20
)

// Signal is a value for a durable tool's [tool.Await].
type Signal struct {
	// Name has 1 to 256 bytes.
	Name string
	// Value is JSON of at most 1 MiB. Without one, it is null.
	Value json.RawMessage
	// IdempotencyKey makes a repeat of the signal do nothing.
	IdempotencyKey string
	// By says who sent it.
	By string
}

// Signal stores a value for one of the session's waits of that name, from any process. If none is
// open, the signal is kept for the next. A session keeps up to 100, and a further one gives [ErrQueueFull].
func (s *Session) Signal(ctx context.Context, signal Signal) error {
	if s.agent.isClosing() {
		return ErrClosed
	}
	stored, err := signal.accept()
	if err != nil {
		return errorf(CodeInvalid, "%w", err)
	}
	key := ""
	if signal.IdempotencyKey != "" {
		key = event.SignalKey(signal.Name, signal.IdempotencyKey)
	}
	for err = errMovedOn; errors.Is(err, errMovedOn); {
		err = s.submitSignal(ctx, key, stored)
	}
	return err
}

// submitSignal stores a signal if the session has room for it.
func (s *Session) submitSignal(ctx context.Context, key string, signal *event.Signal) error {
	var kept int
	var seq int64
	err := s.inspect(ctx, func(_ journal.Head, f *fold.Session) {
		kept, seq = len(f.Signals), f.Seq
		for _, wait := range f.Calls().Waits() {
			if wait.Pending.Kind == tool.WaitSignal && wait.Pending.Name == signal.Name {
				kept = 0 // those that nobody wants must not keep out one that is awaited
			}
		}
	})
	if err != nil {
		return err
	}
	_, err = s.submit(ctx, key, func(head journal.Head, in event.Inbox) (*event.Entry, error) {
		_, unread := in.Without(func(e event.Entry) bool { return e.Signal != nil })
		switch held, since := kept+len(unread), int(head.Seq-seq); {
		case held+since < maxSignals: // even if each event since has kept one
			return &event.Entry{Format: 2, Signal: signal}, nil
		case since > 0:
			return nil, errMovedOn
		default:
			return nil, errorf(CodeQueueFull, "session %q already keeps %d signals that nothing has taken", s.ID(), maxSignals)
		}
	})
	return err
}

func (s Signal) accept() (*event.Signal, error) {
	if len(s.Value) == 0 {
		s.Value = json.RawMessage("null")
	}
	if len(s.Value) > maxSignalBytes {
		return nil, errorf(CodeInvalid, "a signal's value has at most %d bytes", maxSignalBytes)
	}
	if err := jsonx.Check(s.Value); err != nil {
		return nil, errorf(CodeInvalid, "the signal's value is not JSON: %w", err)
	}
	if err := engine.CheckName(s.Name); err != nil {
		return nil, err
	}
	return &event.Signal{Name: s.Name, Value: s.Value, By: clip.Clean(s.By)}, checkKey(s.IdempotencyKey)
}
