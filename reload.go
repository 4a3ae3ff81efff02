package heddle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// Reload replaces the agent's options, all at once or, after an error, not at all. A
// step in flight keeps the old ones. Each session takes the new ones at its next
// step, as if it had been evicted and resumed: its setup is torn down, and the hooks run again.
//
// It replaces Workspace, Env, Plugins, and the fields from Model to Resolve. Other
// fields stay as [New] got them, and it is an [ErrInvalid] to change ID, Store,
// Limits.IdleSessions or Limits.Workers. A nil Store is no change.
//
// What was set while the agent ran stays, unless opts changes it: the instruction,
// a variable, a plugin that was registered. Each of opts.Plugins starts before
// the one that it replaces stops. If keep has its name and that one is ready, it goes on instead.
func (a *Agent) Reload(ctx context.Context, opts Options, keep ...string) error {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	if err := a.Ready(ctx); err != nil && !errors.Is(err, plugin.ErrNotReady) { // a reload may mend that
		return err
	}
	if opts.Store == nil {
		opts.Store = a.given.Store
	}
	opts, optionsErr := opts.withDefaults().accept()
	config, toolsErr := a.engine.Compile(opts.engineConfig())
	if err := errors.Join(a.given.checkFixed(opts), optionsErr, toolsErr); err != nil {
		return errorf(CodeInvalid, "%w", err)
	}

	change, changed := a.pluginChange(opts.Plugins, keep)
	reload := engine.Reload{Config: config, Plugins: changed, EditEnv: envChanges(a.given.Env, opts.Env)}
	if opts.Instruction != a.given.Instruction {
		reload.Instruction = &opts.Instruction
	} else if _, err := opts.Sections.Render(a.Instruction()); err != nil {
		return errorf(CodeInvalid, "the instruction that was set does not fit the new sections: %w", err)
	}
	change.CheckTools = func(agent string, tools []tool.Tool) error { return a.engine.CheckPluginTools(config, agent, tools) }
	change.Commit = func() { a.engine.Settings.Reload(reload) }
	switch err := a.engine.Plugins.(pluginhost.Replacer[plugin.Plugin]).Replace(ctx, change); {
	case err == nil:
		if opts.Retention != a.given.Retention {
			a.retain(opts.Retention)
		}
		a.given = opts
		return nil
	case a.isClosing():
		return ErrClosed
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return errorf(CodeInvalid, "%w", err)
	}
}

// checkFixed names what next would change, and a running agent cannot.
func (o Options) checkFixed(next Options) (problems error) {
	refuse := func(name string, differs bool) {
		if differs {
			problems = errors.Join(problems, fmt.Errorf("%s cannot change while the agent runs", name))
		}
	}
	refuse("ID", next.ID != o.ID)
	refuse("Store", next.Store != o.Store)
	refuse("Limits.IdleSessions", next.Limits.IdleSessions != o.Limits.IdleSessions)
	refuse("Limits.Workers", next.Limits.Workers != o.Limits.Workers)
	return problems
}

// pluginChange leads from the plugins that were last given to next. It also names those that it touches.
func (a *Agent) pluginChange(next []plugin.Plugin, keep []string) (change pluginhost.Change[plugin.Plugin], names []string) {
	for _, p := range next {
		if status, _ := a.Plugins().Status(p.Name); status.State != plugin.StateReady || !slices.Contains(keep, p.Name) {
			change.Add, names = append(change.Add, p), append(names, p.Name)
		}
	}
	for _, old := range a.given.Plugins {
		if a.Plugins().Has(old.Name) && !slices.ContainsFunc(next, func(p plugin.Plugin) bool { return p.Name == old.Name }) {
			change.Remove, names = append(change.Remove, old.Name), append(names, old.Name)
		}
	}
	return change, names
}

// envChanges returns a function that makes, in an environment, the changes from old to next.
func envChanges(old, next map[string]string) func(env map[string]string) {
	return func(env map[string]string) {
		for name := range old {
			if _, kept := next[name]; !kept {
				delete(env, name)
			}
		}
		for name, value := range next {
			if was, had := old[name]; !had || was != value {
				env[name] = value
			}
		}
	}
}
