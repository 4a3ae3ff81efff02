package config

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/toolkit/skills"
)

// Reload reads the agent's files again, with the same overrides, and applies them as
// [heddle.Agent.Reload] does. It returns what it read. After an error, which is an [*Error]
// if it is about the files, the agent goes on as it was.
//
// The keys name, session, auth and limits.max_idle_sessions cannot change. A plugin whose
// settings are the same goes on, and sub-agents start anew. [OpenOptions.Instrument]
// and [OpenOptions.Customize] are called again, on the new options.
func (r *Runtime) Reload(ctx context.Context) (*File, error) {
	p := r.parts
	p.mu.Lock()
	defer p.mu.Unlock()
	if isClosing(r.Agent) {
		return nil, heddle.ErrClosed
	}
	f, err := r.source.file.reread()
	if err == nil {
		err = f.checkReplaces(r.source.file)
	}
	if err == nil {
		err = r.apply(ctx, f)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// apply puts f in force. It needs the lock of the runtime's parts.
func (r *Runtime) apply(ctx context.Context, f *File) error {
	p := r.parts
	if p.index == nil && f.usesMemory() {
		if err := f.openIndex(ctx, p.storage); err != nil {
			return err
		}
	}
	p.subagents = slices.DeleteFunc(p.subagents, isClosing)
	earlier, settings := len(p.subagents), f.pluginSettings()
	options, err := f.options(p, r.source.opened)
	if err == nil && r.source.opened.Customize != nil {
		err = r.source.opened.Customize(&options)
	}
	if err == nil {
		err = r.Agent.Reload(ctx, options, unchanged(r.source.pluginSettings, settings)...)
	}
	if err != nil {
		return errors.Join(err, closeAgents(ctx, p.subagents[earlier:]))
	}
	r.source.file, r.source.pluginSettings = f, settings
	return nil
}

// checkReplaces reports why f cannot take the place of a file whose agent runs.
func (f *File) checkReplaces(old *File) error {
	var problems []Problem
	fixed := func(key string, differs bool) {
		if differs {
			problems = append(problems, Problem{File: f.path, Key: key, Message: "cannot change while the agent runs: restart it"})
		}
	}
	session, was := f.keys.Session, old.keys.Session
	fixed("name", f.Name() != old.Name())
	if fixed("session.backend", session.Backend != was.Backend); session.Backend == was.Backend {
		fixed("session.path", session.Path != was.Path)
		fixed("session.url_env", f.getenv(session.URLEnv) != old.getenv(was.URLEnv))
		fixed("session.lease_seconds", session.Lease != was.Lease)
	}
	fixed("limits.max_idle_sessions", f.keys.Limits.MaxIdleSessions != old.keys.Limits.MaxIdleSessions)
	fixed("auth", !reflect.DeepEqual(f.keys.Auth, old.keys.Auth) ||
		slices.ContainsFunc(f.keys.Auth.variables(), func(name string) bool { return f.secret(name) != old.secret(name) }))
	// Without its key the model would fail every run, unless the host has been giving it one.
	if err := f.CheckModel(); err != nil && old.CheckModel() == nil {
		problems = append(problems, Problem{File: f.path, Key: "model", Message: err.Error()})
	}
	if problems != nil {
		return &Error{Problems: problems}
	}
	return nil
}

// pluginSettings holds all that the plugins of [File.plugins] depend on, by their names.
type pluginSettings map[string][]any

func (f *File) pluginSettings() pluginSettings {
	_, withTodo := f.sharing(hasTodo)
	settings := pluginSettings{"redact": {f.keys.Redact}, "todo": {withTodo}, "goal": {f.keys.Goal}}
	if owner, agents := f.sharing(hasMemory); owner != nil {
		settings["memory"] = []any{owner.memoryOptions(nil), agents}
	}
	for _, keys := range f.keys.Webhooks {
		if p, err := f.webhook(keys); err == nil {
			settings[p.Name] = []any{keys, f.getenv(keys.SecretEnv)}
		}
	}
	for _, member := range f.team() {
		agents := member.forItself(plugin.Plugin{}).Agents
		settings[member.pluginName("mcp")] = []any{member.keys.MCP, member.servers, member.permissions.tools, member.permissions.denied, f.env, agents}
		if member.keys.Skills.Enabled {
			found, problems := skills.Scan(member.keys.Skills.Paths...)
			settings[member.pluginName("skills")] = []any{found, problems, agents}
		}
	}
	return settings
}

// unchanged names the plugins that need no new start.
func unchanged(old, next pluginSettings) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(next)), func(name string) bool { return !reflect.DeepEqual(old[name], next[name]) })
}

// closingWhenReplaced has the plugin close its sub-agents after a reload, once the
// last step that uses them has ended. When their parent closes, its owner closes them.
func closingWhenReplaced(team plugin.Plugin, agents []*heddle.Agent) plugin.Plugin {
	var parent *heddle.Agent
	start := team.Start
	team.Start = func(ctx context.Context, host *plugin.Host) error {
		parent = heddle.AgentFrom(ctx)
		return start(ctx, host)
	}
	team.Stop = func(ctx context.Context) error {
		if isClosing(parent) {
			return nil
		}
		return closeAgents(ctx, agents)
	}
	return team
}

// closeAgents closes the last one first.
func closeAgents(ctx context.Context, agents []*heddle.Agent) (err error) {
	for _, agent := range slices.Backward(agents) {
		err = errors.Join(err, agent.Close(ctx))
	}
	return err
}

func isClosing(agent *heddle.Agent) bool {
	select {
	case <-agent.Closing():
		return true
	default:
		return false
	}
}
