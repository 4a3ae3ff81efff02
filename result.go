package heddle

import (
	"encoding/json"
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// Phase is where a run stands.
type Phase string

// The phases of a run.
const (
	PhaseActive Phase = "active"
	// PhaseWaiting lasts until a pending call is answered. It holds no goroutine.
	PhaseWaiting  Phase = "waiting"
	PhaseTerminal Phase = "terminal"
)

func phaseOf(stored journal.Phase) Phase {
	if stored == journal.Idle {
		return PhaseTerminal
	}
	return Phase(stored)
}

// StopReason says why a run ended.
type StopReason string

// The reasons for which a run ends.
const (
	StopCompleted    StopReason = "completed"
	StopFailed       StopReason = "failed"
	StopCancelled    StopReason = "cancelled"
	StopLimitReached StopReason = "limit_reached"
	StopByGuard      StopReason = "stopped_by_guard"
)

// Result is how a run stands.
type Result struct {
	SessionID  string     `json:"session_id"`
	RunID      string     `json:"run_id"`
	Phase      Phase      `json:"phase"`
	StopReason StopReason `json:"stop_reason,omitzero"`
	// Workflow names the tool of a [Workflow], once it has begun.
	Workflow string `json:"workflow,omitzero"`
	// Agent names the one that was active when the run ended or began to wait, if the agent has specialists.
	Agent string `json:"agent,omitzero"`
	// Text is that of the last reply, or the result of a workflow's tool.
	Text string `json:"text"`
	// Output is the text as checked JSON, if the run had an output schema.
	Output json.RawMessage `json:"output,omitzero"`
	State  state.State     `json:"state"`
	// Conflicts lists the keys without a reducer that several calls of one batch wrote.
	Conflicts []string `json:"conflicts"`
	// Failures lists the calls that lost their writes to a reducer's error.
	Failures []state.Failure `json:"failures,omitempty"`
	// Warnings tells the operator what the run had to do without, such as a tool that the provider refused.
	Warnings []string       `json:"warnings,omitempty"`
	Pending  []tool.Pending `json:"pending"`
	Steps    int            `json:"steps"`
	// Usage includes that of tools, and leaves out CompactionUsage.
	Usage           model.Usage `json:"usage"`
	CompactionUsage model.Usage `json:"compaction_usage,omitzero"`
	// Parked says why an active run is parked, if it is.
	Parked *Delay `json:"parked,omitzero"`
	// Error is set if the run ended for any reason but completion. Otherwise it is a
	// nil pointer, which is not a nil error.
	Error *Error `json:"error,omitzero"`
}

func resultOf(session, run string, phase Phase, o *event.Outcome) Result {
	result := Result{
		SessionID: session, RunID: run, Phase: phase, StopReason: StopReason(o.Reason), Workflow: o.Workflow,
		Text: o.Text, Output: o.Output, State: o.State, Failures: o.Failures, Warnings: slices.Clone(o.Warnings),
		Conflicts: append([]string{}, o.Conflicts...), Pending: append([]tool.Pending{}, o.Pending...),
		Steps: o.Steps, Usage: o.Usage, CompactionUsage: o.Compaction,
	}
	if o.Code != "" {
		result.Error = &Error{Code: Code(o.Code), Message: o.Message}
	}
	return result
}
