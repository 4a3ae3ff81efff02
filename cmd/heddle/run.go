package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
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
				if info, err := session.Info(ctx); err == nil && info.Phase == heddle.PhaseWaiting && input.key == "" {
					a.warnf("the session waits for an answer, so this prompt is queued until it has one")
				}
				return a.follow(ctx, host, session, prompt.OutputSchema != nil, func() (*heddle.Run, error) {
					return session.Prompt(ctx, prompt)
				})
			})
		},
	}
	a.sessionFlag(cmd, "the session's `ID`, created if it is new")
	input.register(cmd)
	return cmd
}

func (a *app) sessionFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVarP(&a.session, "session", "s", "", usage)
	_ = cmd.RegisterFlagCompletionFunc("session", a.completeSessions)
}

// openSession returns the session that the flags name, or else a new one.
func (a *app) openSession(ctx context.Context, host *host) (*heddle.Session, error) {
	switch {
	case a.latest:
		return a.findSession(ctx, host, a.session)
	case a.session == "":
		return host.Agent.Sessions().Create(ctx, heddle.SessionOptions{})
	}
	return host.Agent.Sessions().Open(ctx, a.session)
}

// findSession returns the stored session that id or --continue names.
func (a *app) findSession(ctx context.Context, host *host, id string) (*heddle.Session, error) {
	switch sessions := host.Agent.Sessions(); {
	case a.latest && id != "":
		return nil, usagef("name a session or use --continue, not both")
	case a.latest:
		return latestSession(ctx, sessions)
	case id == "":
		return nil, usagef("name a session, or use --continue for the latest")
	default:
		session, err := sessions.Get(ctx, id)
		if errors.Is(err, heddle.ErrNotFound) {
			return nil, &failure{heddle.CodeNotFound, err.Error() + "; see " + a.commandLine("sessions", "list"), exitUsage}
		}
		return session, err
	}
}

// latestSession returns the one that was active last, of those that are no sub-agent's.
// The list is in the order of creation, so it may be on any page.
func latestSession(ctx context.Context, sessions *heddle.Sessions) (*heddle.Session, error) {
	var latest heddle.SessionSummary
	for opts := (heddle.ListOptions{Limit: maxPage}); ; {
		page, err := sessions.List(ctx, opts)
		if err != nil {
			return nil, err
		}
		for _, s := range page.Items {
			if s.Parent == (heddle.SessionRef{}) && s.UpdatedAt.After(latest.UpdatedAt) {
				latest = s
			}
		}
		if opts.Cursor = page.NextCursor; opts.Cursor == "" {
			break
		}
	}
	if latest.ID == "" {
		return nil, &failure{heddle.CodeNotFound, "there is no session to continue", exitUsage}
	}
	return sessions.Get(ctx, latest.ID)
}

// withSessionToPrompt checks the model before it opens the session, so that a missing key creates none.
func (a *app) withSessionToPrompt(ctx context.Context, use func(context.Context, *host, *heddle.Session) error) error {
	return a.withAgent(ctx, config.OpenOptions{}, func(ctx context.Context, host *host) error {
		if err := host.checkModel(); err != nil {
			return err
		}
		session, err := a.openSession(ctx, host)
		if err != nil {
			return err
		}
		return use(ctx, host, session)
	})
}
