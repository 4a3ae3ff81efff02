package service

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/server/auth"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// show returns a result as the caller is to see it.
func (a *Access) show(out any) (any, error) {
	if !a.isUser() {
		return out, nil
	}
	v := view{a}
	switch out := out.(type) {
	case api.None, api.Agent, api.Page[api.Agent]:
		return out, nil
	case api.Started:
		out.Rewound = v.rewound(out.Rewound)
		return out, nil
	case heddle.Rewound:
		return *v.rewound(&out), nil
	case api.Page[heddle.Branch]:
		out.Items = shown(out.Items, always(v.branch))
		return out, nil
	case heddle.SessionInfo:
		return v.info(out), nil
	case heddle.SessionPage:
		return heddle.SessionPage{Items: shown(out.Items, always(v.summary)), NextCursor: out.NextCursor}, nil
	case api.Page[heddle.BackgroundCall]:
		return out, nil
	case state.State:
		return v.state(out), nil
	case api.Result:
		result := api.ResultOf(v.result(out.Local()))
		result.Rewound = v.rewound(out.Rewound)
		return result, nil
	case api.Page[heddle.Message]:
		out.Items = shown(out.Items, v.message)
		return out, nil
	case api.Page[api.Event]:
		out.Items = shown(out.Items, func(wire api.Event) (api.Event, bool) {
			e, visible := v.event(wire.Local())
			return api.EventOf(e), visible
		})
		return out, nil
	default:
		return nil, fmt.Errorf("a %T has no form for users", out)
	}
}

// ShowInfo returns a session's description as the caller is to see it.
func (a *Access) ShowInfo(info heddle.SessionInfo) heddle.SessionInfo {
	if !a.isUser() {
		return info
	}
	return view{a}.info(info)
}

// ShowResult returns a run's result as the caller is to see it.
func (a *Access) ShowResult(result heddle.Result) heddle.Result {
	if !a.isUser() {
		return result
	}
	return view{a}.result(result)
}

// ShowEvents returns the events as the caller is to see them, until ctx ends.
func (a *Access) ShowEvents(ctx context.Context, events Events) Events {
	return func(yield func(heddle.Event, error) bool) {
		for e, err := range events {
			if err == nil {
				err = a.CheckExpiry() // a reader with a backlog may never wait on ctx
			}
			if err != nil {
				yield(heddle.Event{}, a.Failure(ctx, err))
				return
			}
			visible := true
			if a.isUser() {
				e, visible = view{a}.event(e)
			}
			if visible && !yield(e, nil) {
				return
			}
		}
	}
}

// view makes the forms that a user sees. Each names the fields that it keeps, so
// a field or a type of event that is added later is hidden until it is named here.
type view struct{ access *Access }

func (v view) open() *auth.Users { return &v.access.gate.open }

func (v view) event(e heddle.Event) (_ heddle.Event, visible bool) {
	out := heddle.Event{Type: e.Type, Seq: e.Seq, At: e.At, RunID: e.RunID, Background: e.Background, Agent: e.Agent}
	switch e.Type {
	case heddle.EventCreated, heddle.EventDiscarded, heddle.EventRunRetried, heddle.EventReset,
		heddle.EventCompactionStarted, heddle.EventCompactionCompleted, heddle.EventCompactionFailed:
	case heddle.EventText, heddle.EventReasoning, heddle.EventRenamed:
		out.Text = e.Text
	case heddle.EventRewound:
		out.State, out.Rewound = new(v.state(*e.State)), v.rewound(e.Rewound)
	case heddle.EventRunStarted:
		out.State = new(v.state(*e.State))
	case heddle.EventInput, heddle.EventReply:
		if e.Message != nil {
			message, visible := v.message(*e.Message)
			if !visible {
				return heddle.Event{}, false
			}
			out.Message, out.Changes = &message, v.changes(e.Changes)
		}
	case heddle.EventStep:
		out.Step = &heddle.Step{Index: e.Step.Index, RunID: e.Step.RunID, At: e.Step.At, Agent: e.Step.Agent, Usage: e.Step.Usage}
	case heddle.EventCalled, heddle.EventCallStarted, heddle.EventCallEnded, heddle.EventCallUndone, heddle.EventCallPaused, heddle.EventCallCancelled:
		out.Call, out.Changes = v.call(e.RunID, e.Call), v.changes(e.Changes)
	case heddle.EventSignal:
		if !listed(v.open().Signals, e.Text) {
			return heddle.Event{}, false
		}
		out.Text, out.Answer = e.Text, &tool.Answer{Result: e.Answer.Result, By: e.Answer.By}
	case heddle.EventCallWaiting:
		out.Pending = new(v.pending(e.RunID, *e.Pending))
	case heddle.EventAnswered:
		out.Pending, out.Answer = new(v.pending(e.RunID, *e.Pending)), &tool.Answer{Decision: e.Answer.Decision}
		if v.access.MayAnswer(*e.Pending) {
			out.Answer.Result, out.Answer.Error, out.Answer.By = e.Answer.Result, e.Answer.Error, e.Answer.By
		}
	case heddle.EventHandedOff: // the host's reason is the operator's, and the model's is in its call
		out.HandedOff = &heddle.HandedOff{From: e.HandedOff.From, To: e.HandedOff.To, By: e.HandedOff.By}
	case heddle.EventMerged:
		out.Changes = v.changes(e.Changes)
	case heddle.EventRunWaiting, heddle.EventRunEnded:
		out.Result = new(v.result(*e.Result))
	case heddle.EventRetrying, heddle.EventRunParked:
		out.Delay = showDelay(e.Delay)
	default:
		return heddle.Event{}, false
	}
	return out, true
}

