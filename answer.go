package heddle

import (
	"context"
	"errors"
	"fmt"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/screen"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

// openWait is a wait as of one event.
type openWait struct {
	*event.CallWaiting
	// seq numbers that event. run is the one that made the call.
	seq int64
	run string
	// claim is the one that holds the wait or, if it has no Until, the one that would come next.
	claim event.Claim
	// meta is the session's, and must not be changed.
	meta map[string]string
}

// findWait returns the open wait with the id, or nil.
func (s *Session) findWait(ctx context.Context, id string) (found *openWait, err error) {
	err = s.inspect(ctx, func(_ journal.Head, f *fold.Session) {
		call, wait := f.Calls().Waiting(id)
		if call == nil || call.Detached != nil && call.Detached.Cancelled {
			return
		}
		found = &openWait{wait, f.Seq, f.RunID(), event.Claim{Pending: id, Attempt: call.Attempt(wait), Until: call.Claims[id].Until}, f.Created.Meta}
		if call.Detached != nil {
			found.run = call.Detached.Run
		}
	})
	return found, err
}

// entry returns an inbox entry for the wait, or nil if its call is being stopped.
func (w *openWait) entry(head journal.Head, in event.Inbox) *event.Entry {
	switch handle := w.Pending.Background; {
	case handle == "" && in.CurrentRun(head) == w.run:
		return &event.Entry{Run: w.run}
	case handle != "" && !in.Has(func(e event.Entry) bool { return e.Cancel == handle }):
		return &event.Entry{Format: 2}
	default:
		return nil
	}
}

// Answer ends the wait with the given id, from any process, and returns the run that made
// the call. A wait can be answered once: a second answer gives [ErrAnswered]. So does one
// under a claim that has run out, and the session's timeline then notes what it said.
func (s *Session) Answer(ctx context.Context, pendingID string, answer tool.Answer) (*Run, error) {
	if s.agent.isClosing() {
		return nil, ErrClosed
	}
	run := &Run{session: s}
	key := event.AnswerKey(clip.Head(clip.Clean(pendingID), maxKeyBytes/4))
	receipt, err := s.submitForWait(ctx, pendingID, key, func(wait *openWait) (admit, error) {
		accepted, err := s.agent.engine.AcceptAnswer(wait.CallWaiting, answer)
		if err != nil {
			return nil, errorf(CodeInvalid, "cannot answer %s: %w", pendingID, err)
		}
		return func(head journal.Head, in event.Inbox, entry *event.Entry) error {
			if answer.Claim != "" {
				if err := wait.checkClaim(head, in, answer.Claim); err != nil {
					return err
				}
			}
			run.id, run.after, entry.Answer = wait.run, head.Seq, &event.Answer{Pending: pendingID, Answer: accepted}
			return nil
		}, nil
	})
	if err == nil && receipt.Duplicate {
		err = errorf(CodeAnswered, "the wait %s was already answered, or has expired", pendingID)
	}
	if answer.Claim != "" && (errors.Is(err, ErrAnswered) || errors.Is(err, ErrNotFound)) {
		s.noteLateAnswer(ctx, pendingID, answer, receipt)
	}
	if err != nil {
		return nil, err
	}
	return run, nil
}

// admit fills in an inbox entry, in the transaction that stores it, or refuses it.
type admit func(journal.Head, event.Inbox, *event.Entry) error

// errMovedOn is how an admit says that it needs the wait as of the latest event.
var errMovedOn = errors.New("the session has moved on")

// submitForWait stores an inbox entry for a wait that is open. It calls prepare before the transaction.
func (s *Session) submitForWait(ctx context.Context, id, key string, prepare func(*openWait) (admit, error)) (journal.Receipt, error) {
	for {
		wait, err := s.findWait(ctx, id)
		var fill admit
		if wait != nil {
			fill, err = prepare(wait)
		}
		if err != nil {
			return journal.Receipt{}, err
		}
		receipt, err := s.submit(ctx, key, func(head journal.Head, in event.Inbox) (entry *event.Entry, _ error) {
			if wait != nil {
				entry = wait.entry(head, in)
			}
			switch {
			case entry == nil:
				return nil, errorf(CodeNotFound, "session %q has no open wait %q", s.ID(), id)
			case event.IsDue(wait.Pending.ExpiresAt):
				return nil, errorf(CodeAnswered, "the wait %s has expired", id)
			default:
				return entry, fill(head, in, entry)
			}
		})
		if !errors.Is(err, errMovedOn) {
			return receipt, err
		}
	}
}

// noteLateAnswer records that a worker has done a call after losing its claim. It notes nothing for
// a claim that was never given, or for the repeat of an answer that was accepted, as earlier may show.
func (s *Session) noteLateAnswer(ctx context.Context, pendingID string, answer tool.Answer, earlier journal.Receipt) {
	claim, ok := event.ParseClaim(answer.Claim)
	if !ok || claim.Pending != pendingID || earlier.Duplicate && s.claimIn(ctx, earlier) == answer.Claim {
		return
	}
	given, err := s.hasGiven(ctx, claim)
	if given { // before it is cut, since a hook would not know half of what it looks for
		answer, err = screenFor(ctx, s.agent, s.ID(), answer, (*screen.Screen).Answer)
	}
	if given && err == nil {
		_, err = s.submit(ctx, "late:"+claim.Token(), func(journal.Head, event.Inbox) (*event.Entry, error) {
			note := fmt.Sprintf("a worker answered %s after its claim %s had run out", pendingID, claim.Token())
			return &event.Entry{Format: 2, Refused: note, Answer: &event.Answer{Pending: pendingID, Answer: tool.Answer{
				Error: clip.Head(clip.Clean(answer.Error), 1000), Result: tool.TextAnswer(clip.Head(clip.Clean(answer.Text()), 1000)).Result,
			}}}, nil
		})
	}
	if err != nil && !errors.Is(err, ErrNotFound) {
		s.agent.Logger().Warn("a late answer could not be noted", "session", s.ID(), "claim", answer.Claim, "error", err)
	}
}

// hasGiven reports whether a claim was ever stored. One moves from the inbox to the journal, so it looks in that order.
func (s *Session) hasGiven(ctx context.Context, claim event.Claim) (bool, error) {
	_, in, err := s.readInbox(ctx)
	if err != nil || in.Has(func(e event.Entry) bool { return e.Key == claim.Key() }) {
		return err == nil, err
	}
	seq, err := s.agent.store.Find(ctx, s.id, claim.Key())
	return seq != 0, s.describe(err)
}

// claimIn returns the claim of the answer that a receipt points to.
func (s *Session) claimIn(ctx context.Context, earlier journal.Receipt) string {
	if entry, _ := event.DecodeEntry(earlier.Entry); earlier.Seq == 0 && entry.Answer != nil {
		return entry.Answer.Answer.Claim
	}
	if e, err := event.At(ctx, s.agent.store, s.id, earlier.Seq); err == nil && e.Answered != nil {
		return e.Answered.Answer.Claim
	}
	return ""
}
