package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/tools/batch"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// runner runs the calls of a reply, and merges what they wrote into the state.
type runner struct {
	*session
	inbox     *mailbox
	host      Host
	parent    journal.ID
	cancelRun context.CancelCauseFunc
	// halt is set once a call has to be left for later. No further call starts.
	halt error
	// failures is what the guard had counted before the batch, once a call has needed it.
	failures  batch.Failures
	resources *resourceCache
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

// runCalls works on the open batch until every call has a result. A start is
// committed before its call runs, and a result as soon as it is in; the last
// result is committed with the merge.
func (r *runner) runCalls(ctx context.Context) (err error) {
	calls := r.fold.Run.Batch
	finished := make(chan finishedCall, min(len(calls), r.view.Limits.ParallelCalls))
	running := make([]bool, len(calls))
	r.halt = nil
	for {
		var ready []readyCall
		if ctx.Err() == nil && r.halt == nil {
			r.takeAnswers()
			ready = r.admit(ctx, running)
		}
		if calls.Done() {
			return nil
		}
		if err = r.journal.commit(ctx); err != nil {
			ready = nil
			r.cancelRun(nil) // their results could not be stored
		}
		for _, call := range ready {
			running[call.Index], r.journal.hasEffects = true, true
			batch.Start(ctx, r.job(call), func(outcome batch.Outcome) { finished <- finishedCall{call.Call, outcome} })
		}
		if !slices.Contains(running, true) {
			return cmp.Or(err, context.Cause(ctx), r.halt, errWaiting)
		}
		select {
		case done := <-finished:
			running[done.call.Index] = false
			r.record(ctx, done.call, done.Outcome)
		case <-r.inbox.grown:
			_ = r.journal.readInbox(ctx) // the next commit reports a failure
		}
	}
}

// admit decides on each open call whose turn it is, and returns those that are to run now.
func (r *runner) admit(ctx context.Context, running []bool) (ready []readyCall) {
	free := r.view.Limits.ParallelCalls
	for _, runs := range running {
		if runs {
			free--
		}
	}
	var order batch.Order
	calls, ordered := r.fold.Run.Batch, 0
	for i, call := range calls {
		if call.Ended != nil || running[i] || call.Waits() {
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

func (r *runner) job(call readyCall) batch.Job {
	t := r.view.tools.callable[call.Name]
	return batch.Job{
		Run: t.Run, Middleware: r.view.ToolMiddleware, NewCall: call.newCall, Slots: r.slots(), Idempotent: t.Idempotent,
		Timeout: cmp.Or(t.Timeout, r.view.Limits.ToolTimeout), Logger: r.engine.Logger,
	}
}

// takeAnswers records the answers that have come, and rejects the waits that have expired.
func (r *runner) takeAnswers() {
	run := r.fold.Run
	answer := func(call *fold.Call, answer tool.Answer) {
		r.journal.add(event.Event{Answered: &event.Answered{Call: call.Index, Pending: call.Wait.Pending, Answer: answer}})
	}
	for _, entry := range r.inbox.take(func(e event.Entry) bool { return e.Answer != nil && e.Run == run.ID }) {
		if call := run.Batch.Waiting(entry.Answer.Pending); call != nil {
			answer(call, entry.Answer.Answer)
		} else {
			r.journal.discard(entry, "an answer came after its wait had ended")
		}
	}
	for _, call := range run.Batch {
		if call.Waits() && !call.Wait.Pending.ExpiresAt.IsZero() && !call.Wait.Pending.ExpiresAt.After(time.Now()) {
			r.journal.add(event.Event{Answered: &event.Answered{Call: call.Index, Pending: call.Wait.Pending, Answer: tool.Answer{Decision: tool.Reject, Error: "nobody answered in time"}, Expired: true}})
		}
	}
}

// record takes the outcome of a call that ran.
func (r *runner) record(ctx context.Context, call *fold.Call, outcome batch.Outcome) {
	suspension, suspended := errors.AsType[*tool.Suspension](outcome.Err)
	switch {
	case call.Idempotent && errors.Is(outcome.Err, r.engine.ErrClosed) && r.engine.Lifetime.IsClosing():
		r.halt = r.engine.ErrClosed // what it depends on, such as a sub-agent, closed first
	case (call.Idempotent || !outcome.Entered) && r.leaveForLater(outcome.Err):
		if !call.Idempotent { // which may have had an effect, in this attempt or an earlier one
			r.journal.add(event.Event{CallUndone: &event.CallStarted{Call: call.Index, ID: call.ID, Name: call.Name}})
		}
	case suspended:
		r.suspend(ctx, call, suspension)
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

// abandonCalls gives a result to each open call of a run that is ending.
func (r *runner) abandonCalls(ctx context.Context) {
	r.takeAnswers()
	for _, call := range r.fold.Run.Batch {
		switch {
		case call.Ended != nil || r.useAnswer(ctx, call):
		case call.Started || call.Reentry != nil || call.Wait != nil && (call.Suspended() || call.Wait.Pending.Kind == tool.WaitExternal):
			r.endUnknown(call, "The run was stopped before the call finished.", false)
		default:
			r.addResult(call, &event.CallEnded{Result: errorResult("The call did not run, because the run was stopped.")})
		}
	}
}

// merge folds the batch's writes into the state, in call order.
func (r *runner) merge() {
	calls := r.fold.Run.Batch
	if r.journal.err != nil {
		return
	}
	merged := &event.Merged{Message: r.fold.Messages, Cuts: plan.Oversized(calls.Results(), r.fold.Messages, r.limits(), r.calibration())}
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
	r.failures, *r.resources = nil, nil
}
