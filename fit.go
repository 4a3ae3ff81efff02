package heddle

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/internal/plan"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/window"
)

const (
	// minCeiling and minSummary keep a budget usable, however small an overflow makes it.
	minCeiling = 1024
	minSummary = 256
	// maxCorrection is how far off an estimate can be. An overflow that says more is not believed.
	maxCorrection = 6
)

const hostAsked = "the host asked for it"

func isCompact(e event.Entry) bool { return e.Compact }

// fitAndAsk makes the step's request. If the provider finds it too large, it
// learns from that, compacts and asks once more.
func (w *worker) fitAndAsk(ctx context.Context, contributions []window.Contribution) error {
	if w.view.model == nil {
		return errNoModel
	}
	force := ""
	if len(w.take(isCompact)) > 0 {
		force = hostAsked
	}
	for retried := false; ; retried = true {
		fitted, err := w.fit(ctx, contributions, force)
		if err != nil {
			return err
		}
		if budget := w.setup.budget.InputTokens; fitted.Size > budget {
			t := corrected(fitted.Tokens, fitted.Size)
			return errorf(CodeOverBudget, "the request needs about %d tokens, the budget is %d, and nothing more can be summarised: "+
				"tools %d, system %d, memory %d, summary %d, history %d, snapshot %d, output schema %d",
				fitted.Size, budget, t.Tools, t.System, t.Memory, t.Summary, t.History, t.Snapshot, t.Schema)
		}
		err = w.ask(ctx, fitted, retried)
		overflow := overflowIn(err)
		if overflow == nil {
			return err
		}
		if w.learn(overflow, fitted); retried {
			return err
		}
		force = "the provider found the request too large"
	}
}

// fit applies the planner's relief, and returns the plan with its sizes as they now are.
func (w *worker) fit(ctx context.Context, contributions []window.Contribution, force string) (plan.Plan, error) {
	if err := w.compose(ctx); err != nil {
		return plan.Plan{}, err
	}
	p := plan.Fit(plan.Input{
		Limits: w.limits(), Window: w.fold.Window, Fixed: w.fixedTokens(), Contributions: contributions,
		Gauge: w.gauge(), Run: w.runID(), Force: force,
		Keeps: w.toolbox.keepsResults, Revealed: w.fold.Revealed, ToolTokens: w.toolbox.tokensOf,
	})
	// The summary is of the history as it was sent, which is cached and has more detail.
	untrimmed := w.fold.Window
	if p.Trim != nil {
		untrimmed.Entries = slices.Clone(untrimmed.Entries)
		w.add(event.Event{Trimmed: p.Trim})
	}
	if p.Summary == nil {
		return p, nil
	}
	if err := w.compact(ctx, p, untrimmed); err != nil {
		return p, err
	}
	// Plugins' text and the revealed tools may change with a summary.
	if err := errors.Join(w.equip(), w.compose(ctx)); err != nil {
		return p, err
	}
	snapshot := p.Tokens.Snapshot
	p.Tokens = w.fixedTokens()
	p.Tokens.Summary, p.Tokens.History, p.Tokens.Snapshot = w.fold.Window.SummaryTokens, w.fold.Window.Tokens, snapshot
	p.Size = w.gauge().Size(p.Tokens.Total())
	return p, nil
}

// compactIdle serves a host's request for compaction between runs.
func (w *worker) compactIdle(ctx context.Context) error {
	if err := w.agent.awaitPlugins(ctx); err != nil {
		return err
	}
	err := w.prepare(ctx)
	w.freeze()
	defer w.view.release()
	if err == nil && w.view.model == nil {
		err = errNoModel
	}
	if err == nil {
		err = w.equip()
	}
	if err == nil {
		_, err = w.fit(ctx, nil, hostAsked)
	}
	if ctx.Err() != nil {
		return errors.Join(w.commit(ctx), context.Cause(ctx))
	}
	if err != nil && !errors.Is(err, &Error{Code: CodeCompaction}) {
		w.add(event.Event{Aborted: &event.Aborted{Error: err.Error(), Interrupted: true}})
	}
	w.take(isCompact)
	return nil
}

func (w *worker) runID() string {
	if w.fold.Run == nil {
		return ""
	}
	return w.fold.Run.ID
}

func (w *worker) fixedTokens() event.Tokens {
	f := &w.frame
	return event.Tokens{Tools: w.toolbox.tokens, System: f.system.tokens, Memory: f.memory.tokens, Schema: f.schema.tokens}
}

func (w *worker) gauge() fold.Gauge {
	if w.view.model == nil {
		return fold.Gauge{}
	}
	gauge := w.fold.Gauge.For(w.view.model.Name())
	if w.fold.Window.Sent == 0 {
		gauge = gauge.AfterSummary()
	}
	gauge.Reasoning = w.fold.Window.Reasoning
	return gauge
}

// limits is the session's budget, lowered if the model has proved smaller.
func (w *worker) limits() plan.Limits {
	b := budgetWithDefaults(w.agent.opts.Budget)
	if w.setup != nil {
		b = w.setup.budget
	}
	share := func(tokens int, ratio float64) int { return int(math.Ceil(float64(tokens)*ratio - 1e-9)) }
	budget, summary := b.InputTokens, share(b.InputTokens, b.SummaryRatio)
	if o := w.fold.Overflow; o != nil && w.view.model != nil && o.Model == w.view.model.Name() && o.Budget == budget {
		budget = min(budget, o.Ceiling)
		summary = min(summary, max(minSummary, share(budget, b.SummaryRatio)))
	}
	return plan.Limits{
		Budget: budget, KeepRecent: share(budget, b.KeepRecentRatio), Summary: summary,
		PreserveGroups: *b.PreserveToolGroups, PreviewChars: b.PreviewChars, Trim: !b.DisableTrim, ReadBack: !b.DisableReadBack,
	}
}

func overflowIn(err error) *model.Error {
	if failure, ok := errors.AsType[*model.Error](err); ok && failure.Failure == model.FailureOverflow {
		return failure
	}
	return nil
}

// learn corrects the estimate by an overflow, and lowers the budget to what the model takes.
func (w *worker) learn(overflow *model.Error, sent plan.Plan) {
	estimate := sent.Tokens.Total()
	o := &event.Overflowed{
		Model: w.view.model.Name(), Error: overflow.Error(), Budget: w.setup.budget.InputTokens,
		Estimate: estimate, Size: min(max(sent.Size, overflow.InputTokens), max(sent.Size, maxCorrection*estimate)),
	}
	o.Ceiling, o.Guessed = o.Size*3/4, true
	if overflow.WindowTokens > 0 {
		// The reply needs room too, and more of it if the request alone would have fitted.
		o.Ceiling, o.Guessed = min(overflow.WindowTokens, o.Size)*9/10, false
	}
	o.Ceiling = max(o.Ceiling, minCeiling)
	w.add(event.Event{Overflowed: o})
}
