package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// Two errors end a run's steps without a failure.
var (
	errComplete = errors.New("the run is complete")
	errWaiting  = errors.New("the run waits for an answer")
)

// run is one stretch of work on a run: from its start or resumption to its end,
// a wait or an interruption.
type run struct {
	*loop
	runner *runner
	// pluginsReady is false if the run was cancelled before the first plugins had started.
	pluginsReady bool
	// forResults is set if no prompt started the run, but the result of a background call.
	forResults bool
	// output is the checked output of a run that is complete.
	output json.RawMessage
	// collected is what the sources gave for a step that has not been answered.
	collected *event.Collected
	// phase and outcome are what finish has committed, if it has.
	phase   journal.Phase
	outcome *event.Outcome
}

// run starts or resumes a run. It is the loop over steps. A run that resumes, after
// a wait, a crash or a move to another node, enters as any other: the fold says what is due.
// If failure is not nil, the run only ends with that.
func (l *loop) run(ctx context.Context, id string, failure error) error {
	r := &run{loop: l, forResults: l.fold.Run == nil && !l.inbox.IsQueued(id)}
	ctx, report := l.observe(ctx, id)
	defer func() { report(r.phase, r.outcome) }()
	ctx, cancel := context.WithCancelCause(ctx)
	defer l.inbox.serveRun(ctx, id, cancel)()
	config := l.engine.Config()
	stopClock := cancelAfter(config.Limits.RunTimeout, cancel, config.ErrTimeLimit)
	defer stopClock()
	r.runner = &runner{session: l.session, host: l.host, parent: l.state.Parent, cancelRun: cancel, resources: &l.state.resources}
	defer l.view.release()
	if err := r.awaitPlugins(ctx); err != nil {
		return err
	}
	err := failure
	if err == nil || config.Resolve != nil { // a profile's plugins hear of the end too
		err = cmp.Or(failure, r.prepare(ctx))
	}
	r.open(id)
	if p := r.view.profile; p != nil && p.Limits.RunTimeout > 0 {
		stopClock()
		defer cancelAfter(p.Limits.RunTimeout, cancel, p.ErrTimeLimit)()
	}

	for {
		if err == nil {
			if err = r.step(ctx); err == nil {
				continue
			}
		}
		if stored := r.finish(ctx, err); !errors.Is(stored, journal.ErrUnread) {
			return stored
		}
		// Input came at the last moment. A run that would complete or wait goes on with it.
		if errors.Is(err, errComplete) || errors.Is(err, errWaiting) {
			err = nil
		}
	}
}

// step makes one request to the model and runs the calls in its reply. If the last
// reply still has open calls, it only runs those. An error says why the run goes no further.
func (r *run) step(ctx context.Context) error {
	if err := r.conclude(ctx); err != nil {
		return err
	}
	if r.engine.Lifetime.IsClosing() {
		return r.engine.ErrClosed
	}
	current := r.fold.Run
	hadAnswered := current.Batch == nil && current.Verdict != ""
	if current.Batch == nil {
		r.takeHandoffs()
	}
	r.updateView(r.host)
	if err := r.checkRequired(); err != nil {
		return err
	}
	if r.view.setup.Config != r.view.Config { // the agent was reloaded
		return r.prepare(ctx)
	}
	if r.view.isMissing && current.Batch == nil {
		return r.leaveMissingAgent()
	}
	if err := r.intake.takeAll(ctx); err != nil || hadAnswered {
		return err // only an accepted prompt takes an answered run further, so conclude again
	}
	ctx = r.view.plugins.Bind(ctx)
	if err := r.updateToolbox(); err != nil {
		return err
	}
	if current.Batch == nil {
		if err := r.askModel(ctx); err != nil || current.Batch == nil {
			return err
		}
	}
	if err := r.runner.runCalls(ctx, current.Batch); err != nil {
		return err
	}
	r.runner.merge()
	return r.journal.commitAndRead(ctx)
}

