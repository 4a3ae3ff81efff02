package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
)

func (a *app) runCommand() *cobra.Command {
	var input promptFlags
	cmd := &cobra.Command{
		Use:   "run [PROMPT]",
		Short: "Send a prompt and follow its run",
		Long: `Send a prompt and follow its run. The reply goes to stdout, and all else to stderr.

Without PROMPT, or in place of an argument "-", the prompt is read from stdin.
Exit codes: 0 completed, 1 any other end, 2 usage or config, 3 waiting, 130 interrupted.`,
		Example: `  heddle run "What does this project do?"
  git diff | heddle run -s review "Review this change:" -`,
		Annotations: annotate(takesContinue, takesEvents, printsResult),
		RunE: func(cmd *cobra.Command, args []string) error {
			if input.key != "" && a.session == "" && !a.latest {
				return usagef("an idempotency key belongs to a session: name one with -s")
			}
			prompt, err := input.prompt(args, a.stdin)
			if err != nil {
				return err
			}
			return a.withSessionToPrompt(cmd.Context(), func(ctx context.Context, host *host, session *heddle.Session) error {
				info, err := session.Info(ctx)
				if err != nil {
					return err
				}
				if info.Phase == heddle.PhaseWaiting && input.key == "" && !input.rejectWaits {
					a.warnf("the session waits for an answer, so this prompt is queued until it has one; --reject-waits would not wait")
				}
				a.warnIfParked(info)
				return a.follow(ctx, host, session, prompt.OutputSchema != nil, func() (*heddle.Run, error) {
					return session.Prompt(ctx, prompt)
				})
			})
		},
	}
	a.openSessionFlags(cmd)
	input.register(cmd)
	return cmd
}
