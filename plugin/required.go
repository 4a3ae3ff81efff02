package plugin

import (
	"context"
	"fmt"
	"slices"

	"github.com/heddle/heddle/internal/pluginhost"
)

func (p Plugin) handles(at point) bool {
	return slices.ContainsFunc(p.Hooks, func(h Hook) bool { return h.point == at })
}

// guardsInput reports whether input must wait for the plugin to start.
func (e *entry) guardsInput() bool { return e.Required || e.handles(BeforeStore.point) }

// missing names the first required plugin that is not ready. It needs the registry's lock.
func (r roster) missing() error {
	for _, e := range r {
		if e.Required && e.status.State != StateReady {
			return fmt.Errorf("a required %w: %s", ErrNotReady, e.status.whyNotReady())
		}
	}
	return nil
}

// publishIfRequired lets steps see that a required plugin has gone missing, or no longer is. It needs the lock.
func (r *Registry) publishIfRequired() {
	if !r.closed && (r.current.missing != nil || r.entries.missing() != nil) {
		r.publish()
	}
}

func (c control) GuardsInput() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.guardedAtClose || slices.ContainsFunc(c.entries, (*entry).guardsInput)
}

func (c control) AcquireGuards(ctx context.Context) (pluginhost.View, error) {
	c.mu.Lock()
	entries := slices.Clone(c.entries)
	c.mu.Unlock()
	// Plugins that send input as they start must not wait for each other. Such a plugin
	// waits only for the handlers and, if it is one itself, only for those before it.
	caller, _ := ctx.Value(lifeKey{}).(*entry)
	guardStarts := withinStart(ctx) && caller.guardsInput()
	for _, e := range entries {
		handles := e.handles(BeforeStore.point)
		if guardStarts && handles && e == caller {
			break
		}
		if handles || e.Required && !guardStarts {
			if err := wait(ctx, e.started); err != nil {
				return nil, err
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return nil, c.agent.ErrClosed
	case c.current.missing != nil && !guardStarts:
		return nil, c.current.missing
	}
	c.current.users++
	return c.current, nil
}

// checkGuardsStay refuses a profile that would take a required plugin away, or that would
// seem to handle a point that fires outside runs, when no profile is known.
func (r *Registry) checkGuardsStay(ext pluginhost.Extension[Plugin]) error {
	displaced := slices.Clone(ext.Without)
	for _, p := range ext.Add {
		for _, hook := range p.Hooks {
			if hook.point == BeforeStore.point || hook.point == Erase.point || hook.point.kind == kindNotice {
				return fmt.Errorf("plugin %q: only the agent's own plugins can handle %s: there, choose by the meta", p.Name, hook.point.name)
			}
		}
		displaced = append(displaced, p.Name)
	}
	for _, name := range displaced {
		if p, _ := r.Get(name); p.Required {
			return fmt.Errorf("plugin %q is required, so a profile can neither replace it nor leave it out", name)
		}
	}
	return nil
}

func (v *view) Missing() error { return v.missing }

func (v *view) GuardsStore() bool { return len(v.handlers[BeforeStore.point.name]) > 0 }

func (v *view) ReplyWindow() (chars int, guarded bool) {
	handlers := v.handlers[RunReply.point.name]
	for _, h := range handlers {
		if h.owner.ReplyWindow <= 0 {
			return 0, true
		}
		chars = max(chars, h.owner.ReplyWindow)
	}
	return chars, len(handlers) > 0
}
