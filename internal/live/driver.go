package live

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/backoff"
	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/journal"
)

const (
	// leasePoll is how often a process with work for a session checks whether its writer has gone.
	leasePoll = 50 * time.Millisecond
	// firstRetry is the first pause after the store has failed, before jitter.
	firstRetry = 500 * time.Millisecond
)

// driver sees that each session with input is written: by a goroutine of its own
// or, if there is a queue, by whichever process the queue picks.
type driver struct {
	engine   *engine.Engine
	dispatch Dispatch
	write    func(ctx context.Context, id string) (wakeAt time.Time, err error)
	hubs     *hubs
	slots    slots
	timers   timers

	mu sync.Mutex
	// busy counts the goroutines that work on each session or stand by for it.
	busy map[string]int
	// woken has a key for each goroutine in drive. The value tells it to go round again.
	woken map[string]bool
	// failures says why a session cannot be written, until that succeeds or new input comes.
	failures map[string]failure
}

// failure is the last of a session's errors, with the times of the first and the last.
type failure struct {
	err       error
	since, at time.Time
}

func newDriver(e *engine.Engine, dispatch Dispatch, write func(context.Context, string) (time.Time, error), hubs *hubs) *driver {
	return &driver{
		engine: e, dispatch: dispatch, write: write, hubs: hubs, slots: newSlots(e.Config().Limits.Workers),
		busy: map[string]int{}, woken: map[string]bool{}, failures: map[string]failure{},
	}
}

// wake has the session written soon.
func (d *driver) wake(ctx context.Context, id string) error {
	if d.dispatch != nil {
		return d.dispatch(ctx, id, time.Now())
	}
	d.setFailure(id, nil)
	return d.start(id)
}

// start has the session's goroutine go round again, or starts one. It fails only when the agent is closing.
func (d *driver) start(id string) error {
	if !d.enter(id) {
		return d.engine.ErrClosed
	}
	d.mu.Lock()
	_, driving := d.woken[id]
	d.woken[id] = true
	d.mu.Unlock()
	if driving {
		d.leave(id)
	} else {
		go d.drive(id)
	}
	return nil
}

func (d *driver) startAt(id string, at time.Time) {
	d.timers.set(id, at, func() { _ = d.start(id) })
}

// drive is the loop over wake-ups. Each time it writes the session or, if another
// process has the lease, stands by in case that one dies. After a failure of the
// store, it sets a timer to try again.
func (d *driver) drive(id string) {
	defer d.leave(id)
	ctx := d.engine.Lifetime.Context
	for d.takeWakeUp(id) {
		err := d.work(ctx, id)
		if errors.Is(err, journal.ErrLeased) || errors.Is(err, journal.ErrFenced) {
			err = d.standBy(ctx, id)
		}
		if ctx.Err() != nil || errors.Is(err, d.engine.ErrClosed) || errors.Is(err, journal.ErrNotFound) || errors.Is(err, journal.ErrArchived) {
			err = nil
		}
		since := d.setFailure(id, err)
		if _, panicked := errors.AsType[panicError](err); err != nil && !panicked && !errors.Is(err, event.ErrNewer) && !errors.Is(err, event.ErrDamaged) {
			d.startAt(id, time.Now().Add(backoff.After(since, firstRetry)))
		}
	}
}

// takeWakeUp reports whether drive must go round again.
func (d *driver) takeWakeUp(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.woken[id] && !d.engine.Lifetime.IsClosing() {
		d.woken[id] = false
		return true
	}
	delete(d.woken, id)
	return false
}

// setFailure tells the session's readers of an error, and returns since when there
// have been errors. Only the first is logged. Nil ends the failure.
func (d *driver) setFailure(id string, err error) (since time.Time) {
	d.mu.Lock()
	last, repeated := d.failures[id]
	if err == nil {
		delete(d.failures, id)
		d.mu.Unlock()
		return since
	}
	next := failure{err, cmp.Or(last.since, event.Now()), event.Now()}
	if !errors.Is(err, event.ErrNewer) {
		next.err = engine.Errorf(engine.CodeStore, "session %q cannot go on: %w", id, err)
	}
	d.failures[id] = next
	d.mu.Unlock()
	switch {
	case repeated:
	case errors.Is(err, event.ErrNewer):
		d.engine.Logger.Warn("a session is left alone", "session", id, "error", err)
	default:
		d.engine.Logger.Error("a session cannot go on", "session", id, "error", err)
	}
	d.hubs.signal(d.engine.ID(id), topicSettled)
	return next.since
}

// standBy wakes the session again after a pause, if the other writer has work left,
// or else when its run is due. By then that writer's process may have gone.
func (d *driver) standBy(ctx context.Context, id string) error {
	head, inbox, err := d.engine.Inboxes.Read(ctx, d.engine.ID(id))
	if err != nil {
		return err
	}
	if !inbox.NeedsWriter(head.Status) {
		d.startAt(id, fold.Earliest(head.WakeAt, head.BackgroundAt))
		return nil
	}
	select {
	case <-time.After(leasePoll):
		_ = d.start(id)
	case <-d.engine.Lifetime.Closing():
	}
	return nil
}

// workNow writes the session once, in the caller's goroutine.
func (d *driver) workNow(ctx context.Context, id string) error {
	if !d.enter(id) {
		return d.engine.ErrClosed
	}
	defer d.leave(id)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(d.engine.Lifetime.Context, func() { cancel(d.engine.ErrClosed) })()
	defer d.setFailure(id, nil) // the caller gets the error, and the queue tries again
	return d.work(ctx, id)
}

// work writes the session once, and arranges the wake-up that it asks for.
func (d *driver) work(ctx context.Context, id string) error {
	release, err := d.slots.acquire(ctx, d.engine, id)
	if err != nil {
		return err
	}
	wakeAt, err := d.write(ctx, id)
	release()
	switch {
	case err != nil:
	case d.dispatch == nil:
		d.startAt(id, wakeAt)
	case !wakeAt.IsZero():
		err = d.dispatch(ctx, id, wakeAt)
	}
	return err
}

// enter registers a goroutine's work on a session, unless the agent is closing.
func (d *driver) enter(id string) bool {
	if !d.engine.Lifetime.Enter() {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.busy[id]++
	return true
}

// leave ends that work, and wakes the readers if they now have nothing to wait for.
func (d *driver) leave(id string) {
	defer d.engine.Lifetime.Leave()
	d.mu.Lock()
	if d.busy[id]--; d.busy[id] == 0 {
		delete(d.busy, id)
	}
	d.mu.Unlock()
	if d.engine.Lifetime.IsClosing() {
		d.hubs.signal(d.engine.ID(id), topicSettled)
	}
}

// halted says why this process will do no more for a session, if that is so. It
// does not wait for the agent's other sessions, since one of their steps may wait for this one.
func (d *driver) halted(ctx context.Context, id string) error {
	lifetime := d.engine.Lifetime
	d.mu.Lock()
	failed, closed := d.failures[id], lifetime.IsClosing() && d.busy[id] == 0 || lifetime.IsDrained()
	d.mu.Unlock()
	if failed.err != nil {
		if head, err := d.engine.Store.Head(ctx, d.engine.ID(id)); err != nil || !head.UpdatedAt.After(failed.at) {
			return failed.err
		}
		d.setFailure(id, nil) // another process has written the session since
	}
	if closed {
		return d.engine.ErrClosed
	}
	return nil
}
