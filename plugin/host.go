package plugin

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/tool"
)

// Host is what a plugin sees of its agent. It is safe for concurrent use, from
// the moment Start gets it. For durable data, see [NewData].
type Host struct {
	AgentID string
	// Path is the agent's project directory.
	Path string
	// Logger is the agent's, with the plugin's name attached.
	Logger *slog.Logger

	registry *Registry
	name     string
	// entry is nil for the agent's own host.
	entry *entry
}

// Prompt is text for a session.
type Prompt struct {
	SessionID string
	Text      string
	// FollowUp makes the text wait for a run in progress to end, rather than steer it.
	FollowUp bool
	// IdempotencyKey, if set, makes a repeat of the prompt return the first one's run.
	IdempotencyKey string
}

func (r *Registry) newHost(name string, e *entry) *Host {
	logger := r.agent.Logger
	if name != "" {
		logger = logger.With("plugin", name)
	}
	return &Host{AgentID: r.agent.ID, Path: r.agent.Path, Logger: logger, registry: r, name: name, entry: e}
}

// Env returns a copy of the agent's latest environment, or of the profile's that brought
// the plugin. A tool should read [tool.Call.Env], which is fixed for its step.
func (h *Host) Env() map[string]string { return h.registry.agent.Env() }

// LookupEnv finds a variable in [Host.Env], or else in the process's environment. The
// plugin of a profile has only the profile's env, so that it never gets the operator's secrets.
func (h *Host) LookupEnv(name string) (value string, set bool) {
	if value, set = h.Env()[name]; set || h.registry.layered {
		return value, set
	}
	return os.LookupEnv(name)
}

// storedName is the name under which the plugin's data and settings are kept.
func (h *Host) storedName() string { return h.registry.prefix + h.name }

// Prompt sends text to a session. It returns once that is stored, without waiting for the run.
func (h *Host) Prompt(ctx context.Context, prompt Prompt) (runID string, err error) {
	return h.registry.agent.Prompt(ctx, pluginhost.Prompt(prompt))
}

// Stop stops a session's run.
func (h *Host) Stop(ctx context.Context, sessionID string) error {
	return h.registry.agent.Stop(ctx, sessionID)
}

// SetTools replaces the plugin's tools from the next step on. After an error,
// such as a name that is taken, the old tools stay.
func (h *Host) SetTools(tools []tool.Tool) error {
	r, e := h.registry, h.entry
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return r.agent.ErrClosed
	}
	if e == nil || e.status.State != StateStarting && r.current.entries.find(h.name) != e {
		return fmt.Errorf("%w %q: only a plugin that is starting or ready can set tools", ErrUnknownPlugin, h.name)
	}
	previous := e.tools
	e.tools = slices.Clone(tools)
	if err := r.check(r.entries.with(e)); err != nil {
		e.tools = previous
		return err
	}
	if e.status.State == StateReady {
		r.publish()
	}
	return nil
}
