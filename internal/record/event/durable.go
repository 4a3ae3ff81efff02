package event

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/tools/steps"
	"github.com/heddle/heddle/state"
)

// CallRef names the call that an event is about. Call is its index in the batch.
type CallRef struct {
	Call int    `json:"call"`
	ID   string `json:"id"`
	Name string `json:"name"`
}

// StepStarted is committed before a step of a durable call has any effect.
type StepStarted struct {
	CallRef
	Step       string `json:"step"`
	Idempotent bool   `json:"idempotent,omitzero"`
}

// StepEnded is the outcome of a step of a durable call, or of one attempt at it.
type StepEnded struct {
	CallRef
	Step  string      `json:"step"`
	Value steps.Value `json:"value,omitzero"`
	// Error is set if the step has no value.
	Error string `json:"error,omitzero"`
	// Unknown reports that the step may have taken effect, and Retry that it is tried again.
	Unknown bool `json:"unknown,omitzero"`
	Retry   bool `json:"retry,omitzero"`
}

// Signal is a value for the next wait of its name.
type Signal struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
	By    string          `json:"by,omitzero"`
	// Key and SentAt are those of the inbox entry. The entry itself leaves them out.
	Key    string    `json:"key,omitzero"`
	SentAt time.Time `json:"sent_at,omitzero"`
}

// SignalKey finds the signal with a name and an idempotency key.
func SignalKey(name, key string) string { return "signal:" + strconv.Quote(name) + key }

// Claim gives an external call to a worker until a time. A later claim with the same Attempt renews it.
type Claim struct {
	// Call is left out in the inbox.
	Call    int       `json:"call,omitzero"`
	Pending string    `json:"pending"`
	Attempt int       `json:"attempt"`
	Until   time.Time `json:"until"`
}

// Token is the name by which a worker knows the claim.
func (c *Claim) Token() string { return c.Pending + "." + strconv.Itoa(c.Attempt) }

// ParseClaim returns the claim that a token names, without its time.
func ParseClaim(token string) (_ Claim, ok bool) {
	pending, attempt, _ := strings.Cut(token, ".")
	claim := Claim{Pending: pending}
	claim.Attempt, _ = strconv.Atoi(attempt) // a failure shows in the token
	return claim, claim.Attempt > 0 && claim.Token() == token && len(token) < 64 && clip.Clean(token) == token
}

// Key finds the claim, so that there is one for each attempt.
func (c *Claim) Key() string { return "claim:" + c.Token() }

// Call asks for a tool to be run with no model, as a workflow.
type Call struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// Called opens the batch of a workflow, which is its one call.
type Called struct {
	Call
	// ID is both the call's id and its key.
	ID string `json:"id"`
	// Key and Changes are as in [Input].
	Key     string         `json:"key,omitzero"`
	Changes []state.Change `json:"changes,omitempty"`
}

// WorkflowPrefix starts the id of a workflow's run. So a sender knows, from the head alone, that no prompt can join it.
const WorkflowPrefix = "wf_"

// IsWorkflow reports whether the run with the id is a workflow.
func IsWorkflow(run string) bool { return strings.HasPrefix(run, WorkflowPrefix) }
