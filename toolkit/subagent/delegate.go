package subagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

const (
	// haltTimeout is how long a stopped child has to end. A cancelled call has two seconds to return.
	haltTimeout = 1500 * time.Millisecond
	// closeTimeout is how long after its child a parent may close, and still resume the call.
	closeTimeout = 30 * time.Second
	// storePause is how soon a child is looked at again after its store has failed.
	storePause = time.Second
)

// errStore matches a failure of the store, after which a child goes on by itself.
var errStore = &heddle.Error{Code: heddle.CodeStore}

// delegate runs a call's child session to its end or its next wait. Everything is
// named after the call's key, so entering again picks up where the child is.
func (t *team) delegate(ctx context.Context, child Child, call *tool.Call, text string) (tool.Result, error) {
	if strings.TrimSpace(text) == "" {
		return tool.Result{}, errors.New("the task is empty")
	}
	session, err := t.open(ctx, child, call)
	if err != nil {
		return tool.Result{}, t.cannotGoOn(ctx, err) // a failure of the store parks the run, which then calls again
	}
	result, err := follow(ctx, session, call, text)
	for result.Phase != heddle.PhaseTerminal && errors.Is(err, errStore) && t.pause(ctx) {
		result, err = follow(ctx, session, call, text)
	}
	switch {
	case result.Phase == heddle.PhaseWaiting:
		pending := result.Pending[0] // the others follow, one at a time
		return tool.Result{}, &tool.Suspension{Relay: &pending, Payload: pending.Payload, Usage: usageOf(result)}
	case result.Phase == heddle.PhaseTerminal:
		return outcome(result), nil
	case tool.EndsRun(context.Cause(ctx)):
		used, err := halt(context.WithoutCancel(ctx), session)
		return failure("The sub-agent was stopped. What it had done until then stays done.", used), err
	default:
		return tool.Result{}, t.cannotGoOn(ctx, err)
	}
}

// pause waits for storePause, and reports false if the call or the parent ends first.
func (t *team) pause(ctx context.Context) bool {
	select {
	case <-time.After(storePause):
		return true
	case <-t.parent.Closing():
	case <-ctx.Done():
	}
	return false
}

// cannotGoOn returns a call's error. A child that has closed usually means a
// shutdown, and the call stays resumable only if it fails once the parent is closing too.
func (t *team) cannotGoOn(ctx context.Context, err error) error {
	if errors.Is(err, heddle.ErrClosed) {
		select {
		case <-t.parent.Closing():
		case <-ctx.Done():
		case <-time.After(closeTimeout):
		}
	}
	return fmt.Errorf("the sub-agent cannot go on: %w", err)
}

func (t *team) open(ctx context.Context, child Child, call *tool.Call) (*heddle.Session, error) {
	id, sessions := "sub_"+call.Key, child.Agent.Sessions()
	if session, err := sessions.Get(ctx, id); !errors.Is(err, heddle.ErrNotFound) {
		return session, err
	}
	err := t.tasks.OwnedBy(call.SessionID).Put(ctx, call.RunID+"/"+call.Key, task{call.SessionID, call.RunID, child.Name, id})
	if err != nil {
		return nil, err
	}
	return sessions.Create(ctx, heddle.SessionOptions{ID: id, Parent: heddle.SessionRef{AgentID: call.AgentID, SessionID: call.SessionID}})
}

// follow starts or finds the child's run, passes the call's answer down, and waits.
func follow(ctx context.Context, session *heddle.Session, call *tool.Call, text string) (heddle.Result, error) {
	run, err := session.Prompt(ctx, heddle.Prompt{Text: text, IdempotencyKey: call.Key})
	if err != nil {
		return heddle.Result{}, err
	}
	var refused *heddle.Error
	if call.Answer != nil {
		// A wait that is gone has expired, or took this answer before a crash.
		if _, err := session.Answer(ctx, call.RelayedID, *call.Answer); errors.Is(err, errStore) || err != nil && !errors.As(err, &refused) {
			return heddle.Result{}, err
		}
	}
	result, err := run.Wait(ctx)
	if refused != nil && refused.Code == heddle.CodeInvalid && len(result.Pending) > 0 {
		again := &result.Pending[0]
		again.Prompt = strings.TrimSpace(refused.Message + "\n\n" + again.Prompt)
	}
	return result, err
}

// halt stops a child, gives it a moment to end, and returns what it has used.
func halt(ctx context.Context, session *heddle.Session) (model.Usage, error) {
	if err := session.Stop(ctx); err != nil {
		return model.Usage{}, err
	}
	patience, cancel := context.WithTimeout(ctx, haltTimeout)
	defer cancel()
	if run, err := session.Resume(patience); err == nil {
		_, _ = run.Wait(patience) // the stop is stored, so the child ends in any case
	}
	info, err := session.Info(ctx)
	return info.Usage.Add(info.CompactionUsage), err
}

func outcome(result heddle.Result) tool.Result {
	if result.Error == nil {
		answer := tool.Text(cmp.Or(result.Text, "[The sub-agent finished without an answer.]"))
		answer.Usage = usageOf(result)
		return answer
	}
	text := fmt.Sprintf("The sub-agent did not finish (%s): %s", result.StopReason, result.Error.Message)
	if result.Text != "" {
		text += "\n\nIts last words: " + result.Text
	}
	return failure(text, usageOf(result))
}

func failure(text string, used model.Usage) tool.Result {
	result := tool.Text(text)
	result.IsError, result.Usage = true, used
	return result
}

func usageOf(result heddle.Result) model.Usage { return result.Usage.Add(result.CompactionUsage) }
