package plugin

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

// Config connects a [Registry] to its agent. The zero value makes one that
// stands alone, which is enough to test a plugin.
type Config struct {
	AgentID, Path string
	// Context gives its values, and not its end, to the context that Start gets.
	Context context.Context
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Store keeps the plugins' [Data]. The default is memory.
	Store journal.Store
	// Settings defaults to Store.
	Settings Settings

	// Env, Prompt and Stop serve the methods of [Host] that have those names.
	Env    func() map[string]string
	Prompt func(ctx context.Context, prompt Prompt) (runID string, err error)
	Stop   func(ctx context.Context, sessionID string) error

	// CheckTools may refuse a change, given all plugins' tools as they would be.
	// It runs under the registry's lock and must not call the registry.
	CheckTools func([]tool.Tool) error
	// OnChange is told when Register or Unregister changes the view. It runs under
	// the lock that Acquire takes, so nobody gets the new view before it has
	// returned, and it must not call the registry.
	OnChange func(name string)
}

// Registry holds an agent's plugins. It is safe for concurrent use.
type Registry struct {
	config Config
	// ready is closed when the initial plugins have started or failed, and
	// drained when the registry is closed and all have stopped.
	ready, drained chan struct{}
	// patience ends when Close gives up waiting. Stop's context derives from it.
	patience context.Context
	giveUp   context.CancelFunc

	mu sync.Mutex
	// entries are the registered plugins, in order.
	entries roster
	// live are the plugins that have begun to start and have not failed or stopped.
	live       map[*entry]struct{}
	current    *View
	closed     bool
	stopErrors []error
}

// NewRegistry checks the initial plugins, then starts them all at once in the background.
func NewRegistry(config Config, initial []Plugin) (*Registry, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.Context = context.WithoutCancel(cmp.Or(config.Context, context.Background()))
	if config.Store == nil {
		config.Store = journal.NewMemory()
	}
	if config.Settings == nil {
		config.Settings = storedSettings{config.Store, config.AgentID}
	}
	r := &Registry{config: config, ready: make(chan struct{}), drained: make(chan struct{}), live: map[*entry]struct{}{}}
	for _, p := range initial {
		if r.entries.find(p.Name) != nil {
			return nil, fmt.Errorf("two plugins are named %q", p.Name)
		}
		e, err := r.newEntry(p)
		if err != nil {
			return nil, err
		}
		r.entries = append(r.entries, e)
		r.live[e] = struct{}{}
	}
	if err := r.check(r.entries); err != nil {
		return nil, err
	}
	r.patience, r.giveUp = context.WithCancel(context.Background())
	r.current = r.newView()
	r.startInitial(slices.Clone(r.entries))
	return r, nil
}

// Ready waits until each initial plugin has started or failed. A failure is not
// an error here: see [Registry.Snapshots].
func (r *Registry) Ready(ctx context.Context) error { return wait(ctx, r.ready) }

// wait prefers done to an ended context.
func wait(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	default:
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Registry) lookup(name string) (*entry, Snapshot, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, Snapshot{}, ErrClosed
	}
	e := r.entries.find(name)
	if e == nil {
		return nil, Snapshot{}, fmt.Errorf("%w %q", ErrUnknownPlugin, name)
	}
	return e, e.status, nil
}

// Has reports whether a plugin is registered, in any state.
func (r *Registry) Has(name string) bool {
	_, _, err := r.lookup(name)
	return err == nil
}

// Get returns a plugin as it was registered.
func (r *Registry) Get(name string) (Plugin, error) {
	e, _, err := r.lookup(name)
	if err != nil {
		return Plugin{}, err
	}
	return e.clone(), nil
}

// Status returns a plugin's snapshot.
func (r *Registry) Status(name string) (Snapshot, error) {
	_, status, err := r.lookup(name)
	return status, err
}

// Snapshots returns the status of every plugin, in registration order.
func (r *Registry) Snapshots() []Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	snapshots := make([]Snapshot, len(r.entries))
	for i, e := range r.entries {
		snapshots[i] = e.status
	}
	return snapshots
}

// List describes every plugin, in registration order.
func (r *Registry) List() []Info {
	r.mu.Lock()
	defer r.mu.Unlock()
	infos := make([]Info, len(r.entries))
	for i, e := range r.entries {
		infos[i] = e.info()
	}
	return infos
}

// Availability asks a plugin whether it can work. One that is not ready cannot.
func (r *Registry) Availability(ctx context.Context, name string) (Availability, error) {
	view := r.Acquire()
	defer view.Release()
	if e := view.entries.find(name); e != nil {
		return e.availability(ctx), nil
	}
	_, status, err := r.lookup(name)
	if err != nil {
		return Availability{}, err
	}
	return Availability{Reasons: []string{status.whyNotReady()}}, nil
}

func (s Snapshot) whyNotReady() string {
	return cmp.Or(s.LastError, fmt.Sprintf("plugin %q is starting", s.Name))
}

// Host returns the host of the named plugin, or the agent's own for "". For a
// name that is not registered, the host has that name's data and settings but
// cannot set tools.
func (r *Registry) Host(name string) *Host {
	if e, _, err := r.lookup(name); err == nil {
		return e.host
	}
	return r.newHost(name, nil)
}
