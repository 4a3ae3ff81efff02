package heddle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// Workflow is a call of one tool, with no model.
type Workflow struct {
	Tool string
	// Arguments is a JSON object. Without one, it is empty.
	Arguments json.RawMessage
	// State and IdempotencyKey are as in [Prompt].
	State          state.State
	IdempotencyKey string
}

// Call runs a tool as a run of its own, after the runs ahead of it. The policies apply as for the
// model's calls, and the history gets no message. The tool's result is the run's text and, if it is
// JSON, its output. If the result is an error, the run fails with [CodeToolFailed].
func (s *Session) Call(ctx context.Context, workflow Workflow) (*Run, error) {
	if s.agent.isClosing() {
		return nil, ErrClosed
	}
	return s.callUnless(ctx, workflow, func(event.Inbox) bool { return false })
}

// callUnless gives errNothingToSend if the inbox makes the call needless.
func (s *Session) callUnless(ctx context.Context, w Workflow, needless func(event.Inbox) bool) (*Run, error) {
	call, err := s.acceptWorkflow(ctx, w)
	if err != nil {
		return nil, err
	}
	return s.enqueue(ctx, w.IdempotencyKey, func(_ journal.Head, inbox event.Inbox) (*event.Entry, error) {
		if needless(inbox) {
			return nil, errNothingToSend
		}
		return &event.Entry{Format: 2, Run: event.NewID(event.WorkflowPrefix), Prompt: &event.Prompt{Call: call, State: w.State}}, nil
	})
}

// acceptWorkflow checks a workflow against the session's tools and the agent's, and returns its stored form.
func (s *Session) acceptWorkflow(ctx context.Context, w Workflow) (*event.Call, error) {
	var external bool
	err := s.inspect(ctx, func(_ journal.Head, f *fold.Session) {
		external = slices.ContainsFunc(f.Created.External, func(t model.Tool) bool { return t.Name == w.Tool })
	})
	if err != nil {
		return nil, err
	}
	call, err := s.agent.acceptWorkflow(ctx, w, external)
	if err != nil {
		return nil, errorf(CodeInvalid, "%w", err)
	}
	return call, nil
}

// CheckWorkflow is [Agent.CheckPrompt] for [Session.Call] on a session that has no external tools of its own.
func (a *Agent) CheckWorkflow(ctx context.Context, workflow Workflow) error {
	if _, err := a.acceptWorkflow(ctx, workflow, false); err != nil {
		return errorf(CodeInvalid, "%w", err)
	}
	return nil
}

func (a *Agent) acceptWorkflow(ctx context.Context, w Workflow, sessionHasTool bool) (*event.Call, error) {
	if len(w.Arguments) == 0 {
		w.Arguments = json.RawMessage("{}")
	}
	if err := jsonx.Check(w.Arguments); err != nil {
		return nil, fmt.Errorf("the arguments are not JSON: %w", err)
	}
	if !jsonx.IsObject(w.Arguments) {
		return nil, errors.New("the arguments are not a JSON object")
	}
	catalog := a.engine.Config().Catalog
	err := errors.Join(tool.Tool{Name: w.Tool}.Check(), checkKey(w.IdempotencyKey), checkState(w.State))
	if err == nil && !sessionHasTool {
		err = catalog.CheckSubset(ctx, []string{w.Tool})
	}
	if err != nil {
		return nil, err
	}
	if err := catalog.CheckArguments(w.Tool, w.Arguments); err != nil {
		return nil, fmt.Errorf("invalid arguments: %w", err)
	}
	return &event.Call{Name: w.Tool, Arguments: w.Arguments}, nil
}
