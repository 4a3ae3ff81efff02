package heddle

import (
	"time"

	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/budget/readback"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// EventType says what an [Event] is, and so which of its fields are set.
// Later versions may add types: pass over those that you do not know.
type EventType string

// The types of stored event. Each has a sequence number and reaches a reader exactly once.
const (
	EventCreated     EventType = "session_created"
	EventAction      EventType = "action"       // Action
	EventContextSet  EventType = "context_set"  // Contributions
	EventRunStarted  EventType = "run_started"  // State
	EventInput       EventType = "input"        // Message, Changes
	EventDiscarded   EventType = "discarded"    // Text is the reason
	EventStep        EventType = "step"         // Step
	EventReply       EventType = "reply"        // Message, unless the reply was empty
	EventCallStarted EventType = "call_started" // Call
	EventCallWaiting EventType = "call_waiting" // Pending
	EventAnswered    EventType = "answered"     // Pending, Answer
	EventCallEnded   EventType = "call_ended"   // Call
	EventMerged      EventType = "merged"       // Changes, Conflicts, Failures, and Relief if results were too large
	EventRunWaiting  EventType = "run_waiting"  // Result
	EventRunEnded    EventType = "run_ended"    // Result

	EventRetrying   EventType = "retrying"    // Delay: the provider repeats a request
	EventRunParked  EventType = "run_parked"  // Delay: the run waits for a failure to pass
	EventRunRetried EventType = "run_retried" // a run that had failed goes on
	EventCallUndone EventType = "call_undone" // Call: it did not start after all, and will be tried again

	EventTrimmed             EventType = "trimmed"              // Relief
	EventOverflowed          EventType = "overflowed"           // Relief
	EventCompactionStarted   EventType = "compaction_started"   // Relief
	EventCompactionCompleted EventType = "compaction_completed" // Relief
	EventCompactionFailed    EventType = "compaction_failed"    // Relief
)

// The types of delta. Deltas are not stored and have no sequence number. Those
// that a reader gets are the start of the reply, without gaps, and are followed
// by the whole reply or by a reset.
const (
	EventText      EventType = "text_delta"      // Text
	EventReasoning EventType = "reasoning_delta" // Text
	// EventReset withdraws the deltas since the last reply.
	EventReset EventType = "reset"
)

// Event is something that happened in a session. What it points to is shared
// with the session and with other readers, and must not be changed.
type Event struct {
	Type  EventType `json:"type"`
	Seq   int64     `json:"seq,omitzero"`
	At    time.Time `json:"at,omitzero"`
	RunID string    `json:"run_id,omitzero"`

	Text          string                `json:"text,omitzero"`
	Message       *Message              `json:"message,omitzero"`
	Step          *Step                 `json:"step,omitzero"`
	Call          *Call                 `json:"call,omitzero"`
	Pending       *tool.Pending         `json:"pending,omitzero"`
	Answer        *tool.Answer          `json:"answer,omitzero"`
	State         *state.State          `json:"state,omitzero"`
	Changes       []state.Change        `json:"changes,omitempty"`
	Conflicts     []string              `json:"conflicts,omitempty"`
	Failures      []state.Failure       `json:"failures,omitempty"`
	Action        *Action               `json:"action,omitzero"`
	Contributions []window.Contribution `json:"contributions,omitempty"`
	Relief        *Relief               `json:"relief,omitzero"`
	Result        *Result               `json:"result,omitzero"`
	Delay         *Delay                `json:"delay,omitzero"`
}

// Delay is a failure that may pass, and the time of the next attempt.
type Delay struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Attempt counts the failures in a row.
	Attempt int       `json:"attempt"`
	Until   time.Time `json:"until"`
}

func delayOf(d *event.Delay) *Delay { return &Delay{Code(d.Code), d.Message, d.Attempt, d.Until} }

// Call is a tool call starting or ending. Its arguments are in the reply that made it.
type Call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Result is whole, however large.
	Result *model.ToolResult `json:"result,omitzero"`
	// OutcomeUnknown reports that the call was interrupted, and may have taken effect.
	OutcomeUnknown bool `json:"outcome_unknown,omitzero"`
}

// ActionKind says what an [Action] changed.
type ActionKind string

// The kinds of action.
const (
	ActionInstruction ActionKind = "instruction"
	ActionEnv         ActionKind = "env"
	ActionPlugins     ActionKind = "plugins"
	ActionConfig      ActionKind = "config" // the agent was reloaded
	ActionModel       ActionKind = "model"
)

// Action is a change of configuration that has taken effect in a session. The model never sees it.
type Action struct {
	Kind ActionKind `json:"kind"`
	// Names lists the variables, the plugins or the new model.
	Names []string `json:"names,omitempty"`
}

// Stage says what kind of [Relief] was given.
type Stage string

// The stages of relief.
const (
	// StagePreview shows the start and end of new results that are too large.
	StagePreview Stage = "preview"
	// StageTrim shortens old results and arguments.
	StageTrim Stage = "trim"
	// StageDrop leaves optional contributions out of one step.
	StageDrop Stage = "drop"
	// StageSummary replaces older history with a summary.
	StageSummary Stage = "summary"
	// StageOverflow records that the provider refused a request for its size.
	StageOverflow Stage = "overflow"
)

