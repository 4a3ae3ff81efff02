package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/chat"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/tool"
)

// follower shows a run until it ends or waits, or a signal ends the process.
type follower struct {
	*app
	host    *host
	printer *display.Printer
	// structured keeps stdout for the run's checked JSON alone.
	structured bool
	// last is the type of the latest event shown, and seen the highest sequence number.
	seen        int64
	last        heddle.EventType
	interrupted atomic.Bool
}

// follow calls start and shows its run, and then the rounds of the session's
// goal, if it has one. It returns the exit code as an error.
func (a *app) follow(ctx context.Context, host *host, session *heddle.Session, structured bool, start func() (*heddle.Run, error)) error {
	a.session = session.ID()
	f := &follower{app: a, host: host, printer: a.printer(structured), structured: structured}
	watching, interrupts, release := splitSignals(ctx) // from before the run exists, so that none is missed
	defer release()
	hasGoal := !structured && chat.GoalIsActive(ctx, host.Agent, session.ID())
	run, err := start()
	if err != nil {
		return err
	}
	for {
		result, err := f.watch(watching, run, interrupts)
		if err != nil {
			return err
		}
		if !hasGoal || result.Phase != heddle.PhaseTerminal || f.interrupted.Load() {
			return f.conclude(ctx, result)
		}
		if run, err = f.nextRound(watching, session, run, interrupts); err != nil {
			return err
		} else if run == nil {
			return f.concludeGoal(ctx, result)
		}
	}
}

// printer returns one that leaves stdout to JSON, where that is asked for.
func (a *app) printer(structured bool) *display.Printer {
	switch {
	case a.json || a.events:
		return display.NewPrinter(io.Discard, io.Discard, a.style)
	case structured:
		return display.NewPrinter(io.Discard, a.stderr, a.style)
	}
	return display.NewPrinter(a.stdout, a.stderr, a.style)
}

// watch shows the run. The first Ctrl-C stops it. A second one, or the end of
// ctx, leaves it to be resumed.
func (f *follower) watch(ctx context.Context, run *heddle.Run, interrupts <-chan struct{}) (heddle.Result, error) {
	watching, leave := context.WithCancel(ctx)
	var obeying sync.WaitGroup
	defer obeying.Wait()
	defer leave()
	obeying.Go(func() {
		for watching.Err() == nil {
			select {
			case <-watching.Done():
			case <-interrupts:
				if again := f.interrupted.Swap(true); again || run.Stop(watching) != nil {
					leave()
				}
			}
		}
	})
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
	if codeOf(err) == heddle.CodeStore {
		return result, fmt.Errorf("%w; once the store works, %s", err, f.howToGoOn())
	}
	if watching.Err() == nil {
		return result, err
	}
	// The step in flight may still end the run, so ask only once the agent is closed.
	f.interrupted.Store(true)
	ctx = context.WithoutCancel(ctx)
	f.host.closeSoon(ctx)
	return run.Result(ctx)
}

func (f *follower) show(event heddle.Event) {
	f.last, f.seen = event.Type, max(f.seen, event.Seq)
	f.printer.Show(event)
	if f.events {
		_ = f.printEvent(event) // an event encodes, and stdout does not fail
	}
}

func (f *follower) conclude(ctx context.Context, result heddle.Result) error {
	if result.Phase == heddle.PhaseActive {
		result.Error = &heddle.Error{Code: codeInterrupted, Message: "interrupted; " + f.howToGoOn()}
	}
	var err error
	switch {
	case f.events:
		err = f.concludeEvents(result)
	case f.json:
		err = terminal.WriteJSON(f.stdout, api.ResultOf(result))
	default:
		f.concludeText(result)
	}
	if result.Error != nil {
		f.complain(result.Error.Message)
		f.suggestRetry(ctx, result)
	}
	if err == nil && f.interrupted.Load() && result.StopReason != heddle.StopCompleted {
		return exitCode(exitInterrupted)
	}
	return cmp.Or(err, exitOfResult(result))
}

// suggestRetry names the command that goes on with a failed run, if it can be retried.
func (f *follower) suggestRetry(ctx context.Context, result heddle.Result) {
	session, err := f.host.Agent.Sessions().Get(ctx, result.SessionID)
	if err != nil || !f.host.keepsSessions() {
		return
	}
	if info, err := session.Info(ctx); err == nil && info.RunID == result.RunID {
		f.showRetry(f.printer, info)
	}
}

func (a *app) showRetry(printer *display.Printer, info heddle.SessionInfo) {
	if info.Retryable {
		printer.Note("to try again: " + a.commandLine("resume", "-s", info.ID, "--retry"))
	}
}

func exitOfResult(result heddle.Result) error {
	switch {
	case result.StopReason == heddle.StopCompleted:
		return nil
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
	return f.printEvent(heddle.Event{Type: last, RunID: result.RunID, Result: &result})
}

func (f *follower) concludeText(result heddle.Result) {
	if f.structured && result.Output != nil {
		fmt.Fprintf(f.stdout, "%s\n", terminal.SafeJSON(result.Output))
	}
	if result.Phase == heddle.PhaseTerminal && f.last == "" {
		f.printer.Conclude(result.Text)
	}
	f.printer.Flush()
	if f.host.keepsSessions() {
		f.showWaits(f.printer, result.SessionID, result.Pending)
	} else if len(result.Pending) > 0 {
		for _, pending := range result.Pending {
			f.printer.Wait(pending)
		}
		f.warnf("%s; to answer as it runs, use %s", f.howToGoOn(), f.commandLine("chat"))
	}
	if result.Error == nil || result.Usage.InputTokens > 0 {
		f.printer.Note(fmt.Sprintf("session %s: %s", result.SessionID, display.Totals(result.Steps, result.Usage, result.CompactionUsage)))
	}
}

func (f *follower) howToGoOn() string {
	if !f.host.keepsSessions() {
		return "the run cannot be resumed, because session.backend is none"
	}
	return "the run goes on with " + f.commandLine("resume", "-s", f.session)
}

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
