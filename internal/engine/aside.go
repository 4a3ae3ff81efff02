package engine

import (
	"cmp"
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/tool"
)

// takeAside records the input that needs no run: signals, claims, edits, and what is for background calls.
func (s *session) takeAside() {
	if s.inbox.errNewer != nil || s.inbox.onlyPrompts {
		return
	}
	s.takeEdits()
	for _, entry := range s.inbox.take(event.Entry.IsAside) {
		switch {
		case entry.Signal != nil:
			signal := *entry.Signal
			signal.Key, signal.SentAt = entry.Key, entry.At
			s.journal.add(event.Event{Signaled: &signal})
			s.useSignals(s.callsLeftFor(entry))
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

// callsLeftFor returns the calls that were not stopped or cancelled before an entry came. The others would take a signal and drop it.
func (s *session) callsLeftFor(entry event.Entry) fold.Batch {
	stopped := s.inbox.Has(func(e event.Entry) bool { return e.Stop && e.Run == s.fold.RunID() && e.N < entry.N })
	return slices.DeleteFunc(slices.Clone(s.fold.Calls()), func(call *fold.Call) bool {
		if call.Detached != nil {
			return call.Detached.Cancelled
		}
		return stopped
	})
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
