package heddle

import (
	"encoding/json"
	"time"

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

	EventRewound EventType = "rewound" // Rewound, with the effects on all other branches, shortened; and State
	EventRenamed EventType = "renamed" // Text is the title

	EventHandedOff EventType = "handed_off" // HandedOff

	EventRetrying   EventType = "retrying"    // Delay: the provider repeats a request
	EventRunParked  EventType = "run_parked"  // Delay: the run waits for a failure to pass
	EventRunRetried EventType = "run_retried" // a run that had failed goes on
	EventCallUndone EventType = "call_undone" // Call: it did not start after all, and will be tried again

	EventCalled          EventType = "called"            // Call, with its Arguments, and Changes: a workflow begins
	EventCallStepStarted EventType = "call_step_started" // Call, with its Step
	EventCallStepEnded   EventType = "call_step_ended"   // Call, with its Step
	EventCallPaused      EventType = "call_paused"       // Call: a durable tool has returned until a wait ends
	EventCallCancelled   EventType = "call_cancelled"    // Call: a background call is asked to end
	EventCallClaimed     EventType = "call_claimed"      // Lease: a worker has claimed a call, or renewed its claim
	EventClaimLapsed     EventType = "claim_lapsed"      // Lease: the call is offered again
	EventSignal          EventType = "signal"            // Text is its name, and Answer has its value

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
	// Background is the handle of the background call that the event is about, which has no RunID.
	Background string `json:"background,omitzero"`
	// Agent names the one that was at work, if the agent has specialists. Input, hand-offs and deltas have none.
	Agent string `json:"agent,omitzero"`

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
	Lease         *Lease                `json:"lease,omitzero"`
	Rewound       *Rewound              `json:"rewound,omitzero"`
	HandedOff     *HandedOff            `json:"handed_off,omitzero"`
}

// Lease is a worker's claim on the wait of an external call.
type Lease struct {
	PendingID string    `json:"pending_id"`
	Attempt   int       `json:"attempt"`
	Until     time.Time `json:"until"`
}

// CallStep is a step of a durable call. Once it has ended, it has a Value or an Error.
type CallStep struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value,omitzero"`
	Error string          `json:"error,omitzero"`
	// OutcomeUnknown reports that the step may have taken effect, and Retry that it is tried again.
	OutcomeUnknown bool `json:"outcome_unknown,omitzero"`
	Retry          bool `json:"retry,omitzero"`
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
	// Detached is the handle under which the call goes on in the background. Result then only says so.
	Detached string `json:"detached,omitzero"`
	// Arguments is set for a workflow, which has no reply.
	Arguments *json.RawMessage `json:"arguments,omitzero"`
	Step      *CallStep        `json:"step,omitzero"`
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
