// Package chat is an interactive conversation with one session. It follows the
// session's events, so it also shows the runs that others start.
package chat

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/tool"
)

// Options says what to chat with.
type Options struct {
	Agent   *heddle.Agent
	Session *heddle.Session
	// User is recorded as who answered a wait.
	User string
	// Style is the style of everything but the model's replies.
	Style terminal.Style
	// Observe, if set, gets each event before it is shown.
	Observe func(heddle.Event)
}

// ErrInterrupted ends a chat that the user left with Ctrl-C.
var ErrInterrupted = errors.New("interrupted")

// errExit ends a chat without an error.
var errExit = errors.New("the user left")

// idleCheckInterval is how often the chat checks, after a run, whether another follows.
const idleCheckInterval = 20 * time.Millisecond

// storePause is how long the chat waits before it asks a store that has failed again.
const storePause = time.Second

// conversation is the chat apart from its screen. One goroutine runs it.
type conversation struct {
	Options
	printer *display.Printer
	// scripted is set without a terminal. Each line is then read only when the session needs one.
	scripted bool
	// showStatus is told, after each change, what the session is doing.
	showStatus func(status)
	// echo shows a command or an answer that the user has entered.
	echo func(string)

	// seen is the sequence number of the latest event.
	seen int64
	// running is true from a run's start to its end. Then mayContinue is true until it
	// is clear that no queued prompt and no goal starts another.
	running, mayContinue bool
	interrupted          bool
	activity             string
	// waits are those still to answer. The first has been shown.
	waits    []tool.Pending
	answered map[string]bool
	// queued holds the steering prompts until they join the history, which is when they are shown.
	queued []string
	// compacted delivers the end of a /compact, and is nil unless there is one.
	compacted chan error
	// last is how the latest run ended or waits.
	last heddle.Result
}

// status is what the session is doing.
type status struct {
	// activity is empty while nothing runs.
	activity string
	// wait is the kind of answer that the next line gives, if any.
	wait tool.WaitKind
	// queued is the latest prompt that waits for the run's next step.
	queued string
}

// controls carries the user's input to a conversation.
type controls struct {
	// lines is closed at the end of input.
	lines      <-chan string
	interrupts <-chan struct{}
}

// run returns when the user leaves or ctx ends.
func (c *conversation) run(ctx context.Context, in controls) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer c.printer.Flush()
	err := c.attach(ctx)
	if err != nil {
		return err
	}
	events, failed, unfollow := c.follow(ctx)
	var reconnect <-chan time.Time
	for err == nil {
		if c.scripted && c.interrupted && !c.running {
			return ErrInterrupted
		}
		c.showStatus(c.status())
		lines, checkIdle := in.lines, (<-chan time.Time)(nil)
		if c.scripted && c.busy() && len(c.waits) == 0 {
			lines = nil
		}
		if c.mayContinue && reconnect == nil {
			checkIdle = time.After(idleCheckInterval)
		}
		select {
		case event := <-events:
			c.show(event)
			if event.Type == heddle.EventRunEnded && event.Result.Error != nil {
				c.suggestRetry(ctx)
			}
		case line, more := <-lines:
			if !more {
				return nil
			}
			err = c.handleLine(ctx, line)
		case <-in.interrupts:
			if !c.running || c.interrupted && c.scripted {
				return ErrInterrupted
			}
			c.interrupted = true
			err = c.stop(ctx, "")
		case <-checkIdle:
			err = c.checkIdle(ctx)
		case result := <-c.compacted:
			c.endCompact(result)
		case err = <-failed:
		case <-reconnect:
			unfollow()
			c.printer.Show(heddle.Event{Type: heddle.EventReset}) // the reply in progress comes again from its start
			events, failed, unfollow = c.follow(ctx)
			reconnect = nil
		case <-ctx.Done():
			err = ctx.Err()
		}
		// The run goes on by itself once the store works, and a person can wait for that.
		if !c.scripted && errors.Is(err, &heddle.Error{Code: heddle.CodeStore}) {
			c.activity, reconnect, err = "waiting for the store", time.After(storePause), nil
		}
	}
	if errors.Is(err, errExit) {
		return nil
	}
	return err
}

// attach loads the session's current status, and resumes an unfinished run.
func (c *conversation) attach(ctx context.Context) error {
	info, err := c.Session.Info(ctx)
	if err != nil {
		return err
	}
	c.seen, c.answered = info.Seq, map[string]bool{}
	if !c.scripted {
		if err := c.recap(ctx); err != nil {
			return err
		}
	}
	c.running, c.mayContinue = info.Phase != heddle.PhaseTerminal, info.Phase == heddle.PhaseTerminal && info.RunID != ""
	if info.Phase == heddle.PhaseWaiting {
		c.last = heddle.Result{Phase: info.Phase}
		c.setWaits(info.Pending)
	}
	for _, wait := range info.Pending {
		c.showBackgroundWait(wait)
	}
	if !info.ParkedUntil.IsZero() {
		c.activity = display.ParkedUntil(info.ParkedUntil)
		c.printer.Note("the run is " + c.activity + "; /retry tries it now")
	}
	c.suggestRetry(ctx)
	if _, err := c.Session.Resume(ctx); !errors.Is(err, heddle.ErrNotFound) {
		return err
	}
	return nil
}

