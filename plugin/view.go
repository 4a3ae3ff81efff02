package plugin

import (
	"context"
	"slices"
	"strings"

	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// View is the ready plugins at one moment, in registration order. It never
// changes, and none of its plugins stops before it is released. The slices that
// it returns are shared: append to them freely, but change no element.
type View struct {
	registry *Registry
	entries  roster
	names    []string
	tools    []tool.Tool
	slots    []state.Declaration
	sources  []window.Source
	handlers map[string][]handler

	// users counts the calls of Acquire not yet released, under the registry's lock.
	users int
}

// Acquire returns the current view, which the caller must release once. It is
// the same pointer until something changes. After Close the view is empty.
func (r *Registry) Acquire() *View {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current.users++
	return r.current
}

// Release ends one use of the view. It does not wait for a plugin to stop.
func (v *View) Release() {
	v.registry.mu.Lock()
	defer v.registry.mu.Unlock()
	if v.users > 0 {
		v.users--
		v.dropIfUnused()
	}
}

// publish makes a new view current. It needs the lock.
func (r *Registry) publish() {
	old := r.current
	r.current = r.newView()
	old.dropIfUnused()
}

func (v *View) dropIfUnused() {
	if v.users > 0 || v == v.registry.current {
		return
	}
	for _, e := range v.entries {
		if e.views--; e.views == 0 {
			v.registry.stop(e)
		}
	}
}

func (r *Registry) newView() *View {
	v := &View{registry: r, handlers: map[string][]handler{}}
	for _, e := range r.entries {
		if e.status.State != StateReady {
			continue
		}
		e.views++
		v.entries = append(v.entries, e)
		v.names = append(v.names, e.Name)
		v.tools = append(v.tools, e.tools...)
		v.slots = append(v.slots, e.Slots...)
		if e.Source != nil {
			v.sources = append(v.sources, e.collect)
		}
		for _, hook := range e.Hooks {
			v.handlers[hook.point.name] = append(v.handlers[hook.point.name], handler{hook, e})
		}
	}
	v.tools = append(v.tools, actionTools(v.entries)...)
	return v
}

func (e *entry) collect(ctx context.Context, scope window.Scope) (contributions []window.Contribution, err error) {
	err = e.call("source", func() (err error) {
		contributions, err = e.Source(ctx, scope)
		return err
	})
	return contributions, err
}

// Names returns the plugins' names.
func (v *View) Names() []string { return slices.Clip(v.names) }

// Tools returns the plugins' tools. If any plugin has actions for the model,
// plugin_read and plugin_call follow, and act on this view.
func (v *View) Tools() []tool.Tool { return slices.Clip(v.tools) }

// Slots returns the plugins' state slots.
func (v *View) Slots() []state.Declaration { return slices.Clip(v.slots) }

// Sources returns the plugins' context sources.
func (v *View) Sources() []window.Source { return slices.Clip(v.sources) }

// System returns the plugins' system texts, with a blank line between them.
func (v *View) System(ctx context.Context, scope window.Scope) (string, error) {
	var texts []string
	for _, e := range v.entries {
		if e.System == nil {
			continue
		}
		err := e.call("system text", func() error {
			text, err := e.System(ctx, scope)
			if text = strings.TrimSpace(text); text != "" {
				texts = append(texts, text)
			}
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return strings.Join(texts, "\n\n"), nil
}
