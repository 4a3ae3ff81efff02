package subagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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

// errHalted is the error of a child that was stopped with its call.
var errHalted = &heddle.Error{Message: "The sub-agent was stopped. What it had done until then stays done."}

// assignment is a task on its way to a child. Everything is named after its key,
// so entering the call again picks up where the child is.
type assignment struct {
	child Child
	call  *tool.Call
	key   string
	// prompt starts or finds the child's run, and waits for it.
	prompt func(context.Context, *heddle.Session) (heddle.Result, error)
	// answer, if set, is passed down to the child's wait with the id relayed.
	answer  *tool.Answer
	relayed string
}

// delegate is a child's tool.
func (t *team) delegate(ctx context.Context, child Child, call *tool.Call, text string) (tool.Result, error) {
	if strings.TrimSpace(text) == "" {
		return tool.Result{}, errors.New("the task is empty")
	}
	result, err := t.advance(ctx, assignment{
		child: child, call: call, key: call.Key, answer: call.Answer, relayed: call.RelayedID,
		prompt: func(ctx context.Context, session *heddle.Session) (heddle.Result, error) {
			return promptAndWait(ctx, session, heddle.Prompt{Text: text, IdempotencyKey: call.Key})
		},
	})
	switch {
	case err != nil:
		return tool.Result{}, err
	case result.Phase == heddle.PhaseWaiting:
		return tool.Result{}, relay(nextWait(result), usageOf(result))
	case result.Error != nil:
		failed := tool.Text(failure(result))
		failed.IsError, failed.Usage = true, usageOf(result)
		return failed, nil
	default:
		answer := tool.Text(cmp.Or(result.Text, "[The sub-agent finished without an answer.]"))
		answer.Usage = usageOf(result)
		return answer, nil
	}
}

// advance runs a child session to its end or its next wait. If the call is stopped, so is the child.
func (t *team) advance(ctx context.Context, a assignment) (heddle.Result, error) {
	session, err := t.open(ctx, a)
	if err != nil {
		return heddle.Result{}, t.cannotGoOn(ctx, err) // a failure of the store parks the run, which then calls again
	}
	result, err := follow(ctx, session, a)
	for result.Phase != heddle.PhaseTerminal && errors.Is(err, errStore) && t.pause(ctx) {
		result, err = follow(ctx, session, a)
	}
	switch {
	case result.Phase == heddle.PhaseWaiting, result.Phase == heddle.PhaseTerminal:
		return result, nil
	case tool.EndsRun(context.Cause(ctx)):
		used, err := halt(context.WithoutCancel(ctx), session)
		return heddle.Result{Phase: heddle.PhaseTerminal, StopReason: heddle.StopCancelled, Usage: used, Error: errHalted}, err
	default:
		return heddle.Result{}, t.cannotGoOn(ctx, err)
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

func (t *team) open(ctx context.Context, a assignment) (*heddle.Session, error) {
	id, sessions, call := "sub_"+a.key, a.child.Agent.Sessions(), a.call
	if session, err := sessions.Get(ctx, id); !errors.Is(err, heddle.ErrNotFound) {
		return session, err
	}
	err := t.tasks.OwnedBy(call.SessionID).Put(ctx, call.RunID+"/"+a.key, task{call.SessionID, call.RunID, call.ID, a.child.Name, id})
	if err != nil {
		return nil, err
	}
	return sessions.Create(ctx, heddle.SessionOptions{ID: id, Parent: heddle.SessionRef{AgentID: call.AgentID, SessionID: call.SessionID}})
}

// follow passes the answer down, if there is one, and waits for the child.
func follow(ctx context.Context, session *heddle.Session, a assignment) (heddle.Result, error) {
	var refused *heddle.Error
	if a.answer != nil {
		answer := *a.answer
		answer.Claim = "" // it was on the parent's wait
		// A wait that is gone has expired, or took this answer before a crash.
		if _, err := session.Answer(ctx, a.relayed, answer); errors.Is(err, errStore) || errors.Is(err, heddle.ErrClosed) || err != nil && !errors.As(err, &refused) {
			return heddle.Result{}, err
		}
	}
	result, err := a.prompt(ctx, session)
	if refused != nil && refused.Code == heddle.CodeInvalid {
		for i, again := range result.Pending {
			if again.ID == a.relayed {
				result.Pending[i].Prompt = strings.TrimSpace(refused.Message + "\n\n" + again.Prompt)
			}
		}
	}
	return result, err
}

func promptAndWait(ctx context.Context, session *heddle.Session, prompt heddle.Prompt) (heddle.Result, error) {
	run, err := session.Prompt(ctx, prompt)
	if err != nil {
		return heddle.Result{}, err
	}
	return run.Wait(ctx)
}

// nextWait picks the wait to relay. The others follow, one at a time. A timer needs no
// answer, and a signal comes last, since the parent keeps one that is early.
func nextWait(waiting heddle.Result) tool.Pending {
	rank := map[tool.WaitKind]int{tool.WaitSignal: 1, tool.WaitTimer: 2}
	return slices.MinFunc(waiting.Pending, func(a, b tool.Pending) int { return rank[a.Kind] - rank[b.Kind] })
}

func relay(pending tool.Pending, used model.Usage) *tool.Suspension {
	return &tool.Suspension{Relay: &pending, Payload: pending.Payload, Usage: used}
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

// failure says why a child did not complete.
func failure(result heddle.Result) string {
	if result.Error == errHalted {
		return errHalted.Message
	}
	text := fmt.Sprintf("The sub-agent did not finish (%s): %s", result.StopReason, result.Error.Message)
	if result.Text != "" {
		text += "\n\nIts last words: " + result.Text
	}
	return text
}

func usageOf(result heddle.Result) model.Usage { return result.Usage.Add(result.CompactionUsage) }
