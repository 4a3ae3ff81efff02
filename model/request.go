package model

import "encoding/json"

// Request is everything that a model sees at one step.
type Request struct {
	// Model names the model that an agent asks, for middleware. Providers ignore it.
	Model    string
	Tools    []Tool
	System   string
	Messages []*Message
	// Snapshot is this step's context. It follows the messages and the last
	// cache breakpoint, and is not part of the next request's messages.
	Snapshot string
	// SnapshotTrusted is set if the operator vouches for all of Snapshot. Only
	// then may a provider send it with the system role.
	SnapshotTrusted bool
	// Expired holds the snapshots of earlier steps, oldest first. Only providers
	// that bind reasoning to an unchanged prefix send them.
	Expired []ExpiredSnapshot

	ToolChoice ToolChoice
	// OutputSchema, a JSON Schema, asks for the reply's text as matching JSON.
	OutputSchema json.RawMessage
	// MaxTokens overrides the provider's output limit if it is positive.
	MaxTokens int
	// NoRetries asks for a single attempt, as a probe of an endpoint that was down.
	NoRetries bool
	// CacheKey is the same for all requests of a session.
	CacheKey string

	// SessionID and Meta are those of the session that asks, for middleware. No provider sends them.
	SessionID string
	Meta      map[string]string

	// Env is the step's environment, where a provider looks for its key before
	// it tries the process's. It must not be changed.
	Env map[string]string
	// EnvOnly forbids a key from the process's environment. It is set for a model that a resolver gave.
	EnvOnly bool
	// Memo carries a provider's work from one request of a session to the next. It may be nil.
	Memo *Memo
}

// Tool describes a tool to the model.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	// Parameters is the JSON Schema of the arguments.
	Parameters json.RawMessage `json:"parameters,omitzero"`

	// The other fields are for declaring an external tool, and no request has them.
	// Idempotent, Background and TimeoutSeconds are as in a tool.Tool.
	Idempotent     bool `json:"idempotent,omitzero"`
	Background     bool `json:"background,omitzero"`
	TimeoutSeconds int  `json:"timeout_seconds,omitzero"`
	// Permission is "allow", "confirm" or "deny". The agent's policy may be stricter.
	Permission string `json:"permission,omitzero"`
}

// ExpiredSnapshot is the snapshot of an earlier step.
type ExpiredSnapshot struct {
	// Before is the index in [Request.Messages] of the reply that it led to.
	Before int
	Text   string
	// Trusted is the [Request.SnapshotTrusted] of its step.
	Trusted bool
}

// ToolChoice is one of the constants, or the name of the tool that the model must call.
type ToolChoice string

// The choices that name no tool.
const (
	ToolChoiceAuto     ToolChoice = ""
	ToolChoiceNone     ToolChoice = "none"
	ToolChoiceRequired ToolChoice = "required"
)

// Memo is a cache that lives as long as a session stays in memory. One request
// uses it at a time. The zero value is empty.
type Memo struct{ values []any }

// Recall returns the memo's one value of type T, which starts as zero. Without
// a memo it returns a new value each time.
func Recall[T any](memo *Memo) *T {
	if memo == nil {
		return new(T)
	}
	for _, value := range memo.values {
		if found, ok := value.(*T); ok {
			return found
		}
	}
	created := new(T)
	memo.values = append(memo.values, created)
	return created
}
