// Package plan decides how a request is made to fit its budget. It is pure: it
// reads a window and returns decisions, which the loop records as events.
package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/window"
)

const (
	// pressurePercent is the share of the budget at which a request starts to be shrunk.
	pressurePercent = 80

	// trimTargetPercent is the share of the budget that a trim must reach. Above it,
	// another trim would soon invalidate the prompt cache again, so a summary follows.
	trimTargetPercent = 60
)

// PressureLine returns the size at which a request starts to be shrunk.
func PressureLine(budget int) int { return budget * pressurePercent / 100 }

// Limits is a budget with its defaults filled in. Sizes are in tokens.
type Limits struct {
	Budget, KeepRecent, Summary  int
	PreserveGroups, PreviewChars int
	Trim, ReadBack               bool
}

// Input is a request before it is shrunk.
type Input struct {
	Limits
	Window fold.Window
	// Fixed holds the sizes of the tools, system text, memory and schema.
	Fixed         event.Tokens
	Contributions []window.Contribution
	Calibration   fold.Calibration
	// Run is the current run, whose input is never summarised.
	Run string
	// Keeps reports whether a tool's results are exempt from trimming.
	Keeps func(tool string) bool
	// Revealed gives the message in which each deferred tool was found, and
	// ToolTokens the size of a tool's definition.
	Revealed   map[string]int
	ToolTokens func(tool string) int
	// Force, if set, is the reason for a summary whatever the size.
	Force string
}

// Plan lists the ways to shrink one request, in the order in which they apply.
type Plan struct {
	// Before is the request's original size.
	Before int
	Trim   *event.Trimmed
	// Dropped lists the contributions that Snapshot leaves out.
	Dropped  []string
	Snapshot string
	// SnapshotTrusted reports that every contribution in Snapshot is trusted.
	SnapshotTrusted bool
	// Tokens and Size describe the request after the trim and the drop.
	Tokens  event.Tokens
	Size    int
	Summary *Span
}

// Fit plans the smallest change that brings a request under [PressureLine]. If
// none does, the plan's size is above it, and perhaps above the budget.
func Fit(in Input) Plan {
	p := Plan{Tokens: in.Fixed}
	p.Tokens.Summary, p.Tokens.History = in.Window.SummaryTokens, in.Window.Tokens
	p.setSnapshot(in.Contributions, in.Calibration)
	p.Before = p.Size
	line := PressureLine(in.Budget)
	if p.Size < line && in.Force == "" {
		return p
	}

	reason := cmp.Or(in.Force, fmt.Sprintf("the request has reached the pressure line of %d tokens", line))
	var cuts []event.Cut
	if p.Size >= line {
		cuts = Cuts(in)
		p.trim(in, cuts, reason)
	}
	for kept := in.Contributions; p.Size >= line; {
		var dropped string
		if kept, dropped = dropOne(kept); dropped == "" {
			break
		}
		p.Dropped = append(p.Dropped, dropped)
		p.setSnapshot(kept, in.Calibration)
	}
	why := reason
	if in.Force == "" && p.Size < line {
		if p.Trim == nil || p.Size <= in.Budget*trimTargetPercent/100 {
			return p
		}
		why = "trimming left the request close to the pressure line"
	}

	// The recent messages stay verbatim after a summary, so only older ones are cut.
	recent, summarised := recentStart(in), p
	cuts = slices.DeleteFunc(slices.Clone(cuts), func(c event.Cut) bool { return c.Message >= in.Window.Entries[recent].N })
	in.Window = summarised.trim(in, cuts, reason)
	if summarised.Summary = span(in, summarised.Tokens, recent, p.Size); summarised.Summary == nil {
		return p
	}
	summarised.Summary.Reason = why
	return summarised
}

// trim replaces the plan's cuts, and returns the window after them.
func (p *Plan) trim(in Input, cuts []event.Cut, reason string) fold.Window {
	trimmed := in.Window.Trimmed(cuts)
	p.Tokens.History, p.Trim = trimmed.Tokens, nil
	p.Size = in.Calibration.Size(p.Tokens.Total())
	if len(cuts) > 0 {
		p.Trim = &event.Trimmed{Cuts: cuts, Reason: reason, Before: p.Before, After: p.Size}
	}
	return trimmed
}
