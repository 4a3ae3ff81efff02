package heddle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/batch"
	"github.com/heddle/heddle/internal/clip"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/window"
)

// setup is a session's own configuration, for as long as it stays in memory.
type setup struct {
	instruction string
	tools       batch.Set
	sources     []window.Source
	budget      window.Budget
}

// prepare runs the host's hooks before a run starts or resumes.
func (w *worker) prepare(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	w.resident.setPreparing(true)
	defer w.resident.setPreparing(false)
	if w.setup == nil {
		if err := w.setUp(ctx); err != nil {
			return errorf(CodeHook, "SetupSession: %w", err)
		}
	}
	if hook := w.agent.opts.PrepareSession; hook != nil {
		if err := safely.Do(w.agent.log, "the hook", func() error { return hook(ctx, w.Session) }); err != nil {
			return errorf(CodeHook, "PrepareSession: %w", err)
		}
	}
	return nil
}

func (w *worker) setUp(ctx context.Context) error {
	a := w.agent
	own := SessionSetup{Instruction: w.fold.Created.Instruction, Sources: a.opts.Sources, Budget: a.opts.Budget}
	tools := a.tools.base
	if hook := a.opts.SetupSession; hook != nil {
		own.Tools, own.Sources = slices.Clone(a.opts.Tools), slices.Clone(own.Sources)
		err := safely.Do(a.log, "the hook", func() error { return hook(ctx, w.Session, &own) })
		if err == nil {
			tools, err = a.tools.compile(own.Tools)
		}
		if err := errors.Join(err, checkBudget(own.Budget)); err != nil {
			return err
		}
	}
	w.setup = &setup{clip.Clean(own.Instruction), tools, own.Sources, budgetWithDefaults(own.Budget)}
	return nil
}

func budgetWithDefaults(b window.Budget) window.Budget {
	b.InputTokens, b.PreviewChars = cmp.Or(b.InputTokens, 96_000), cmp.Or(b.PreviewChars, 512)
	b.KeepRecentRatio, b.SummaryRatio = cmp.Or(b.KeepRecentRatio, 0.15), cmp.Or(b.SummaryRatio, 0.05)
	b.SummaryTimeout = cmp.Or(b.SummaryTimeout, 5*time.Minute)
	b.PreserveToolGroups = cmp.Or(b.PreserveToolGroups, new(2))
	b.DisableTrim = b.DisableTrim || b.DisableReadBack
	return b
}
