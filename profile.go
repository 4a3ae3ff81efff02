package heddle

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// Profile is what [Options.Resolve] gives one session, for one run or until that
// waits. The zero value leaves everything as the agent has it.
type Profile struct {
	// Model takes the place of the agent's model, and writes the summaries. It looks for
	// its key in its own options and in Env, and never in the agent's env or the process's.
	Model model.Model
	// Env is all that Model and Plugins see as the environment. Tools see it laid over the agent's.
	Env map[string]string
	// Instruction takes the place of the agent's, but not of a specialist's. A session's own still wins.
	Instruction string

	// Tools are added to the agent's. One with the name of another takes its place.
	Tools []tool.Tool
	// SpecialistTools takes the place of Tools while the [Specialist] of that name is active.
	SpecialistTools map[string][]tool.Tool
	// WithoutTools names tools that the session does not have, whoever offers them, but for the runtime's own.
	// A name that ends in "*" stands for all that start so.
	WithoutTools []string

	// Plugins are added to the agent's, after them. One with the name of another takes its
	// place. If one does not start, the run fails. What they store is kept apart by tenant.
	// None can handle [plugin.BeforeStore], [plugin.Erase] or a notice, which come outside runs.
	Plugins []plugin.Plugin
	// WithoutPlugins names plugins of the agent that take no part. A required one cannot be left out, or replaced.
	WithoutPlugins []string
	// PoolKey lets runs share Plugins. Those that have started serve every run with the same
	// tenant, key, Env and plugin names, whose own Plugins are then not started. So change the
	// key when their settings change. Without a key, the plugins stop when the run ends or waits.
	PoolKey string
	// PoolIdle is how long shared plugins go on after their last run. The default is five minutes.
	PoolIdle time.Duration

	// Limits replaces those of the agent's limits that it sets. It cannot set those
	// that hold outside a run: QueuedPrompts, IdleSessions, HandOffWait and Workers.
	Limits Limits
}

// engineResolver returns [Options.Resolve] in the engine's types, or nil.
func (o Options) engineResolver() func(context.Context, map[string]string) (*engine.Profile, error) {
	if o.Resolve == nil {
		return nil
	}
	return func(ctx context.Context, meta map[string]string) (*engine.Profile, error) {
		p, err := o.Resolve(ctx, maps.Clone(meta))
		if err != nil {
			return nil, err
		}
		if err := errors.Join(checkEnv(p.Env), p.Limits.check()); err != nil {
			return nil, err
		}
		return engine.NewProfile(engine.Resolution{
			Model: p.Model, Env: p.Env, Instruction: p.Instruction, Tools: p.Tools, WithoutTools: p.WithoutTools,
			SpecialistTools: p.SpecialistTools,
			Plugins:         p.Plugins, WithoutPlugins: p.WithoutPlugins, PoolKey: p.PoolKey, PoolIdle: p.PoolIdle,
			Limits: engine.Limits(p.Limits), ErrTimeLimit: errTimeLimit(p.Limits.RunTimeout),
		}, meta)
	}
}
