package config

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/goal"
	"github.com/heddle/heddle/toolkit/mcp"
	"github.com/heddle/heddle/toolkit/memory"
	"github.com/heddle/heddle/toolkit/skills"
	"github.com/heddle/heddle/toolkit/todo"
)

func (l *loader) loadPlugins() {
	memory := l.keys.Memory
	if memory.Namespace != "" && memory.MetaKey != "" {
		l.yaml.Report("memory.meta_key", "cannot be set together with namespace")
	}
	for key, value := range map[string]string{"memory.namespace": memory.Namespace, "memory.meta_key": memory.MetaKey} {
		if strings.Contains(value, "=") {
			l.yaml.Report(key, `cannot have "=" in it`)
		}
	}
	if keys := l.keys.Skills; keys.Enabled {
		l.resolvePaths("skills.paths", keys.Paths)
		l.sources = append(l.sources, keys.Paths...)
	}
	for _, key := range []string{"memory.namespace", "memory.meta_key", "memory.overview_items", "memory.max_chars", "goal.max_rounds", "goal.max_tokens", "skills.paths"} {
		if name, _, _ := strings.Cut(key, "."); l.yaml.Has(key) && !l.yaml.Has(name+".enabled") {
			l.warnings = append(l.warnings, key+" has no effect until "+name+".enabled is true.")
		}
	}
}

func (l *loader) loadMCP() {
	keys := l.keys.MCP
	if keys == nil || keys.Path == "" {
		return
	}
	name, path := l.display(keys.Path), resolve(l.dir, keys.Path)
	if _, err := l.read(path); err != nil {
		l.reportUnreadable("mcp.path", name, err)
		return
	}
	var err error
	if l.servers, err = mcp.Load(path); err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			l.elsewhere = append(l.elsewhere, placeProblem(name, strings.TrimPrefix(line, path+":")))
		}
	} else if _, err := mcp.New(l.mcpOptions()); err != nil && !l.yaml.Failed("mcp") {
		l.yaml.Report("mcp.path", "%v", err)
	}
}

// placeProblem makes a problem of a text that may start with a line's number.
func placeProblem(file, text string) Problem {
	number, message, _ := strings.Cut(text, ": ")
	if line, err := strconv.Atoi(number); err == nil {
		return Problem{File: file, Line: line, Message: message}
	}
	return Problem{File: file, Message: strings.TrimSpace(text)}
}

func (f *File) mcpOptions() mcp.Options {
	keys := f.keys.MCP
	return mcp.Options{
		Servers:      f.servers,
		ReadyTimeout: keys.ReadyTimeout.duration(), StartTimeout: keys.StartTimeout.duration(), CallTimeout: keys.Timeout.duration(),
		Policy: func(_ context.Context, call *tool.Call) (tool.Permission, error) {
			return f.permissions.ruleOr(call.Name, tool.Confirm), nil
		},
	}
}

func (f *File) memoryOptions(index memory.Index) memory.Options {
	keys := f.keys.Memory
	return memory.Options{
		Index: index, Namespace: keys.Namespace, MetaKey: keys.MetaKey, PerTenant: f.root().keys.Tenants != nil,
		OverviewItems: cmp.Or(keys.OverviewItems, -1), MaxChars: keys.MaxChars,
	}
}

// plugins returns all but the sub-agents' and the webhooks'. None starts until an agent has it.
func (f *File) plugins(index memory.Index) (plugins []plugin.Plugin, err error) {
	plugins = slices.Clone(f.guardrails)
	for _, member := range f.team() {
		if member.keys.MCP != nil {
			servers, problem := mcp.New(member.mcpOptions())
			plugins, err = append(plugins, member.forItself(servers)), errors.Join(err, problem)
		}
	}
	if owner, agents := f.sharing(hasMemory); owner != nil {
		memories, problem := memory.New(owner.memoryOptions(index))
		memories.Agents = agents
		plugins, err = append(plugins, memories), errors.Join(err, problem)
	}
	if owner, agents := f.sharing(hasTodo); owner != nil {
		checklist := todo.New()
		checklist.Agents = agents
		plugins = append(plugins, checklist)
	}
	if keys := f.keys.Goal; keys.Enabled {
		plugins = append(plugins, goal.New(goal.Limits{MaxRounds: keys.MaxRounds, MaxTokens: keys.MaxTokens}))
	}
	for _, member := range f.team() {
		if keys := member.keys.Skills; keys.Enabled {
			plugins = append(plugins, member.forItself(skills.New(keys.Paths...)))
		}
	}
	return plugins, err
}
