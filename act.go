package heddle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/batch"
	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/internal/plan"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// readyCall is a call that may run, with the maker of what its tool sees.
type readyCall struct {
	*fold.Call
	view func() *tool.Call
}

type finishedCall struct {
	call *fold.Call
	batch.Outcome
}

// act works on the open batch until every call has a result. A start is
// committed before its call runs, and a result as soon as it is in; the last
// result is left for the merge to commit.
func (w *worker) act(ctx context.Context) (err error) {
	calls := w.fold.Run.Batch
	finished := make(chan finishedCall, len(calls))
	running := make([]bool, len(calls))
	// closed is set once a call has to be left for the next process.
	var closed error
	for {
		var ready []readyCall
		if ctx.Err() == nil && closed == nil {
			w.takeAnswers()
			ready = w.admit(ctx, running)
		}
		if calls.Done() {
			return nil
		}
		if err = w.commit(ctx); err != nil {
			ready = nil
			w.stop(nil) // their results could not be stored
		}
		for _, call := range ready {
			running[call.Index] = true
			batch.Start(ctx, w.job(call), func(outcome batch.Outcome) { finished <- finishedCall{call.Call, outcome} })
		}
		if !slices.Contains(running, true) {
			return cmp.Or(err, context.Cause(ctx), closed, errWaiting)
		}
		select {
		case done := <-finished:
			running[done.call.Index] = false
			if done.call.Idempotent && errors.Is(done.Err, ErrClosed) && w.agent.isClosing() {
				closed = ErrClosed // what it depends on, such as a sub-agent, closed first
			} else {
				w.record(ctx, done.call, done.Outcome)
			}
		case <-w.mail:
			_, _ = w.refresh(ctx) // the next commit reports a failure
		}
	}
}

// admit moves on each call that is free to move, and returns those that are to run.
func (w *worker) admit(ctx context.Context, running []bool) (ready []readyCall) {
	free := w.agent.opts.Limits.ParallelCalls
	for _, runs := range running {
		if runs {
			free--
		}
	}
	var order batch.Order
	for _, call := range w.fold.Run.Batch {
		if call.Ended != nil {
			continue
		}
		serial, resource := w.orderOf(call)
		if order.Free(serial, resource) && !running[call.Index] && !call.Waits() && len(ready) < free {
			if next := (readyCall{call, w.callView(call)}); w.decide(ctx, next) {
				ready = append(ready, next)
			}
		}
		if call.Ended == nil {
			order.Hold(serial, resource)
		}
	}
	return ready
}

func (w *worker) job(call readyCall) batch.Job {
	t, opts := w.toolbox.callable[call.Name], &w.agent.opts
	handler := func(ctx context.Context, call *tool.Call) (tool.Result, error) {
		run := t.Run
		for _, wrap := range slices.Backward(opts.ToolMiddleware) {
			run = wrap(run)
		}
		return run(ctx, call)
	}
	return batch.Job{
		Handler: handler, NewCall: call.view, Slots: w.slots(), Idempotent: t.Idempotent,
		Timeout: cmp.Or(t.Timeout, opts.Limits.ToolTimeout), Logger: w.agent.log,
	}
}

// takeAnswers records the answers that have come, and rejects the waits that have expired.
func (w *worker) takeAnswers() {
	run := w.fold.Run
	answer := func(call *fold.Call, answer tool.Answer) {
		w.add(event.Event{Answered: &event.Answered{Call: call.Index, Pending: call.Wait.Pending, Answer: answer}})
	}
	for _, entry := range w.take(func(e event.Entry) bool { return e.Answer != nil && e.Run == run.ID }) {
		if call := run.Batch.Waiting(entry.Answer.Pending); call != nil {
			answer(call, entry.Answer.Answer)
		} else {
			w.add(event.Event{Discarded: &event.Discarded{Key: entry.Key, Reason: "an answer came after its wait had ended"}})
		}
	}
	for _, call := range run.Batch {
		if call.Waits() && !call.Wait.Pending.ExpiresAt.IsZero() && !call.Wait.Pending.ExpiresAt.After(time.Now()) {
			answer(call, tool.Answer{Decision: tool.Reject, Error: "nobody answered in time"})
		}
	}
}

// record takes the outcome of a call that ran.
func (w *worker) record(ctx context.Context, call *fold.Call, outcome batch.Outcome) {
	suspension, suspended := errors.AsType[*tool.Suspension](outcome.Err)
	switch {
	case suspended:
		w.suspend(ctx, call, suspension)
	case !outcome.Interrupted:
		w.end(ctx, call, outcome)
	case errors.Is(outcome.Err, batch.ErrTimeout):
		w.endUnknown(call, "The call timed out.", true)
	}
	// A call that was interrupted otherwise stays open, for the run's end or its resumption to settle.
}

// abandon gives a result to each open call of a run that is ending.
func (w *worker) abandon(ctx context.Context) {
	w.takeAnswers()
	for _, call := range w.fold.Run.Batch {
		switch {
		case call.Ended != nil || w.useAnswer(ctx, call):
		case call.Started || call.Reentry != nil || call.Wait != nil && (call.Suspended() || call.Wait.Pending.Kind == tool.WaitExternal):
			w.endUnknown(call, "The run was stopped before the call finished.", false)
		default:
			w.store(call, &event.CallEnded{Result: errorResult("The call did not run, because the run was stopped.")})
		}
	}
}

// merge folds the batch's writes into the state, in call order.
func (w *worker) merge() {
	calls := w.fold.Run.Batch
	if w.failed != nil {
		return
	}
	merged := &event.Merged{Message: w.fold.Messages, Cuts: plan.Oversized(calls.Results(), w.fold.Messages, w.limits(), w.gauge())}
	writes := make([][]state.Write, len(calls))
	for i, call := range calls {
		if writes[i] = call.Ended.Writes; call.Ended.Guard != nil {
			writes = append(writes, []state.Write{*call.Ended.Guard}) // apart, so that no reducer's failure loses it
		}
	}
	if slices.ContainsFunc(writes, func(of []state.Write) bool { return len(of) > 0 }) {
		outcome := state.Apply(w.fold.State, writes, w.slots())
		merged.Changes, merged.Conflicts, merged.Failures = outcome.Changes, outcome.Conflicts, outcome.Failures
	}
	w.add(event.Event{Merged: merged})
}
