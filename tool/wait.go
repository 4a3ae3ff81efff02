package tool

import (
	"encoding/json"
	"time"

	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
)

// Suspension, returned as a tool's error, makes the run wait for an [Answer].
// The tool is then entered again from the top, perhaps in another process, with
// [Call.Answer] set. That includes a rejection and an expired wait. Writes from
// before the suspension are dropped.
type Suspension struct {
	// Prompt is what to ask.
	Prompt string
	// Payload is shown with the question and comes back as [Call.Payload].
	Payload json.RawMessage
	// Relay shows another session's wait, such as a sub-agent's, as this call's.
	// Its id comes back as [Call.RelayedID].
	Relay *Pending
	// Usage is what the call has spent so far. It counts only if the run ends
	// during the wait: otherwise the call's result reports the whole.
	Usage model.Usage
}

func (s *Suspension) Error() string { return "the call waits for an answer" }

// WaitKind says what kind of answer a call waits for.
type WaitKind string

// The kinds of wait.
const (
	// WaitApproval takes a [Decision].
	WaitApproval WaitKind = "approval"
	// WaitQuestion is a [Suspension]. It takes a result.
	WaitQuestion WaitKind = "question"
	// WaitExternal takes the result or the error of an external tool, and its writes.
	WaitExternal WaitKind = "external"
	// WaitSignal is an [Await]. It takes a signal or a result.
	WaitSignal WaitKind = "signal"
	// WaitTimer is a [Sleep], or the pause before a step is tried again. It needs no
	// answer, and an approval ends it early.
	WaitTimer WaitKind = "timer"
)

// Pending is a call that waits for an [Answer].
type Pending struct {
	// ID names this wait. It can be answered once.
	ID        string          `json:"id"`
	Kind      WaitKind        `json:"kind"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	CallID    string          `json:"call_id"`
	// Key is [Call.Key], with which a host runs an external tool at most once.
	Key string `json:"key"`
	// Prompt is the question, or the tool's preview of a call to approve.
	Prompt  string          `json:"prompt,omitzero"`
	Payload json.RawMessage `json:"payload,omitzero"`
	// Name is what a durable tool calls the wait. For a signal, it is the signal's name.
	Name string `json:"name,omitzero"`
	// Background is the handle of the call, if that runs in the background.
	Background string `json:"background,omitzero"`
	// Idempotent reports that an external call is safe to repeat.
	Idempotent bool `json:"idempotent,omitzero"`
	// ExpiresAt, if set, is when the wait is rejected, or a timer is over.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// RelayedID is the id of the other session's wait that this one stands for.
	RelayedID string `json:"relayed_id,omitzero"`
	// Usage is [Suspension.Usage].
	Usage model.Usage `json:"usage,omitzero"`
}

// Decision approves or rejects a call.
type Decision string

// The decisions.
const (
	Approve Decision = "approve"
	// ApproveAlways also approves later calls in the session with the same tool and arguments.
	ApproveAlways Decision = "approve_always"
	// Reject declines any kind of wait.
	Reject Decision = "reject"
)

// Answer ends a wait.
type Answer struct {
	Decision Decision `json:"decision,omitzero"`
	// Arguments replaces those of an approved call. Schema and policy are checked again.
	Arguments json.RawMessage `json:"arguments,omitzero"`
	// Result answers a question or an external call. A JSON string is taken as text.
	Result json.RawMessage `json:"result,omitzero"`
	// Error is the reason for a rejection, or an external call's failure.
	Error string `json:"error,omitzero"`
	// Writes are those of an external call.
	Writes []state.Write `json:"writes,omitempty"`
	// By says who answered.
	By string `json:"by,omitzero"`
	// Claim is the claim under which a worker ran an external call. If that has run out, the answer is refused.
	Claim string `json:"claim,omitzero"`
}

// TextAnswer returns an answer whose result is text.
func TextAnswer(text string) Answer {
	result, _ := json.Marshal(text) // a string always encodes
	return Answer{Result: result}
}

// Text returns the result: the text of a JSON string, or else the JSON itself.
func (a Answer) Text() string {
	var text string
	if json.Unmarshal(a.Result, &text) != nil {
		return string(a.Result)
	}
	return text
}
