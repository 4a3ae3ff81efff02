package heddle

import (
	"context"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/journal"
)

// inbox is a session's unconsumed input, oldest first.
type inbox []event.Entry

func isPrompt(e event.Entry) bool { return e.Prompt != nil }

// isPassive reports whether an entry leaves a waiting run waiting, with nothing to record.
func isPassive(e event.Entry, waiting string) bool {
	return e.Prompt != nil || e.Compact || e.Stop && e.Run != waiting
}

func (in inbox) has(match func(event.Entry) bool) bool { return slices.ContainsFunc(in, match) }

func (in inbox) count(match func(event.Entry) bool) (n int) {
	for _, entry := range in {
		if match(entry) {
			n++
		}
	}
	return n
}

func (in inbox) prompts(run string) bool {
	return in.has(func(e event.Entry) bool { return e.Prompt != nil && e.Run == run })
}

func (in inbox) stops(run string) bool {
	return in.has(func(e event.Entry) bool { return e.Stop && e.Run == run })
}

// currentRun returns the run in progress or next to start, passing over those
// that are being stopped, or "" if there is none.
func (in inbox) currentRun(head journal.Head) string {
	if head.Phase != journal.Idle && !in.stops(head.Run) {
		return head.Run
	}
	for _, entry := range in {
		if entry.Prompt != nil && !in.stops(entry.Run) {
			return entry.Run
		}
	}
	return ""
}

// endsWait reports whether a waiting run is about to go on.
func (in inbox) endsWait(status journal.Status) bool {
	expired := !status.WakeAt.IsZero() && !status.WakeAt.After(time.Now())
	return expired || in.stops(status.Run) || in.has(func(e event.Entry) bool { return e.Answer != nil && e.Run == status.Run })
}

// needsWriter reports whether a writer would have anything to do.
func (in inbox) needsWriter(status journal.Status) bool {
	if status.Phase == journal.Waiting {
		return in.endsWait(status) || in.has(func(e event.Entry) bool { return !isPassive(e, status.Run) })
	}
	return status.Phase == journal.Active || len(in) > 0
}

func (s *Session) readInbox(ctx context.Context) (journal.Head, inbox, error) {
	head, entries, err := s.agent.store.Inbox(ctx, s.id)
	return head, event.DecodeInbox(entries), s.describe(err)
}

// submit stores the entry that admit returns, and sees that a writer comes for it.
func (s *Session) submit(ctx context.Context, key string, admit func(journal.Head, inbox) (*event.Entry, error)) (journal.Receipt, error) {
	if err := checkID("session", s.ID()); err != nil {
		return journal.Receipt{}, errorf(CodeInvalid, "%w", err)
	}
	receipt, err := s.agent.store.Submit(ctx, s.id, key, func(head journal.Head, entries []journal.Entry) ([]byte, error) {
		entry, err := admit(head, event.DecodeInbox(entries))
		if err != nil {
			return nil, err
		}
		return jsonx.Marshal(entry)
	})
	if err != nil {
		return receipt, s.describe(err)
	}
	// The entry is durable, so a queue that is down is no reason to refuse it: its sweeper will find it.
	if err := s.agent.wake(context.WithoutCancel(ctx), s.ID()); err != nil && !s.agent.isClosing() {
		s.agent.log.Warn("could not dispatch a session", "session", s.ID(), "error", err)
	}
	return receipt, nil
}
