package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/todo"
)

// commandPattern tells a command from a prompt that starts with a path.
var commandPattern = regexp.MustCompile(`^/[a-z]+(\s|$)`)

type command struct {
	name, arguments, help string
	run                   func(c *conversation, ctx context.Context, arguments string) error
}

func commands() []command {
	return []command{
		{"/help", "", "show this", (*conversation).help},
		{"/state", "", "show the shared state", (*conversation).state},
		{"/usage", "", "show the session's steps and tokens", (*conversation).usage},
		{"/compact", "", "summarise the older history now", (*conversation).compact},
		{"/handoff", "[AGENT]", "list the agents, or hand the session to one", (*conversation).handOff},
		{"/todo", "", "show the checklist", (*conversation).todo},
		{"/goal", "[TEXT | pause | resume [ROUNDS] | clear]", "show, set or change the standing goal", (*conversation).goal},
		{"/reject", "[REASON]", "decline the question or the call that waits", (*conversation).reject},
		{"/background", "", "list the calls in the background", (*conversation).listBackground},
		{"/answer", "CALL TEXT", "answer a call that waits in the background", (*conversation).answerBackground},
		{"/cancel", "CALL", "cancel a call in the background", (*conversation).cancelBackground},
		{"/undo", "", "take back the last prompt, and all that followed it", (*conversation).undo},
		{"/retry", "", "answer the last prompt anew; go on with a run that has failed or is parked", (*conversation).retry},
		{"/stop", "", "stop the run", (*conversation).stop},
		{"/exit", "", "leave; an unfinished run can be resumed", (*conversation).exit},
	}
}

// Commands returns the names of the slash commands.
func Commands() (names []string) {
	for _, command := range commands() {
		names = append(names, command.name)
	}
	return names
}

func (c *conversation) command(ctx context.Context, line string) error {
	name := strings.Fields(line)[0]
	arguments := strings.TrimSpace(line[len(name):])
	if name == "/quit" {
		name = "/exit"
	}
	all := commands()
	i := slices.IndexFunc(all, func(command command) bool { return command.name == name })
	switch {
	case i < 0:
		return fmt.Errorf("there is no command %s; /help lists them", name)
	case arguments != "" && all[i].arguments == "":
		return fmt.Errorf("%s takes no arguments", name)
	}
	return all[i].run(c, ctx, arguments)
}

// say prints a command's output.
func (c *conversation) say(text string) {
	for line := range strings.SplitSeq(strings.TrimRight(terminal.Safe(text), "\n"), "\n") {
		c.printer.Aside("  " + line)
	}
}

func (c *conversation) help(context.Context, string) error {
	for _, command := range commands() {
		c.say(fmt.Sprintf("%-11s %s", command.name, command.help))
		if command.arguments != "" {
			c.say(fmt.Sprintf("%11s %s %s", "", command.name, command.arguments))
		}
	}
	if !c.scripted {
		c.printer.Aside("")
		c.say("Enter sends, and steers a run that is under way. Alt-Enter or Ctrl-J adds a line.\n" +
			"Up and Down go through the history, and Tab completes a command.\n" +
			"Ctrl-C stops the run. Ctrl-D leaves.")
	}
	return nil
}

func (c *conversation) state(ctx context.Context, _ string) error {
	info, err := c.Session.Info(ctx)
	if err == nil {
		c.say(cmp.Or(display.State(info.State), "The state is empty."))
	}
	return err
}

func (c *conversation) usage(ctx context.Context, _ string) error {
	info, err := c.Session.Info(ctx)
	if err != nil {
		return err
	}
	c.say(display.Totals(info.Steps, info.Usage, info.CompactionUsage))
	for step, err := range c.Session.Steps(ctx, info.Steps-1) {
		if err != nil {
			return err
		}
		c.say(fmt.Sprintf("The last request took %s of a budget of %s.", display.Count(step.Estimate, "token"), display.Number(step.Budget)))
	}
	return nil
}

// compact works in the background, so that its events show as they happen.
func (c *conversation) compact(ctx context.Context, _ string) error {
	if c.running {
		c.say("The history is compacted at the next step.")
		return c.Session.Compact(ctx)
	}
	if c.compacted == nil {
		done := make(chan error, 1)
		c.compacted = done
		go func(after int64) { done <- compactNow(ctx, c.Session, after) }(c.seen)
	}
	return nil
}

// compactNow compacts the session. It returns an error only if no event reports the outcome.
func compactNow(ctx context.Context, session *heddle.Session, after int64) error {
	failure := session.Compact(ctx)
	for event, err := range session.Timeline(ctx, after) {
		if err != nil || event.Type == heddle.EventCompactionStarted {
			return err
		}
	}
	return cmp.Or(failure, errors.New("the history is too short to gain from a summary"))
}

func (c *conversation) endCompact(err error) {
	c.compacted, c.mayContinue = nil, !c.running
	if err != nil {
		c.printer.Warn(err.Error())
	}
}

func (c *conversation) todo(ctx context.Context, _ string) error {
	if err := c.needPlugin("todo"); err != nil {
		return err
	}
	info, err := c.Session.Info(ctx)
	if err == nil {
		c.say(cmp.Or(todo.From(info.State).String(), "The checklist is empty."))
	}
	return err
}

func (c *conversation) needPlugin(name string) error {
	if !c.Agent.Plugins().Has(name) {
		return fmt.Errorf("this agent has no %s: add %q to its agent.yaml", name, name+": {enabled: true}")
	}
	return nil
}

func (c *conversation) reject(ctx context.Context, reason string) error {
	if len(c.waits) == 0 {
		return errors.New("nothing waits for an answer")
	}
	return c.send(ctx, c.waits[0], tool.Answer{Decision: tool.Reject, Error: reason})
}

func (c *conversation) undo(ctx context.Context, _ string) error {
	_, err := c.Session.Rewind(ctx, heddle.LastPrompt)
	if err == nil {
		c.last, c.mayContinue = heddle.Result{}, true // until its event has been shown
	}
	return err
}

func (c *conversation) retry(ctx context.Context, _ string) error {
	info, err := c.Session.Info(ctx)
	switch {
	case err != nil:
	case info.Retryable || info.Phase != heddle.PhaseTerminal || info.RunID == "":
		_, err = api.RetryRun(ctx, c.Session, "")
	default:
		_, _, err = c.Session.Regenerate(ctx, heddle.LastPrompt)
	}
	if err != nil {
		return err
	}
	c.running, c.mayContinue, c.activity = true, false, ""
	return nil
}

// suggestRetry names /retry if the last run has failed and can be retried.
func (c *conversation) suggestRetry(ctx context.Context) {
	if info, err := c.Session.Info(ctx); err == nil && info.Retryable {
		c.printer.Note("/retry goes on with that run")
	}
}

func (c *conversation) stop(ctx context.Context, _ string) error {
	if !c.running {
		return errors.New("nothing is running")
	}
	c.waits, c.activity = nil, "stopping"
	return c.Session.Stop(ctx)
}

func (c *conversation) exit(context.Context, string) error { return errExit }
