package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/tools/batch"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// runner runs the calls of a reply, and merges what they wrote into the state. Or it runs one background call.
type runner struct {
	*session
	host      Host
	parent    journal.ID
	cancelRun context.CancelCauseFunc
	// halt is set once a call has to be left for later. No further call starts.
	halt error
	// failures is what the guard had counted before the batch, once a call has needed it.
	failures  batch.Failures
	resources *resourceCache
	// rejected counts, for each call, the waits that a prompt has rejected.
	rejected map[*fold.Call]int
}

// readyCall is a call that may run. newCall makes what its tool sees of it.
type readyCall struct {
	*fold.Call
	newCall func() *tool.Call
}

type finishedCall struct {
	call *fold.Call
	batch.Outcome
}

// runCalls works on calls until each has a result. A start is committed before its
// call runs, and a result as soon as it is in; the last is left for the caller to commit.
func (r *runner) runCalls(ctx context.Context, calls fold.Batch) (err error) {
	finished := make(chan finishedCall, min(len(calls), r.view.Limits.ParallelCalls))
	running := map[*fold.Call]*stepper{} // the value is nil unless the tool is durable
	r.halt = nil
	for {
		changed := r.inbox.changed.next()
		now := r.readInput(ctx, calls)
		var ready []readyCall
		var expiry time.Time
		if ctx.Err() == nil && r.halt == nil {
			r.takeAnswers(calls, now)
			for _, steps := range running {
				steps.resume()
			}
			ready, expiry = r.admit(ctx, calls, running), calls.NextExpiry()
		}
		if calls.Done() {
			return nil
		}
		if err = r.journal.commit(ctx); err != nil {
			ready, expiry = nil, time.Time{}
			r.cancelRun(nil) // their results could not be stored
		}
		for _, call := range ready {
			running[call.Call] = r.start(ctx, call, finished)
		}
		if len(running) == 0 {
			return cmp.Or(err, context.Cause(ctx), r.halt, errWaiting)
		}
		var done finishedCall
		r.turn.without(func() {
			select {
			case done = <-finished:
			case <-changed:
			case <-alarm(expiry):
			}
		})
		if done.call != nil {
			r.record(ctx, done.call, running[done.call], done.Outcome)
			delete(running, done.call)
		}
	}
}

// admit decides on each open call whose turn it is, and returns those that are to run now.
func (r *runner) admit(ctx context.Context, calls fold.Batch, running map[*fold.Call]*stepper) (ready []readyCall) {
	free := r.view.Limits.ParallelCalls - len(running)
	var order batch.Order
	ordered := 0
	for i, call := range calls {
		if call.Ended != nil || call.Waits() {
			continue
		}
		if _, runs := running[call]; runs {
			continue
		}
		for ; ordered < i; ordered++ {
			if calls[ordered].Ended == nil {
				order.Add(r.orderOf(calls[ordered]))
			}
		}
		if len(ready) >= free || order.HasSerial() {
			break
		}
		if order.CanStart(r.orderOf(call)) {
			if next := (readyCall{call, r.callMaker(call)}); r.decide(ctx, next) {
				ready = append(ready, next)
			}
		}
	}
	return ready
}

// start runs a call's tool on a goroutine of its own. If the tool is durable, it returns its stepper.
func (r *runner) start(ctx context.Context, call readyCall, finished chan<- finishedCall) (steps *stepper) {
	t := r.toolOf(call.Call)
	job := batch.Job{
		Run: t.Run, Middleware: r.view.ToolMiddleware, NewCall: call.newCall, Slots: r.slots(), Idempotent: t.Idempotent,
		Timeout: cmp.Or(t.Timeout, r.view.Limits.ToolTimeout), Logger: r.engine.Logger,
	}
	if r.view.agent != "" {
		ctx = context.WithValue(ctx, callerKey{r.id}, r.view.agent)
	}
	if t.Durable {
		steps = newStepper(ctx, r, call.Call, job.Timeout)
		ctx, job.Run, job.Timeout = steps.ctx, steps.handler(t.Run), 0
	} else if isBackgroundTool(t.Name) {
		ctx = context.WithValue(ctx, backgroundKey{}, r.background)
	}
	r.journal.hasEffects = true
	batch.Start(ctx, job, func(outcome batch.Outcome) { finished <- finishedCall{call.Call, outcome} })
	return steps
}

