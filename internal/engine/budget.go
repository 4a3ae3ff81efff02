package engine

import (
	"context"
	"slices"

	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/record/event"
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

// hostAsked is the reason for a summary that Session.Compact asked for.
const hostAsked = "the host asked for it"

// fit trims and summarises the history as the planner advises, and returns the
// plan with its sizes as they now are. Force, if not empty, demands a summary and says why.
func (b *builder) fit(ctx context.Context, contributions []window.Contribution, force string) (plan.Plan, error) {
	if b.view.model == nil {
		return plan.Plan{}, ErrNoModel
	}
	if err := b.updatePrefix(ctx); err != nil {
		return plan.Plan{}, err
	}
	p := plan.Fit(plan.Input{
		Limits: b.limits(), Window: b.fold.Window, Fixed: b.fixedTokens(), Contributions: contributions,
		Calibration: b.calibration(), Run: b.fold.RunID(), Force: force,
		Keeps: b.view.tools.keepsResults, Revealed: b.fold.Revealed, ToolTokens: b.view.tools.tokensOf,
	})
	// The summary is of the history as it was sent, which is cached and has more detail.
	untrimmed := b.fold.Window
	if p.Trim != nil {
		untrimmed.Entries = slices.Clone(untrimmed.Entries)
		b.journal.add(event.Event{Trimmed: p.Trim})
	}
	if p.Summary == nil {
		return p, nil
	}
	if err := b.compact(ctx, p, untrimmed); err != nil {
		return p, err
	}
	// Plugins' text and the revealed tools may change with a summary.
	if err := b.updatePrefix(ctx); err != nil {
		return p, err
	}
	snapshot := p.Tokens.Snapshot
	p.Tokens = b.fixedTokens()
	p.Tokens.Summary, p.Tokens.History, p.Tokens.Snapshot = b.fold.Window.SummaryTokens, b.fold.Window.Tokens, snapshot
	p.Size = b.calibration().Size(p.Tokens.Total())
	return p, nil
}

// checkSize refuses a request that is still over the budget.
func (b *builder) checkSize(p plan.Plan) error {
	budget := b.view.setup.Budget.InputTokens
	if p.Size <= budget {
		return nil
	}
	t := p.Tokens.ScaledTo(p.Size)
	return Errorf(codeOverBudget, "the request needs about %d tokens, the budget is %d, and nothing more can be summarised: "+
		"tools %d, system %d, memory %d, summary %d, history %d, snapshot %d, output schema %d",
		p.Size, budget, t.Tools, t.System, t.Memory, t.Summary, t.History, t.Snapshot, t.Schema)
}

func (b *builder) fixedTokens() event.Tokens {
	p := b.prefix
	return event.Tokens{Tools: b.view.tools.tokens, System: p.system.tokens, Memory: p.memory.tokens, Schema: p.schema.tokens}
}

// recordOverflow corrects the estimate by an overflow, and lowers the budget to what the model takes.
func (b *builder) recordOverflow(overflow *model.Error, sent plan.Plan) {
	estimate := sent.Tokens.Total()
	o := &event.Overflowed{
		Model: b.view.model.Name(), Error: overflow.Error(), Budget: b.view.setup.Budget.InputTokens,
		Estimate: estimate, Size: min(max(sent.Size, overflow.InputTokens), max(sent.Size, maxCorrection*estimate)),
	}
	o.Ceiling, o.Guessed = o.Size*3/4, true
	if overflow.WindowTokens > 0 {
		// The reply needs room too, and more of it if the request alone would have fitted.
		o.Ceiling, o.Guessed = min(overflow.WindowTokens, o.Size)*9/10, false
	}
	o.Ceiling = max(o.Ceiling, minCeiling)
	b.journal.add(event.Event{Overflowed: o})
}
