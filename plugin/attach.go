package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/heddle/heddle/internal/pluginhost"
)

// Attach is how package heddle gives an agent its plugins, which it checks and
// then starts in the background. It is for that package alone: its types
// are internal, and no release promises to keep them.
func Attach(agent pluginhost.Agent, initial []Plugin) (*Registry, *Host, pluginhost.Control, error) {
	if agent.Settings == nil {
		agent.Settings = storedSettings{Data[json.RawMessage]{store: agent.Store, agent: agent.ID, space: "settings"}}
	}
	r := newRegistry(agent)
	if err := r.admitInitial(initial); err != nil {
		return nil, nil, nil, err
	}
	r.startInitial(slices.Clone(r.entries))
	return r, r.newHost("", nil), control{r}, nil
}

func newRegistry(agent pluginhost.Agent) *Registry {
	r := &Registry{agent: agent, ready: make(chan struct{}), drained: make(chan struct{}), live: map[*entry]struct{}{}}
	r.patience, r.giveUp = context.WithCancel(context.Background())
	r.current = r.newView()
	return r
}

func (r *Registry) admitInitial(initial []Plugin) error {
	for _, p := range initial {
		if r.entries.find(p.Name) != nil {
			return fmt.Errorf("two plugins are named %q", p.Name)
		}
		e, err := r.newEntry(p)
		if err != nil {
			return err
		}
		r.entries = append(r.entries, e)
		r.live[e] = struct{}{}
	}
	return r.check(r.entries)
}

// control implements [pluginhost.Control].
type control struct{ *Registry }

func (c control) Ready(ctx context.Context) error { return wait(ctx, c.ready) }

func (c control) Acquire() pluginhost.View { return c.acquire() }
