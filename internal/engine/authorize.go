package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/internal/tools/batch"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// decide gives an open call a result, a wait or a start, and reports whether it
// is to run. The same rules serve a new call and one that a crash left open.
func (r *runner) decide(ctx context.Context, next readyCall) (runs bool) {
	call := next.Call
	t := r.toolOf(call)
	switch {
	case call.Problem != "":
		r.refuse(call, call.Problem)
	case r.rejected[call] > maxRejections:
		r.endUnknown(call, "The call went on waiting after its waits were rejected.", false)
	case t == nil && (!call.Started || call.Idempotent) && !r.view.tools.has(call.Name) && !isAnswered(call) && r.leaveForLater(r.missingTool(call.Name)):
	case t == nil && len(call.StepAnswers) > 0:
		r.endUnknown(call, fmt.Sprintf("The session no longer has the tool %q, so the call stopped partway.", call.Name), false)
	case call.Started && (!call.Idempotent || t == nil || !t.Idempotent && !t.Durable):
		r.endUnknown(call, "The process ended while the call was running.", true)
	case r.useAnswer(ctx, call):
	case t == nil:
		r.refuse(call, r.view.tools.missing(call.Name))
	case r.refuseTransfer(call):
	default:
		return r.authorize(ctx, call, next.newCall(), t)
	}
	return false
}

// isAnswered reports whether a call's answer is its result, so that it needs no tool.
func isAnswered(call *fold.Call) bool {
	return call.Answer != nil && !call.Suspended() && (call.Answer.Decision == tool.Reject || call.Wait.Pending.Kind == tool.WaitExternal)
}

// useAnswer ends a call whose answer is its result: a rejection, or the outcome of an external tool.
func (r *runner) useAnswer(ctx context.Context, call *fold.Call) (ended bool) {
	answer := call.Answer
	switch {
	case !isAnswered(call):
		return false
	case answer.Decision == tool.Reject && answer.Claim == "" && call.IsClaimed(call.Wait):
		r.endUnknown(call, "A worker had claimed the call when it was given up: "+cmp.Or(answer.Error, "no reason was given")+".", true)
	case answer.Decision == tool.Reject:
		r.refuse(call, "The call was rejected: "+cmp.Or(answer.Error, "no reason was given"))
	case answer.Error != "":
		r.end(ctx, call, batch.Outcome{Err: errors.New(answer.Error)})
	default:
		r.end(ctx, call, batch.Outcome{Result: tool.Text(answer.Text()), Writes: answer.Writes})
	}
	return true
}

// authorize checks a call's arguments and asks the policies, also when it has been approved.
func (r *runner) authorize(ctx context.Context, call *fold.Call, view *tool.Call, t *batch.Tool) (runs bool) {
	if err := t.Schema.Validate([]byte(call.Arguments)); err != nil {
		r.refuse(call, "Invalid arguments: "+err.Error())
		return false
	}
	permission, err := tool.Strictest(r.engine.PolicyWith(r.view.Config, t.Policy), r.askParents)(ctx, view)
	switch {
	case ctx.Err() != nil, r.leaveForLater(err): // the policy has not answered
	case err != nil:
		r.refuse(call, "The call was denied: "+err.Error())
	case permission == tool.Deny:
		r.refuse(call, "The call was denied by policy.")
	case t.Background && r.mayDetach() && call.Wait == nil && !call.Started:
		r.detach(call)
	case permission == tool.Confirm && !call.Approved && !slices.Contains(r.fold.Approved, call.ApprovalKey()):
		pending := tool.Pending{Kind: tool.WaitApproval}
		if t.Preview != nil {
			pending.Prompt, _ = safely.Get(r.engine.Logger, "a preview", func() (string, error) { return t.Preview(ctx, view), nil })
		}
		r.waitOrEnd(ctx, call, &event.CallWaiting{Pending: pending}, 0)
	case t.Run == nil:
		r.waitOrEnd(ctx, call, &event.CallWaiting{Pending: tool.Pending{Kind: tool.WaitExternal, Idempotent: t.Idempotent}}, t.Timeout)
	default:
		r.journal.addFor(call, event.Event{CallStarted: &event.CallStarted{Call: call.Index, ID: call.ID, Name: call.Name, Idempotent: t.Idempotent || t.Durable}})
		return true
	}
	return false
}

