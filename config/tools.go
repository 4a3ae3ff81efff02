package config

import (
	"os"
	"slices"
	"strings"

	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/internal/tools/builtin"
	"github.com/heddle/heddle/internal/tools/mcpname"
	"github.com/heddle/heddle/internal/tools/transfer"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/ask"
	"github.com/heddle/heddle/toolkit/command"
	"github.com/heddle/heddle/toolkit/files"
	"github.com/heddle/heddle/toolkit/mcp"
)

const (
	writeTool = "write_file"
	editTool  = "edit_file"
	execTool  = "exec_command"
)

func (l *loader) loadTools() {
	taken := map[string]bool{}
	for _, name := range l.suppliedToolNames() {
		taken[name] = true
	}
	claim := func(key, name string) {
		if taken[name] && name != "" {
			l.yaml.Report(key, "the agent already has a tool named %q", name)
		}
		taken[name] = true
	}
	for i, name := range l.keys.Tools.Builtin {
		claim(yamlfile.Index("tools.builtin", i), builtin.ToolName(name))
	}
	for _, child := range l.subagents {
		claim(child.key, child.Name)
	}
	for _, h := range l.handoffs {
		claim(h.key, transfer.ToolName(h.file.teamName()))
	}
	for i, keys := range l.keys.Tools.Command {
		key := yamlfile.Index("tools.command", i)
		claim(key+".name", keys.Name)
		l.base.Tools = append(l.base.Tools, l.loadCommandTool(key, keys))
	}
	for i, keys := range l.keys.Tools.External {
		key := yamlfile.Index("tools.external", i)
		claim(key+".name", keys.Name)
		l.base.Tools = append(l.base.Tools, l.loadDeclared(key, keys))
	}
}

func (l *loader) loadDeclared(key string, keys declaredKeys) tool.Tool {
	declared := tool.Tool{
		Name: keys.Name, Description: keys.Description, Parameters: l.loadSchema(key+".parameters", keys.Parameters),
		Serial: keys.Serial, ReturnDirect: keys.ReturnDirect, Deferred: keys.Deferred, KeepResults: keys.KeepResults,
		Background: keys.Background, Idempotent: keys.Idempotent, Timeout: keys.Timeout.duration(),
		Policy: tool.Always(keys.Permission),
	}
	if keys.Background && keys.Serial {
		l.yaml.Report(key+".serial", "cannot go with background: true, since such a call leaves its batch at once")
	}
	if keys.Background && keys.ReturnDirect {
		l.yaml.Report(key+".return_direct", "cannot go with background: true, since the run does not wait for the result")
	}
	if err := declared.Check(); err != nil && keys.Name != "" {
		l.yaml.Report(key+".name", "%v", err)
	}
	if kind := firstText(keys.Parameters.Get("type")); kind != "object" && (kind != "" || looksLikeProperties(keys.Parameters)) {
		l.yaml.Report(key+".parameters", "must describe an object: {type: object, properties: {…}}")
	}
	return declared
}

// looksLikeProperties recognises {item: {type: string}}, which as a schema would allow anything.
func looksLikeProperties(parameters *yamlfile.Value) bool {
	return slices.ContainsFunc(parameters.Names(), func(name string) bool {
		return name != "properties" && name != "additionalProperties" && firstText(parameters.Get(name, "type")) != ""
	})
}

