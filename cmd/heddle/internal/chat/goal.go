package chat

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/toolkit/goal"
)

// GoalIsActive reports whether the session has a goal that will start another run.
func GoalIsActive(ctx context.Context, agent *heddle.Agent, sessionID string) bool {
	if !agent.Plugins().Has("goal") || agent.Ready(ctx) != nil {
		return false
	}
	current, err := goal.Of(agent.Plugins(), sessionID).Status(ctx)
	return err == nil && current.State == goal.Active
}

func (c *conversation) goal(ctx context.Context, arguments string) error {
	if err := errors.Join(c.needPlugin("goal"), c.Agent.Ready(ctx)); err != nil {
		return err
	}
	var (
		control = goal.Of(c.Agent.Plugins(), c.Session.ID())
		current goal.Goal
		err     error
	)
	rounds, notNumber := strconv.Atoi(strings.TrimPrefix(arguments, "resume "))
	switch {
	case arguments == "":
		current, err = control.Status(ctx)
	case arguments == "pause":
		current, err = control.Pause(ctx)
	case arguments == "resume", strings.HasPrefix(arguments, "resume ") && notNumber == nil:
		current, err = control.Resume(ctx, goal.Limits{MaxRounds: rounds})
	case arguments == "clear":
		if err = control.Clear(ctx); err == nil {
			c.say("The goal is cleared.")
		}
		return err
	default:
		current, err = control.Set(ctx, arguments, goal.Limits{})
	}
	switch {
	case errors.Is(err, goal.ErrNone):
		c.say("There is no goal. /goal TEXT sets one.")
	case errors.Is(err, goal.ErrLimit):
		return fmt.Errorf("%w; /goal resume ROUNDS raises it", err)
	case err != nil:
		return err
	default:
		c.say(current.String())
		c.mayContinue = !c.running
	}
	return nil
}
