// Package plugin extends an agent while it runs.
//
// A [Plugin] bundles system text, tools, state slots, a context source, actions
// that the host application and the model can run, and hooks on typed points.
// It reaches the agent through its [Host]. An agent keeps its plugins in a
// [Registry], and each step keeps the plugins that it began with, so one can be
// added, replaced or removed at any time.
//
// A point is a [Pipeline], [Guard], [Effect] or [Resolver]. The agent's loop fires
// those from [BeforeStore] to [RunEnd], and programs may add their own. On the context of
// a tool, a source or a hook, a point runs the handlers of that step. Otherwise it
// waits for the agent's first plugins, unless the caller is a plugin's Start.
//
// A [NoticeType] is a point that is delivered at least once, also across a crash.
//
// A plugin serves all of an agent's sessions at once, so its functions must be
// safe for concurrent use. A panic in one of them becomes an error.
package plugin

import (
	"context"
	"errors"
	"time"

	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// Errors that a [Registry] returns, wrapped with the names involved. Once its agent
// is closed, it returns package heddle's ErrClosed.
var (
	ErrUnknownPlugin = errors.New("unknown plugin")
	ErrUnknownAction = errors.New("unknown action")
	// ErrUnknownPoint means that a resolver has no handler, or that the point of
	// that name is of another kind or type.
	ErrUnknownPoint = errors.New("unknown point")
	// ErrPayload means that JSON does not fit an action's schema or a point's type.
	ErrPayload = errors.New("invalid payload")
	// ErrNotReady means that a plugin is registered but has not started.
	ErrNotReady = errors.New("plugin is not ready")
)

// Plugin describes an extension. Only Name is required.
type Plugin struct {
	// Name has 1 to 64 ASCII letters, digits, dots, hyphens or underscores.
	Name        string
	Description string
	// Required keeps the agent from working without the plugin. While it is registered
	// and not ready, runs are parked. Input waits for its Start, and is refused if that failed.
	Required bool
	// Agents names those, of an agent and its specialists, whose models get the plugin's tools,
	// actions, system text and source. Empty means all. Its hooks and slots hold under every agent.
	Agents []string

	// Start returns once the plugin can serve; nothing else of it is used before.
	// Its context lasts until just before Stop, so background work can run on it.
	Start func(ctx context.Context, host *Host) error
	// Stop is called once, after the last step that uses the plugin, unless Start
	// failed. It has 30 seconds, or less if the agent is closing.
	Stop func(ctx context.Context) error
	// Availability reports whether what the plugin depends on is there. It informs
	// people and the model, and disables nothing.
	Availability func(ctx context.Context) Availability

	// System returns text for a step's system prompt. A change costs the cached
	// prefix: put what changes often in Source.
	System func(ctx context.Context, scope window.Scope) (string, error)
	// Tools are the first tools. [Host.SetTools] replaces them.
	Tools   []tool.Tool
	Slots   []state.Declaration
	Source  window.Source
	Actions []Action
	Hooks   []Hook
	// ReplyWindow lets replies stream although the plugin handles [RunReply]. Its handler
	// then also gets each reply as it grows, and readers see the handler's output less this
	// many characters at the end. With zero they see nothing until the whole reply has passed.
	ReplyWindow int
}

// Availability says whether a plugin can do its work, and if not, why.
type Availability struct {
	Available bool     `json:"available"`
	Reasons   []string `json:"reasons,omitempty"`
}

// State is how far a registered plugin has come.
type State string

// The states of a plugin. Only a ready one takes part in a step.
const (
	StateStarting State = "starting"
	StateReady    State = "ready"
	StateError    State = "error"
)

// Snapshot is a plugin's status at one moment.
type Snapshot struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// LastError is why the plugin did not start, or its latest panic.
	LastError    string    `json:"last_error,omitzero"`
	RegisteredAt time.Time `json:"registered_at"`
	// UpdatedAt is when State or LastError last changed.
	UpdatedAt time.Time `json:"updated_at"`
}

// Info describes a registered plugin and what it offers.
type Info struct {
	Snapshot
	Description string   `json:"description,omitzero"`
	Tools       []string `json:"tools,omitempty"`
	Actions     []Action `json:"actions,omitempty"`
	// Points names the points that the plugin handles.
	Points []string `json:"points,omitempty"`
}
