// Package goal gives a session a standing objective.
//
// While a goal is active, the plugin prompts the session again each time it falls
// idle. Each such run is a round. That goes on until the model reports the goal
// complete or blocked, a limit is reached, or a run is stopped or fails. Goals
// are kept in the agent's store, so they survive a restart. Only the host
// application can set or change one: see [Of].
package goal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

const (
	name          = "goal"
	defaultRounds = 20
)

// Errors that a [Control] returns, wrapped.
var (
	ErrNone = errors.New("the session has no goal")
	// ErrLimit means that a goal cannot be resumed without a higher limit.
	ErrLimit = errors.New("the goal has reached its limit")
)

// Limits bounds a goal. They are checked between runs.
type Limits struct {
	MaxRounds int `json:"max_rounds,omitzero" jsonschema:"the most runs that the goal starts"`
	MaxTokens int `json:"max_tokens,omitzero" jsonschema:"no round starts once this many tokens, in and out, are used"`
}

func (l Limits) or(fallback Limits) (Limits, error) {
	l = Limits{cmp.Or(l.MaxRounds, fallback.MaxRounds), cmp.Or(l.MaxTokens, fallback.MaxTokens)}
	if l.MaxRounds < 0 || l.MaxTokens < 0 {
		return l, fmt.Errorf("%w: a goal's limit is negative", plugin.ErrPayload)
	}
	return l, nil
}

// State is where a goal stands.
type State string

// The states of a goal. Only an active one starts rounds.
const (
	Active State = "active"
	Paused State = "paused"
	// Complete and Blocked are what the model reports.
	Complete     State = "complete"
	Blocked      State = "blocked"
	LimitReached State = "limit_reached"
)

// Goal is a session's objective, and how far it has come.
type Goal struct {
	Objective string `json:"objective"`
	State     State  `json:"state"`
	// Reason says why the goal is not active: the model's report, or what paused it.
	Reason string `json:"reason,omitzero"`
	Limits
	// Rounds counts the runs that the goal has started.
	Rounds int `json:"rounds"`
	// Tokens is what the session's finished runs have used while the goal was active.
	Tokens int `json:"tokens"`
}

// String describes the goal in a few lines.
func (g Goal) String() string {
	text := fmt.Sprintf("%s\n%s, round %d of %d, %d", g.Objective, strings.ReplaceAll(string(g.State), "_", " "), g.Rounds, g.MaxRounds, g.Tokens)
	if g.MaxTokens > 0 {
		text += fmt.Sprintf(" of %d", g.MaxTokens)
	}
	return strings.TrimSpace(text + " tokens\n" + g.Reason)
}

// exhausted says which limit allows no further round, or nothing.
func (g Goal) exhausted() string {
	switch {
	case g.Rounds >= g.MaxRounds:
		return fmt.Sprintf("all %d rounds are used", g.MaxRounds)
	case g.MaxTokens > 0 && g.Tokens >= g.MaxTokens:
		return fmt.Sprintf("all %d tokens are used", g.MaxTokens)
	default:
		return ""
	}
}

// New returns the plugin "goal", for one agent. Its limits hold for the goals that
// set none; zero means 20 rounds and no token limit. It has the tool goal_report,
// and the actions set, status, pause, resume and clear, which the model cannot run.
func New(defaults Limits) plugin.Plugin {
	k := &keeper{}
	report := tool.New("goal_report", "Report that the session's goal, if your context shows one, is complete, or that you are "+
		"blocked and need the user. Until you do, you will be asked to go on with it.", k.report)
	report.Idempotent = true
	return plugin.Plugin{
		Name:        name,
		Description: "A standing objective, worked on over several runs.",
		Start:       func(ctx context.Context, host *plugin.Host) error { return k.start(ctx, host, defaults) },
		Stop:        k.stop,
		Tools:       []tool.Tool{report},
		Source:      k.show,
		Hooks: []plugin.Hook{plugin.RunEnd.Handle(func(ctx context.Context, end plugin.Ending) error {
			return k.advance(ctx, end.SessionID)
		})},
		Actions: k.actions(),
	}
}

// actions are all the host application's: the model must not set its own limits.
func (k *keeper) actions() []plugin.Action {
	status := plugin.NewAction("status", "Return a session's goal, or null.", k.status)
	status.ReadOnly = true
	actions := []plugin.Action{
		plugin.NewAction("set", "Give a session a goal, in place of any other, and start on it.", k.set),
		status,
		plugin.NewAction("pause", "Start no further round.", k.pause),
		plugin.NewAction("resume", "Go on with a goal, under new limits if any are given.", k.resume),
		plugin.NewAction("clear", "Remove a session's goal.", k.clear),
	}
	for i := range actions {
		actions[i].HostOnly = true
	}
	return actions
}
