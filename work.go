package heddle

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// work goes through the session's runs, one after another, until it is idle or waits.
func (w *worker) work(ctx context.Context) error {
	watcher := w.resident.watch(topicInbox)
	defer watcher.close()
	head, err := w.refresh(ctx)
	if err != nil {
		return err
	}
	if w.loaded, err = w.resident.load(ctx, head); err != nil {
		return err
	}
	for {
		status := w.fold.Status()
		next := slices.IndexFunc(w.inbox, isPrompt)
		switch {
		case w.agent.isClosing() && w.inbox.needsWriter(status):
			return ErrClosed
		case status.Phase == journal.Active, status.Phase == journal.Waiting && w.inbox.endsWait(status):
			err = w.run(ctx, watcher)
		case status.Phase == journal.Idle && next >= 0:
			if !w.ownsQueue(head.Inbox) {
				return nil
			}
			err = w.run(ctx, watcher)
		case len(w.inbox) == 0:
			return nil
		default:
			if err = w.tidy(ctx); !errors.Is(err, journal.ErrUnread) {
				return err
			}
			err = nil
		}
		if err != nil {
			return err
		}
	}
}

// ownsQueue reports whether this process should start the next run. It leaves
// those that other processes queued while it worked to them: they are standing
// by, and this one may be about to exit.
func (w *worker) ownsQueue(seenAtStart int64) bool {
	return w.agent.opts.Dispatcher != nil || w.inbox.has(func(e event.Entry) bool {
		return e.Prompt != nil && (e.N <= seenAtStart || e.Prompt.Instance == w.agent.config.instance)
	})
}

// tidy deals with the input that needs no run.
func (w *worker) tidy(ctx context.Context) error {
	w.takePushed()
	current := w.fold.Status().Run
	for _, stale := range w.take(func(e event.Entry) bool { return !isPassive(e, current) || e.Stop && !w.inbox.prompts(e.Run) }) {
		if !stale.Stop {
			w.add(event.Event{Discarded: &event.Discarded{Key: stale.Key, Reason: "an input was damaged, or came after its run"}})
		}
	}
	if w.fold.Run == nil && w.inbox.has(isCompact) {
		if err := w.compactIdle(ctx); err != nil {
			return err
		}
	}
	return w.settle(ctx, nil)
}

// run takes the unfinished run, or else the next, to its end or to a wait.
func (w *worker) run(parent context.Context, watcher *watcher) error {
	ctx, stop := context.WithCancelCause(parent)
	var listening sync.WaitGroup
	defer func() {
		stop(nil)
		listening.Wait()
		w.stop = nil
		w.view.release()
	}()
	if limit := w.agent.opts.Limits.RunTimeout; limit > 0 {
		late := errorf(CodeTimeLimit, "the run reached its time limit of %s", limit)
		defer time.AfterFunc(limit, func() { stop(late) }).Stop()
	}
	id := w.fold.LastRun
	if w.fold.Run == nil {
		id = w.inbox[slices.IndexFunc(w.inbox, isPrompt)].Run
	}
	if w.stop = stop; w.inbox.stops(id) {
		stop(tool.ErrStopped)
	}
	listening.Go(func() { w.listen(ctx, watcher, id, stop) })

	// Which slots last, and which hooks run, depends on the plugins.
	if err := w.agent.plugins.Ready(ctx); err != nil && !endsRun(context.Cause(ctx)) {
		return err
	}
	w.freeze()
	if w.fold.Run == nil {
		w.add(event.Event{Run: id, RunStarted: &event.RunStarted{State: w.carriedState()}})
	}
	err := w.prepare(ctx)
	for {
		var output []byte
		if err == nil {
			output, err = w.loop(ctx)
		}
		// If input came at the last moment, a run that would complete or wait goes on.
		if settled := w.finish(ctx, output, err); !errors.Is(settled, journal.ErrUnread) {
			return settled
		}
		if errors.Is(err, errWaiting) {
			err = nil
		}
	}
}

// carriedState is what a new run inherits from the last.
func (w *worker) carriedState() state.State {
	values := map[string]any{}
	for _, slot := range w.slots() {
		if value, found := w.fold.State.Lookup(slot.Name()); found && slot.Scope() == state.Session {
			values[slot.Name()] = value
		}
	}
	carried, _ := state.New(values) // they came from a state
	return carried
}

func (w *worker) heedStop() {
	if w.stop != nil && w.fold.Run != nil && w.inbox.stops(w.fold.Run.ID) {
		w.stop(tool.ErrStopped)
	}
}

// listen watches the inbox while the worker is busy with a model or with tools.
func (w *worker) listen(ctx context.Context, watcher *watcher, run string, stop context.CancelCauseFunc) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-watcher.wake:
		case <-retry:
		}
		_, in, err := w.readInbox(ctx)
		if retry = nil; err != nil {
			retry = time.After(leasePoll)
		}
		if in.stops(run) {
			stop(tool.ErrStopped)
		}
		nudge(w.mail)
	}
}
