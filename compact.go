package heddle

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/heddle/heddle/internal/clip"
	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/internal/plan"
	"github.com/heddle/heddle/internal/summary"
	"github.com/heddle/heddle/internal/tokens"
	"github.com/heddle/heddle/model"
)

// compact replaces the planned span of the history with a summary. After a
// failure the next attempt takes a surer route, so a session never fails for good.
func (w *worker) compact(ctx context.Context, p plan.Plan, history fold.Window) error {
	budget, limits, gauge := &w.setup.budget, w.limits(), w.gauge()
	writer := w.view.model
	job := &summary.Job{
		Window: history, Span: *p.Summary, Limits: limits, Gauge: gauge,
		Last: w.request(), Memory: w.frame.memoryMessage, FixedTokens: w.fixedTokens().Total(), Overflowed: w.fold.Overflow != nil,
		Stored: func(ctx context.Context, from int) iter.Seq2[fold.Stored, error] {
			return fold.History(ctx, w.agent.store, w.id, from)
		},
	}
	route := event.RouteCached
	switch {
	case w.fold.FailedSummaries >= 2:
		route = event.RouteDigest
	case budget.SummaryModel != nil:
		route, writer, job.Gauge = event.RouteBatches, budget.SummaryModel, fold.Gauge{}
	case w.fold.FailedSummaries == 1, !job.FitsOneRequest():
		route = event.RouteBatches
	}
	job.Ask = func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		return w.stream(ctx, writer, req, func(model.Chunk) {})
	}
	w.add(event.Event{Compacting: &event.Compacting{Route: route, Reason: p.Summary.Reason, Before: p.Size}})
	if err := w.commit(ctx); err != nil {
		return err
	}

	limited, cancel := context.WithTimeoutCause(ctx, budget.SummaryTimeout, fmt.Errorf("it took longer than %s", budget.SummaryTimeout))
	defer cancel()
	text, err := job.Write(limited, route)
	if err != nil && limited.Err() != nil {
		err = context.Cause(limited)
	}
	done := &event.Compacted{
		Text: clip.Clean(text), Until: p.Summary.Until, Pinned: p.Summary.Pinned, Withdrawn: p.Summary.Withdrawn,
		Before: p.Size, Model: writer.Name(), Usage: job.Usage,
	}
	if err == nil {
		done.After = gauge.AfterSummary().Size(p.Summary.Stays + tokens.Message(fold.UserMessage(done.Text)))
		if done.After >= done.Before || done.After > p.Summary.Target {
			err = fmt.Errorf("with the summary the request has %d tokens, and it must have under %d", done.After, min(done.Before, p.Summary.Target+1))
		}
	}
	if err != nil {
		// A summary that outlasts the run's time limit would do so again.
		interrupted := ctx.Err() != nil && !errors.Is(context.Cause(ctx), &Error{Code: CodeTimeLimit})
		w.add(event.Event{Aborted: &event.Aborted{Error: clip.Clean(err.Error()), Interrupted: interrupted, Usage: job.Usage}})
		return errorf(CodeCompaction, "the compaction failed: %w", err)
	}
	w.add(event.Event{Compacted: done})
	return nil
}
