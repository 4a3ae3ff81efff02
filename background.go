package heddle

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

// BackgroundCall is a call that goes on beside the conversation, until the model has its result.
type BackgroundCall struct {
	// ID is the handle, such as "bg_1".
	ID        string          `json:"id"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	CallID    string          `json:"call_id"`
	// RunID is the run that made the call.
	RunID     string    `json:"run_id"`
	StartedAt time.Time `json:"started_at"`
	// Status is "running", "waiting", "parked", "ended" or "cancelled".
	Status string `json:"status"`
}

func backgroundOf(f *fold.Session, unread event.Inbox) (calls []BackgroundCall) {
	for _, call := range f.Background {
		d := call.Detached
		calls = append(calls, BackgroundCall{d.Handle, call.Name, json.RawMessage(call.Arguments), call.ID, d.Run, d.At, statusOf(call, unread)})
	}
	return calls
}

// statusOf counts an answer, a signal or a cancellation from the moment at which it is acknowledged.
func statusOf(call *fold.Call, unread event.Inbox) string {
	if call.Ended == nil && unread.Has(func(e event.Entry) bool { return e.Cancel == call.Handle() }) {
		return "cancelled"
	}
	for _, wait := range (fold.Batch{call}).Waits() {
		if p := wait.Pending; call.Status() == "waiting" && unread.Has(func(e event.Entry) bool {
			return e.Answer != nil && e.Refused == "" && e.Answer.Pending == p.ID || e.Signal != nil && p.Kind == tool.WaitSignal && e.Signal.Name == p.Name
		}) {
			return "running"
		}
	}
	return call.Status()
}

// CancelBackground ends the background call with the handle, wherever it runs, and returns once the request
// is stored. The model hears of it at its next step, and no run starts for that. A call that has ended is left as it is.
func (s *Session) CancelBackground(ctx context.Context, id string) error {
	var known, open bool
	err := s.inspect(ctx, func(_ journal.Head, f *fold.Session) {
		call := f.BackgroundCall(id)
		known, open = f.HasHandle(id), call != nil && call.Ended == nil
	})
	switch {
	case err != nil:
		return err
	case !known:
		return errorf(CodeNotFound, "session %q has no background call %.80q", s.ID(), id)
	case !open:
		return nil
	}
	_, err = s.submit(ctx, "", func(_ journal.Head, in event.Inbox) (*event.Entry, error) {
		if in.Has(func(e event.Entry) bool { return e.Cancel == id }) {
			return nil, errNothingToSend
		}
		return &event.Entry{Format: 2, Cancel: id}, nil
	})
	if errors.Is(err, errNothingToSend) {
		return nil
	}
	return err
}
