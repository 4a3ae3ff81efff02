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
	"github.com/heddle/heddle/internal/record/event"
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
	// start is the session's last event before the command. hasBackground is set once it is known to have a background call.
	start         int64
	hasBackground bool
}

// follow calls start and shows its run, and then the session's background calls and the
// rounds of its goal, with the runs that they start. It returns the exit code as an error.
func (a *app) follow(ctx context.Context, host *host, session *heddle.Session, structured bool, start func() (*heddle.Run, error)) error {
	a.session = session.ID()
	before, err := host.Agent.Sessions().Summary(ctx, session.ID())
	if err != nil {
		return err
	}
	f := &follower{app: a, host: host, printer: a.printer(structured), structured: structured, start: before.Seq, hasBackground: before.BackgroundCalls > 0}
	watching, interrupts, release := splitSignals(ctx) // from before the run exists, so that none is missed
	defer release()
	hasGoal := chat.GoalIsActive(ctx, host.Agent, session.ID())
	run, err := start()
	if err != nil {
		return err
	}
	// The result of a workflow or a schema is for a program, so no later run takes its place.
	first, isFinal := run.ID(), structured || event.IsWorkflow(run.ID())
	for result := (heddle.Result{}); ; {
		latest, err := f.watch(watching, session, run, interrupts)
		if err != nil {
			return err
		}
		if !isFinal || run.ID() == first {
			result = latest
		}
		if f.hasBackground && !f.interrupted.Load() {
			if next, err := f.followBackground(watching, session, interrupts); err != nil {
				return err
			} else if next != nil {
				run = next
				continue
			}
		}
		if !hasGoal || isFinal || result.Phase != heddle.PhaseTerminal || f.interrupted.Load() {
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
func (f *follower) watch(ctx context.Context, session *heddle.Session, run *heddle.Run, interrupts <-chan struct{}) (heddle.Result, error) {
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
	for event, err := range run.EventsAfter(watching, max(run.After(), f.seen)) {
		if err != nil {
			break // Wait tells the same
		}
		f.showBackgroundBefore(watching, session, event.Seq)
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
	f.hasBackground = f.hasBackground || event.Call != nil && event.Call.Detached != "" && event.Seq > f.start
	f.printer.Show(event)
	if f.events {
		_ = f.printEvent(event) // an event encodes, and stdout does not fail
	}
}

func (f *follower) conclude(ctx context.Context, result heddle.Result) error {
	if result.Phase == heddle.PhaseActive {
		result.Error = &heddle.Error{Code: codeInterrupted, Message: "interrupted; " + f.howToGoOn()}
	}
	left, err := f.leftInBackground(ctx)
	if err != nil {
		return err
	}
	result.Pending = append(result.Pending, backgroundWaits(left)...)
	switch {
	case f.events:
		err = f.concludeEvents(result)
	case f.json:
		wire := api.ResultOf(result)
		wire.Rewound = f.rewound
		err = terminal.WriteJSON(f.stdout, wire)
	default:
		f.concludeText(result)
	}
	if result.Error != nil {
		f.complain(result.Error.Message)
		f.suggestRetry(ctx, result)
	}
	if f.interrupted.Load() {
		f.warnOfBackground(f.host, left)
		if err == nil && (result.StopReason != heddle.StopCompleted || left.BackgroundCalls > 0) {
			return exitCode(exitInterrupted)
		}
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
	case result.Phase == heddle.PhaseWaiting, result.StopReason == heddle.StopCompleted && len(result.Pending) > 0:
		return exitCode(exitWaiting)
	case result.StopReason == heddle.StopCompleted:
		return nil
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
	if f.last == last && (last == heddle.EventRunWaiting || len(result.Pending) == 0) {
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
	if event.IsWorkflow(result.RunID) && result.Usage.InputTokens == 0 {
		f.printer.Note("session " + result.SessionID)
	} else if result.Error == nil || result.Usage.InputTokens > 0 {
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
		accept := []string{"resume", "-s", session, "--answer", pending.ID + "=TEXT"}
		switch pending.Kind {
		case tool.WaitApproval, tool.WaitTimer:
			accept = []string{"resume", "-s", session, "--approve", pending.ID}
		case tool.WaitSignal:
			accept = []string{"sessions", "signal", session, pending.Name, "JSON"}
		}
		printer.Wait(pending)
		for _, command := range [][]string{accept, {"resume", "-s", session, "--reject", pending.ID}} {
			printer.Line("  " + terminal.Safe(a.commandLine(command...)))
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
