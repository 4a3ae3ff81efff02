package chat

import (
	"context"
	"errors"
	"strings"
)

// handOff hands the session to an agent or, without a name, lists the agents.
func (c *conversation) handOff(ctx context.Context, name string) error {
	agents := c.Agent.Agents()
	if len(agents) == 1 {
		return errors.New("the agent file lists no handoffs")
	}
	if name != "" {
		err := c.Session.HandOff(ctx, name, "")
		if err == nil {
			c.say(name + " takes the next step.")
		}
		return err
	}
	info, err := c.Session.Info(ctx)
	if err == nil {
		c.say(info.ActiveAgent + " is active. The agents are " + strings.Join(agents, ", ") + ".")
	}
	return err
}