func (v view) message(m heddle.Message) (_ heddle.Message, visible bool) {
	if m.Origin == heddle.OriginCall { // its text is the result, which call_ended has in the user's form
		m.Parts = nil
	} else if m.Role == model.RoleUser && m.Origin != heddle.OriginPrompt {
		return heddle.Message{}, false
	}
	parts := shown(m.Parts, always(func(p model.Part) model.Part {
		return model.Part{Kind: p.Kind, Text: p.Text, Image: p.Image, Call: p.Call, Result: v.toolResult(p.Result)}
	}))
	return heddle.Message{
		Index: m.Index, Message: model.Message{Role: m.Role, Parts: parts}, Origin: m.Origin, Agent: m.Agent, Stopped: m.Stopped, RunID: m.RunID, At: m.At,
		IdempotencyKey: m.IdempotencyKey,
	}, true
}

// quotingTools give back the background, or instructions of the operator's.
var quotingTools = []string{"context_search", "context_read", "skill_load"}

func (v view) hidesResults(name string) bool {
	return slices.Contains(quotingTools, name) || listed(v.open().HideResults, name)
}

// hidesWorkflow reports whether a run is a workflow that only the operator can start.
// Its arguments and its result are no part of the conversation.
func (v view) hidesWorkflow(run, name string) bool {
	return event.IsWorkflow(run) && !listed(v.open().Workflows, name)
}

func (v view) toolResult(r *model.ToolResult) *model.ToolResult {
	if r != nil && v.hidesResults(r.Name) {
		return withoutContent(r)
	}
	return r
}

func withoutContent(r *model.ToolResult) *model.ToolResult {
	return &model.ToolResult{CallID: r.CallID, Name: r.Name, IsError: r.IsError}
}

func (v view) call(run string, c *heddle.Call) *heddle.Call {
	out := &heddle.Call{ID: c.ID, Name: c.Name, OutcomeUnknown: c.OutcomeUnknown, Detached: c.Detached}
	if !v.hidesWorkflow(run, c.Name) {
		out.Arguments, out.Result = c.Arguments, v.toolResult(c.Result)
	} else if c.Result != nil {
		out.Result = withoutContent(c.Result)
	}
	return out
}

func (v view) waits(run string, all []tool.Pending) []tool.Pending {
	return shown(all, func(p tool.Pending) (tool.Pending, bool) { return v.pending(run, p), true })
}

// pending leaves what is said to whoever answers a wait to them alone.
func (v view) pending(run string, p tool.Pending) tool.Pending {
	out := tool.Pending{ID: p.ID, Kind: p.Kind, Tool: p.Tool, Arguments: p.Arguments, CallID: p.CallID, Background: p.Background, ExpiresAt: p.ExpiresAt}
	if v.access.MayAnswer(p) {
		out.Key, out.Prompt, out.Payload, out.Name = p.Key, p.Prompt, p.Payload, p.Name
	} else if p.RelayedID != "" || p.Background == "" && v.hidesWorkflow(run, p.Tool) { // the call is in no message of this session
		out.Arguments = json.RawMessage("{}")
	}
	return out
}

