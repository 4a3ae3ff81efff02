package heddle

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/window"
)

// errNothingToSend is how an admit function says that the inbox needs no entry.
var errNothingToSend = errors.New("nothing to send")

// Stop cancels the session's current run, wherever it is running, and does
// nothing if there is none. It returns once the request is stored. Text that
// has arrived is kept, every open call gets a result, and follow-ups and background calls still run.
func (s *Session) Stop(ctx context.Context) error {
	return s.stop(ctx, func(head journal.Head, in event.Inbox) string { return in.CurrentRun(head) })
}

func (s *Session) stop(ctx context.Context, choose func(journal.Head, event.Inbox) (run string)) error {
	_, err := s.submit(ctx, "", func(head journal.Head, in event.Inbox) (*event.Entry, error) {
		run := choose(head, in)
		if run == "" {
			return nil, errNothingToSend
		}
		return &event.Entry{Run: run, Stop: true}, nil
	})
	if errors.Is(err, errNothingToSend) || errors.Is(err, ErrArchived) {
		return nil
	}
	return err
}

// Resume goes on with the run that a crash or [Agent.Close] interrupted, and
// returns it. With none unfinished it returns the last run, or [ErrNotFound].
func (s *Session) Resume(ctx context.Context) (*Run, error) {
	head, in, err := s.readInbox(ctx)
	if err != nil {
		return nil, err
	}
	run := &Run{session: s, id: head.Run, after: head.Seq}
	if head.Phase == journal.Idle {
		run.id = cmp.Or(in.NextRun(), run.id)
	}
	if in.NeedsWriter(head.Status) || !head.WakeAt.IsZero() || head.Background > 0 {
		if err := s.agent.live.Wake(ctx, s.ID()); err != nil {
			return nil, err
		}
	}
	if run.id == "" {
		return nil, errorf(CodeNotFound, "session %q has had no run", s.ID())
	}
	return run, nil
}

// SetContext stores contributions that join the snapshot of every later step,
// in place of those set before. It serves hosts that cannot offer a [window.Source].
func (s *Session) SetContext(ctx context.Context, contributions []window.Contribution) error {
	contributions = slices.Clone(contributions)
	for i, c := range contributions {
		contributions[i].Key, contributions[i].Text = clip.Clean(c.Key), clip.Clean(c.Text)
	}
	if err := engine.CheckContributions(contributions); err != nil {
		return errorf(CodeInvalid, "%w", err)
	}
	_, err := s.deliver(ctx, &event.Entry{Pushed: &event.Pushed{Contributions: contributions}})
	return err
}

// Compact asks for the older history to be summarised. During a run that happens
// at the next step, and Compact returns at once. An idle session is compacted
// before it returns. A history too short to gain from a summary is left alone.
func (s *Session) Compact(ctx context.Context) error {
	before, err := s.deliver(ctx, &event.Entry{Compact: true})
	if err != nil {
		return err
	}
	for e, err := range event.Read(ctx, s.agent.store, s.id, before) {
		if err != nil {
			return s.describe(err)
		}
		if e.Aborted != nil && e.Run == "" {
			return errorf(CodeCompaction, "the compaction failed: %s", e.Aborted.Error)
		}
	}
	return nil
}

// deliver submits an entry and, for as long as the session is idle, waits until
// it is consumed. It returns the last sequence number before the entry.
func (s *Session) deliver(ctx context.Context, entry *event.Entry) (before int64, err error) {
	if s.agent.isClosing() {
		return 0, ErrClosed
	}
	receipt, err := s.submit(ctx, "", func(head journal.Head, _ event.Inbox) (*event.Entry, error) {
		before = head.Seq
		return entry, nil
	})
	if err != nil {
		return 0, err
	}
	return before, s.describe(s.agent.live.AwaitConsumed(ctx, s.ID(), receipt.Entry.N))
}
