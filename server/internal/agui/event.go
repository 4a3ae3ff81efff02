package agui

import (
	"encoding/json"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/tool"
)

// Event is any of the protocol's events. Its type says which fields are set.
type Event struct {
	Type            string `json:"type"`
	ThreadID        string `json:"threadId,omitzero"`
	RunID           string `json:"runId,omitzero"`
	ProtocolVersion string `json:"protocolVersion,omitzero"`

	MessageID       string `json:"messageId,omitzero"`
	Role            string `json:"role,omitzero"`
	ToolCallID      string `json:"toolCallId,omitzero"`
	ToolCallName    string `json:"toolCallName,omitzero"`
	ParentMessageID string `json:"parentMessageId,omitzero"`
	// Delta is a piece of text, or a JSON Patch of the state.
	Delta    json.RawMessage `json:"delta,omitzero"`
	Content  json.RawMessage `json:"content,omitzero"`
	Snapshot json.RawMessage `json:"snapshot,omitzero"`
	Messages []message       `json:"messages,omitzero"`

	// Name and Value are those of a CUSTOM event.
	Name  string      `json:"name,omitzero"`
	Value customValue `json:"value,omitzero"`

	Result  json.RawMessage `json:"result,omitzero"`
	Outcome outcome         `json:"outcome,omitzero"`
	Usage   []usage         `json:"usage,omitempty"`
	Message string          `json:"message,omitzero"`
	Code    string          `json:"code,omitzero"`
}

// customValue has the fields of one kind of CUSTOM event.
type customValue struct {
	*heddle.Delay
	*heddle.HandedOff
	Effects []heddle.Effect         `json:"effects,omitzero"`
	Calls   []heddle.BackgroundCall `json:"calls,omitzero"`
	Pending []tool.Pending          `json:"pending,omitzero"`
}

// Failure returns the event that ends a run with an error.
func Failure(code heddle.Code, message string) Event {
	return Event{Type: "RUN_ERROR", Code: string(code), Message: message}
}

type outcome struct {
	Type               string      `json:"type"`
	Interrupts         []interrupt `json:"interrupts,omitempty"`
	PendingToolCallIDs []string    `json:"pendingToolCallIds,omitempty"`
}

type usage struct {
	Model                 string `json:"model,omitzero"`
	InputTokens           int    `json:"inputTokens"`
	OutputTokens          int    `json:"outputTokens"`
	CachedInputTokens     int    `json:"cachedInputTokens"`
	CacheWriteInputTokens int    `json:"cacheWriteInputTokens"`
}
