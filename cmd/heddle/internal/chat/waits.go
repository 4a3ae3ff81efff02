package chat

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/tool"
)

const approvalHint = "y approves · a always approves this same call · n [reason] rejects"

func isTimer(wait tool.Pending) bool { return wait.Kind == tool.WaitTimer }

// setWaits keeps those of the run that need an answer, and shows the first if it is new.
func (c *conversation) setWaits(waits []tool.Pending) {
	shown := ""
	if len(c.waits) > 0 {
		shown = c.waits[0].ID
	}
	c.waits = slices.DeleteFunc(slices.Clone(waits), func(wait tool.Pending) bool { return c.answered[wait.ID] || wait.Background != "" || isTimer(wait) })
	if len(c.waits) == 0 || c.waits[0].ID == shown {
		return
	}
	c.printer.Wait(c.waits[0])
	if c.scripted && c.waits[0].Kind == tool.WaitApproval {
		c.printer.Note(approvalHint)
	}
}

// answer gives line to the first wait.
func (c *conversation) answer(ctx context.Context, line string) error {
	wait := c.waits[0]
	answer, err := parseAnswer(wait, line)
	if err != nil {
		return err
	}
	return c.send(ctx, wait, answer)
}

func (c *conversation) send(ctx context.Context, wait tool.Pending, answer tool.Answer) error {
	answer.By = c.User
	if _, err := c.Session.Answer(ctx, wait.ID, answer); err != nil {
		return err
	}
	c.answered[wait.ID] = true
	c.setWaits(c.waits)
	return nil
}

// parseAnswer approves only on a word that stands alone, since the user may have
// been typing something else when the wait came.
func parseAnswer(wait tool.Pending, line string) (tool.Answer, error) {
	if wait.Kind == tool.WaitSignal {
		if !json.Valid([]byte(line)) {
			return tool.Answer{}, errors.New("that was not sent, because a call waits for a signal: enter its value as JSON")
		}
		return tool.Answer{Result: json.RawMessage(line)}, nil
	}
	if wait.Kind != tool.WaitApproval {
		options := display.Options(wait)
		if n, err := strconv.Atoi(line); err == nil && 1 <= n && n <= len(options) && !slices.Contains(options, line) {
			line = options[n-1]
		}
		return tool.TextAnswer(line), nil
	}
	switch strings.ToLower(line) {
	case "y", "yes":
		return tool.Answer{Decision: tool.Approve}, nil
	case "a", "always":
		return tool.Answer{Decision: tool.ApproveAlways}, nil
	}
	word, reason, _ := strings.Cut(line, " ")
	if word = strings.ToLower(strings.TrimRight(word, ",.:")); word == "n" || word == "no" {
		return tool.Answer{Decision: tool.Reject, Error: strings.TrimSpace(reason)}, nil
	}
	return tool.Answer{}, errors.New("that was not sent, because a call waits: " + approvalHint)
}
