package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
)

func (a *app) rewindCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rewind SESSION", Short: "Go back to before the last prompt, or any message"}
	before := cmd.Flags().Int("before", heddle.LastPrompt, "the `INDEX` of the first message to leave; -1 is the last prompt")
	return a.onSession(cmd, 0, func(ctx context.Context, session *heddle.Session, _ []string) error {
		return a.printRewound(session.Rewind(ctx, *before))
	})
}

func (a *app) switchCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "switch SESSION BRANCH", Short: "Return to a branch that a rewind has left"}
	return a.onSession(cmd, 1, func(ctx context.Context, session *heddle.Session, args []string) error {
		if len(args) == 1 {
			if last, err := strconv.Atoi(args[0]); err == nil {
				return a.printRewound(session.SwitchBranch(ctx, last))
			}
		}
		return usagef("switch needs a branch's number; see %s", a.commandLine("sessions", "branches", session.ID()))
	})
}

func (a *app) printRewound(rewound heddle.Rewound, err error) error {
	switch {
	case err != nil:
		return err
	case a.json:
		return terminal.WriteJSON(a.stdout, rewound)
	}
	display.NewPrinter(a.stdout, a.stdout, terminal.StyleOf(a.stdout.file)).Rewound(rewound)
	return nil
}

func (a *app) branchesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "branches SESSION", Short: "List a session's branches"}
	a.agentFlag(cmd)
	return a.onSession(cmd, 0, func(ctx context.Context, session *heddle.Session, _ []string) error {
		branches, err := session.Branches(ctx)
		if err != nil {
			return err
		}
		rows := table{{"BRANCH", "CURRENT", "MESSAGES", "UPDATED", "LAST MESSAGE"}}
		for _, b := range branches {
			current := "-"
			if b.Current {
				current = "yes"
			}
			rows.add(strconv.Itoa(b.Last), current, strconv.Itoa(b.Messages), localTime(b.At), terminal.Line(b.Text, 60))
		}
		return a.print(map[string][]heddle.Branch{"items": branches}, rows.String())
	})
}

func (a *app) editCommand() *cobra.Command {
	var input promptFlags
	cmd := &cobra.Command{Use: "edit SESSION [PROMPT]", Short: "Replace the last prompt, or any message, and follow the new run"}
	index := cmd.Flags().Int("message", heddle.LastPrompt, "the `INDEX` of the message to replace; -1 is the last prompt")
	input.registerContentFlags(cmd)
	return a.rerunCommand(cmd, math.MaxInt-1, func(ctx context.Context, id string, args []string) error {
		prompt, err := input.prompt(args, a.stdin)
		if err != nil {
			return err
		}
		return a.rerun(ctx, id, prompt.OutputSchema != nil, func(ctx context.Context, session *heddle.Session) (*heddle.Run, heddle.Rewound, error) {
			return session.Edit(ctx, *index, prompt)
		})
	})
}

func (a *app) regenerateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "regenerate SESSION", Short: "Have the model reply anew, and follow that run"}
	index := cmd.Flags().Int("message", heddle.LastPrompt, "the `INDEX` of the prompt to answer again, or of the first reply to replace; -1 is the last prompt")
	return a.rerunCommand(cmd, 0, func(ctx context.Context, id string, _ []string) error {
		return a.rerun(ctx, id, false, func(ctx context.Context, session *heddle.Session) (*heddle.Run, heddle.Rewound, error) {
			return session.Regenerate(ctx, *index)
		})
	})
}

// rerunCommand is [app.withSessionArgument] for a command that follows a run.
func (a *app) rerunCommand(cmd *cobra.Command, extra int, do func(ctx context.Context, id string, args []string) error) *cobra.Command {
	cmd.Annotations = annotate(takesEvents, printsResult)
	return a.withSessionArgument(cmd, extra, do)
}

// rerun follows the run that start begins after a rewind. It checks the model first, so that a missing key rewinds nothing.
func (a *app) rerun(ctx context.Context, id string, structured bool, start func(context.Context, *heddle.Session) (*heddle.Run, heddle.Rewound, error)) error {
	return a.withObservedAgent(ctx, func(ctx context.Context, host *host) error {
		session, err := a.findSession(ctx, host, id)
		if err != nil {
			return err
		}
		if err := host.checkModelOf(ctx, session); err != nil {
			return err
		}
		return a.follow(ctx, host, session, structured, func() (*heddle.Run, error) {
			run, rewound, err := start(ctx, session)
			if errors.Is(err, heddle.ErrRunning) {
				err = fmt.Errorf("%w; %s", err, a.howToEnd(ctx, host, session.ID()))
			}
			if err == nil && rewound.To != 0 {
				a.rewound = &rewound
				a.printer(structured).Rewound(rewound)
			}
			return run, err
		})
	})
}