// PolicyWith joins the agent's policy, a tool's own and the plugins' guards.
func (e *Engine) PolicyWith(config *Config, own tool.Policy) tool.Policy {
	return func(ctx context.Context, call *tool.Call) (tool.Permission, error) {
		permission, err := safely.Get(e.Logger, "the policy", func() (tool.Permission, error) {
			return tool.Strictest(config.Policy, own)(ctx, call)
		})
		if err == nil && permission != tool.Deny {
			err = plugin.ToolCall.Run(ctx, e.Registry, call)
		}
		return permission, err
	}
}

// askParents is the policy that a child session inherits.
func (r *runner) askParents(ctx context.Context, call *tool.Call) (tool.Permission, error) {
	permission, err := r.host.AskParents(ctx, r.parent, r.fold.Created.Caller, call)
	if err == r.engine.ErrClosed { //nolint:errorlint // a policy's error may wrap another agent's
		r.cancelRun(err) // nobody has judged the call, so it is left for the next process
	}
	return permission, err
}

// resourceCache has what the calls of the open batch work on, by their index. A tool may ask the
// file system for that, so it is asked once, when the serial calls before the call have ended.
type resourceCache []callResource

type callResource struct {
	// call and arguments are what the tool was asked about. An approver may change the arguments.
	call      *fold.Call
	arguments string
	name      string
	failed    bool
}

// orderOf says whether a call must run alone, and what resource it holds.
func (r *runner) orderOf(call *fold.Call) (serial bool, resource string) {
	t := r.view.tools.callable[call.Name]
	if t == nil || call.Problem != "" || r.detached != nil {
		return false, ""
	}
	if t.Resource == nil {
		return t.Serial, ""
	}
	if calls := len(r.fold.Run.Batch); len(*r.resources) != calls {
		*r.resources = make(resourceCache, calls)
	}
	known := &(*r.resources)[call.Index]
	if known.call != call || known.arguments != call.Arguments {
		name, err := safely.Get(r.engine.Logger, "the resource of "+call.Name, func() (string, error) {
			return t.Resource(json.RawMessage(call.Arguments)), nil
		})
		*known = callResource{call: call, arguments: call.Arguments, name: name, failed: err != nil}
	}
	return t.Serial || known.failed, known.name
}

// callMaker returns a function that makes what users' code sees of a call. That
// function does not touch the fold, so the call's own goroutine can use it.
func (r *runner) callMaker(call *fold.Call) func() *tool.Call {
	c, id, run, step, before := *call, r.id, r.fold.RunID(), max(r.fold.Steps-1, 0), r.fold.State
	if d := call.Detached; d != nil {
		run, step, before = d.Run, d.Step, d.State
	}
	meta, env, agent := r.fold.Created.Meta, r.view.Env, r.view.agent
	shared, _ := before.SetMany(map[string]any{state.KeyConversationID: id.Session, state.KeyCallID: c.ID}) // strings encode
	return func() *tool.Call {
		view := &tool.Call{
			ID: c.ID, Key: c.Key, Name: c.Name, Arguments: json.RawMessage(c.Arguments),
			AgentID: id.Agent, Agent: agent, SessionID: id.Session, RunID: run, Step: step,
			Meta: maps.Clone(meta), Env: maps.Clone(env), State: shared,
		}
		if entry := c.Reentry; entry != nil {
			view.Answer, view.Payload, view.RelayedID = new(entry.Answer), slices.Clone(entry.Pending.Payload), entry.Pending.RelayedID
			view.Answer.Result = slices.Clone(entry.Answer.Result)
		}
		return view
	}
}
