package config

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/internal/tools/builtin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/shell"
)

// permissions are the file's, with the overrides applied.
type permissions struct {
	writes  tool.Permission
	execute tool.Policy
	// tools has names and patterns as its keys.
	tools map[string]tool.Permission
	// denied holds the names and patterns to which there is no exception.
	denied []string
}

func (l *loader) loadPermissions() {
	keys := l.keys.Permissions
	l.permissions = permissions{writes: keys.Writes, tools: map[string]tool.Permission{}}
	known := builtin.Names()
	for _, member := range l.family() {
		known = append(known, member.toolNames()...)
	}
	for _, name := range sortedKeys(keys.Rules.Tools) {
		key, pattern := "permissions.rules.tools."+name, builtin.ToolName(name)
		if _, twice := l.permissions.tools[pattern]; twice {
			l.yaml.Report(key, "there is a rule for this tool under its other name")
		}
		l.permissions.tools[pattern] = keys.Rules.Tools[name]
		// A program may add tools of its own, so only a likely slip is an error.
		switch suggestion := yamlfile.Suggest(name, known); {
		case strings.Contains(strings.TrimSuffix(name, "*"), "*"):
			l.yaml.Report(key, `a "*" can only end a name`)
		case l.matchesTool(pattern, known):
		case suggestion != "":
			l.yaml.Report(key, "the agent has no such tool%s", suggestion)
		case l.keys.Tenants == nil: // or else it may be a tenant's
			l.warnings = append(l.warnings, fmt.Sprintf("The rule for %q matches none of the tools that the file gives the agent.", name))
		}
	}
	l.warnOfSpecialistsRules()
	for _, prefix := range sortedKeys(keys.Rules.Commands) {
		if _, err := shell.ByPrefix(tool.Confirm, map[string]tool.Permission{prefix: tool.Allow}); err != nil {
			l.yaml.Report("permissions.rules.commands."+prefix, "%v", err)
		}
	}
	l.overridePermissions(known)
	var err error
	if l.permissions.execute, err = shell.ByPrefix(l.permissions.ruleOr(execTool, keys.Execute), keys.Rules.Commands); err != nil && !l.yaml.Failed("permissions") {
		l.yaml.Report("permissions.rules.commands", "%v", err)
	}
}

func (f *File) matchesTool(pattern string, known []string) bool {
	return slices.ContainsFunc(f.family(), func(member *File) bool { return member.mayMatchMCP(pattern) }) ||
		slices.ContainsFunc(known, func(name string) bool { return matches(pattern, name) })
}

func (l *loader) overridePermissions(known []string) {
	patterns := func(flag, name string) []string {
		switch {
		case name == "writes":
			return []string{writeTool, editTool}
		case name == "execute":
			return []string{execTool}
		case l.first == nil && !l.matchesTool(builtin.ToolName(name), known): // the first agent knows its whole team's
			message := fmt.Sprintf("%q is not writes, execute or one of the agent's tools%s", name, yamlfile.Suggest(name, append(known, "writes", "execute")))
			if l.unknownTools != nil {
				l.unknownTools[flag+" "+name] = Problem{Key: flag, Message: message}
			} else {
				l.reportFlag(flag, "%s", message)
			}
		}
		return []string{builtin.ToolName(name)}
	}
	for _, name := range l.overrides.Allow {
		for _, pattern := range patterns("--allow", name) {
			maps.DeleteFunc(l.permissions.tools, func(ruled string, _ tool.Permission) bool { return matches(pattern, ruled) })
			l.permissions.tools[pattern] = tool.Allow
		}
	}
	for _, name := range l.overrides.Deny {
		l.permissions.denied = append(l.permissions.denied, patterns("--deny", name)...)
	}
}

func matches(pattern, name string) bool {
	start, open := strings.CutSuffix(pattern, "*")
	return pattern == name || open && strings.HasPrefix(name, start)
}

func (p permissions) isDenied(name string) bool {
	return slices.ContainsFunc(p.denied, func(pattern string) bool { return matches(pattern, name) })
}

// rule returns the permission of the longest rule that matches a tool.
func (p permissions) rule(name string) (permission tool.Permission, found bool) {
	if p.isDenied(name) {
		return tool.Deny, true
	}
	permission, found = p.tools[name]
	for end := len(name); !found && end >= 0; end-- {
		permission, found = p.tools[name[:end]+"*"]
	}
	return permission, found
}

func (p permissions) ruleOr(name string, otherwise tool.Permission) tool.Permission {
	if permission, found := p.rule(name); found {
		return permission
	}
	return otherwise
}

// ruled returns copies of declared tools, in which a rule takes the place of a tool's own permission.
func (p permissions) ruled(declared []tool.Tool) []tool.Tool {
	tools := slices.Clone(declared)
	for i := range tools {
		if permission, found := p.rule(tools[i].Name); found {
			tools[i].Policy = tool.Always(permission)
		}
	}
	return tools
}

// policy judges a call of any tool, whoever added it. That includes the calls of
// sub-agents, which may have tools that this agent lacks.
func (p permissions) policy(ctx context.Context, call *tool.Call) (tool.Permission, error) {
	switch {
	case call.Name == writeTool || call.Name == editTool:
		return p.ruleOr(call.Name, p.writes), nil
	case call.Name == execTool && !p.isDenied(execTool):
		return p.execute(ctx, call)
	default:
		return p.ruleOr(call.Name, tool.Allow), nil
	}
}