// Relief is one thing that was done to keep requests within the budget.
type Relief struct {
	Stage Stage `json:"stage"`
	// Reason says why it was done, or why it failed.
	Reason string `json:"reason,omitzero"`
	// Before and After are the request's size in tokens, where it is known.
	Before int `json:"before,omitzero"`
	After  int `json:"after,omitzero"`
	// Items lists the refs that were shortened, the keys that were dropped, or
	// the refs that a summary kept verbatim.
	Items []string `json:"items,omitempty"`
	// Summary is the text that stands for the messages numbered below Until.
	Summary string      `json:"summary,omitzero"`
	Until   int         `json:"until,omitzero"`
	Usage   model.Usage `json:"usage,omitzero"`
}

// project returns the public form of a stored event.
func project(session string, e *event.Event) Event {
	out := Event{Seq: e.Seq, At: e.At, RunID: e.Run}
	switch {
	case e.Created != nil:
		out.Type = EventCreated
	case e.Action != nil:
		out.Type, out.Action = EventAction, &Action{ActionKind(e.Action.Kind), e.Action.Names}
	case e.Pushed != nil:
		out.Type, out.Contributions = EventContextSet, e.Pushed.Contributions
	case e.RunStarted != nil:
		out.Type, out.State = EventRunStarted, new(e.RunStarted.State.Shown())
	case e.Input != nil:
		out.Type, out.Changes = EventInput, shownChanges(e.Input.Changes)
		out.Message = messageOf(e.Input.Message, &model.Message{Role: model.RoleUser, Parts: e.Input.Parts}, e)
	case e.Discarded != nil:
		out.Type, out.Text = EventDiscarded, e.Discarded.Reason
	case e.Step != nil:
		out.Type, out.Step = EventStep, new(stepOf(e))
	case e.Reply != nil:
		if out.Type = EventReply; len(e.Reply.Parts) > 0 {
			out.Message = messageOf(e.Reply.Message, &model.Message{Role: model.RoleAssistant, Parts: e.Reply.Parts}, e)
		}
	case e.CallStarted != nil:
		out.Type, out.Call = EventCallStarted, &Call{ID: e.CallStarted.ID, Name: e.CallStarted.Name}
	case e.CallWaiting != nil:
		out.Type, out.Pending = EventCallWaiting, &e.CallWaiting.Pending
	case e.Answered != nil:
		out.Type, out.Pending, out.Answer = EventAnswered, &e.Answered.Pending, &e.Answered.Answer
	case e.CallEnded != nil:
		result := &e.CallEnded.Result
		out.Type, out.Call = EventCallEnded, &Call{result.CallID, result.Name, result, e.CallEnded.Unknown}
	case e.Merged != nil:
		out.Type, out.Changes = EventMerged, shownChanges(e.Merged.Changes)
		out.Conflicts, out.Failures = e.Merged.Conflicts, e.Merged.Failures
		if len(e.Merged.Cuts) > 0 {
			out.Relief = &Relief{Stage: StagePreview, Reason: "new results were too large to show whole", Items: plan.Refs(e.Merged.Cuts)}
		}
	case e.Retrying != nil:
		out.Type, out.Delay = EventRetrying, delayOf(e.Retrying)
	case e.Postponed != nil:
		out.Type, out.Delay = EventRunParked, delayOf(&e.Postponed.Delay)
	case e.Reopened != nil:
		out.Type = EventRunRetried
	case e.CallUndone != nil:
		out.Type, out.Call = EventCallUndone, &Call{ID: e.CallUndone.ID, Name: e.CallUndone.Name}
	case e.Parked != nil:
		out.Type, out.Result = EventRunWaiting, new(resultOf(session, e.Run, PhaseWaiting, e.Parked))
	case e.Ended != nil:
		out.Type, out.Result = EventRunEnded, new(resultOf(session, e.Run, PhaseTerminal, e.Ended))
	default:
		out.Type, out.Relief = projectRelief(e)
	}
	return out
}

func projectRelief(e *event.Event) (EventType, *Relief) {
	switch {
	case e.Trimmed != nil:
		t := e.Trimmed
		return EventTrimmed, &Relief{Stage: StageTrim, Reason: t.Reason, Before: t.Before, After: t.After, Items: plan.Refs(t.Cuts)}
	case e.Overflowed != nil:
		return EventOverflowed, &Relief{Stage: StageOverflow, Reason: e.Overflowed.Error, Before: e.Overflowed.Size}
	case e.Compacting != nil:
		return EventCompactionStarted, &Relief{Stage: StageSummary, Reason: e.Compacting.Reason, Before: e.Compacting.Before}
	case e.Aborted != nil:
		return EventCompactionFailed, &Relief{Stage: StageSummary, Reason: e.Aborted.Error, Usage: e.Aborted.Usage}
	case e.Compacted != nil:
		c := e.Compacted
		relief := &Relief{Stage: StageSummary, Before: c.Before, After: c.After, Summary: c.Text, Until: c.Until, Usage: c.Usage}
		for _, n := range c.Pinned {
			relief.Items = append(relief.Items, readback.MessageRef(n))
		}
		return EventCompactionCompleted, relief
	default:
		return "unknown", nil
	}
}

func shownChanges(changes []state.Change) (shown []state.Change) {
	for _, change := range changes {
		if change.Key != state.KeyToolGuard {
			shown = append(shown, change)
		}
	}
	return shown
}
