package plugin

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"

	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/tool"
)

// layer implements [pluginhost.Layer]. Its plugins have a registry of their own.
type layer struct {
	base, own *Registry
	without   []string
	// joined is the last view made, under the base's lock.
	joined *view
}

// Extend implements [pluginhost.Extender].
func (c control) Extend(ctx context.Context, ext pluginhost.Extension[Plugin]) (pluginhost.Layer, error) {
	if err := c.checkGuardsStay(ext); err != nil {
		return nil, err
	}
	agent := c.agent
	agent.Env = func() map[string]string { return maps.Clone(ext.Env) }
	own := newRegistry(agent)
	own.layered = true
	if ext.Tenant != "" {
		own.agent.Logger, own.prefix = agent.Logger.With("tenant", ext.Tenant), "tenant="+url.PathEscape(ext.Tenant)+"/"
	}
	close(own.ready)
	change := pluginhost.Change[Plugin]{Add: ext.Add, CheckTools: agent.CheckTools, Commit: func() {}}
	if err := (control{own}).Replace(ctx, change); err != nil {
		return nil, errors.Join(err, control{own}.Close(context.WithoutCancel(ctx)))
	}
	return &layer{base: c.Registry, own: own, without: slices.Clone(ext.Without)}, nil
}

// Acquire returns a view that holds one use of each of its parts, for as long as it has users.
func (l *layer) Acquire() pluginhost.View {
	parts := []*view{l.base.acquire(), l.own.acquire()}
	l.base.mu.Lock()
	if l.joined == nil || !slices.Equal(l.joined.parts, parts) {
		l.joined = l.join(parts[0], parts[1])
	}
	joined := l.joined
	joined.users++
	held := joined.users > 1
	l.base.mu.Unlock()
	if held {
		releaseAll(parts)
	}
	return joined
}

// join makes a view on which the base's points run. Of two tools with one name, it has the layer's.
func (l *layer) join(base, own *view) *view {
	v := &view{registry: l.base, handlers: map[string][]handler{}, toolsOf: map[*entry][]tool.Tool{}, parts: []*view{base, own}, missing: base.missing}
	for _, e := range base.entries {
		if e.Required || own.entries.find(e.Name) == nil && !slices.Contains(l.without, e.Name) {
			v.add(e, slices.DeleteFunc(slices.Clone(base.toolsOf[e]), func(t tool.Tool) bool {
				return own.replaces(e, t.Name)
			}))
		}
	}
	for _, e := range own.entries {
		v.add(e, own.toolsOf[e])
	}
	return v
}

// replaces reports whether the view has a tool of that name for an agent that the plugin serves.
func (v *view) replaces(e *entry, name string) bool {
	return slices.ContainsFunc(v.entries, func(own *entry) bool {
		overlaps := len(own.Agents) == 0 || slices.ContainsFunc(own.Agents, e.serves)
		return overlaps && slices.ContainsFunc(v.toolsOf[own], func(t tool.Tool) bool { return t.Name == name })
	})
}

func (l *layer) Close(ctx context.Context) error { return control{l.own}.Close(ctx) }

func releaseAll(views []*view) {
	for _, v := range views {
		v.Release()
	}
}
