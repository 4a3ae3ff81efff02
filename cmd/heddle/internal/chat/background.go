package chat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/tool"
)

// BackgroundIsBusy reports whether a background call goes on with no answer, or its result is about to start a run.
func BackgroundIsBusy(info heddle.SessionInfo) bool {
	uncancelled := 0
	for _, call := range info.Background {
		switch call.Status {
		case "cancelled":
			continue
		case "ended":
			if info.Phase == heddle.PhaseTerminal {
				return true
			}
		case "waiting":
			if wait, found := waitOf(info, call.ID); !found || event.IsDue(wait.ExpiresAt) {
				return true
			}
		default:
			return true
		}
		uncancelled++
	}
	return info.BackgroundCalls > uncancelled // one has yet to stop
}

// waitOf returns the first wait of a background call that takes an answer.
func waitOf(info heddle.SessionInfo, handle string) (tool.Pending, bool) {
	i := slices.IndexFunc(info.Pending, func(p tool.Pending) bool { return p.Background == handle && p.Kind != tool.WaitTimer })
	if i < 0 {
		return tool.Pending{}, false
	}
	return info.Pending[i], true
}

// showBackgroundWait shows a wait that takes no plain line, since the conversation goes on beside it.
func (c *conversation) showBackgroundWait(wait tool.Pending) {
	if wait.Background == "" || wait.Kind == tool.WaitTimer {
		return
	}
	answer := "TEXT"
	if wait.Kind == tool.WaitApproval {
		answer = "y, a or n"
	}
	c.printer.Wait(wait)
	c.printer.Note(fmt.Sprintf("/answer %s %s · /cancel %[1]s", wait.Background, answer))
}

func (c *conversation) listBackground(ctx context.Context, _ string) error {
	info, err := c.Session.Info(ctx)
	if err == nil && len(info.Background) == 0 {
		c.say("No call is in the background.")
	}
	for _, call := range info.Background {
		c.say(fmt.Sprintf("%s %s: %s", call.ID, call.Status, display.Call(call.Tool, call.Arguments)))
	}
	return err
}

func (c *conversation) answerBackground(ctx context.Context, arguments string) error {
	handle, line, _ := strings.Cut(arguments, " ")
	if line = strings.TrimSpace(line); line == "" {
		return errors.New("give a background call and its answer, as in /answer bg_1 y")
	}
	info, err := c.Session.Info(ctx)
	if err != nil {
		return err
	}
	wait, found := waitOf(info, handle)
	if !found {
		return fmt.Errorf("no background call %q waits for an answer; /background lists them", handle)
	}
	answer, err := parseAnswer(wait, line)
	if err != nil {
		return err
	}
	c.mayContinue = !c.running
	return c.send(ctx, wait, answer)
}

func (c *conversation) cancelBackground(ctx context.Context, handle string) error {
	if handle == "" {
		return errors.New("name a background call, as in /cancel bg_1")
	}
	c.mayContinue = !c.running
	return c.Session.CancelBackground(ctx, handle)
}