// recapEvents is about how much of an earlier conversation is shown again.
const recapEvents = 40

func (c *conversation) recap(ctx context.Context) error {
	events, err := c.latestEvents(ctx)
	if err != nil || len(events) == 0 {
		return err
	}
	started := events[0].Seq == 1
	if !started {
		c.printer.Note("the start is left out; heddle sessions show has it all")
	}
	for _, event := range events {
		if started = started || event.Type == heddle.EventInput || event.Type == heddle.EventReply; started {
			c.printer.Replay(event)
		}
	}
	return nil
}

// latestEvents returns the end of the current branch. Other branches may lie between its events, so it looks back ever further.
func (c *conversation) latestEvents(ctx context.Context) ([]heddle.Event, error) {
	for span := int64(recapEvents); ; span *= 4 {
		var events []heddle.Event
		for event, err := range c.Session.BranchTimeline(ctx, c.seen-span) {
			if err != nil {
				return nil, err
			}
			if event.Seq <= c.seen {
				events = append(events[max(len(events)+1-recapEvents, 0):], event)
			}
		}
		if len(events) == recapEvents || span >= c.seen {
			return events, nil
		}
	}
}

// follow delivers the events that the chat has not seen, until they fail or are cancelled.
func (c *conversation) follow(ctx context.Context) (<-chan heddle.Event, <-chan error, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	events, failed, all := make(chan heddle.Event), make(chan error, 1), c.Session.Events(ctx, c.seen)
	go func() {
		for event, err := range all {
			if err != nil {
				failed <- err
				return
			}
			select {
			case events <- event:
			case <-ctx.Done():
				return
			}
		}
	}()
	return events, failed, cancel
}

func (c *conversation) busy() bool { return c.running || c.mayContinue || c.compacted != nil }

func (c *conversation) status() (now status) {
	switch {
	case len(c.waits) > 0:
		now.wait = c.waits[0].Kind
	case c.running:
		now.activity = cmp.Or(c.activity, "working")
	case c.compacted != nil:
		now.activity = "compacting"
	}
	if c.running && len(c.queued) > 0 {
		now.queued = c.queued[len(c.queued)-1]
	}
	return now
}

func (c *conversation) show(e heddle.Event) {
	if c.Observe != nil {
		c.Observe(e)
	}
	c.seen = max(c.seen, e.Seq)
	if e.Background != "" {
		if c.printer.Replay(e); e.Type == heddle.EventCallWaiting {
			c.showBackgroundWait(*e.Pending)
		}
		return
	}
	switch c.activity = ""; e.Type {
	case heddle.EventInput:
		if i := slices.Index(c.queued, e.Message.Text()); i >= 0 {
			c.queued = slices.Delete(c.queued, i, i+1)
		}
	case heddle.EventDiscarded:
		c.queued = nil
	case heddle.EventRunStarted, heddle.EventRunRetried:
		c.running, c.mayContinue = true, false
	case heddle.EventRetrying:
		c.activity = "retrying"
	case heddle.EventRunParked:
		c.activity = display.ParkedUntil(e.Delay.Until)
	case heddle.EventReasoning:
		c.activity = "thinking"
	case heddle.EventCompactionStarted:
		c.activity = "compacting"
	case heddle.EventAnswered:
		if c.answered[e.Pending.ID] {
			c.printer.Show(e)
			return
		}
		c.answered[e.Pending.ID] = true
		defer c.setWaits(c.waits)
	case heddle.EventRunWaiting:
		c.last = *e.Result
		if c.setWaits(e.Result.Pending); slices.ContainsFunc(e.Result.Pending, isTimer) {
			c.activity = "sleeping"
		}
	case heddle.EventRunEnded:
		c.last, c.waits, c.running, c.mayContinue = *e.Result, nil, false, true
	}
	c.printer.Replay(e)
}

func (c *conversation) checkIdle(ctx context.Context) error {
	if GoalIsActive(ctx, c.Agent, c.Session.ID()) {
		return nil
	}
	info, err := c.Session.Info(ctx)
	if err == nil {
		// A script's next line, and its end, wait for the background calls. A person need not.
		c.mayContinue = info.Seq > c.seen || info.Phase != heddle.PhaseTerminal || c.scripted && BackgroundIsBusy(info)
	}
	return err
}

// handleLine acts on a line of input. It prints errors instead of ending the chat.
func (c *conversation) handleLine(ctx context.Context, line string) (err error) {
	trimmed := strings.TrimSpace(line)
	if trimmed == "" {
		return nil
	}
	switch {
	case commandPattern.MatchString(trimmed):
		c.echo(trimmed)
		err = c.command(ctx, trimmed)
	case len(c.waits) > 0:
		c.echo(trimmed)
		err = c.answer(ctx, trimmed)
	default:
		err = c.prompt(ctx, line)
	}
	if err != nil && !errors.Is(err, errExit) {
		c.printer.Aside(c.Style.Yellow("! " + terminal.Safe(err.Error())))
		return nil
	}
	return err
}

func (c *conversation) prompt(ctx context.Context, text string) error {
	if _, err := c.Session.Prompt(ctx, heddle.Text(text)); err != nil {
		return err
	}
	if c.running {
		c.queued = append(c.queued, clip.Clean(text))
	}
	c.running, c.mayContinue = true, false
	return nil
}
