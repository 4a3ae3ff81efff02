package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/demo"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/internal/api"
)

func (a *app) demoCommand() *cobra.Command {
	var (
		flags  serveFlags
		serves bool
	)
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See an agent work, with no key and no configuration",
		Long: `See an agent work, with no key and no configuration. The model is a script. The
tools, the store and the compaction are real, in a temporary folder that is removed.`,
		Args:        noArgs,
		Annotations: annotate(takesEvents),
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case serves && a.events:
				return usagef("--events does not go with --serve")
			case serves && (flags.http == "" || flags.http == "off"):
				return usagef("--serve needs an --http address")
			case serves:
				return a.serveDemo(cmd.Context(), flags)
			case cmd.Flags().Changed("http"):
				return usagef("--http needs --serve")
			}
			return a.runDemo(cmd.Context())
		},
	}
	flags.register(new(cobra.Command)) // for the defaults
	cmd.Flags().StringVar(&flags.http, "http", flags.http, "with --serve, listen on `ADDR`; port 0 picks a free one")
	cmd.Flags().BoolVar(&serves, "serve", false, "open the web console on a longer session, until Ctrl-C")
	return cmd
}

// runDemo gives the tour until a signal comes. Whatever happens, it then removes the demo's files.
func (a *app) runDemo(ctx context.Context) error {
	ctx, release := untilSignal(ctx)
	defer release()
	opts := demo.Options{Logger: a.logger()}
	if terminal.Is(a.stdout.file) && !a.json {
		opts.Pace = 30 * time.Millisecond
	}
	d, err := demo.Open(ctx, opts)
	if err == nil {
		err = errors.Join(a.tour(ctx, d), d.Close(ctx))
	}
	if ctx.Err() != nil {
		return exitCode(exitInterrupted)
	}
	return err
}

// tour sends the demo's prompts to the session "demo", and shows what happens.
func (a *app) tour(ctx context.Context, d *demo.Demo) error {
	session, err := d.Agent.Sessions().Open(ctx, "demo")
	if err != nil {
		return err
	}
	var out io.Writer = a.stdout
	if a.json || a.events {
		out = io.Discard
	}
	style := terminal.StyleOf(a.stdout.file)
	printer := display.NewPrinter(out, out, style)
	fmt.Fprintf(out, "This demo's model is scripted: no LLM is called. The file tools, the shared state,\n"+
		"the SQLite journal and the compaction (at a budget of %s tokens) are real.\n", display.Number(demo.Budget))
	var results []api.Result
	for i, act := range demo.Tour() {
		fmt.Fprintf(out, "\n%s\n", style.Bold(fmt.Sprintf("%d. %s", i+1, act.Lesson)))
		run, err := session.Prompt(ctx, heddle.Text(act.Prompt))
		if err != nil {
			return err
		}
		for event, err := range run.Events(ctx) {
			if err == nil && a.events {
				err = a.printEvent(event)
			}
			if err != nil {
				return err
			}
			printer.Replay(event)
		}
		result, err := run.Wait(ctx)
		if err != nil {
			return err
		}
		results = append(results, api.ResultOf(result))
	}
	if a.events {
		return nil
	}
	return a.print(struct {
		Model string       `json:"model"`
		Runs  []api.Result `json:"runs"`
	}{"scripted", results}, "\nFor an agent of your own, with a real model: heddle init\n")
}
