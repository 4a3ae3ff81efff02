package heddle

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/heddle/heddle/internal/clip"
	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/internal/plan"
	"github.com/heddle/heddle/internal/summary"
	"github.com/heddle/heddle/model"
)

// compact replaces the planned span of the history with a summary. After a
// failure the next attempt takes a surer route, so a session never fails for good.
func (w *worker) compact(ctx context.Context, p plan.Plan, history fold.Window) error {
	budget, limits, gauge := &w.setup.budget, w.limits(), w.gauge()
	writer := w.view.model
	job := &summary.Job{
		Window: history, Span: *p.Summary, Limits: limits, Gauge: gauge,
		Last: w.request(), Memory: w.frame.memoryMessage, FixedTokens: w.fixedTokens().Total(),
	}
	route := event.RouteCached
	if budget.SummaryModel != nil {
		writer, job.Gauge = budget.SummaryModel, fold.Gauge{}
	}
	job.Ask = func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		return w.stream(ctx, writer, req, func(model.Chunk) {})
	}
	switch {
	case w.fold.FailedSummaries >= 2:
		route = event.RouteDigest
	case w.fold.FailedSummaries == 1, budget.SummaryModel != nil, !job.FitsOneRequest():
		route = event.RouteBatches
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
		Text: clip.Clean(text), Until: p.Summary.Until, Pinned: p.Summary.Pinned, Before: p.Size, Model: writer.Name(), Usage: job.Usage,
	}
	if err == nil {
		after := w.fold.Window.Summarised(done)
		p.Tokens.Summary, p.Tokens.History = after.SummaryTokens, after.Tokens
		done.After, done.Withdrawn = gauge.Size(p.Tokens.Total()), w.unusedTools(after, done.Until)
		if done.After >= done.Before || done.After > p.Summary.Target {
			err = fmt.Errorf("with the summary the request has %d tokens, and it must have under %d", done.After, min(done.Before, p.Summary.Target+1))
		}
	}
	if err != nil {
		w.add(event.Event{Aborted: &event.Aborted{Error: clip.Clean(err.Error()), Interrupted: ctx.Err() != nil, Usage: job.Usage}})
		return errorf(CodeCompaction, "the compaction failed: %w", err)
	}
	w.add(event.Event{Compacted: done})
	return nil
}

// unusedTools lists the revealed tools that the kept history neither found nor calls.
func (w *worker) unusedTools(kept fold.Window, keptFrom int) []string {
	unused := maps.Clone(w.fold.Revealed)
	maps.DeleteFunc(unused, func(_ string, foundIn int) bool { return foundIn >= keptFrom })
	for _, entry := range kept.Entries {
		for call := range entry.Message.Calls() {
			delete(unused, call.Name)
		}
	}
	return slices.Sorted(maps.Keys(unused))
}
