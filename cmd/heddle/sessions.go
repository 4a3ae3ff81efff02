package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/config"
)

// maxPage is the most sessions that one page holds.
const maxPage = 500

// readOnly opens an agent for a command that runs nothing.
var readOnly = config.OpenOptions{ReadOnly: true}

func (a *app) sessionsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "sessions", Short: "List, inspect, copy, rewind and remove sessions"}
	cmd.AddCommand(
		a.listCommand("list", "List the sessions, newest first", (*heddle.Sessions).List),
		a.listCommand("archived", "List the archived sessions", (*heddle.Sessions).Archived),
		a.showCommand(),
		a.exportCommand(),
		a.importCommand(),
		a.forkCommand(),
		a.renameCommand(),
		a.rewindCommand(),
		a.editCommand(),
		a.regenerateCommand(),
		a.branchesCommand(),
		a.switchCommand(),
		a.changeCommand("archive", "Take sessions out of the list; they can still be read", (*heddle.Sessions).Archive),
		a.changeCommand("unarchive", "Bring archived sessions back", (*heddle.Sessions).Unarchive),
		a.changeCommand("delete", "Erase sessions for good, with their children and jobs", (*heddle.Sessions).Delete),
		a.cleanCommand(),
		a.stopCommand(),
		a.signalCommand(),
		a.backgroundCommand(),
		a.cancelCommand(),
		a.handoffCommand(),
	)
	return cmd
}

type lister func(*heddle.Sessions, context.Context, heddle.ListOptions) (heddle.SessionPage, error)

func (a *app) listCommand(name, short string, list lister) *cobra.Command {
	opts := heddle.ListOptions{Meta: a.meta}
	cmd := &cobra.Command{
		Use: name, Short: short, Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withStored(cmd, "", func(ctx context.Context, host *host) error {
				page, err := list(host.Agent.Sessions(), ctx, opts)
				if err != nil {
					return err
				}
				if err := a.print(page, sessionTable(page.Items)); err != nil || a.json {
					return err
				}
				if len(page.Items) == 0 {
					fmt.Fprintln(a.stderr, "No sessions.")
				} else if page.NextCursor != "" {
					fmt.Fprintln(a.stderr, "There are more: add --cursor", quote(page.NextCursor))
				}
				return nil
			})
		},
	}
	a.agentFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&opts.Text, "text", "", "only those with `TEXT` in the id or the title")
	flags.StringVar((*string)(&opts.Phase), "phase", "", "only those in this `PHASE`: active, waiting or terminal")
	flags.StringVar((*string)(&opts.StopReason), "stop-reason", "", "only those whose last run ended for this `REASON`, such as failed")
	flags.Var(momentValue{&opts.UpdatedAfter}, "updated-after", "only those updated after `TIME`: a time, a date, or an age such as 2h")
	flags.Var(momentValue{&opts.UpdatedBefore}, "updated-before", "only those last updated before `TIME`")
	flags.Var(a.meta, "meta", "only those with this meta value, as `KEY=VALUE` (repeatable)")
	flags.IntVar(&opts.Limit, "limit", 50, "list `N` sessions at most, up to 500")
	flags.StringVar(&opts.Cursor, "cursor", "", "go on from the `CURSOR` of the page before")
	return cmd
}

func sessionTable(sessions []heddle.SessionSummary) string {
	if len(sessions) == 0 {
		return ""
	}
	rows := table{{"ID", "PHASE", "STOP REASON", "UPDATED", "TITLE"}}
	for _, s := range sessions {
		rows.add(s.ID, display.Phase(s), cmp.Or(string(s.StopReason), "-"), localTime(s.UpdatedAt), terminal.Line(s.Title, 60))
	}
	return rows.String()
}

const localTimeLayout = "2006-01-02 15:04"

func localTime(t time.Time) string { return t.Local().Format(localTimeLayout) }

// changeCommand makes a command that does one thing to each session named.
func (a *app) changeCommand(verb, short string, change func(*heddle.Sessions, context.Context, string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " SESSION...", Short: short, Args: needs("a session's id", 1, math.MaxInt), ValidArgsFunction: a.completeSessions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withAgent(cmd.Context(), readOnly, func(ctx context.Context, host *host) error {
				var ids []string
				for _, id := range args {
					if _, err := a.findSession(ctx, host, id); err != nil {
						return err
					}
					if !slices.Contains(ids, id) {
						ids = append(ids, id)
					}
				}
				done := strings.TrimSuffix(verb, "e") + "ed"
				for i, id := range ids {
					err := change(host.Agent.Sessions(), ctx, id)
					if errors.Is(err, heddle.ErrRunning) {
						err = fmt.Errorf("%w: let it end, or %s", err, a.howToEnd(ctx, host, id))
					}
					if err != nil && i > 0 {
						err = fmt.Errorf("%w (already %s: %s)", err, done, strings.Join(ids[:i], ", "))
					}
					if err != nil {
						return err
					}
				}
				return a.print(map[string][]string{done: ids}, done+" "+strings.Join(ids, ", ")+"\n")
			})
		},
	}
}

