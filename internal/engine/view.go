package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/window"
)

// session is what the engine's parts share: the session's fold, the writer that
// extends it, and the configuration of the current step.
type session struct {
	engine  *Engine
	id      journal.ID
	fold    *fold.Session
	journal *writer
	inbox   *mailbox
	turn    turn
	view    *view
	// background runs the background calls. In the copy of the session that one of them has, detached is that call.
	background *background
	detached   *fold.Call
	// probing names the endpoint that the run was parked on, until that has answered.
	probing string
}

// view is the configuration that one step sees, whatever changes meanwhile.
type view struct {
	*Version
	// Config is that of the active agent, and hides the version's, which is the first agent's.
	*Config
	// agent is the name that events and calls give the active one, and isMissing reports that the configuration lacks it.
	agent     string
	isMissing bool
	// Instruction, Env and Limits hide the version's, which they are but for the profile and the specialist.
	Instruction string
	Env         map[string]string
	Limits      Limits
	// profile is nil if the agent has no resolver, or if that has failed.
	profile *Profile
	plugins pluginhost.View
	model   model.Model
	// namedModel is the name that the session was created with, if any.
	namedModel string
	// setup and tools are nil until the session's hooks have succeeded.
	setup *Setup
	tools *toolbox
}

// updateView takes the latest configuration of the active agent. The view holds its plugins until release.
func (s *session) updateView(host Host) {
	v, e := s.view, s.engine
	v.profile = host.Profile()
	for {
		v.release()
		v.Version, v.plugins = e.Settings.Latest(), v.profile.AcquirePlugins(e.Plugins)
		if v.Version == e.Settings.Latest() { // so the plugins are that version's
			break
		}
	}
	v.choose(s.specialist())
	v.agent, s.journal.first = e.Speaker(v.Version.Config, s.specialist()), e.Speaker(v.Version.Config, "")
	v.Instruction, v.model = v.Version.Instruction, v.Model
	if !v.Specialist.HasModel {
		v.model = cmp.Or(v.Models[v.namedModel], v.model)
	}
	if p := v.profile; p != nil {
		v.Instruction, v.model = cmp.Or(p.Instruction, v.Instruction), cmp.Or(p.Model, v.model)
	}
	if v.Specialist.Name != "" {
		v.Instruction = v.Specialist.Instruction
	}
	v.Env, v.Limits = v.profile.EnvOver(v.Version.Env), v.profile.limitsOver(v.Version.Limits)
	if !v.Specialist.HasModel || v.profile.hasModel() {
		v.model = host.Model(v.model)
	}
}

// choose takes the configuration and the setup of a specialist or, in place of one that is missing, those of the first agent.
func (v *view) choose(specialist string) {
	own := v.Version.member(specialist)
	v.Config, v.isMissing = cmp.Or(own, v.Version.Config), own == nil
	if v.setup != nil {
		// A setup from before a reload may lack the specialist. It is then outdated, and a run makes another.
		under := v.setup.Under(v.Specialist.Name)
		v.setup, v.isMissing = cmp.Or(under, v.setup.Under("")), v.isMissing || under == nil
	}
}

// isUnresolved reports whether the resolver has failed, so that the session's own plugins may be missing.
func (v *view) isUnresolved() bool { return v.Resolve != nil && v.profile == nil }

// laterIfUnresolved makes the resolver's failure one that passes, for work whose open calls an end would lose.
func (v *view) laterIfUnresolved(err error) error {
	if coded, ok := errors.AsType[*Error](err); !ok || coded.Code != CodeHook || !v.isUnresolved() || isLater(err) {
		return err
	}
	return Errorf(CodeHook, "%w", &Later{Err: err})
}

// modelEnv returns the env in which the model looks for its key, and whether it may look nowhere else.
func (v *view) modelEnv() (env map[string]string, only bool) {
	if v.profile.hasModel() {
		return v.profile.Env, true
	}
	return v.Version.Env, false
}

func (v *view) release() {
	if v.plugins != nil {
		v.plugins.Release()
		v.plugins = nil
	}
}

func (v *view) forgetsSnapshots() bool { return v.setup == nil || v.setup.Budget.ForgetSnapshots }

// slots lists the declarations in force. The agent's come last, and win.
func (s *session) slots() []state.Declaration {
	return slices.Concat(s.view.plugins.Slots(), s.view.Slots)
}

// outputSchema returns the run's schema, or else the agent's.
func (s *session) outputSchema() json.RawMessage {
	if run := s.fold.Run; run != nil && run.Schema != nil {
		return run.Schema
	}
	return s.view.OutputSchema
}

// calibration returns the correction of token estimates that holds for the step's model.
func (s *session) calibration() fold.Calibration {
	if s.view.model == nil {
		return fold.Calibration{}
	}
	c := s.fold.Calibration.For(s.view.model.Name())
	if s.fold.Window.Sent == 0 {
		c = c.AfterSummary()
	}
	c.Reasoning = s.fold.Window.Reasoning
	return c
}

// limits returns the session's budget, lowered if the model's window has proved smaller.
func (s *session) limits() plan.Limits {
	var b window.Budget
	if s.view.setup != nil {
		b = s.view.setup.Budget
	} else {
		b = budgetWithDefaults(s.view.Budget)
	}
	share := func(tokens int, ratio float64) int { return int(math.Ceil(float64(tokens)*ratio - 1e-9)) }
	budget, summary := b.InputTokens, share(b.InputTokens, b.SummaryRatio)
	if o := s.fold.Overflow; o != nil && s.view.model != nil && o.Model == s.view.model.Name() && o.Budget == budget {
		budget = min(budget, o.Ceiling)
		summary = min(summary, max(minSummary, share(budget, b.SummaryRatio)))
	}
	return plan.Limits{
		Budget: budget, KeepRecent: share(budget, b.KeepRecentRatio), Summary: summary,
		PreserveGroups: *b.PreserveToolGroups, PreviewChars: b.PreviewChars, Trim: !b.DisableTrim, ReadBack: !b.DisableReadBack,
	}
}
