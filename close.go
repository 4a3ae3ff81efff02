package heddle

import (
	"cmp"
	"context"
	"errors"
	"time"
)

const (
	// hookGrace is how long the hooks that see to a cancelled run's results and prompts may take.
	hookGrace = 5 * time.Second
	// closeGrace is how long Close still waits for the steps that it has cancelled.
	closeGrace = 3 * hookGrace
)

// Close lets the steps in flight finish, then stops the schedule and the
// plugins. If ctx ends first, it cancels those steps and returns ctx's error; a
// step that ignores this is left behind 15 seconds later. Unfinished runs stay
// in the store, to be resumed. Close may be called again, also to hurry a call in progress.
func (a *Agent) Close(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { a.cancel(ErrClosed) })()
	a.closeOnce.Do(func() {
		a.admission.Lock()
		a.shut()
		a.admission.Unlock()
		patience, giveUp := context.WithCancel(ctx)
		defer giveUp()
		defer context.AfterFunc(a.ctx, giveUp)()

		scheduleErr := a.schedule.Close(patience)
		a.awaitWorkers()
		cutShort := cmp.Or(ctx.Err(), a.ctx.Err())
		close(a.drained)
		a.residents.stopTimers()
		a.closeErr = errors.Join(cutShort, scheduleErr, a.plugins.Close(patience))
		a.cancel(ErrClosed)
	})
	return a.closeErr
}

func (a *Agent) awaitWorkers() {
	ctx, done := outlast(a.ctx, closeGrace)
	defer done()
	go func() {
		a.workers.Wait()
		done()
	}()
	<-ctx.Done()
}

func (a *Agent) isClosing() bool { return a.open.Err() != nil }

// enter admits one worker, which must call workers.Done, unless the agent is closing.
func (a *Agent) enter() bool {
	a.admission.Lock()
	defer a.admission.Unlock()
	if a.isClosing() {
		return false
	}
	a.workers.Add(1)
	return true
}

// awaitPlugins is a worker's wait for the first plugins. It gives way to Close,
// which cancels their starts only when the workers have left.
func (a *Agent) awaitPlugins(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(a.open, func() { cancel(ErrClosed) })()
	if a.plugins.Ready(ctx) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// outlast returns a context that ends a while after ctx does, with the same cause.
func outlast(ctx context.Context, by time.Duration) (_ context.Context, done func()) {
	later, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	disarm := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(by):
			cancel(context.Cause(ctx))
		case <-later.Done():
		}
	})
	return later, func() {
		disarm()
		cancel(nil)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
