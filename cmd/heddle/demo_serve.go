package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/cmd/heddle/internal/demo"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
)

// withServeFlag gives the demo command --serve, and the address to serve on.
func (a *app) withServeFlag(cmd *cobra.Command) *cobra.Command {
	var flags serveFlags
	flags.register(new(cobra.Command)) // for the defaults
	cmd.Flags().StringVar(&flags.http, "http", flags.http, "with --serve, listen on `ADDR`; port 0 picks a free one")
	serves := cmd.Flags().Bool("serve", false, "open the web console on a longer session, until Ctrl-C")
	tour := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *serves && a.events:
			return usagef("--events does not go with --serve")
		case *serves && (flags.http == "" || flags.http == "off"):
			return usagef("--serve needs an --http address")
		case *serves:
			return a.serveDemo(cmd.Context(), flags)
		case cmd.Flags().Changed("http"):
			return usagef("--http needs --serve")
		}
		return tour(cmd, args)
	}
	return cmd
}

// serveDemo serves the demo's agent, with a session that has already run, until a signal comes.
func (a *app) serveDemo(ctx context.Context, flags serveFlags) (err error) {
	const session = "demo"
	endpoints, err := flags.listen()
	if err != nil {
		return err
	}
	defer endpoints.close()
	endpoints.console = consoleStart{route: "session=" + session + "&view=context", inBrowser: terminal.Is(a.stdout.file) && !a.json}
	defer endpoints.console.close()
	ctx, release := untilSignal(ctx)
	defer release()
	d, err := demo.Open(ctx, demo.Options{Logger: a.serverLogger(), Pace: 30 * time.Millisecond, Showcase: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close(context.WithoutCancel(ctx))) }()
	if err := d.PlayShowcase(ctx, session); ctx.Err() != nil {
		return exitCode(exitInterrupted)
	} else if err != nil {
		return err
	}
	fmt.Fprintln(a.stderr, "This demo's model is scripted: no LLM is called, and its prompt cache is simulated.\n"+
		"The tools, the journal, the trims and the summaries are real. Ctrl-C ends it.")
	return a.serve(ctx, endpoints, d.Agent, d.Agent.Close)
}
