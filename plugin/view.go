package plugin

import (
	"context"
	"slices"
	"strings"

	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// view implements [pluginhost.View].
type view struct {
	registry *Registry
	entries  roster
	names    []string
	slots    []state.Declaration
	sources  []window.Source
	handlers map[string][]handler
	toolsOf  map[*entry][]tool.Tool
	// parts are the views that a layer's is made of.
	parts []*view
	// missing names a required plugin that is not ready, if there is one.
	missing error

	// users counts the uses not yet released, under the registry's lock.
	users int
}

func (r *Registry) acquire() *view {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current.users++
	return r.current
}

// boundKey marks a context with the *view that the registry's points use.
type boundKey struct{ registry *Registry }

func (v *view) Bind(ctx context.Context) context.Context {
	return context.WithValue(ctx, boundKey{v.registry}, v)
}

// enter acquires the view on which a point runs: the one bound to ctx, or else
// the current one, once the initial plugins have started.
func (r *Registry) enter(ctx context.Context) (*view, error) {
	bound, _ := ctx.Value(boundKey{r}).(*view)
	if bound == nil && !withinStart(ctx) {
		if err := wait(ctx, r.ready); err != nil {
			return nil, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if bound == nil || bound.users == 0 {
		if r.closed {
			return nil, r.agent.ErrClosed // an empty view would pass every guard
		}
		bound = r.current
	}
	bound.users++
	return bound, nil
}

func (v *view) Release() {
	v.registry.mu.Lock()
	last := v.users == 1
	if v.users = max(v.users-1, 0); last && v.parts == nil {
		v.dropIfUnused()
	}
	v.registry.mu.Unlock()
	if last {
		releaseAll(v.parts)
	}
}

// publish makes a new view current. It needs the lock.
func (r *Registry) publish() {
	old := r.current
	r.current = r.newView()
	old.dropIfUnused()
}

func (v *view) dropIfUnused() {
	if v.users > 0 || v == v.registry.current {
		return
	}
	for _, e := range v.entries {
		if e.views--; e.views == 0 {
			v.registry.stop(e)
		}
	}
}

func (r *Registry) newView() *view {
	v := &view{registry: r, handlers: map[string][]handler{}, toolsOf: map[*entry][]tool.Tool{}, missing: r.entries.missing()}
	for _, e := range r.entries {
		if e.status.State != StateReady {
			continue
		}
		e.views++
		v.add(e, e.tools)
	}
	return v
}

func (v *view) add(e *entry, tools []tool.Tool) {
	v.entries = append(v.entries, e)
	v.names = append(v.names, e.Name)
	v.toolsOf[e] = tools
	v.slots = append(v.slots, e.Slots...)
	if e.Source != nil {
		v.sources = append(v.sources, e.collect)
	}
	for _, hook := range e.Hooks {
		v.handlers[hook.point.name] = append(v.handlers[hook.point.name], handler{hook, e})
	}
}

func (e *entry) collect(ctx context.Context, scope window.Scope) (contributions []window.Contribution, err error) {
	if !e.serves(scope.Agent) {
		return nil, nil
	}
	err = e.call("source", func() (err error) {
		contributions, err = e.Source(ctx, scope)
		return err
	})
	return contributions, err
}

func (v *view) Names() []string { return slices.Clip(v.names) }

func (v *view) Tools(agent string) (tools []tool.Tool) {
	entries := v.entries.serving(agent)
	for _, e := range entries {
		tools = append(tools, v.toolsOf[e]...)
	}
	return append(tools, actionTools(entries)...)
}

// serves reports whether an agent's model gets what the plugin offers.
func (p *Plugin) serves(agent string) bool {
	return len(p.Agents) == 0 || slices.Contains(p.Agents, agent)
}

func (r roster) serving(agent string) roster {
	return slices.DeleteFunc(slices.Clone(r), func(e *entry) bool { return !e.serves(agent) })
}

func (v *view) Slots() []state.Declaration { return slices.Clip(v.slots) }

func (v *view) Sources() []window.Source { return slices.Clip(v.sources) }

func (v *view) System(ctx context.Context, scope window.Scope) (string, error) {
	var texts []string
	for _, e := range v.entries {
		if e.System == nil || !e.serves(scope.Agent) {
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
