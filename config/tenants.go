package config

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/mcp"
	"github.com/heddle/heddle/toolkit/skills"
)

// The keys of a session's meta that choose its files.
const (
	tenantMetaKey = "tenant"
	userMetaKey   = "user"
)

// resolver gives the sessions of one agent, or of a sub-agent, what their tenants' files say now.
type resolver struct {
	agent *File
	// generation keeps pooled plugins from outlasting a reload, since they hold the agent's rules.
	generation string
	// opened holds an openedTenant for each name, so that a model keeps what it has learned.
	opened sync.Map
}

// openedTenant is the part of a profile that is made again only when the files change.
type openedTenant struct {
	digest  string
	profile heddle.Profile
}

// resolver returns nil if the agent has no tenants.
func (f *File) resolver() func(context.Context, map[string]string) (heddle.Profile, error) {
	if f.root().keys.Tenants == nil {
		return nil
	}
	return (&resolver{agent: f, generation: rand.Text()}).resolve
}

func (r *resolver) resolve(_ context.Context, meta map[string]string) (profile heddle.Profile, err error) {
	root := r.agent.root()
	name := cmp.Or(meta[tenantMetaKey], root.keys.Tenants.Default)
	if name == "" {
		return profile, nil
	}
	t, err := root.loadTenant(name)
	if err != nil {
		r.opened.Delete(name)
		return profile, err
	}
	if profile, err = r.open(name, t); err != nil {
		return profile, fmt.Errorf("tenant %q: %w", name, err)
	}
	if profile.Env, err = t.envOf(meta[userMetaKey]); err != nil || r.agent != root {
		return profile, err
	}
	profile.Instruction, profile.PoolKey, profile.PoolIdle = t.own.System, r.generation+t.digest, root.keys.Tenants.Idle.duration()
	profile.Plugins, err = t.plugins(root)
	return profile, err
}

func (r *resolver) open(name string, t *tenantFile) (profile heddle.Profile, err error) {
	if last, found := r.opened.Load(name); found && last.(openedTenant).digest == t.digest {
		return last.(openedTenant).profile, nil
	}
	profile = heddle.Profile{WithoutTools: t.own.Tools.Without, WithoutPlugins: t.own.Plugins.Without, Limits: t.base.Limits}
	if t.own.Model != nil {
		profile.Model = t.openModel()
	}
	profile.SpecialistTools = map[string][]tool.Tool{}
	for _, member := range r.agent.specialists {
		if profile.SpecialistTools[member.teamName()], err = t.toolsFor(member); err != nil {
			return profile, err
		}
		for _, kind := range t.own.Plugins.Without {
			profile.WithoutPlugins = append(slices.Clip(profile.WithoutPlugins), member.pluginName(kind))
		}
	}
	if profile.Tools, err = t.toolsFor(r.agent); err == nil {
		r.opened.Store(name, openedTenant{t.digest, profile})
	}
	return profile, err
}

// toolsFor returns the tenant's own tools, and those of an agent's built-in tools
// that must work in the tenant's workspace, or keep its keys from commands. The first agent's
// rule for a tenant's tool holds under a specialist that has none of its own.
func (t *tenantFile) toolsFor(agent *File) ([]tool.Tool, error) {
	f := *agent
	if f.base.Tools = nil; agent.parent == nil {
		f.base.Tools, f.sources = t.permissions.ruled(t.base.Tools), slices.Concat(f.sources, t.sources)
	}
	if t.own.Model != nil {
		f.tenantSecrets = t.secretVariables()
	}
	if t.own.Permissions.Workspace != "" {
		part, err := filepath.Rel(agent.root().Workspace(), agent.Workspace()) // a sub-agent may have only a part
		if err != nil || !filepath.IsLocal(part) {
			return nil, fmt.Errorf("the workspace of %s has no place in the tenant's", agent.role())
		}
		f.base.Workspace = filepath.Join(t.Workspace(), part)
	} else if !f.hasShell() {
		f.keys.Tools.Builtin = nil
	}
	return f.openTools()
}

// plugins returns the tenant's own. None starts until a run needs it.
func (t *tenantFile) plugins(agent *File) (plugins []plugin.Plugin, err error) {
	if t.own.MCP != nil {
		options := t.mcpOptions()
		options.Allow = t.own.MCP.Allow
		servers, err := mcp.New(options)
		if err != nil {
			return nil, err
		}
		servers.Name = "tenant-mcp" // beside the agent's
		plugins = append(plugins, servers)
	}
	if len(t.own.Skills.Paths) > 0 {
		plugins = append(plugins, agent.forItself(skills.New(t.keys.Skills.Paths...)))
	}
	return plugins, nil
}
