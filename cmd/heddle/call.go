package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/record/event"
)

func (a *app) callCommand() *cobra.Command {
	var input promptFlags
	cmd := &cobra.Command{
		Use:   "call TOOL [ARGUMENTS]",
		Short: "Run a tool as a workflow, with no model",
		Long: `Run a tool as a run of its own, with no model, and follow it. Permissions apply as
for the model's calls. The result goes to stdout, and the exit codes are those of run.

ARGUMENTS is a JSON object, a file that holds one, or "-" for stdin.`,
		Example:     `  heddle call refund '{"order": 7}' -s order-7 --idempotency-key refund-7`,
		Args:        needs("a tool's name", 1, 2),
		Annotations: annotate(takesContinue, takesEvents, printsResult),
		RunE: func(cmd *cobra.Command, args []string) error {
			if input.key != "" && a.session == "" && !a.latest {
				return usagef("an idempotency key belongs to a session: name one with -s")
			}
			workflow, err := input.workflow(args, a.stdin)
			if err != nil {
				return err
			}
			return a.withObservedAgent(cmd.Context(), func(ctx context.Context, host *host) error { return a.call(ctx, host, workflow) })
		},
	}
	a.openSessionFlags(cmd)
	input.registerRunFlags(cmd)
	return cmd
}

func (a *app) call(ctx context.Context, host *host, workflow heddle.Workflow) error {
	if err := a.checkWorkflow(ctx, host, workflow); err != nil {
		return err
	}
	session, err := a.openSession(ctx, host)
	if err == nil {
		err = a.checkSession(ctx, host, session)
	}
	if err != nil {
		return err
	}
	info, err := session.Info(ctx)
	if err == nil && info.Phase != heddle.PhaseWaiting {
		err = host.checkModelFor(info)
	}
	if err != nil {
		return err
	}
	if info.Phase == heddle.PhaseWaiting && workflow.IdempotencyKey == "" {
		a.warnf("the session waits for an answer, so this call is queued until it has one")
	}
	a.warnIfParked(info)
	return a.follow(ctx, host, session, false, func() (*heddle.Run, error) { return session.Call(ctx, workflow) })
}

// checkWorkflow keeps a mistake from creating a session. One that exists may have tools of its own, and checks for itself.
func (a *app) checkWorkflow(ctx context.Context, host *host, workflow heddle.Workflow) error {
	if a.latest {
		return nil
	}
	if a.session != "" {
		if _, err := host.Agent.Sessions().Get(ctx, a.session); !errors.Is(err, heddle.ErrNotFound) {
			return err
		}
	}
	return host.Agent.CheckWorkflow(ctx, workflow)
}

// checkModelFor is checkModel if what a session has left unfinished needs the model.
func (h *host) checkModelFor(info heddle.SessionInfo) error {
	if info.BackgroundCalls > 0 || info.Phase != heddle.PhaseTerminal && !event.IsWorkflow(info.RunID) {
		return h.checkModel(info.Model)
	}
	return nil
}
