package heddle

import (
	"context"
	"sync"
	"time"

	"github.com/heddle/heddle/tool"
)

// supervise returns a context that ends when the run is stopped or out of time.
func (w *worker) supervise(ctx context.Context, watcher *watcher, run string) (_ context.Context, done func()) {
	ctx, stop := context.WithCancelCause(ctx)
	if w.stop = stop; w.inbox.stops(run) {
		stop(tool.ErrStopped)
	}
	var late *time.Timer
	if limit := w.agent.opts.Limits.RunTimeout; limit > 0 {
		late = time.AfterFunc(limit, func() { stop(errorf(CodeTimeLimit, "the run reached its time limit of %s", limit)) })
	}
	// Most runs get no further input, and so need no listener.
	var listening sync.WaitGroup
	watcher.onInboxPast(w.seen, func() { listening.Go(func() { w.listen(ctx, watcher, run, stop) }) })
	return ctx, func() {
		watcher.onInboxPast(0, nil)
		if late != nil {
			late.Stop()
		}
		stop(nil)
		listening.Wait()
		w.stop = nil
	}
}

func (w *worker) heedStop() {
	if w.stop != nil && w.fold.Run != nil && w.inbox.stops(w.fold.Run.ID) {
		w.stop(tool.ErrStopped)
	}
}

// listen watches the inbox while the worker is busy with a model or with tools.
func (w *worker) listen(ctx context.Context, watcher *watcher, run string, stop context.CancelCauseFunc) {
	for {
		var retry <-chan time.Time
		_, in, err := w.readInbox(ctx)
		if err != nil {
			retry = time.After(leasePoll)
		}
		if in.stops(run) {
			stop(tool.ErrStopped)
		}
		nudge(w.mail)
		select {
		case <-ctx.Done():
			return
		case <-watcher.wake:
		case <-retry:
		}
	}
}
