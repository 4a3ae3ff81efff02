package heddle

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/state"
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
			err = w.commit(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// ownsQueue reports whether this process should start the next run. It leaves
// those that other processes queued while it worked to them, for [handoverTime]:
// they should be standing by, and this one may be about to exit.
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
func (w *worker) run(ctx context.Context, watcher *watcher) error {
	id := w.fold.LastRun
	if w.fold.Run == nil {
		id = w.inbox[slices.IndexFunc(w.inbox, isPrompt)].Run
	}
	ctx, report := w.observe(ctx, id)
	defer report()
	ctx, unwatch := w.supervise(ctx, watcher, id)
	defer unwatch()

	// Which slots last, and which hooks run, depends on the plugins.
	patient, done := outlast(ctx, hookGrace)
	err := w.agent.awaitPlugins(patient)
	if done(); err != nil && !endsRun(err) {
		return err
	}
	w.view.incomplete = err != nil
	w.freeze()
	defer w.view.release()
	if w.fold.Run == nil {
		w.add(event.Event{Run: id, RunStarted: w.inheritance()})
	}
	err = w.prepare(ctx)
	if w.resident.inboxIsPast(w.seen) { // something came during the hooks
		_, _ = w.refresh(ctx) // the loop reports a failure
	}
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

// observe tells the host's observer of the run, and returns the function that reports its outcome.
func (w *worker) observe(ctx context.Context, run string) (_ context.Context, report func()) {
	a := w.agent
	if a.opts.ObserveRun == nil {
		return ctx, func() {}
	}
	observed, done := ctx, func(Result) {}
	_ = safely.Do(a.log, "ObserveRun", func() error { // a panic is logged, and the run goes on
		observed, done = a.opts.ObserveRun(ctx, RunInfo{a.opts.ID, w.ID(), run, w.fold.Run != nil})
		return nil
	})
	w.settled = nil
	return cmp.Or(observed, ctx), func() {
		result := resultOf(w.ID(), run, PhaseActive, &event.Outcome{})
		if w.settled != nil {
			result = *project(w.ID(), w.settled).Result
		}
		_ = safely.Do(a.log, "ObserveRun", func() error { done(result); return nil })
	}
}

// inheritance is what a new run takes over from the last. A value of session
// scope stays while its slot is missing, as when its plugin failed to start.
func (w *worker) inheritance() *event.RunStarted {
	scopes := map[string]state.Scope{}
	for _, name := range w.fold.Lasting {
		if _, found := w.fold.State.Lookup(name); found {
			scopes[name] = state.Session
		}
	}
	for _, slot := range w.slots() {
		scopes[slot.Name()] = slot.Scope()
	}
	maps.DeleteFunc(scopes, func(_ string, scope state.Scope) bool { return scope != state.Session })
	values := map[string]any{}
	for name := range scopes {
		if value, found := w.fold.State.Lookup(name); found {
			values[name] = value
		}
	}
	carried, _ := state.New(values) // they came from a state
	return &event.RunStarted{State: carried, Lasting: slices.Sorted(maps.Keys(scopes))}
}
