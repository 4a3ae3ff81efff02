package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/config"
)

func (a *app) handoffCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use: "handoff SESSION AGENT", Short: "Hand a session to another agent, from its next step on",
		Args: needs("a session's id and an agent's name", 2, 2), ValidArgsFunction: a.completeSessions,
		RunE: func(cmd *cobra.Command, args []string) error {
			// Not read-only: if no process has the session, this one must write the hand-off.
			return a.withAgent(cmd.Context(), config.OpenOptions{}, func(ctx context.Context, host *host) error {
				session, err := a.findSession(ctx, host, args[0])
				if err == nil {
					err = session.HandOff(ctx, args[1], reason)
				}
				if err != nil {
					return err
				}
				text := fmt.Sprintf("%s takes the next step of %s\n", args[1], session.ID())
				return a.print(map[string]string{"session_id": session.ID(), "to": args[1]}, terminal.Safe(text))
			})
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "say why, for the session's timeline")
	return cmd
}
