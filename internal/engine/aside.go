package engine

import (
	"cmp"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/tool"
)

// takeAside records the input that needs no run: signals, claims, edits, and what is for background calls.
func (s *session) takeAside() {
	if s.inbox.errNewer != nil {
		return
	}
	s.takeEdits()
	for _, entry := range s.inbox.take(event.Entry.IsAside) {
		switch {
		case entry.Signal != nil:
			signal := *entry.Signal
			signal.Key, signal.SentAt = entry.Key, entry.At
			s.journal.add(event.Event{Signaled: &signal})
			s.useSignals(s.fold.Calls())
		case entry.Claim != nil:
			s.takeClaim(entry)
		case entry.Cancel == event.EveryCall:
			for _, call := range s.fold.Background {
				s.background.cancelCall(call.Handle())
			}
		case entry.Cancel != "":
			s.background.cancelCall(entry.Cancel)
		case entry.Refused != "" && entry.Answer != nil:
			late := entry.Answer.Answer
			s.journal.discard(entry, entry.Refused+": "+cmp.Or(late.Error, late.Text()))
		default:
			s.takeAnswer(s.fold.Background, entry)
		}
	}
}

// useSignals ends the calls' waits for which a signal came in time.
func (s *session) useSignals(calls fold.Batch) {
	if len(s.fold.Signals) == 0 {
		return
	}
	for call, wait := range calls.Waits() {
		pending := &wait.Pending
		signal := s.fold.NextSignal(pending.Name)
		if pending.Kind == tool.WaitSignal && signal != nil && (pending.ExpiresAt.IsZero() || !signal.SentAt.After(pending.ExpiresAt)) {
			s.answer(call, wait, event.Answered{Answer: tool.Answer{Result: signal.Value, By: signal.By}, Signal: true})
		}
	}
}
