package plugin

import (
	"context"
	"fmt"
	"regexp"
	"runtime/debug"
	"slices"
	"time"

	"github.com/heddle/heddle/tool"
)

var validName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

const nameRule = "a name has 1 to 64 ASCII letters, digits, dots, hyphens or underscores"

// entry is one registration of a plugin, from its start to its stop.
type entry struct {
	Plugin
	host *Host
	// life is the context that Start gets.
	life   context.Context
	cancel context.CancelFunc
	// started is closed once the outcome of Start shows, and stopped once Stop has returned.
	started, stopped chan struct{}

	// The registry's lock guards the rest.
	status Snapshot
	tools  []tool.Tool
	// views counts the views that hold the entry and are current or in use.
	views    int
	stopping bool
}

// lifeKey marks the context that Start gets, with its *entry.
type lifeKey struct{}

// withinStart reports whether ctx belongs to a Start that has not returned yet.
func withinStart(ctx context.Context) bool {
	e, ok := ctx.Value(lifeKey{}).(*entry)
	if !ok {
		return false
	}
	select {
	case <-e.started:
		return false
	default:
		return true
	}
}

// newEntry checks all that can be checked of a plugin on its own.
func (r *Registry) newEntry(p Plugin) (*entry, error) {
	if !validName.MatchString(p.Name) {
		return nil, fmt.Errorf("plugin %q: %s", p.Name, nameRule)
	}
	if err := p.checkNotices(r.agent.KeepsNotices); err != nil {
		return nil, fmt.Errorf("plugin %q: %w", p.Name, err)
	}
	p = p.clone()
	now := time.Now()
	e := &entry{
		Plugin:  p,
		started: make(chan struct{}),
		stopped: make(chan struct{}),
		status:  Snapshot{Name: p.Name, State: StateStarting, RegisteredAt: now, UpdatedAt: now},
		tools:   p.Tools,
	}
	for i := range e.Actions {
		action := &e.Actions[i]
		if slices.ContainsFunc(e.Actions[:i], func(a Action) bool { return a.Name == action.Name }) {
			return nil, fmt.Errorf("plugin %q: two actions are named %q", p.Name, action.Name)
		}
		if err := action.compile(); err != nil {
			return nil, fmt.Errorf("plugin %q: action %q: %w", p.Name, action.Name, err)
		}
	}
	e.host = r.newHost(p.Name, e)
	e.life, e.cancel = context.WithCancel(context.WithValue(r.agent.Context, lifeKey{}, e))
	return e, nil
}

func (p Plugin) clone() Plugin {
	p.Tools, p.Slots = slices.Clone(p.Tools), slices.Clone(p.Slots)
	p.Actions, p.Hooks = slices.Clone(p.Actions), slices.Clone(p.Hooks)
	return p
}

// call runs one of the plugin's functions, and names the plugin in its error or panic.
// The caller holds no lock.
func (e *entry) call(what string, run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("plugin %q: %s: panic: %v", e.Name, what, cause)
			e.host.Logger.Error("plugin panicked", "in", what, "panic", cause, "stack", string(debug.Stack()))
			e.host.registry.mu.Lock()
			defer e.host.registry.mu.Unlock()
			e.setStatus(e.status.State, err)
		}
	}()
	if err := run(); err != nil {
		return fmt.Errorf("plugin %q: %s: %w", e.Name, what, err)
	}
	return nil
}

// setStatus needs the registry's lock.
func (e *entry) setStatus(state State, err error) {
	e.status.State, e.status.UpdatedAt = state, time.Now()
	if err != nil {
		e.status.LastError = err.Error()
	}
}

// info needs the registry's lock.
func (e *entry) info() Info {
	info := Info{Snapshot: e.status, Description: e.Description, Actions: slices.Clone(e.Actions)}
	for _, t := range e.tools {
		info.Tools = append(info.Tools, t.Name)
	}
	for _, hook := range e.Hooks {
		if !slices.Contains(info.Points, hook.point.name) {
			info.Points = append(info.Points, hook.point.name)
		}
	}
	return info
}

func (e *entry) availability(ctx context.Context) Availability {
	answer := Availability{Available: true}
	if e.Availability == nil {
		return answer
	}
	if err := e.call("availability", func() error { answer = e.Availability(ctx); return nil }); err != nil {
		return Availability{Reasons: []string{err.Error()}}
	}
	return answer
}

// roster lists plugins in registration order.
type roster []*entry

// find returns the plugin of that name, or nil.
func (r roster) find(name string) *entry {
	for _, e := range r {
		if e.Name == name {
			return e
		}
	}
	return nil
}

// with returns a copy that has e in the place of its namesake, or last.
func (r roster) with(e *entry) roster {
	entries := slices.Clone(r)
	if i := slices.Index(r, r.find(e.Name)); i >= 0 {
		entries[i] = e
		return entries
	}
	return append(entries, e)
}
