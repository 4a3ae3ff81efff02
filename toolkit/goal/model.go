package goal

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// roundPrompt is what the model is asked in the goal's latest round.
func roundPrompt(g Goal) string {
	return fmt.Sprintf("[Goal, round %d of at most %d] %s\n\nWork towards this goal. Call goal_report once you have checked that it "+
		"is complete, or if you cannot go on without the user.", g.Rounds, g.MaxRounds, g.Objective)
}

func (k *keeper) show(ctx context.Context, scope window.Scope) ([]window.Contribution, error) {
	r, _, err := k.goals.Get(ctx, scope.SessionID)
	if r.State != Active {
		return nil, err
	}
	text := "The session's standing goal. A new message from the user comes first.\n" + r.Objective
	return []window.Contribution{{Key: name, Text: text}}, nil
}

type report struct {
	State   State  `json:"status" jsonschema:"complete or blocked"`
	Summary string `json:"summary" jsonschema:"what was achieved and how you checked it, or what you need from the user"`
}

func (k *keeper) report(ctx context.Context, call *tool.Call, in report) (string, error) {
	if in.State != Complete && in.State != Blocked {
		return "", fmt.Errorf("the status is %q: use complete or blocked", in.State)
	}
	_, err := k.change(ctx, call.SessionID, func(r *record) error {
		if call.Step < r.FirstStep {
			return errors.New("the goal was set while you were answering: read it in your context before you report on it")
		}
		// The run in which the goal was paused may still finish it, and a repeat of this call changes nothing.
		if r.settled() {
			return fmt.Errorf("the goal is not active: it is %s", r.State)
		}
		r.leave(in.State, strings.TrimSpace(in.Summary))
		r.Trailing = true
		return nil
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("The goal is marked %s. Tell the user where things stand.", in.State), nil
}
