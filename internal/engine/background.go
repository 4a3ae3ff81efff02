package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// background runs a session's background calls, for one call of [Engine.Work].
// Its methods need the turn.
type background struct {
	*session
	host  Host
	state *State
	// ctx is that of the calls. It outlives the runs.
	ctx    context.Context
	cancel context.CancelFunc

	// running can cancel each call that has a runner.
	running    map[*fold.Call]context.CancelCauseFunc
	watching   bool
	goroutines sync.WaitGroup
}

func newBackground(ctx context.Context, s *session, host Host, state *State) *background {
	b := &background{session: s, host: host, state: state}
	b.ctx, b.cancel = context.WithCancel(ctx)
	return b
}

func (b *background) isBusy() bool { return len(b.running) > 0 }

// close interrupts the calls that still run, and waits for their runners.
func (b *background) close() {
	b.cancel()
	b.turn.without(b.goroutines.Wait)
}

// catchUp commits the input that needs no run, and starts the calls that are due.
func (b *background) catchUp(ctx context.Context) error {
	b.journal.readNewInput(ctx)
	b.takeAside()
	err := b.journal.commit(ctx)
	b.startDue()
	return err
}

// catchUpSoon calls catchUp once the turn is free. It is for a caller that does not have it.
func (b *background) catchUpSoon() {
	b.spawn(func() {
		if b.ctx.Err() == nil {
			_ = b.catchUp(b.ctx) // the loop's next commit reports a failure
		}
	})
}

// startDue gives a runner to each call that needs one. It returns when the next will.
func (b *background) startDue() (next time.Time) {
	if len(b.fold.Background) == 0 || cmp.Or(b.ctx.Err(), b.journal.err, b.inbox.errNewer) != nil || b.engine.Lifetime.IsClosing() {
		return next
	}
	if !b.watching {
		b.watching, b.running = true, map[*fold.Call]context.CancelCauseFunc{}
		b.spawn(b.watch)
	}
	for _, call := range b.fold.Background {
		switch due := call.DueAt(); {
		case b.running[call] != nil:
		case event.IsDue(due), due.Equal(call.Detached.At): // another node's clock may be ahead
			ctx, cancel := context.WithCancelCause(b.ctx)
			b.running[call] = cancel
			b.spawn(func() {
				defer delete(b.running, call)
				defer cancel(nil)
				b.run(ctx, call, cancel)
			})
		default:
			next = fold.Earliest(next, due)
		}
	}
	return next
}

// spawn calls fn on a new goroutine, with the turn.
func (b *background) spawn(fn func()) {
	b.goroutines.Go(func() {
		b.turn.with(func() {
			defer b.inbox.changed.fire()
			if err := safely.Do(b.engine.Logger, "a background call's runner", func() error { fn(); return nil }); err != nil {
				b.journal.err = err
			}
		})
	})
}

// watch does for the background calls what the loop would, while that waits for the model or for other calls.
func (b *background) watch() {
	for b.ctx.Err() == nil {
		changed := b.inbox.changed.next()
		if b.catchUp(b.ctx) != nil {
			return
		}
		next := b.startDue()
		b.turn.without(func() {
			select {
			case <-changed:
			case <-alarm(next):
			case <-b.ctx.Done():
			}
		})
	}
}

// run works on a call until it ends, waits, is parked or is interrupted. It has a view of its own.
func (b *background) run(ctx context.Context, call *fold.Call, cancel context.CancelCauseFunc) {
	own := *b.session
	own.view, own.detached = &view{namedModel: b.view.namedModel}, call
	r := &runner{session: &own, host: b.host, parent: b.state.Parent, cancelRun: cancel}
	if b.engine.awaitPlugins(b.ctx) != nil {
		return
	}
	defer own.view.release()
	release, err := b.prepare(ctx, &own)
	defer release()
	if newer := own.newerCall(call); err == nil && own.postponement(newer) != nil {
		err = newer
	}
	if err == nil && !call.Detached.Cancelled {
		err = r.runCalls(own.view.plugins.Bind(ctx), fold.Batch{call})
	}
	switch postponed := own.postponement(err); {
	case call.Ended != nil || b.journal.err != nil:
	case call.Detached.Cancelled:
		r.abandonCalls(own.view.plugins.Bind(ctx), fold.Batch{call}, "it was cancelled")
	case errors.Is(err, errWaiting), ctx.Err() != nil, errors.Is(err, b.engine.ErrClosed) && b.engine.Lifetime.IsClosing():
	case postponed != nil:
		b.journal.addFor(call, event.Event{Postponed: postponed})
	case !isLater(err) || r.halt == nil: // or else the time for later has just run out, and the next runner ends the call
		r.refuse(call, "The call cannot go on: "+err.Error())
	}
	if b.journal.commit(b.ctx) == nil && call.Ended != nil { // the loop reports a failure
		r.announceEnd(call)
	}
}

// announceEnd tells the plugins that a background call has ended.
func (r *runner) announceEnd(call *fold.Call) {
	ctx, ended := r.view.plugins.Bind(r.engine.Lifetime.Context), r.callMaker(call)()
	r.turn.without(func() {
		if err := plugin.BackgroundEnd.Run(ctx, r.engine.Registry, ended); err != nil {
			r.engine.Logger.Warn("a hook failed at the end of a background call", "session", ended.SessionID, "call", ended.ID, "error", err)
		}
	})
}

// prepare fills a call's view. It shares the setup of a run at work, and otherwise runs the application's hooks.
func (b *background) prepare(ctx context.Context, own *session) (release func(), err error) {
	if own.view.setup = b.view.setup; b.view.plugins == nil {
		own.view.setup, err = b.host.Prepare(ctx, b.state)
	}
	if own.updateView(b.host); err == nil {
		err = cmp.Or(own.checkRequired(), own.updateToolbox())
	}
	return b.host.Hold(), own.view.laterIfUnresolved(err)
}

// cancelCall has a call end as soon as it can, and reports whether it was open.
func (b *background) cancelCall(handle string) bool {
	call := b.fold.BackgroundCall(handle)
	if call == nil || call.Ended != nil {
		return false
	}
	if !call.Detached.Cancelled {
		b.journal.addFor(call, event.Event{Cancelled: new(call.Ref())})
	}
	if cancel := b.running[call]; cancel != nil {
		cancel(tool.ErrStopped)
	}
	b.startDue()
	return true
}
