package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/tools/batch"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// HookSession is the session that SetupSession or PrepareSession is called for.
type HookSession struct {
	ID string
	// SetModel sets the model for as long as the session stays in memory.
	// Once the hook has returned, it does nothing and reports false.
	SetModel func(model.Model) bool
}

// SessionSetup converts from heddle.SessionSetup.
type SessionSetup struct {
	Instruction string
	Tools       []tool.Tool
	Sources     []window.Source
	Budget      window.Budget
	Teardown    func()
}

// Setup is a session's own configuration, checked and with its defaults. It is immutable.
type Setup struct {
	SessionSetup
	// Config is the agent's configuration that the setup was made from.
	Config   *Config
	compiled batch.Set
	log      *slog.Logger
	closed   sync.Once
	// derived holds the setups that [Setup.Under] has made, and first is what one of those was made from.
	derived sync.Map
	first   *Setup
}

// SetUp returns the configuration of a session that was created with the given
// instruction, as the SetupSession hook leaves it. The caller must close it.
func (e *Engine) SetUp(ctx context.Context, session HookSession, instruction string) (*Setup, error) {
	config := e.Config()
	s := &Setup{
		SessionSetup: SessionSetup{Instruction: instruction, Tools: config.Tools, Sources: config.Sources, Budget: config.Budget},
		Config:       config, compiled: config.Catalog.base, log: e.Logger,
	}
	if e.SetupSession != nil {
		s.Tools, s.Sources = slices.Clone(s.Tools), slices.Clone(s.Sources)
		err := safely.Do(e.Logger, "the hook", func() error { return e.SetupSession(ctx, session, &s.SessionSetup) })
		if err == nil {
			s.compiled, err = compileTools(s.Tools)
		}
		if err := errors.Join(err, CheckBudget(s.Budget)); err != nil {
			s.Close()
			return nil, err
		}
	}
	s.Instruction, s.Budget = clip.Clean(s.Instruction), budgetWithDefaults(s.Budget)
	return s, nil
}

// IsOutdated reports whether the agent has been reloaded since the setup, which may be nil, was made.
func (e *Engine) IsOutdated(s *Setup) bool { return s != nil && s.Config != e.Config() }

// Close calls the setup's Teardown, once. The setup may be nil.
func (s *Setup) Close() {
	if s != nil && s.Teardown != nil {
		s.closed.Do(func() {
			_ = safely.Do(s.log, "Teardown", func() error { s.Teardown(); return nil }) // a panic is logged
		})
	}
}

// CheckBudget reports a budget that cannot be used.
func CheckBudget(b window.Budget) error {
	switch {
	case b.InputTokens < 0 || b.PreviewChars < 0 || b.SummaryTimeout < 0 || b.PreserveToolGroups != nil && *b.PreserveToolGroups < 0:
		return errors.New("a value of the budget is negative")
	case !(b.KeepRecentRatio >= 0 && b.SummaryRatio >= 0 && b.KeepRecentRatio+b.SummaryRatio < 1):
		return errors.New("the budget's ratios must not be negative, and must add up to less than 1")
	default:
		return nil
	}
}

func budgetWithDefaults(b window.Budget) window.Budget {
	b.InputTokens, b.PreviewChars = cmp.Or(b.InputTokens, 96_000), cmp.Or(b.PreviewChars, 512)
	b.KeepRecentRatio, b.SummaryRatio = cmp.Or(b.KeepRecentRatio, 0.15), cmp.Or(b.SummaryRatio, 0.05)
	b.SummaryTimeout = cmp.Or(b.SummaryTimeout, 5*time.Minute)
	b.PreserveToolGroups = cmp.Or(b.PreserveToolGroups, new(2))
	b.DisableTrim = b.DisableTrim || b.DisableReadBack
	return b
}
