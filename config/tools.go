package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/internal/hostpath"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/ask"
	"github.com/heddle/heddle/toolkit/command"
	"github.com/heddle/heddle/toolkit/files"
	"github.com/heddle/heddle/toolkit/shell"
)

const (
	writeTool = "write_file"
	editTool  = "edit_file"
	execTool  = "exec_command"
)

// builtinNames maps the values of tools.builtin to the names that the model calls.
var builtinNames = map[string]string{
	"file.read": "read_file", "file.list": "list_files", "file.grep": "grep_search",
	"file.write": writeTool, "file.edit": editTool, "exec.command": execTool, "human.ask": "ask_question",
}

// toolName accepts either name of a built-in tool.
func toolName(name string) string { return cmp.Or(builtinNames[name], name) }

func (l *loader) loadWorkspace() {
	report := func(err error) { l.yaml.Report("permissions.workspace", "%v", err) }
	l.base.Workspace = resolve(l.dir, l.keys.Permissions.Workspace)
	if override := l.overrides.Workspace; override != "" {
		report = func(err error) { l.reportFlag("--workspace", "%v", err) }
		var err error
		if l.base.Workspace, err = filepath.Abs(expandTilde(override)); err != nil {
			report(err)
		}
	}
	hidden, err := hostpath.ResolveAll(l.hidden())
	if err == nil {
		_, err = hostpath.Workspace(l.base.Workspace, hidden)
	}
	if err != nil {
		report(err)
	}
	l.resolvePaths("command.read_paths", l.keys.Command.ReadPaths)
	l.resolvePaths("command.write_paths", l.keys.Command.WritePaths)
}

// resolvePaths makes paths absolute, and reports those that lead nowhere.
func (l *loader) resolvePaths(key string, paths []string) {
	for i, path := range paths {
		paths[i] = resolve(l.dir, path)
		if _, err := os.Stat(paths[i]); err != nil {
			l.yaml.Report(yamlfile.Index(key, i), "%s: %s", l.display(path), explain(err))
		}
	}
}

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
	for i, builtin := range l.keys.Tools.Builtin {
		claim(yamlfile.Index("tools.builtin", i), builtinNames[builtin])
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
		Policy: tool.Always(keys.Permission),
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
	if l.yaml.Failed(key) {
		return declared
	}
	run := slices.Clone(keys.Run)
	run[0] = expandTilde(run[0])
	program, err := command.New(command.Options{
		Name: keys.Name, Run: run, Dir: l.dir, JSON: keys.Output == "json", MaxOutputBytes: l.keys.Limits.MaxResultBytes,
	})
	if err != nil {
		l.yaml.Report(key+".run", "%v", err)
	}
	declared.Run, declared.Preview = program.Run, program.Preview
	declared.Idempotent, declared.Timeout = keys.Idempotent, keys.Timeout.duration()
	return declared
}

// toolNames lists the tools that the agent is known to have.
func (f *File) toolNames() []string {
	names := f.suppliedToolNames()
	for _, builtin := range f.keys.Tools.Builtin {
		names = append(names, builtinNames[builtin])
	}
	for _, declared := range f.base.Tools {
		names = append(names, declared.Name)
	}
	return names
}

// suppliedToolNames lists the tools that come with other keys than tools.
func (f *File) suppliedToolNames() (names []string) {
	if f.keys.ContextPolicy.Enabled {
		names = append(names, "context_search", "context_read")
	}
	if f.keys.ContextPolicy.DeferredTools {
		names = append(names, "tool_search")
	}
	return names
}

// mayBeAdded reports whether a tool of that name could appear once the agent runs.
func (f *File) mayBeAdded(name string) bool { return strings.HasPrefix(name, "mcp__") }

func (f *File) openTools() ([]tool.Tool, error) {
	workspace, err := files.New(files.Options{
		Workspace: f.Workspace(), Hidden: f.hidden(), Protected: f.protected(), WritePolicy: f.permissions.writePolicy,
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
	for _, builtin := range f.keys.Tools.Builtin {
		tools = append(tools, available[slices.IndexFunc(available, func(t tool.Tool) bool { return t.Name == builtinNames[builtin] })])
	}
	for _, declared := range f.base.Tools {
		if permission, ruled := f.permissions.rule(declared.Name); ruled {
			declared.Policy = tool.Always(permission)
		}
		tools = append(tools, declared)
	}
	return tools, nil
}

func (f *File) hasShell() bool { return slices.Contains(f.keys.Tools.Builtin, "exec.command") }

func (f *File) openShell() (*shell.Shell, error) {
	policy, err := f.permissions.executePolicy()
	if err != nil {
		return nil, err
	}
	keys := f.keys.Command
	if keys.HideEnv == nil {
		keys.HideEnv = f.secretVariables()
	}
	return shell.New(shell.Options{
		Workspace: f.Workspace(), ReadPaths: keys.ReadPaths, WritePaths: keys.WritePaths, Hidden: f.hidden(), Protected: f.sources,
		Network: keys.Network, NoSandbox: keys.Sandbox == "off", PassEnv: keys.PassEnv, HideEnv: keys.HideEnv,
		Policy: policy, Timeout: keys.Timeout.duration(), MaxOutputBytes: keys.MaxOutputBytes,
	})
}

// secretVariables lists the variables that the file names for keys, headers and the database.
func (f *File) secretVariables() (names []string) {
	for _, e := range f.endpoints() {
		names = append(names, e.open(f.getenv).APIKeyEnv())
		for _, variable := range e.HeadersEnv {
			names = append(names, variable)
		}
	}
	if variable := f.keys.Session.URLEnv; variable != "" {
		names = append(names, variable)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// protected lists what the file tools may not write: the configuration, and
// Heddle's own state, unless the agent was told to work there.
func (f *File) protected() []string {
	if home, err := Home(); err == nil {
		if paths, err := hostpath.ResolveAll([]string{f.Workspace(), home}); err == nil && !hostpath.Within(paths[0], paths[1]) {
			return append(slices.Clone(f.sources), home)
		}
	}
	return f.sources
}