// toolOf returns a call's tool, or nil. Only the model has to search for one that is deferred.
func (r *runner) toolOf(call *fold.Call) *batch.Tool {
	switch tools := r.view.tools; {
	case tools == nil:
		return nil
	case r.isModelsBatch():
		return tools.callable[call.Name]
	default:
		return cmp.Or(tools.callable[call.Name], tools.hidden[call.Name])
	}
}

// isModelsBatch reports whether the runner's results go into the next message. Otherwise it runs a workflow or a background call.
func (r *runner) isModelsBatch() bool { return r.detached == nil && !event.IsWorkflow(r.fold.Run.ID) }

// record takes the outcome of a call that ran. steps is nil unless its tool is durable.
func (r *runner) record(ctx context.Context, call *fold.Call, steps *stepper, outcome batch.Outcome) {
	paused := steps.close()
	suspension, suspended := errors.AsType[*tool.Suspension](outcome.Err)
	switch {
	case paused:
	case call.Idempotent && errors.Is(outcome.Err, r.engine.ErrClosed) && r.engine.Lifetime.IsClosing():
		r.halt = r.engine.ErrClosed // what it depends on, such as a sub-agent, closed first
	case (call.Idempotent || !outcome.Entered) && r.leaveForLater(outcome.Err):
		if !call.Idempotent { // which may have had an effect, in this attempt or an earlier one
			r.journal.addFor(call, event.Event{CallUndone: &event.CallStarted{Call: call.Index, ID: call.ID, Name: call.Name}})
		}
	case suspended:
		if pending, err := pendingOf(tool.WaitQuestion, suspension); err != nil {
			r.end(ctx, call, batch.Outcome{Err: err})
		} else {
			r.waitOrEnd(ctx, call, &event.CallWaiting{Pending: pending, Suspended: true}, 0)
		}
	case !outcome.Interrupted:
		r.end(ctx, call, outcome)
	case errors.Is(outcome.Err, batch.ErrTimeout):
		r.endUnknown(call, "The call timed out.", true)
	}
	// A call that was interrupted in another way stays open, and gets its result when the run ends or resumes.
}

// leaveForLater halts the batch, and says so, if err asks for later and the run can be parked.
func (r *runner) leaveForLater(err error) bool {
	if !isLater(err) || r.postponement(err) == nil {
		return false
	}
	r.halt = cmp.Or(r.halt, err)
	return true
}

// abandonCalls gives a result to each open call, since its run is ending or it was cancelled.
func (r *runner) abandonCalls(ctx context.Context, calls fold.Batch, why string) {
	r.takeAnswers(calls, time.Now())
	for _, call := range calls {
		switch {
		case call.Ended != nil || r.useAnswer(ctx, call):
		case call.Started || call.Reentry != nil || call.Wait != nil && (call.Suspended() || call.Wait.Pending.Kind == tool.WaitExternal):
			r.endUnknown(call, strings.ToUpper(why[:1])+why[1:]+" before the call finished.", false)
		default:
			r.addResult(call, &event.CallEnded{Result: errorResult("The call did not run, because " + why + ".")})
		}
	}
}

// merge folds the batch's writes into the state, in call order.
func (r *runner) merge() {
	calls := r.fold.Run.Batch
	if r.journal.err != nil {
		return
	}
	merged := &event.Merged{Message: r.fold.Messages}
	if r.isModelsBatch() {
		merged.Cuts = plan.Oversized(calls.Results(), r.fold.Messages, r.limits(), r.calibration())
	}
	writes := make([][]state.Write, len(calls))
	for i, call := range calls {
		if writes[i] = call.Ended.Writes; call.Ended.Guard != nil {
			writes = append(writes, []state.Write{*call.Ended.Guard}) // on its own, so that it survives a reducer's failure
		}
	}
	if slices.ContainsFunc(writes, func(of []state.Write) bool { return len(of) > 0 }) {
		outcome := state.Apply(r.fold.State, writes, r.slots())
		merged.Changes, merged.Conflicts, merged.Failures = outcome.Changes, outcome.Conflicts, outcome.Failures
	}
	r.journal.add(event.Event{Merged: merged})
	r.followTransfer(calls)
	r.failures, *r.resources = nil, nil
}
