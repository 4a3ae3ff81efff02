package live

import (
	"context"
	"errors"
	"slices"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

// errDone is how the function given to watch says that it needs no more calls.
var errDone = errors.New("done")

// watch is the loop of every reader. It calls read at once and after each change,
// until that returns an error, ctx ends, or this process can bring no more changes.
func (s *Sessions) watch(ctx context.Context, id string, topics topic, read func(h *hub, changed topic) error) error {
	h := s.hubs.hold(s.engine.ID(id))
	defer s.hubs.release(h)
	r, unsubscribe := h.subscribe(topics)
	defer unsubscribe()
	lifetime := s.engine.Lifetime
	for changed, wasHalted := topics, false; ; {
		if err := read(h, changed); errors.Is(err, errDone) {
			return nil
		} else if err != nil {
			return err
		}
		nextStage := lifetime.Closing()
		if lifetime.IsClosing() {
			nextStage = lifetime.Drained()
		}
		halted := s.driver.halted(ctx, id)
		if halted != nil && wasHalted {
			return halted
		}
		if wasHalted = halted != nil; wasHalted {
			changed = topics // read once more, for what was committed last
			continue
		}
		select {
		case <-r.wake:
		case <-nextStage:
		case <-ctx.Done():
			return ctx.Err()
		}
		changed = topic(r.changed.Swap(0))
	}
}

// Settled returns the event with which a run ended, or with which it or the run
// ahead of it waits. It returns nil while there is work to do.
func (s *Sessions) Settled(ctx context.Context, id, run string) (*event.Event, error) {
	head, inbox, err := s.Inbox(ctx, id)
	if err != nil {
		return nil, err
	}
	key := event.EndKey(run)
	if inbox.IsUnfinished(head, run) {
		if !inbox.KeepsWaiting(head.Status) {
			return nil, nil
		}
		key = event.WaitKey
	}
	seq, err := s.engine.Store.Find(ctx, head.ID, key)
	if err != nil {
		return nil, err
	}
	if seq == 0 {
		return nil, engine.Errorf(engine.CodeNotFound, "session %q has no run %q", id, run)
	}
	return event.WholeAt(ctx, s.engine.Store, head.ID, seq)
}

// needsCaller is [Sessions.Settled], but gives nil for a run that waits for timers alone, and so goes on by itself.
func (s *Sessions) needsCaller(ctx context.Context, id, run string) (*event.Event, error) {
	e, err := s.Settled(ctx, id, run)
	if e != nil && e.Parked != nil && !slices.ContainsFunc(e.Parked.Pending, func(p tool.Pending) bool { return p.Kind != tool.WaitTimer }) {
		return nil, nil
	}
	return e, err
}

// AwaitSettled waits until a run has ended, or it or the run ahead of it waits for an answer.
func (s *Sessions) AwaitSettled(ctx context.Context, id, run string) (settled *event.Event, err error) {
	h := s.hubs.hold(s.engine.ID(id))
	defer s.hubs.release(h)
	if err := s.waitInLine(ctx, h, run); err != nil {
		return nil, err
	}
	err = s.watch(ctx, id, topicSettled, func(*hub, topic) (err error) {
		if settled, err = s.needsCaller(ctx, id, run); settled != nil {
			return errDone
		}
		return err
	})
	return settled, err
}

// AwaitConsumed waits, for as long as the session is idle, until inbox entry number n is consumed.
func (s *Sessions) AwaitConsumed(ctx context.Context, id string, n int64) error {
	return s.watch(ctx, id, topicSettled, func(*hub, topic) error {
		head, inbox, err := s.Inbox(ctx, id)
		if err == nil && (head.Phase != journal.Idle || !inbox.HasNumber(n)) {
			return errDone
		}
		return err
	})
}
