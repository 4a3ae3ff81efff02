package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/budget/summary"
	"github.com/heddle/heddle/internal/budget/tokens"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/screen"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// longHistory is the size, in budgets, above which each request of a summary has the whole timeout.
// An imported history may take any number of them.
const longHistory = 2

// compact replaces the planned span of the history with a summary. After a
// failure the next attempt takes a surer route, so a session never fails for good.
func (b *builder) compact(ctx context.Context, p plan.Plan, history fold.Window) error {
	budget, limits, calibration := &b.view.setup.Budget, b.limits(), b.calibration()
	author := b.view.model
	job := &summary.Job{
		Window: history, Span: *p.Summary, Limits: limits, Calibration: calibration,
		Last: b.request(), Memory: b.prefix.memoryMessage, FixedTokens: b.fixedTokens().Total(), Overflowed: b.fold.Overflow != nil,
		Stored: func(ctx context.Context, from int) iter.Seq2[fold.Stored, error] {
			return b.engine.messages(ctx, b.id.Session, from)
		},
	}
	route := event.RouteCached
	switch {
	case b.fold.FailedSummaries >= 2:
		route = event.RouteDigest
	case budget.SummaryModel != nil && !b.view.profile.hasModel():
		route, author, job.Calibration = event.RouteBatches, budget.SummaryModel, fold.Calibration{}
	case b.fold.FailedSummaries == 1, !job.FitsOneRequest():
		route = event.RouteBatches
	}
	b.journal.add(event.Event{Compacting: &event.Compacting{Route: route, Reason: p.Summary.Reason, Before: p.Size}})
	if err := b.journal.commit(ctx); err != nil {
		return err
	}

	timeout := fmt.Errorf("it took longer than %s", budget.SummaryTimeout)
	deadline, eachRequest := time.Now().Add(budget.SummaryTimeout), history.Tokens > longHistory*limits.Budget
	job.Ask = func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if eachRequest {
			deadline = time.Now().Add(budget.SummaryTimeout)
		}
		limited, cancel := context.WithDeadlineCause(ctx, deadline, timeout)
		defer cancel()
		var latest attempt
		reply, err := b.stream(limited, author, req, latest.note)
		if err != nil && ctx.Err() == nil && limited.Err() != nil {
			err = b.timeoutError(timeout, latest)
		}
		return reply, err
	}
	text, err := job.Write(ctx, route)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err == nil {
		text, err = screen.Pass(ctx, b.storeHook(), text, (*screen.Screen).Summary)
	}
	done := &event.Compacted{
		Text: clip.Clean(text), Until: p.Summary.Until, Pinned: p.Summary.Pinned, Withdrawn: p.Summary.Withdrawn,
		Before: p.Size, Model: author.Name(), Usage: job.Usage,
	}
	if err == nil {
		done.After = calibration.AfterSummary().Size(p.Summary.Remaining + tokens.Message(fold.UserMessage(done.Text)))
		if done.After >= done.Before || done.After > p.Summary.Target {
			err = fmt.Errorf("with the summary the request has %d tokens, and it must have under %d", done.After, min(done.Before, p.Summary.Target+1))
		}
	}
	if err != nil {
		// The run's time limit counts as a failure, since the same summary would reach it again.
		interrupted := ctx.Err() != nil && !errors.Is(context.Cause(ctx), tool.ErrTimeLimit)
		interrupted = interrupted || isNotAboutTheRequest(err)
		b.journal.add(event.Event{Aborted: &event.Aborted{Error: clip.Clean(err.Error()), Interrupted: interrupted, Usage: job.Usage}})
		return Errorf(codeCompaction, "the compaction failed: %w", err)
	}
	b.journal.add(event.Event{Compacted: done})
	return nil
}

// attempt is what has been heard of a request for a summary.
type attempt struct {
	failure  *model.Error
	answered bool
}

func (a *attempt) note(chunk model.Chunk) {
	if chunk.Retry != nil {
		*a = attempt{failure: chunk.Retry.Err}
	}
	a.answered = a.answered || chunk.Text != "" || chunk.Reasoning != ""
}

// timeoutError tells a summary that is slow from a provider that is down. Mere silence
// may be either, and counts as an outage for as long as the run can be parked.
func (b *builder) timeoutError(timeout error, a attempt) error {
	silence := &model.Error{Failure: model.FailureUnavailable, Message: "no reply came, and " + timeout.Error()}
	switch {
	case !a.answered && a.failure != nil:
		return fmt.Errorf("%w, after %w", timeout, a.failure)
	case !a.answered && b.postponement(silence) != nil:
		return silence
	default:
		return timeout
	}
}

// isNotAboutTheRequest reports a failure that says nothing of whether the model can write the summary.
func isNotAboutTheRequest(err error) bool {
	return isLater(err) || slices.ContainsFunc(modelFailures(err), func(failure *model.Error) bool {
		return isDown(failure) || failure.Failure == model.FailureQuota || failure.Failure == model.FailureAuth || failure.Failure == model.FailureMissingKey
	})
}
