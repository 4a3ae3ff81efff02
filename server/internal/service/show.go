package service

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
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
	case api.None, api.Agent, api.Started:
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
		return api.ResultOf(v.result(out.Local())), nil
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
	out := heddle.Event{Type: e.Type, Seq: e.Seq, At: e.At, RunID: e.RunID}
	switch e.Type {
	case heddle.EventCreated, heddle.EventDiscarded, heddle.EventRunRetried, heddle.EventReset,
		heddle.EventCompactionStarted, heddle.EventCompactionCompleted, heddle.EventCompactionFailed:
	case heddle.EventText, heddle.EventReasoning:
		out.Text = e.Text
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
		out.Step = &heddle.Step{Index: e.Step.Index, RunID: e.Step.RunID, At: e.Step.At, Usage: e.Step.Usage}
	case heddle.EventCallStarted, heddle.EventCallEnded, heddle.EventCallUndone:
		out.Call = &heddle.Call{ID: e.Call.ID, Name: e.Call.Name, Result: v.toolResult(e.Call.Result), OutcomeUnknown: e.Call.OutcomeUnknown}
	case heddle.EventCallWaiting:
		out.Pending = new(v.pending(*e.Pending))
	case heddle.EventAnswered:
		out.Pending, out.Answer = new(v.pending(*e.Pending)), &tool.Answer{Decision: e.Answer.Decision}
		if v.access.MayAnswer(*e.Pending) {
			out.Answer.Result, out.Answer.Error, out.Answer.By = e.Answer.Result, e.Answer.Error, e.Answer.By
		}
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
	if m.Role == model.RoleUser && m.Origin != heddle.OriginPrompt {
		return heddle.Message{}, false
	}
	parts := shown(m.Parts, always(func(p model.Part) model.Part {
		return model.Part{Kind: p.Kind, Text: p.Text, Image: p.Image, Call: p.Call, Result: v.toolResult(p.Result)}
	}))
	return heddle.Message{
		Index: m.Index, Message: model.Message{Role: m.Role, Parts: parts}, Origin: m.Origin, Stopped: m.Stopped, RunID: m.RunID, At: m.At,
	}, true
}

// quotingTools give back the background, or instructions of the operator's.
var quotingTools = []string{"context_search", "context_read", "skill_load"}

func (v view) toolResult(r *model.ToolResult) *model.ToolResult {
	if r != nil && (slices.Contains(quotingTools, r.Name) || listed(v.open().HideResults, r.Name)) {
		return &model.ToolResult{CallID: r.CallID, Name: r.Name, IsError: r.IsError}
	}
	return r
}

// pending leaves what is said to whoever answers a wait to them alone.
func (v view) pending(p tool.Pending) tool.Pending {
	out := tool.Pending{ID: p.ID, Kind: p.Kind, Tool: p.Tool, Arguments: p.Arguments, CallID: p.CallID, ExpiresAt: p.ExpiresAt}
	if v.access.MayAnswer(p) {
		out.Key, out.Prompt, out.Payload = p.Key, p.Prompt, p.Payload
	} else if p.RelayedID != "" { // a sub-agent's call, which is in no message of this session
		out.Arguments = json.RawMessage("{}")
	}
	return out
}

func (v view) result(r heddle.Result) heddle.Result {
	return heddle.Result{
		SessionID: r.SessionID, RunID: r.RunID, Phase: r.Phase, StopReason: r.StopReason, Text: r.Text, Output: r.Output,
		State: v.state(r.State), Conflicts: []string{}, Pending: shown(r.Pending, always(v.pending)),
		Steps: r.Steps, Usage: r.Usage, Parked: showDelay(r.Parked), Error: showError(r.Error),
	}
}

func (v view) info(i heddle.SessionInfo) heddle.SessionInfo {
	return heddle.SessionInfo{
		SessionSummary: v.summary(i.SessionSummary), Messages: i.Messages, Steps: i.Steps, State: v.state(i.State),
		Pending: shown(i.Pending, always(v.pending)), Retryable: i.Retryable, Usage: i.Usage,
	}
}

func (v view) summary(s heddle.SessionSummary) heddle.SessionSummary {
	meta := maps.Clone(s.Meta)
	maps.DeleteFunc(meta, func(key, _ string) bool { return key != metaUser && key != metaTenant && !listed(v.open().Meta, key) })
	return heddle.SessionSummary{
		ID: s.ID, Title: s.Title, Meta: meta, Phase: s.Phase, RunID: s.RunID, StopReason: s.StopReason, ParkedUntil: s.ParkedUntil,
		Archived: s.Archived, CreatedAt: s.CreatedAt, UpdatedAt: s.UpdatedAt, Seq: s.Seq,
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
	heddle.CodeCancelled, heddle.CodeStepLimit, heddle.CodeTokenLimit, heddle.CodeTimeLimit, heddle.CodeOutputLimit, heddle.CodeInvalidOutput,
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
