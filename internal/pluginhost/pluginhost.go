// Package pluginhost is what passes between an agent and its plugin registry,
// and is of no use to plugins or to the host application.
package pluginhost

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// Agent is what a registry needs of its agent. Only Settings and ScreenPayload may be nil.
type Agent struct {
	ID, Path string
	// Context never ends. It gives its values to the context that a plugin's Start gets.
	Context context.Context
	Logger  *slog.Logger
	Store   journal.Store
	// KeepsNotices reports that the agent's store can commit notices with their events.
	KeepsNotices bool
	// ErrClosed is what the registry returns after Close.
	ErrClosed error
	// Settings is a plugin.Settings. The default keeps them in Store.
	Settings interface {
		Load(ctx context.Context, plugin string) (json.RawMessage, error)
		Save(ctx context.Context, plugin string, settings json.RawMessage) error
	}

	// Env, Prompt and Stop serve the methods of plugin.Host that have those names.
	Env    func() map[string]string
	Prompt func(ctx context.Context, prompt Prompt) (runID string, err error)
	Stop   func(ctx context.Context, sessionID string) error

	// ScreenPayload returns the payload of an action as plugin.BeforeStore leaves it.
	ScreenPayload func(ctx context.Context, payload json.RawMessage) (json.RawMessage, error)

	// CheckTools may refuse a change, given the plugins' tools as they would be for an agent that
	// a plugin names or, with the empty name, for all others.
	// It runs under the registry's lock and must not call the registry.
	CheckTools func(agent string, tools []tool.Tool) error
	// OnChange is told when Register or Unregister changes the view. It runs under
	// the lock that Acquire takes, so nobody gets the new view before it has
	// returned, and it must not call the registry.
	OnChange func(name string)
}

// Prompt converts from a plugin.Prompt.
type Prompt struct {
	SessionID      string
	Text           string
	FollowUp       bool
	IdempotencyKey string
}

// Control is what only its agent may do with a registry.
type Control interface {
	// Ready waits until each initial plugin has started or failed.
	Ready(ctx context.Context) error
	// Acquire returns the current view, which the caller must release once. It is
	// the same value until something changes. After Close the view is empty.
	Acquire() View
	// GuardsInput reports whether a plugin, in any state, is required or handles plugin.BeforeStore.
	GuardsInput() bool
	// AcquireGuards is Acquire, once each such plugin has started or failed. It fails if a required
	// one is not ready, and after Close.
	AcquireGuards(ctx context.Context) (View, error)
	// CheckAction reports whether a registered plugin, in any state, has the action
	// and would accept the payload. It runs nothing.
	CheckAction(plugin, action string, payload json.RawMessage) error
	// Close stops each plugin once the views that hold it are released, and returns
	// the errors of those stops. If ctx ends first, it stops the rest at once, with
	// an ended context, and waits up to two seconds more. It may be called twice.
	Close(ctx context.Context) error
}

// View is the ready plugins at one moment, in registration order. It never
// changes, and none of its plugins stops before it is released. The slices that
// it returns are shared: append to them freely, but change no element.
type View interface {
	Names() []string
	// Tools returns those for an agent. They end with plugin_read and plugin_call, if a plugin has actions for its model.
	Tools(agent string) []tool.Tool
	Slots() []state.Declaration
	Sources() []window.Source
	// System returns the plugins' system texts, with a blank line between them.
	System(ctx context.Context, scope window.Scope) (string, error)
	// Missing names a required plugin that the view lacks, if there is one.
	Missing() error
	// GuardsStore reports whether plugin.BeforeStore has a handler.
	GuardsStore() bool
	// ReplyWindow reports whether plugin.RunReply has a handler, and by how many
	// characters the stream is then held back. Zero means all of them.
	ReplyWindow() (chars int, guarded bool)
	// Bind returns a context in which the registry's points run this view's
	// handlers, for as long as the view is held.
	Bind(ctx context.Context) context.Context
	// Release ends one use of the view. It does not wait for a plugin to stop.
	Release()
}

// Notifier is the part of a [Control] that delivers notices. N is plugin.Notice.
type Notifier[N any] interface {
	// Listeners names the registered plugins, in any state, that handle
	// the type of notice or, if that is empty, any type.
	Listeners(noticeType string) []string
	// Notify calls one plugin's handlers of the notice. It is an error if no ready plugin of that name has any.
	Notify(ctx context.Context, plugin string, notice N) error
}

// Replacer is the part of a [Control] that takes plugins. P is plugin.Plugin.
type Replacer[P any] interface {
	// Replace starts the new plugins, and then makes the whole change at once. After
	// an error nothing has changed. Old plugins stop once no view holds them.
	Replace(ctx context.Context, change Change[P]) error
}

// Change is what a reload does to the plugins.
type Change[P any] struct {
	// Each of Add takes the place of its namesake, if it has one.
	Add    []P
	Remove []string
	// CheckTools and Commit stand in for the agent's CheckTools and OnChange, under the same rules.
	CheckTools func(agent string, tools []tool.Tool) error
	Commit     func()
}

// Extender is the part of a [Control] that runs the plugins of profiles. P is plugin.Plugin.
type Extender[P any] interface {
	// Extend starts all the plugins or, after an error, none. If ctx ends, so do their starts.
	Extend(ctx context.Context, extension Extension[P]) (Layer, error)
}

// Extension is how a profile's plugins differ from the agent's.
type Extension[P any] struct {
	// Tenant, which may be empty, owns what the plugins store. Env is all of their environment.
	Tenant string
	Env    map[string]string
	// Each of Add takes the place of its namesake, if it has one.
	Add     []P
	Without []string
}

// Layer is an extension that has started.
type Layer interface {
	// Acquire and Close are those of a [Control]. The view has the agent's plugins too, which Close leaves running.
	Acquire() View
	Close(ctx context.Context) error
}
