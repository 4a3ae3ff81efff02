package live

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
)

// leasePoll is how often a process with work for a session checks whether its writer has gone.
const leasePoll = 50 * time.Millisecond

// driver sees that each session with input is written: by a goroutine of its own
// or, if there is a queue, by whichever process the queue picks.
type driver struct {
	engine   *engine.Engine
	dispatch Dispatch
	write    func(ctx context.Context, id string) (wakeAt time.Time, err error)
	hubs     *hubs

	mu sync.Mutex
	// busy counts the goroutines that work on each session or stand by for it.
	busy map[string]int
	// woken has a key for each goroutine in drive. The value tells it to go round again.
	woken map[string]bool
	// failures says why drive gave up on a session, until that is woken again.
	failures map[string]failure
	timers   map[string]*time.Timer
}

type failure struct {
	err error
	at  time.Time
}

func newDriver(e *engine.Engine, dispatch Dispatch, write func(context.Context, string) (time.Time, error), hubs *hubs) *driver {
	return &driver{
		engine: e, dispatch: dispatch, write: write, hubs: hubs,
		busy: map[string]int{}, woken: map[string]bool{}, failures: map[string]failure{}, timers: map[string]*time.Timer{},
	}
}

// wake has the session written soon.
func (d *driver) wake(ctx context.Context, id string) error {
	if d.dispatch != nil {
		return d.dispatch(ctx, id, time.Now())
	}
	if !d.enter(id) {
		return d.engine.ErrClosed
	}
	d.mu.Lock()
	_, driving := d.woken[id]
	d.woken[id] = true
	delete(d.failures, id)
	d.mu.Unlock()
	if driving {
		d.leave(id)
	} else {
		go d.drive(id)
	}
	return nil
}

// drive is the loop over wake-ups. Each time it writes the session or, if another
// process has the lease, stands by in case that one dies.
func (d *driver) drive(id string) {
	defer d.leave(id)
	ctx := d.engine.Lifetime.Context
	for err := error(nil); d.takeWakeUp(id, err); {
		if err = d.work(ctx, id); errors.Is(err, journal.ErrLeased) || errors.Is(err, journal.ErrFenced) {
			err = d.standBy(ctx, id)
		}
		switch {
		case err == nil, ctx.Err() != nil, errors.Is(err, d.engine.ErrClosed), errors.Is(err, journal.ErrNotFound), errors.Is(err, journal.ErrArchived):
			err = nil
		case errors.Is(err, event.ErrNewer):
			d.engine.Logger.Warn("a session is left alone", "session", id, "error", err)
		default:
			d.engine.Logger.Error("a session cannot go on", "session", id, "error", err)
			err = engine.Errorf(engine.CodeStore, "session %q cannot go on: %w", id, err)
		}
	}
}

// takeWakeUp reports whether drive must go round again. If not, it keeps drive's last error.
func (d *driver) takeWakeUp(id string, err error) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.woken[id] && !d.engine.Lifetime.IsClosing() {
		d.woken[id] = false
		return true
	}
	if delete(d.woken, id); err != nil {
		d.failures[id] = failure{err, event.Now()}
	}
	return false
}

// standBy wakes the session again after a pause, if the other writer has work left.
func (d *driver) standBy(ctx context.Context, id string) error {
	head, inbox, err := event.ReadInbox(ctx, d.engine.Store, d.engine.ID(id))
	if err != nil || !inbox.NeedsWriter(head.Status) {
		return err
	}
	select {
	case <-time.After(leasePoll):
		_ = d.wake(ctx, id) // it fails only when the agent is closing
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
	return d.work(ctx, id)
}

// work writes the session once, and arranges the wake-up that it asks for.
func (d *driver) work(ctx context.Context, id string) error {
	wakeAt, err := d.write(ctx, id)
	switch {
	case err != nil:
	case d.dispatch == nil:
		d.setTimer(id, wakeAt)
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
	failed := d.failures[id].err != nil
	d.mu.Unlock()
	if failed || d.engine.Lifetime.IsClosing() {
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
		d.clearFailure(id) // another process has written the session since
	}
	if closed {
		return d.engine.ErrClosed
	}
	return nil
}

func (d *driver) clearFailure(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.failures, id)
}

// setTimer replaces the session's timer. The zero time sets none.
func (d *driver) setTimer(id string, at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if timer := d.timers[id]; timer != nil {
		timer.Stop()
		delete(d.timers, id)
	}
	if !at.IsZero() {
		d.timers[id] = time.AfterFunc(time.Until(at), func() {
			_ = d.wake(context.Background(), id) // it fails only when the agent is closing
		})
	}
}

func (d *driver) stopTimers() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, timer := range d.timers {
		timer.Stop()
	}
}
