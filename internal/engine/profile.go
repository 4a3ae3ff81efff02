package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/tools/batch"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// tenantKey is the key of a session's meta that names its tenant.
const tenantKey = "tenant"

// Resolution is what the application's resolver gave. Fields without a comment are those of heddle.Profile.
type Resolution struct {
	Model           model.Model
	Env             map[string]string
	Instruction     string
	Tools           []tool.Tool
	SpecialistTools map[string][]tool.Tool
	WithoutTools    []string
	Plugins         []plugin.Plugin
	WithoutPlugins  []string
	PoolKey         string
	PoolIdle        time.Duration
	Limits          Limits
	// ErrTimeLimit is the cause with which a run is cancelled after Limits.RunTimeout.
	ErrTimeLimit error
}

// Profile is a checked resolution, which a session's steps see laid over the agent's
// configuration. Its methods take nil for the profile of an agent that has no resolver.
type Profile struct {
	Resolution
	// Tenant is that of the session's meta, if it has one.
	Tenant string
	// Layer has the profile's plugins, once the host has started them. It is nil if the agent's are all.
	Layer *Layer

	// compiled has the tools by specialist. The empty name has those of all other agents.
	compiled map[string]batch.Set
	// account tells the key of this profile's model from those of others.
	account string
}

// Layer is plugins that run for some profiles only.
type Layer struct {
	pluginhost.Layer
	tools pluginTools
}

// NewProfile checks the resolution for a session with the given meta.
func NewProfile(r Resolution, meta map[string]string) (_ *Profile, err error) {
	r.Env, r.Instruction, r.WithoutTools = maps.Clone(r.Env), clip.Clean(r.Instruction), slices.Clone(r.WithoutTools)
	p := &Profile{Resolution: r, Tenant: meta[tenantKey]}
	if p.account = p.Tenant; p.account == "" {
		p.account = fmt.Sprintf("%q", meta) // any of it may have chosen the key
	}
	if r.Limits.overlay(Limits{}) != r.Limits {
		return nil, errors.New("a profile can set only the limits of a run, and not QueuedPrompts, IdleSessions, HandOffWait or Workers")
	}
	if r.PoolIdle < 0 {
		return nil, errors.New("the pool's idle time is negative")
	}
	for _, name := range r.WithoutTools {
		if strings.Contains(strings.TrimSuffix(name, "*"), "*") {
			return nil, fmt.Errorf(`WithoutTools has %q, but a "*" can only end a name`, name)
		}
	}
	p.compiled = map[string]batch.Set{}
	for name, tools := range r.SpecialistTools {
		if p.compiled[name], err = compileTools(tools); err != nil {
			return nil, fmt.Errorf("specialist %q: %w", name, err)
		}
	}
	p.compiled[""], err = compileTools(r.Tools)
	return p, err
}

// ToolsUnder returns the tools that the profile adds for a specialist or, with the empty name, for the first agent.
func (p *Profile) ToolsUnder(specialist string) batch.Set {
	if p == nil {
		return nil
	}
	if own, found := p.compiled[specialist]; found {
		return own
	}
	return p.compiled[""]
}

// overlay returns base with the limits of a run that l sets.
func (l Limits) overlay(base Limits) Limits {
	base.Steps, base.Tokens = cmp.Or(l.Steps, base.Steps), cmp.Or(l.Tokens, base.Tokens)
	base.RunTimeout, base.ToolTimeout = cmp.Or(l.RunTimeout, base.RunTimeout), cmp.Or(l.ToolTimeout, base.ToolTimeout)
	base.WaitTimeout, base.OutageWait = cmp.Or(l.WaitTimeout, base.WaitTimeout), cmp.Or(l.OutageWait, base.OutageWait)
	base.ParallelCalls, base.ResultBytes = cmp.Or(l.ParallelCalls, base.ParallelCalls), cmp.Or(l.ResultBytes, base.ResultBytes)
	base.Handoffs = cmp.Or(l.Handoffs, base.Handoffs)
	return base
}

func (p *Profile) limitsOver(agents Limits) Limits {
	if p == nil {
		return agents
	}
	return p.Limits.overlay(agents)
}

// EnvOver returns the env that tools see, which must not be changed.
func (p *Profile) EnvOver(agents map[string]string) map[string]string {
	if p == nil || len(p.Env) == 0 {
		return agents
	}
	env := map[string]string{}
	maps.Copy(env, agents)
	maps.Copy(env, p.Env)
	return env
}

// AcquirePlugins returns the current view of the profile's plugins and the agent's, which the caller must release.
func (p *Profile) AcquirePlugins(agents pluginhost.Control) pluginhost.View {
	if p == nil || p.Layer == nil {
		return agents.Acquire()
	}
	return p.Layer.Acquire()
}

// Withholds reports whether the session is to be without a tool.
func (p *Profile) Withholds(name string) bool {
	return p != nil && slices.ContainsFunc(p.WithoutTools, func(pattern string) bool {
		start, open := strings.CutSuffix(pattern, "*")
		return pattern == name || open && strings.HasPrefix(name, start)
	})
}

func (p *Profile) hasModel() bool { return p != nil && p.Model != nil }

// atAccount qualifies the name of a model or an endpoint, whose state under one key says nothing of another.
func (p *Profile) atAccount(name string) string {
	if !p.hasModel() {
		return name
	}
	return fmt.Sprintf("%q %q %s", p.account, p.PoolKey, name)
}

// tools returns a session's tools, given its setup, a view of its plugins and the name of its active agent.
func (p *Profile) tools(setup *Setup, plugins pluginhost.View, agent string) batch.Set {
	cache := &setup.Config.Catalog.plugins
	if p != nil && p.Layer != nil {
		cache = &p.Layer.tools
	}
	all := batch.Set{}
	maps.Copy(all, cache.of(plugins, agent))
	maps.Copy(all, setup.compiled)
	if p != nil {
		maps.Copy(all, p.ToolsUnder(setup.Config.Specialist.Name))
		maps.DeleteFunc(all, func(name string, _ *batch.Tool) bool { return p.Withholds(name) })
	}
	return all
}
