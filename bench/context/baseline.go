package main

import (
	"context"
	"math"
	"slices"
	"sort"
	"strconv"

	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/budget/readback"
	"github.com/heddle/heddle/internal/budget/summary"
	"github.com/heddle/heddle/internal/budget/tokens"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/testkit/transcript"
	"github.com/heddle/heddle/internal/tools/batch"
	"github.com/heddle/heddle/model"
)

// baseline is another policy for the same budget. It shares all else with the
// runtime: tools, estimates, previews of oversized results, the way a result is
// cut, the choice of what to summarise and the summariser.
type baseline struct {
	// trims makes it cut the oldest results, afresh at each step and only as
	// many as bring the request under the pressure line. Without it there are only summaries.
	trims bool

	meter *meter
	fixed model.Request
	// in has the history without trims, and sent has it as the last request did.
	in               plan.Input
	sent             fold.Window
	steps, summaries int
}

func runBaseline(ctx context.Context, c *counter, trace *transcript.Trace, budget int, trims bool) (outcome, error) {
	tools, err := batch.NewSet(append(trace.Tools(), readback.Tools(nil)...))
	if err != nil {
		return outcome{}, err
	}
	b := &baseline{
		trims: trims, meter: &meter{counter: c, next: trace.Replies()},
		fixed: model.Request{System: trace.System, Tools: tools.Definitions()},
	}
	b.in = plan.Input{
		Limits: plan.Limits{
			Budget: budget, KeepRecent: budget * 15 / 100, Summary: budget * 5 / 100,
			PreserveGroups: 2, PreviewChars: 512, ReadBack: true,
		},
		Fixed: event.Tokens{Tools: tokens.Tools(b.fixed.Tools), System: tokens.Text(trace.System)},
		Keeps: func(string) bool { return false },
	}
	for n, message := range trace.Messages {
		entry := fold.Entry{N: n, Message: message, Tokens: tokens.Message(message)}
		var previews []event.Cut
		switch message.Role {
		case model.RoleUser:
			b.in.Run = strconv.Itoa(n)
			entry.Origin, entry.Run = event.FromPrompt, b.in.Run
		case model.RoleAssistant:
			if err := b.step(ctx, n); err != nil {
				return outcome{}, err
			}
		case model.RoleTool:
			previews = plan.Oversized(message, n, b.in.Limits, b.in.Calibration)
		}
		window := &b.in.Window
		window.Entries, window.Tokens = append(window.Entries, entry), window.Tokens+entry.Tokens
		if err := window.Preview(previews); err != nil {
			return outcome{}, err
		}
	}
	return outcome{b.meter.bill, b.summaries}, nil
}

// step asks for message n.
func (b *baseline) step(ctx context.Context, n int) error {
	b.in.Contributions = snapshot(b.steps)
	b.steps++
	shown := b.trimmed()
	p := plan.Fit(shown)
	if p.Summary != nil {
		if err := b.summarise(ctx, shown.Window, *p.Summary); err != nil {
			return err
		}
		shown = b.trimmed()
		p = plan.Fit(shown)
	}
	req := b.fixed
	req.Snapshot = p.Snapshot
	shown.Window.Fill(&req, nil, math.MaxInt)
	reply, err := b.meter.answer(ctx, &req)
	if err != nil {
		return err
	}
	b.in.Calibration = fold.Calibration{Estimate: p.Tokens.Total(), Reported: reply.Usage.InputTokens}
	b.sent, b.sent.Sent = shown.Window, n
	return nil
}

// trimmed returns the request with the fewest cuts that bring it under the line, or with all.
func (b *baseline) trimmed() plan.Input {
	in := b.in
	in.Trim = b.trims
	all := plan.Cuts(in)
	with := func(count int) plan.Input {
		in := b.in
		in.Window = in.Window.Trimmed(all[:count])
		return in
	}
	return with(sort.Search(len(all), func(count int) bool { return plan.Fit(with(count)).Before < plan.PressureLine(in.Budget) }))
}

// summarise reads the last request from the cache wherever the runtime would.
func (b *baseline) summarise(ctx context.Context, shown fold.Window, span plan.Span) error {
	history := b.sent
	history.Entries = slices.Concat(b.sent.Entries, shown.Entries[len(b.sent.Entries):])
	job := &summary.Job{
		Window: history, Span: span, Limits: b.in.Limits, Calibration: b.in.Calibration,
		Last: b.fixed, FixedTokens: b.in.Fixed.Total(), Ask: b.meter.answer,
	}
	route := event.RouteCached
	if !job.FitsOneRequest() {
		route = event.RouteBatches
	}
	text, err := job.Write(ctx, route)
	if err != nil {
		return err
	}
	b.in.Window = b.in.Window.Summarised(&event.Compacted{Text: text, Until: span.Until, Pinned: span.Pinned})
	b.summaries++
	return nil
}
