package heddle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/batch"
	"github.com/heddle/heddle/internal/clip"
	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// decide gives an open call a result, a wait or a start, and reports whether it
// is to run. The same rules serve a new call and one that a crash left open.
func (w *worker) decide(ctx context.Context, next readyCall) (runs bool) {
	call := next.Call
	t := w.toolbox.callable[call.Name]
	switch {
	case call.Problem != "":
		w.refuse(call, call.Problem)
	case call.Started && (!call.Idempotent || t == nil || !t.Idempotent):
		w.endUnknown(call, "The process ended while the call was running.", true)
	case w.useAnswer(ctx, call):
	case t == nil:
		w.refuse(call, w.toolbox.missing(call.Name))
	default:
		return w.authorise(ctx, call, next.view(), t)
	}
	return false
}

// useAnswer ends a call whose answer is its result: a rejection, or the outcome of an external tool.
func (w *worker) useAnswer(ctx context.Context, call *fold.Call) (ended bool) {
	answer := call.Answer
	switch {
	case answer == nil || call.Suspended():
		return false
	case answer.Decision == tool.Reject:
		w.refuse(call, "The call was rejected: "+cmp.Or(answer.Error, "no reason was given"))
	case call.Wait.Pending.Kind != tool.WaitExternal:
		return false
	case answer.Error != "":
		w.end(ctx, call, batch.Outcome{Err: errors.New(answer.Error)})
	default:
		w.end(ctx, call, batch.Outcome{Result: tool.Text(answer.Text()), Writes: answer.Writes})
	}
	return true
}

// authorise checks a call's arguments and asks the policies, also when it has been approved.
func (w *worker) authorise(ctx context.Context, call *fold.Call, view *tool.Call, t *batch.Tool) (runs bool) {
	if err := t.Schema.Validate([]byte(call.Arguments)); err != nil {
		w.refuse(call, "Invalid arguments: "+err.Error())
		return false
	}
	permission, err := tool.Strictest(w.agent.policy(t.Policy), w.inheritedPolicy)(ctx, view)
	switch {
	case ctx.Err() != nil: // an interrupted policy has not answered
	case err != nil:
		w.refuse(call, "The call was denied: "+err.Error())
	case permission == tool.Deny:
		w.refuse(call, "The call was denied by policy.")
	case permission == tool.Confirm && !call.Approved && !slices.Contains(w.fold.Approved, call.Fingerprint()):
		pending := tool.Pending{Kind: tool.WaitApproval}
		if t.Preview != nil {
			pending.Prompt, _ = safely.Get(w.agent.log, "a preview", func() (string, error) { return t.Preview(ctx, view), nil })
		}
		w.wait(call, pending, false)
	case t.Run == nil:
		w.wait(call, tool.Pending{Kind: tool.WaitExternal}, false)
	default:
		w.add(event.Event{CallStarted: &event.CallStarted{Call: call.Index, ID: call.ID, Name: call.Name, Idempotent: t.Idempotent}})
		return true
	}
	return false
}

// policy joins the agent's policy, a tool's own and the plugins' guards.
func (a *Agent) policy(own tool.Policy) tool.Policy {
	return func(ctx context.Context, call *tool.Call) (tool.Permission, error) {
		permission, err := safely.Get(a.log, "the policy", func() (tool.Permission, error) {
			return tool.Strictest(a.opts.Policy, own)(ctx, call)
		})
		if err == nil && permission != tool.Deny {
			err = plugin.ToolCall.Run(ctx, a.registry, call)
		}
		return permission, err
	}
}

func (w *worker) suspend(ctx context.Context, call *fold.Call, s *tool.Suspension) {
	pending := tool.Pending{Kind: tool.WaitQuestion, Prompt: s.Prompt, Payload: slices.Clone(s.Payload), Usage: s.Usage}
	if r := s.Relay; r != nil {
		pending.Kind, pending.Tool, pending.Arguments, pending.Key = r.Kind, r.Tool, r.Arguments, r.Key
		pending.Prompt, pending.ExpiresAt, pending.RelayedID = cmp.Or(s.Prompt, r.Prompt), r.ExpiresAt, r.ID
	}
	for _, value := range [...]json.RawMessage{pending.Payload, pending.Arguments} {
		if value != nil && jsonx.Check(value) != nil {
			w.end(ctx, call, batch.Outcome{Err: errors.New("the tool suspended with a payload that is not JSON")})
			return
		}
	}
	w.wait(call, pending, true)
}

// wait fills in what pending lacks from the call, and records it.
func (w *worker) wait(call *fold.Call, pending tool.Pending, suspended bool) {
	pending.ID, pending.CallID, pending.Prompt = newID("w_")[:12], call.ID, clip.Clean(pending.Prompt)
	if pending.Tool == "" {
		pending.Tool, pending.Arguments, pending.Key = call.Name, json.RawMessage(call.Arguments), call.Key
	}
	if limit := w.agent.opts.Limits.WaitTimeout; limit > 0 && (pending.ExpiresAt.IsZero() || time.Until(pending.ExpiresAt) > limit) {
		pending.ExpiresAt = now().Add(limit)
	}
	w.add(event.Event{CallWaiting: &event.CallWaiting{Call: call.Index, Pending: pending, Suspended: suspended}})
}

func (w *worker) orderOf(call *fold.Call) (serial bool, resource string) {
	t := w.toolbox.callable[call.Name]
	if t == nil || call.Problem != "" {
		return false, ""
	}
	if t.Resource == nil {
		return t.Serial, ""
	}
	resource, err := safely.Get(w.agent.log, fmt.Sprintf("the resource of %s", call.Name), func() (string, error) {
		return t.Resource(json.RawMessage(call.Arguments)), nil
	})
	return t.Serial || err != nil, resource
}

// callView returns a maker of what user code sees of a call. It does not touch
// the fold, so it can be used from the call's own goroutine.
func (w *worker) callView(call *fold.Call) func() *tool.Call {
	c, id, run, step := *call, w.id, w.fold.Run.ID, w.fold.Steps-1
	meta, env := w.fold.Created.Meta, w.view.env
	snapshot, _ := w.fold.State.SetMany(map[string]any{state.KeyConversationID: id.Session, state.KeyCallID: c.ID}) // strings encode
	return func() *tool.Call {
		view := &tool.Call{
			ID: c.ID, Key: c.Key, Name: c.Name, Arguments: json.RawMessage(c.Arguments),
			AgentID: id.Agent, SessionID: id.Session, RunID: run, Step: step,
			Meta: maps.Clone(meta), Env: maps.Clone(env), State: snapshot,
		}
		if r := c.Reentry; r != nil {
			view.Answer, view.Payload, view.RelayedID = new(r.Answer), slices.Clone(r.Pending.Payload), r.Pending.RelayedID
			view.Answer.Result = slices.Clone(r.Answer.Result)
		}
		return view
	}
}
