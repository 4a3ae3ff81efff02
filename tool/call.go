package tool

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/heddle/heddle/state"
)

// ErrStopped is the [context.Cause] of a call whose run was stopped, as opposed
// to one that timed out or whose agent is closing.
var ErrStopped = errors.New("the run was stopped")

// ErrTimeLimit matches the [context.Cause] of a call whose run has reached its time limit.
var ErrTimeLimit = errors.New("the run reached its time limit")

// EndsRun reports whether the [context.Cause] of a cancelled call ends its run.
// After any other cause, such as the agent closing, the run can go on.
func EndsRun(cause error) bool { return errors.Is(cause, ErrStopped) || errors.Is(cause, ErrTimeLimit) }

// Call is one call of a tool, with its view of the step. Its maps are its own.
type Call struct {
	// ID is the call's id in the conversation.
	ID string `json:"call_id"`
	// Key is unique to this call everywhere and is the same on every attempt.
	// Pass it to other systems as an idempotency key.
	Key       string          `json:"key"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`

	AgentID   string `json:"agent_id"`
	SessionID string `json:"session_id"`
	RunID     string `json:"run_id"`
	// Agent names the one that made the call, if the agent has specialists: one of those, or else AgentID.
	Agent string `json:"agent,omitzero"`
	// Step counts from 0 through the session.
	Step int `json:"step"`
	// Meta is the session's, fixed at its creation.
	Meta map[string]string `json:"meta"`
	// Env is the agent's environment as of this step.
	Env map[string]string `json:"-"`
	// State is the state before the batch, the same for all its calls.
	State state.State `json:"state"`

	// Answer is set when the tool is entered again after a [Suspension], and
	// Payload and RelayedID are then that suspension's.
	Answer    *Answer         `json:"answer,omitzero"`
	Payload   json.RawMessage `json:"payload,omitzero"`
	RelayedID string          `json:"relayed_id,omitzero"`

	mu     sync.Mutex
	writes []state.Write
	// kept counts the first writes, which no step in progress can have made.
	kept int
}

// Write records an intent to change the state. It takes effect after the batch,
// and only if the call succeeds. It is safe for concurrent use.
func (c *Call) Write(write state.Write) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writes = append(c.writes, write)
}

// Writes returns the intents so far.
func (c *Call) Writes() []state.Write {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.writes)
}

// takeWrites removes and returns the writes after the first n.
func (c *Call) takeWrites(n int) []state.Write {
	c.mu.Lock()
	defer c.mu.Unlock()
	n = min(max(n, c.kept), len(c.writes))
	taken := slices.Clone(c.writes[n:])
	c.writes = c.writes[:n]
	return taken
}

// countWrites returns how many writes there are.
func (c *Call) countWrites() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.writes)
}

// keepWrites adds the writes of a step or a branch that has ended.
func (c *Call) keepWrites(writes []state.Write) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writes = append(c.writes, writes...)
	c.kept = len(c.writes)
}

// branch returns a copy of the call, with no writes.
func (c *Call) branch() *Call {
	return &Call{
		ID: c.ID, Key: c.Key, Name: c.Name, Arguments: c.Arguments,
		AgentID: c.AgentID, SessionID: c.SessionID, RunID: c.RunID, Step: c.Step,
		Meta: maps.Clone(c.Meta), Env: maps.Clone(c.Env), State: c.State,
		Answer: c.Answer, Payload: c.Payload, RelayedID: c.RelayedID,
	}
}
