package erasure

import (
	"context"
	"errors"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/storage/shortcut"
	"github.com/heddle/heddle/journal"
)

const (
	// patience is how long a session has to stop. It outlasts the grace of calls
	// and hooks, and the usual lease of a process that has died.
	patience = 20 * time.Second
	// poll is how often a session that is stopping is looked at.
	poll = 50 * time.Millisecond
)

// halt takes the leases of a session and its descendants, and stops those that have a
// writer. So no call of theirs is still running when the plugins erase what calls wrote.
// It gives up on a writer that outlasts its patience, which the deletion then fences.
func (a Agent) halt(ctx context.Context, id journal.ID) (family []journal.Member, release func(), err error) {
	leases := map[journal.ID]journal.Writer{}
	release = func() {
		for _, lease := range leases {
			_ = lease.Release() // a deletion has ended it, or it will expire
		}
	}
	eraser := eraserOf(a)
	_, stopsItself := eraser.(plainStore)
	for deadline := time.Now().Add(patience); ; {
		if family, err = eraser.Family(ctx, id); err != nil || stopsItself {
			return family, release, err
		}
		writing := false
		for _, member := range family {
			err := event.CheckFormat(member.Format)
			if err == nil && leases[member.ID] == nil {
				var lease journal.Writer
				if lease, err = a.Store.Acquire(ctx, member.ID); err == nil {
					leases[member.ID] = lease
				} else if errors.Is(err, journal.ErrLeased) {
					writing, err = true, a.Live.StopAll(ctx, member.ID)
				}
			}
			if ignoreGone(err) != nil {
				return nil, release, err
			}
		}
		if !writing || time.Now().After(deadline) {
			return family, release, nil
		}
		if err := sleep(ctx, poll); err != nil {
			return nil, release, err
		}
	}
}

func eraserOf(a Agent) journal.Eraser {
	if eraser, ok := shortcut.Of[journal.Eraser](a.Store); ok {
		return eraser
	}
	return plainStore{a}
}

// plainStore stands in for a store that is no [journal.Eraser]. It cannot
// see children or items, and needs a writer to bring a session to rest.
type plainStore struct{ agent Agent }

func (s plainStore) Family(ctx context.Context, id journal.ID) ([]journal.Member, error) {
	head, err := s.agent.Store.Head(ctx, id)
	if err != nil {
		return nil, err
	}
	return []journal.Member{{Head: head}}, nil
}

func (s plainStore) Erase(ctx context.Context, id journal.ID) error {
	for deadline := time.Now().Add(patience); ; {
		err := s.agent.Store.Delete(ctx, id, false)
		if !errors.Is(err, journal.ErrRunning) || time.Now().After(deadline) {
			return err
		}
		if err := errors.Join(s.agent.Live.StopAll(ctx, id), sleep(ctx, poll)); err != nil {
			return err
		}
	}
}

func (plainStore) Scrub(context.Context) error { return nil }

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