func (l *loader) loadCommandTool(key string, keys commandToolKeys) tool.Tool {
	declared := l.loadDeclared(key, keys.declaredKeys)
	if !l.yaml.Failed(key+".run") && keys.Run != nil && (len(keys.Run) == 0 || strings.TrimSpace(keys.Run[0]) == "") {
		l.yaml.Report(key+".run", "must name a program")
	}
	if keys.TryLaterStatus != 0 && !keys.Idempotent {
		l.yaml.Report(key+".try_later_status", "needs idempotent: true, since the call is made again")
	}
	if l.yaml.Failed(key) {
		return declared
	}
	run := slices.Clone(keys.Run)
	run[0] = expandTilde(run[0])
	l.protectPrograms(run)
	program, err := command.New(command.Options{
		Name: keys.Name, Run: run, Dir: l.dir, JSON: keys.Output == "json", MaxOutputBytes: l.keys.Limits.MaxResultBytes,
		Initial: l.initial, TryLaterStatus: keys.TryLaterStatus,
	})
	if err != nil {
		l.yaml.Report(key+".run", "%v", err)
	}
	declared.Run, declared.Preview = program.Run, program.Preview
	return declared
}

// protectPrograms counts the project's files that a command line names as
// configuration: they run with no sandbox, so the model must not rewrite them.
func (l *loader) protectPrograms(run []string) {
	for _, word := range run {
		path := resolve(l.dir, word)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && within(path, l.dir, l.Workspace()) {
			l.sources = append(l.sources, path)
		}
	}
}

// toolNames lists the tools that the agent is known to have.
func (f *File) toolNames() []string {
	names := f.suppliedToolNames()
	for _, name := range f.keys.Tools.Builtin {
		names = append(names, builtin.ToolName(name))
	}
	for _, child := range f.subagents {
		names = append(names, child.Name)
	}
	for _, h := range f.handoffs {
		names = append(names, transfer.ToolName(h.file.teamName()))
	}
	for _, declared := range f.base.Tools {
		names = append(names, declared.Name)
	}
	return names
}

// suppliedToolNames lists the tools that come with the context policy, plugins and background tools.
func (f *File) suppliedToolNames() (names []string) {
	add := func(enabled bool, tools ...string) {
		if enabled {
			names = append(names, tools...)
		}
	}
	add(f.keys.ContextPolicy.Enabled, "context_search", "context_read")
	add(f.keys.ContextPolicy.DeferredTools, "tool_search")
	add(f.keys.Memory.Enabled, "memory_remember", "memory_search", "memory_fetch", "memory_update", "memory_forget")
	add(f.keys.Todo.Enabled, "todo_write")
	add(f.keys.Goal.Enabled, "goal_report")
	add(f.keys.Skills.Enabled, "skill_load")
	add(f.keys.hasBackgroundTool(), "background_list", "background_cancel")
	return names
}

func (k *agentKeys) hasBackgroundTool() bool {
	return slices.ContainsFunc(k.Tools.Command, func(t commandToolKeys) bool { return t.Background }) ||
		slices.ContainsFunc(k.Tools.External, func(t declaredKeys) bool { return t.Background }) ||
		slices.ContainsFunc(k.Subagents, func(s subagentKeys) bool { return s.Background })
}

// mayMatchMCP reports whether a name or a pattern could match a tool of one of
// the agent's MCP servers. Only a running server can confirm that it does.
func (f *File) mayMatchMCP(pattern string) bool {
	return slices.ContainsFunc(f.servers, func(server mcp.Server) bool {
		start := mcpname.Tool(server.Name, "")
		return strings.HasPrefix(pattern, start) || matches(pattern, start)
	})
}

func (f *File) openTools() ([]tool.Tool, error) {
	workspace, err := files.New(files.Options{
		Workspace: f.Workspace(), Hidden: f.hidden(), Protected: f.protected(), WritePolicy: f.permissions.policy,
	})
	if err != nil {
		return nil, err
	}
	available := append(workspace.Tools(), ask.New())
	if f.hasShell() {
		sh, err := f.openShell()
		if err != nil {
			return nil, err
		}
		available = append(available, sh.Tool())
	}
	var tools []tool.Tool
	for _, name := range f.keys.Tools.Builtin {
		tools = append(tools, available[slices.IndexFunc(available, func(t tool.Tool) bool { return t.Name == builtin.ToolName(name) })])
	}
	return append(tools, f.permissions.ruled(f.base.Tools)...), nil
}
