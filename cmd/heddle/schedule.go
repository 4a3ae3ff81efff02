package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/internal/tools/builtin"
	"github.com/heddle/heddle/schedule"
)

func (a *app) scheduleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "schedule", Short: "Run prompts and workflows at set times"}
	cmd.AddCommand(
		a.addJobCommand(),
		a.listJobsCommand(),
		a.changeJobCommand("cancel", "cancelled", "End a job, which stays listed", func(jobs *heddle.Schedule, ctx context.Context, id string) error {
			_, err := jobs.Cancel(ctx, id)
			return err
		}),
		a.changeJobCommand("delete", "deleted", "Erase a job", (*heddle.Schedule).Delete),
	)
	return cmd
}

// withoutWork opens an agent that has its plugins' tools, and leaves runs, jobs and retention to other processes.
var withoutWork = config.OpenOptions{Customize: func(options *heddle.Options) error {
	options.Dispatcher, options.Retention = noWork{}, heddle.Retention{}
	return nil
}}

func (a *app) addJobCommand() *cobra.Command {
	var spec schedule.Spec
	var arguments string
	cmd := &cobra.Command{
		Use: "add", Short: "Store a job", Args: noArgs, Annotations: annotate(takesContinue),
		Example: `  heddle schedule add -s reports --tool report --arguments '{"days": 1}' --cron "0 2 * * *"
  heddle schedule add -s team --input "Is the build green?" --delay 2h`,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if cmd.Flags().Changed("arguments") {
				if spec.Arguments, err = (&promptFlags{maxBytes: maxInputBytes}).object(arguments); err != nil {
					return usagef("--arguments: %w", err)
				}
			}
			if spec.Text == "" && spec.Tool == "" {
				return usagef("a job needs --input or --tool")
			}
			spec.Tool, spec.SessionID = builtin.ToolName(spec.Tool), cmp.Or(a.session, "new")
			if err := scheduler.Check(spec); err != nil {
				return usagef("%w", err)
			}
			return a.withAgent(cmd.Context(), withoutWork, func(ctx context.Context, host *host) error { return a.addJob(ctx, host, spec) })
		},
	}
	a.openSessionFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&spec.ID, "id", "", "the job's `ID` (default a new one)")
	flags.StringVar(&spec.Text, "input", "", "send this `TEXT` as a prompt")
	flags.StringVar(&spec.Tool, "tool", "", "run the tool of this `NAME` as a workflow")
	flags.StringVar(&arguments, "arguments", "", "the tool's arguments, an `OBJECT`: a file, or the JSON itself")
	flags.StringVar(&spec.Cron, "cron", "", "repeat on this `SCHEDULE`, such as \"0 9 * * MON\" or @daily")
	flags.StringVar(&spec.TimeZone, "time-zone", "", "read --cron in this `ZONE`, such as Europe/Berlin (default UTC)")
	flags.TimeVar(&spec.At, "at", time.Time{}, []string{time.RFC3339}, "run once, at this `TIME`, such as 2030-01-02T15:04:05Z")
	flags.DurationVar((*time.Duration)(&spec.Delay), "delay", 0, "run once, after this `TIME`, such as 90m")
	return cmd
}

func (a *app) addJob(ctx context.Context, host *host, spec schedule.Spec) error {
	if !host.keepsSessions() {
		return configFailure(errors.New("no job can be kept, because session.backend is none"))
	}
	if spec.Tool != "" {
		if err := a.checkWorkflow(ctx, host, heddle.Workflow{Tool: spec.Tool, Arguments: spec.Arguments}); err != nil {
			return err
		}
	}
	session, err := a.openSession(ctx, host)
	if err == nil {
		err = a.checkSession(ctx, host, session)
	}
	if err != nil {
		return err
	}
	spec.SessionID = session.ID()
	job, err := host.Agent.Schedule().Add(ctx, spec)
	if err != nil {
		return err
	}
	return a.print(job, job.ID+"\n")
}

func (a *app) listJobsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the jobs", Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withAgent(cmd.Context(), readOnly, func(ctx context.Context, host *host) error {
				jobs, err := host.Agent.Schedule().List(ctx, schedule.Query{})
				if err != nil {
					return err
				}
				if len(jobs) == 0 && !a.json {
					fmt.Fprintln(a.stderr, "No jobs.")
					return nil
				}
				return a.print(api.Page[schedule.Job]{Items: append([]schedule.Job{}, jobs...)}, jobTable(jobs))
			})
		},
	}
}

func jobTable(jobs []schedule.Job) string {
	rows := table{{"ID", "STATE", "NEXT", "SESSION", "DOES", "LAST ERROR"}}
	for _, job := range jobs {
		next, does := "-", "prompt "+job.Text
		if !job.NextAt.IsZero() {
			next = localTime(job.NextAt)
		}
		if job.Tool != "" {
			does = "call " + job.Tool + " " + string(job.Arguments)
		} else if job.Plugin != "" {
			does = "action " + job.Plugin + "." + job.Action
		}
		rows.add(job.ID, string(job.State), next, cmp.Or(job.SessionID, "-"), terminal.Line(does, 50), terminal.Line(cmp.Or(job.LastError, "-"), 80))
	}
	return rows.String()
}

func (a *app) changeJobCommand(verb, done, short string, change func(*heddle.Schedule, context.Context, string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " JOB", Short: short, Args: needs("a job's id", 1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withAgent(cmd.Context(), readOnly, func(ctx context.Context, host *host) error {
				if err := change(host.Agent.Schedule(), ctx, args[0]); err != nil {
					return err
				}
				return a.print(map[string][]string{done: args}, done+" "+args[0]+"\n")
			})
		},
	}
}