func (a *app) renameCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rename SESSION TITLE", Short: "Give a session a title, even during a run"}
	return a.onSession(cmd, 1, func(ctx context.Context, session *heddle.Session, args []string) error {
		if len(args) == 0 {
			return usagef("rename needs a title")
		}
		if err := session.Rename(ctx, args[0]); err != nil {
			return err
		}
		info, err := session.Info(ctx)
		if err != nil {
			return err
		}
		return a.print(info, "renamed "+info.ID+"\n")
	})
}

// howToEnd names the command that ends what a running session does.
func (a *app) howToEnd(ctx context.Context, host *host, id string) string {
	if s, err := host.Agent.Sessions().Summary(ctx, id); err == nil && s.Phase == heddle.PhaseTerminal && s.BackgroundCalls > 0 {
		return "cancel its background calls with " + a.commandLine("sessions", "cancel", id, "CALL")
	}
	return "stop it with " + a.commandLine("sessions", "stop", id)
}

func (a *app) cleanCommand() *cobra.Command {
	return &cobra.Command{
		Use: "clean", Short: "Erase every archived session for good", Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withAgent(cmd.Context(), readOnly, func(ctx context.Context, host *host) error {
				removed, err := host.Agent.Sessions().CleanArchive(ctx)
				if err != nil {
					return err
				}
				text := "removed " + display.Count(len(removed), "archived session")
				if len(removed) > 0 {
					text += ": " + strings.Join(removed, ", ")
				}
				return a.print(map[string][]string{"removed": append([]string{}, removed...)}, text+"\n")
			})
		},
	}
}

func (a *app) stopCommand() *cobra.Command {
	return &cobra.Command{
		Use: "stop SESSION", Short: "Cancel a session's unfinished run, in whichever process",
		Args: needs("a session's id", 1, 1), ValidArgsFunction: a.completeSessions,
		RunE: func(cmd *cobra.Command, args []string) error {
			// Not read-only: if no process has the run, this one must write its end.
			return a.withAgent(cmd.Context(), config.OpenOptions{}, func(ctx context.Context, host *host) error {
				session, err := a.findSession(ctx, host, args[0])
				if err != nil {
					return err
				}
				stopped, err := stop(ctx, session)
				if err != nil {
					return err
				}
				text := "there is no run to stop\n"
				if stopped {
					text = "stopped\n"
				}
				return a.print(map[string]bool{"stopped": stopped}, text)
			})
		},
	}
}

// stop ends the session's unfinished run, and reports whether it had one.
func stop(ctx context.Context, session *heddle.Session) (bool, error) {
	before, err := session.Info(ctx)
	if err == nil {
		err = session.Stop(ctx)
	}
	if err != nil {
		return false, err
	}
	run, err := session.Resume(ctx)
	if before.Phase != heddle.PhaseTerminal {
		run, err = session.Run(ctx, before.RunID)
	}
	if errors.Is(err, heddle.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	result, err := run.Wait(ctx)
	if result.Phase == "" {
		return false, err
	}
	return before.Phase != heddle.PhaseTerminal || run.ID() != before.RunID, nil
}

// onSession makes cmd call do with the session that its first argument or
// --continue names, and with up to extra further arguments.
func (a *app) onSession(cmd *cobra.Command, extra int, do func(ctx context.Context, session *heddle.Session, args []string) error) *cobra.Command {
	return a.withSessionArgument(cmd, extra, func(_ context.Context, id string, args []string) error {
		return a.withStored(cmd, id, func(ctx context.Context, host *host) error {
			session, err := a.findSession(ctx, host, id)
			if err != nil {
				return err
			}
			return do(ctx, session, args)
		})
	})
}

// withSessionArgument is onSession for a command that opens the agent itself. The id is empty with --continue.
func (a *app) withSessionArgument(cmd *cobra.Command, extra int, do func(ctx context.Context, id string, args []string) error) *cobra.Command {
	cmd.Annotations = annotate(slices.AppendSeq([]string{takesContinue}, maps.Keys(cmd.Annotations))...)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.completeSessions(cmd, args, prefix)
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if a.latest {
			return needs("", 0, extra)(cmd, args)
		}
		return needs("a session's id, or --continue for the latest", 1, 1+extra)(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id := ""
		if !a.latest {
			id, args = args[0], args[1:]
		}
		return do(cmd.Context(), id, args)
	}
	return cmd
}

var noArgs = needs("", 0, 0)

// needs checks the number of arguments, and says what is missing or too much.
func needs(what string, least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least {
			return fmt.Errorf("%s needs %s", cmd.Name(), what)
		}
		if len(args) > most {
			return fmt.Errorf("unexpected argument %q", args[most])
		}
		return nil
	}
}
