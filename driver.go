package heddle

import (
	"context"
	"errors"
	"time"

	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/internal/stack"
	"github.com/heddle/heddle/journal"
)

const (
	// leasePoll is how often a process with work for a session checks whether its writer has gone.
	leasePoll = 50 * time.Millisecond
	// handoverTime is how long a writer leaves queued runs to the processes that queued them.
	handoverTime = 2 * time.Second
)

// Work does what the session has to do, in the calling goroutine, until it is
// idle or waits. It is for a [Dispatcher]'s workers. The error is
// [journal.ErrLeased] if another writer has the session, and [ErrClosed] if the
// agent closed first. Ending ctx leaves the run to be resumed.
func (s *Session) Work(ctx context.Context) error {
	a := s.agent
	if !a.enter() {
		return ErrClosed
	}
	defer a.workers.Done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(a.ctx, func() { cancel(ErrClosed) })()
	r := a.residents.hold(s.ID())
	defer r.release()
	return s.describe(r.write(ctx))
}

// wake sees that a writer comes to the session.
func (a *Agent) wake(ctx context.Context, id string) error {
	if a.opts.Dispatcher != nil {
		return a.opts.Dispatcher.DispatchSession(ctx, id, time.Now())
	}
	if !a.enter() {
		return ErrClosed
	}
	r := a.residents.hold(id)
	r.mu.Lock()
	start := !r.driving
	r.wanted, r.driving, r.failure = true, true, nil
	r.mu.Unlock()
	finish := func() {
		r.release()
		a.workers.Done()
	}
	if !start {
		finish()
		return nil
	}
	go func() {
		stack.ForWriter()
		defer finish()
		for err := error(nil); r.stillWanted(err); {
			err = r.drive(a.ctx)
		}
	}()
	return nil
}

// stillWanted reports whether the driver must go round again, or else tells those who wait of its failure.
func (r *resident) stillWanted(err error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.driving, r.wanted = r.wanted && !r.agent.isClosing(), false
	if !r.driving && err != nil {
		r.failure, r.failedAt = errorf(CodeStore, "session %q cannot go on: %w", r.ID(), err), now()
	}
	if r.failure != nil || r.agent.isClosing() {
		r.signal(topicSettled)
	}
	return r.driving
}

// drive writes the session, or stands by for as long as another writer has work left.
func (r *resident) drive(ctx context.Context) error {
	for {
		err := r.write(ctx)
		if errors.Is(err, journal.ErrLeased) || errors.Is(err, journal.ErrFenced) {
			var head journal.Head
			var in inbox
			if head, in, err = r.readInbox(ctx); err == nil && in.needsWriter(head.Status) {
				select {
				case <-time.After(leasePoll):
					continue
				case <-r.agent.open.Done():
				}
			}
		}
		if err == nil || ctx.Err() != nil || errors.Is(err, ErrClosed) || errors.Is(err, journal.ErrNotFound) || errors.Is(err, journal.ErrArchived) {
			return nil
		}
		r.agent.log.Error("a session cannot go on", "session", r.ID(), "error", err)
		return err
	}
}

// write takes the lease and works until there is nothing more to do.
func (r *resident) write(ctx context.Context) error {
	a := r.agent
	lease, err := a.store.Acquire(ctx, r.id)
	if err != nil {
		return err
	}
	r.setWorking(true)
	w := &worker{Session: r.Session, resident: r, lease: lease, mail: make(chan struct{}, 1)}
	var intact bool // the fold is that of the journal
	err = safely.Do(a.log, "its writer", func() error {
		err := w.work(ctx)
		intact = w.loaded != nil && w.failed == nil && len(w.staged) == 0
		return err
	})
	r.setWorking(false)
	var wakeAt time.Time
	if intact {
		wakeAt = w.fold.Status().WakeAt
		if err == nil && w.fold.Run == nil && w.inbox.has(isPrompt) { // whoever queued it may have gone
			wakeAt = time.Now().Add(handoverTime)
		}
		r.keep(w.loaded)
	}
	if err := errors.Join(err, lease.Release()); err != nil {
		return err
	}
	if a.opts.Dispatcher == nil {
		a.residents.wakeAt(r.ID(), wakeAt)
	} else if !wakeAt.IsZero() {
		return a.opts.Dispatcher.DispatchSession(ctx, r.ID(), wakeAt)
	}
	return nil
}
