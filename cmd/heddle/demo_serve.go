package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/demo"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
)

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
	return a.serve(ctx, endpoints, []*heddle.Agent{d.Agent}, d.Agent.Close)
}
