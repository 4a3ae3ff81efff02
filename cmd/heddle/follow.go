package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/display"
	"github.com/heddle/heddle/internal/terminal"
	"github.com/heddle/heddle/tool"
)

// follower shows a run until it ends or waits, or a signal ends the process.
type follower struct {
	*app
	host    *host
	printer *display.Printer
	// structured keeps stdout for the run's checked JSON alone.
	structured bool
	// last is the type of the latest event shown.
	last        heddle.EventType
	interrupted atomic.Bool
}

// follow calls start, shows its run, and returns the exit code as an error.
func (a *app) follow(ctx context.Context, host *host, session *heddle.Session, structured bool, start func() (*heddle.Run, error)) error {
	a.session = session.ID()
	f := &follower{app: a, host: host, structured: structured}
	var replies, log io.Writer = a.stdout, a.stderr
	if a.json || a.events || structured {
		replies = io.Discard
	}
	if a.json || a.events {
		log = io.Discard
	}
	f.printer = display.NewPrinter(replies, log, a.style)

	signals, release := catchSignals() // from before the run exists, so that none is missed
	defer release()
	run, err := start()
	if err != nil {
		return err
	}
	result, err := f.watch(ctx, run, signals)
	if err != nil {
		return err
	}
	return f.conclude(result)
}

func (f *follower) watch(ctx context.Context, run *heddle.Run, signals <-chan os.Signal) (heddle.Result, error) {
	watching, leave := context.WithCancel(ctx)
	defer leave()
	go f.obey(watching, leave, run, signals)
	for event, err := range run.Events(watching) {
		if err != nil {
			break // Wait tells the same
		}
		f.show(event)
	}
	result, err := run.Wait(watching)
	if result.Phase != "" {
		return result, nil
	}
	if !f.interrupted.Load() {
		return result, err
	}
	// The step in flight may still end the run, so ask only once the agent is closed.
	patience, cancel := context.WithTimeout(ctx, gracePeriod)
	defer cancel()
	_ = f.host.Agent.Close(patience) // a step that is cut short is resumed like any other
	return run.Result(ctx)
}

// obey stops the run at the first Ctrl-C. Any other signal leaves it to be resumed.
func (f *follower) obey(ctx context.Context, leave func(), run *heddle.Run, signals <-chan os.Signal) {
	defer leave()
	for {
		select {
		case <-ctx.Done():
			return
		case signal := <-signals:
			if again := f.interrupted.Swap(true); again || signal != os.Interrupt || run.Stop(ctx) != nil {
				return
			}
		}
	}
}

func (f *follower) show(event heddle.Event) {
	f.last = event.Type
	f.printer.Show(event)
	if f.events {
		_ = terminal.WriteJSON(f.stdout, event) // an event encodes, and stdout does not fail
	}
}

func (f *follower) conclude(result heddle.Result) error {
	if result.Phase == heddle.PhaseActive {
		result.Error = &heddle.Error{Code: codeInterrupted, Message: "interrupted; the run goes on with " + f.resumeLine()}
	}
	var err error
	switch {
	case f.events:
		err = f.concludeEvents(result)
	case f.json:
		err = terminal.WriteJSON(f.stdout, result)
	default:
		f.concludeText(result)
	}
	if result.Error != nil {
		f.complain(result.Error.Message)
	}
	switch {
	case err != nil:
		return err
	case result.StopReason == heddle.StopCompleted:
		return nil
	case f.interrupted.Load():
		return exitCode(exitInterrupted)
	case result.Phase == heddle.PhaseWaiting:
		return exitCode(exitWaiting)
	case result.Error != nil && result.Error.Code == codeMissingKey:
		return exitCode(exitUsage)
	}
	return exitCode(exitFailed)
}

// concludeEvents makes sure that the last line holds the result.
func (f *follower) concludeEvents(result heddle.Result) error {
	last := map[heddle.Phase]heddle.EventType{
		heddle.PhaseTerminal: heddle.EventRunEnded, heddle.PhaseWaiting: heddle.EventRunWaiting, heddle.PhaseActive: "run_interrupted",
	}[result.Phase]
	if f.last == last {
		return nil
	}
	return terminal.WriteJSON(f.stdout, heddle.Event{Type: last, RunID: result.RunID, Result: &result})
}

func (f *follower) concludeText(result heddle.Result) {
	if f.structured && result.Output != nil {
		fmt.Fprintf(f.stdout, "%s\n", terminal.SafeJSON(result.Output))
	}
	if result.Phase == heddle.PhaseTerminal && f.last == "" {
		f.printer.Conclude(result.Text)
	}
	f.printer.Flush()
	f.showWaits(f.printer, result.SessionID, result.Pending)
	if result.Error == nil || result.Usage.InputTokens > 0 {
		f.printer.Note(fmt.Sprintf("session %s: %s", result.SessionID, display.Totals(result.Steps, result.Usage, result.CompactionUsage)))
	}
}

func (f *follower) resumeLine() string { return f.commandLine("resume", "-s", f.session) }

// showWaits prints each wait with the commands that answer it.
func (a *app) showWaits(printer *display.Printer, session string, waits []tool.Pending) {
	for _, pending := range waits {
		accept := []string{"--approve", pending.ID}
		if pending.Kind != tool.WaitApproval {
			accept = []string{"--answer", pending.ID + "=TEXT"}
		}
		printer.Wait(pending)
		for _, answer := range [][]string{accept, {"--reject", pending.ID}} {
			printer.Line("  " + terminal.Safe(a.commandLine("resume", "-s", session, answer[0], answer[1])))
		}
	}
}

// emptyResult is the result of a command that failed before it had a run.
func emptyResult(session string, err *heddle.Error) heddle.Result {
	return heddle.Result{
		SessionID: session, Phase: heddle.PhaseTerminal, StopReason: heddle.StopFailed,
		Conflicts: []string{}, Pending: []tool.Pending{}, Error: err,
	}
}
