package plugin

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/heddle/heddle/internal/pluginhost"
)

// Registry holds an agent's plugins: see the agent's Plugins method. It is safe
// for concurrent use.
type Registry struct {
	agent pluginhost.Agent
	// layered is set if the plugins are a profile's. prefix then keeps a tenant's data and settings apart.
	layered bool
	prefix  string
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
	current    *view
	closed     bool
	stopErrors []error
	// guardedAtClose keeps input from passing unseen once the plugins that guarded it have gone.
	guardedAtClose bool
}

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
		return nil, Snapshot{}, r.agent.ErrClosed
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

// Status returns a plugin's current status.
func (r *Registry) Status(name string) (Snapshot, error) {
	_, status, err := r.lookup(name)
	return status, err
}

// Snapshots returns the status of every plugin, in registration order.
func (r *Registry) Snapshots() []Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	statuses := make([]Snapshot, len(r.entries))
	for i, e := range r.entries {
		statuses[i] = e.status
	}
	return statuses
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
	view := r.acquire()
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
