package erasure

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/heddle/heddle/plugin"
)

// point is the name of [plugin.Erase].
const point = "owner.erase"

// PluginError is the failure of an agent's plugins to erase what they keep.
type PluginError struct {
	agent string
	err   error
}

func (e *PluginError) Error() string { return fmt.Sprintf("agent %q: %v", e.agent, e.err) }
func (e *PluginError) Unwrap() error { return e.err }

// askPlugins fires [plugin.Erase] on each agent's plugins.
func (t Team) askPlugins(ctx context.Context, r *Record) (problems error) {
	for _, agent := range t {
		if err := errors.Join(agent.fire(ctx, r), checkStarted(agent.Plugins)); err != nil {
			problems = errors.Join(problems, &PluginError{agent.ID, err})
		}
	}
	return problems
}

func (a Agent) fire(ctx context.Context, r *Record) error {
	asked := plugin.Erasure{Meta: maps.Clone(r.Meta), Sessions: r.sessionsOf(a.ID), DryRun: r.DryRun, Removed: map[string]int{}}
	erasure, err := plugin.Erase.Run(ctx, a.Plugins, asked)
	if err != nil {
		erasure = asked // which has the counts of the handlers before the one that failed
	}
	for kind, count := range erasure.Removed {
		r.Removed[kind] += count
	}
	r.Kept = append(r.Kept, erasure.Kept...)
	return err
}

// checkStarted finds the plugins that keep something of owners, and cannot be asked.
func checkStarted(plugins *plugin.Registry) (problems error) {
	for _, info := range plugins.List() {
		if info.State != plugin.StateReady && slices.Contains(info.Points, point) {
			problems = errors.Join(problems, fmt.Errorf("%w: %q: %s", plugin.ErrNotReady, info.Name, info.LastError))
		}
	}
	return problems
}
