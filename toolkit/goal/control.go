package goal

import (
	"context"
	"encoding/json"
)

// Runner runs plugin actions. An agent's Plugins is one.
type Runner interface {
	RunAction(ctx context.Context, plugin, action string, payload json.RawMessage) (json.RawMessage, error)
}

// Control runs the plugin's actions for one session.
type Control struct {
	plugins Runner
	session target
}

// Of returns the control of a session's goal.
func Of(plugins Runner, sessionID string) Control { return Control{plugins, target{sessionID}} }

// Set gives the session a goal, in place of any other. The first round starts as
// soon as the session is idle. Zero limits are the plugin's.
func (c Control) Set(ctx context.Context, objective string, limits Limits) (Goal, error) {
	return run(ctx, c.plugins, "set", setting{c.session, objective, limits})
}

// Status returns the goal, or [ErrNone].
func (c Control) Status(ctx context.Context) (Goal, error) {
	return run(ctx, c.plugins, "status", c.session)
}

// Pause starts no further round. One in progress goes on: stop the session to end it.
func (c Control) Pause(ctx context.Context) (Goal, error) {
	return run(ctx, c.plugins, "pause", c.session)
}

// Resume makes the goal active again. Limits that are not zero replace the goal's,
// and count from its start. If they allow no further round, the error is [ErrLimit].
func (c Control) Resume(ctx context.Context, limits Limits) (Goal, error) {
	return run(ctx, c.plugins, "resume", resumption{c.session, limits})
}

// Clear removes the goal, if there is one. A round in progress goes on.
func (c Control) Clear(ctx context.Context) error {
	_, err := call(ctx, c.plugins, "clear", c.session)
	return err
}

func call[In any](ctx context.Context, plugins Runner, action string, in In) (json.RawMessage, error) {
	payload, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	return plugins.RunAction(ctx, name, action, payload)
}

func run[In any](ctx context.Context, plugins Runner, action string, in In) (goal Goal, err error) {
	out, err := call(ctx, plugins, action, in)
	if err == nil {
		err = json.Unmarshal(out, &goal)
	}
	if err == nil && goal.State == "" {
		err = ErrNone
	}
	return goal, err
}