func (v view) result(r heddle.Result) heddle.Result {
	out := heddle.Result{
		SessionID: r.SessionID, RunID: r.RunID, Phase: r.Phase, StopReason: r.StopReason, Workflow: r.Workflow, Text: r.Text, Output: r.Output,
		State: v.state(r.State), Conflicts: []string{}, Pending: v.waits(r.RunID, r.Pending),
		Agent: r.Agent, Steps: r.Steps, Usage: r.Usage, Parked: showDelay(r.Parked), Error: showError(r.Error),
	}
	if v.hidesWorkflow(r.RunID, r.Workflow) || r.Workflow != "" && v.hidesResults(r.Workflow) {
		out.Text, out.Output = "", nil
	} else if r.Error != nil && r.Error.Code == heddle.CodeToolFailed { // whose message is the tool's result
		out.Error = r.Error
	}
	return out
}

func (v view) info(i heddle.SessionInfo) heddle.SessionInfo {
	return heddle.SessionInfo{
		SessionSummary: v.summary(i.SessionSummary), Model: i.Model, Messages: i.Messages, Steps: i.Steps, State: v.state(i.State),
		Pending: v.waits(i.RunID, i.Pending), Background: i.Background, Retryable: i.Retryable, ActiveAgent: i.ActiveAgent, Usage: i.Usage,
		ForkedFrom: i.ForkedFrom, InheritedUsage: i.InheritedUsage,
	}
}

func (v view) summary(s heddle.SessionSummary) heddle.SessionSummary {
	meta := maps.Clone(s.Meta)
	maps.DeleteFunc(meta, func(key, _ string) bool { return key != metaUser && key != metaTenant && !listed(v.open().Meta, key) })
	return heddle.SessionSummary{
		ID: s.ID, Title: s.Title, Meta: meta, Phase: s.Phase, RunID: s.RunID, StopReason: s.StopReason, ParkedUntil: s.ParkedUntil,
		BackgroundCalls: s.BackgroundCalls, Archived: s.Archived, CreatedAt: s.CreatedAt, UpdatedAt: s.UpdatedAt, Seq: s.Seq,
	}
}

func (v view) seesState(key string) bool {
	return listed(v.open().State, key) || listed(v.open().ReadState, key)
}

func (v view) state(s state.State) state.State { return keepKeys(s, v.seesState) }

func (v view) changes(all []state.Change) []state.Change {
	return shown(all, func(c state.Change) (state.Change, bool) { return c, v.seesState(c.Key) })
}

func keepKeys(s state.State, keep func(key string) bool) state.State {
	var deletions []state.Change
	for key := range s.All() {
		if !keep(key) {
			deletions = append(deletions, state.Change{Key: key, Op: state.OpDelete})
		}
	}
	kept, _ := s.Replay(deletions) // a deletion cannot fail
	return kept
}

// plainCodes are those whose messages are Heddle's own. Any other may quote a
// provider or a hook, and so name servers, plugins and prompts.
var plainCodes = []heddle.Code{
	heddle.CodeCancelled, heddle.CodeStepLimit, heddle.CodeTokenLimit, heddle.CodeTimeLimit, heddle.CodeHandoffLimit, heddle.CodeOutputLimit, heddle.CodeInvalidOutput,
}

func showError(err *heddle.Error) *heddle.Error {
	if err == nil || slices.Contains(plainCodes, err.Code) {
		return err
	}
	return &heddle.Error{Code: err.Code, Message: fmt.Sprintf("the agent could not go on (%s): its operator can see the cause", err.Code)}
}

func showDelay(d *heddle.Delay) *heddle.Delay {
	if d == nil {
		return nil
	}
	return &heddle.Delay{Code: d.Code, Message: "the agent will try again", Attempt: d.Attempt, Until: d.Until}
}

// shown returns the forms of the items that are visible. It is never nil.
func shown[T any](items []T, form func(T) (_ T, visible bool)) []T {
	forms := make([]T, 0, len(items))
	for _, item := range items {
		if f, visible := form(item); visible {
			forms = append(forms, f)
		}
	}
	return forms
}

func always[T any](form func(T) T) func(T) (T, bool) {
	return func(item T) (T, bool) { return form(item), true }
}
