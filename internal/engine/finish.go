package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// finish commits why the run's steps stopped: its end, a wait, a failure that may pass, or an
// interruption that leaves it to be resumed. It returns [journal.ErrUnread] if input came first.
func (r *run) finish(ctx context.Context, cause error) error {
	if errors.Is(cause, errComplete) {
		cause = nil
	} else if ctx.Err() != nil {
		cause = context.Cause(ctx) // whatever failed, this is why
	}
	switch {
	case r.journal.err != nil:
		return r.journal.err
	case r.inbox.errNewer != nil: // the input that this version cannot read may be for this run
		return cmp.Or(r.journal.commit(ctx), r.inbox.errNewer)
	case cause == r.engine.ErrClosed, cause != nil && ctx.Err() != nil && !tool.EndsRun(cause): //nolint:errorlint // a hook's error may wrap another agent's
		return errors.Join(r.journal.commit(ctx), cause)
	case errors.Is(cause, errWaiting):
		return r.commitOutcome(ctx, &event.Event{Parked: r.fold.Outcome()})
	}
	if postponed := r.postponement(cause); postponed != nil {
		return r.park(ctx, postponed)
	}
	return r.end(ctx, cause)
}

// end gives each open call a result, empties the inbox of the run's input, and ends the run.
func (r *run) end(ctx context.Context, cause error) error {
	id := r.fold.Run.ID
	if r.fold.Run.Batch != nil {
		r.runner.abandonCalls(ctx, r.fold.Run.Batch, "the run was stopped")
		r.runner.merge()
	}
	if r.pluginsReady && !r.view.isUnresolved() && r.checkRequired() == nil {
		if err := r.intake.takeLastPrompts(ctx); err != nil {
			return errors.Join(r.journal.commit(ctx), err)
		}
	}
	if r.forResults && r.fold.Run.Results == 0 { // or else they would start one run after another
		r.intake.takeResults()
	}
	for _, entry := range r.inbox.take(func(e event.Entry) bool { return e.Run == id }) {
		if entry.IsPrompt() {
			r.journal.discard(entry, "the run ended before it had taken its input")
		}
	}
	outcome := conclusion(r.fold.Outcome(), cause)
	if cause == nil {
		outcome.Output = r.output
	}
	if err := r.commitOutcome(ctx, &event.Event{Ended: outcome}); err != nil {
		return err
	}
	err := plugin.RunEnd.Run(r.view.plugins.Bind(r.engine.Lifetime.Context), r.engine.Registry, plugin.Ending{
		SessionID: r.id.Session, RunID: id, Meta: r.fold.Created.Meta,
		StopReason: outcome.Reason, Text: outcome.Text, State: outcome.State, Usage: outcome.Usage,
	})
	if err != nil {
		r.engine.Logger.Warn("a hook failed at the end of a run", "session", r.id.Session, "run", id, "error", err)
	}
	return nil
}

func (r *run) commitOutcome(ctx context.Context, last *event.Event) error {
	err := r.journal.commitUnlessUnread(ctx, last)
	if err == nil {
		r.phase, r.outcome = r.fold.Status().Phase, cmp.Or(last.Ended, last.Parked)
	}
	return err
}