// askModel makes the step's request. The sources are asked once for it, however often the run is parked.
func (r *run) askModel(ctx context.Context) error {
	r.intake.recordModel()
	if p := r.fold.Run.Postponed; p != nil && p.Collected != nil {
		r.collected = p.Collected
	} else {
		contributions, err := r.builder.collect(ctx)
		if err != nil {
			return err
		}
		r.collected = event.Collect(contributions)
	}
	err := r.sender.ask(ctx, r.collected.Restore(), r.inbox.Has(isCompact))
	if postponed := r.postponement(err); postponed == nil || postponed.Code != codeCompaction { // or else the summary is still owed
		r.inbox.take(isCompact)
	}
	if err == nil {
		r.collected = nil
	}
	return err
}

// cancelAfter cancels a run at its time limit, if it has one.
func cancelAfter(limit time.Duration, cancel context.CancelCauseFunc, cause error) (stop func() bool) {
	if limit <= 0 {
		return func() bool { return false }
	}
	return time.AfterFunc(limit, func() { cancel(cause) }).Stop
}

// awaitPlugins waits for the plugins, which decide what slots and hooks there are. An error is an interruption.
func (r *run) awaitPlugins(ctx context.Context) error {
	patient, done := withGrace(ctx, hookGrace)
	defer done()
	err := r.engine.awaitPlugins(patient)
	if err != nil && !tool.EndsRun(err) {
		return err
	}
	r.pluginsReady = err == nil
	return nil
}

// open records the start of a run that is new or is retried.
func (r *run) open(id string) {
	r.updateView(r.host)
	retries := r.inbox.take(func(e event.Entry) bool { return e.Retry && e.Run == id })
	switch {
	case r.fold.Run != nil:
	case len(retries) > 0 && r.fold.CanRetry(id):
		r.journal.add(event.Event{Run: id, Reopened: &event.Reopened{AppVersion: r.engine.AppVersion}})
	default:
		started := r.inheritedState()
		if first := r.inbox.FirstPrompt(id); first.IsPrompt() && first.Prompt.Again != nil {
			started.State, started.Changes, started.Again = r.fold.State, nil, first.Prompt.Again
		}
		started.Trace = r.traceOf(id)
		r.journal.add(event.Event{Run: id, RunStarted: started})
	}
	r.probing = ""
	if current := r.fold.Run; current != nil && current.Parked {
		r.probing = current.Postponed.Endpoint
	}
}

// prepare runs the application's hooks, and reads the input that came meanwhile.
func (r *run) prepare(ctx context.Context) (err error) {
	r.view.setup, err = r.host.Prepare(ctx, r.state)
	r.updateView(r.host)
	r.journal.readNewInput(ctx)
	if begun := r.fold.Run; begun != nil && begun.Batch != nil {
		err = r.view.laterIfUnresolved(err)
	}
	return cmp.Or(r.checkRequired(), err)
}

// inheritedState is what a new run takes over from the last. A value of session
// scope stays while its slot is missing, as when its plugin failed to start.
func (r *run) inheritedState() *event.RunStarted {
	scopes := map[string]state.Scope{}
	for _, name := range r.fold.Lasting {
		if _, found := r.fold.State.Lookup(name); found {
			scopes[name] = state.Session
		}
	}
	for _, slot := range r.slots() {
		scopes[slot.Name()] = slot.Scope()
	}
	maps.DeleteFunc(scopes, func(_ string, scope state.Scope) bool { return scope != state.Session })
	var dropped []state.Change
	for key := range r.fold.State.All() {
		if scopes[key] != state.Session {
			dropped = append(dropped, state.Change{Key: key, Op: state.OpDelete})
		}
	}
	carried, _ := r.fold.State.Replay(dropped) // deleting cannot fail
	return &event.RunStarted{State: carried, Changes: dropped, Lasting: slices.Sorted(maps.Keys(scopes)), AppVersion: r.engine.AppVersion}
}
