package config

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/internal/hostpath"
	"github.com/heddle/heddle/internal/wire/hosting"
	"github.com/heddle/heddle/toolkit/shell"
)

func (l *loader) loadWorkspace() {
	name := l.display(l.keys.Permissions.Workspace)
	report := func(format string, args ...any) { l.yaml.Report("permissions.workspace", format, args...) }
	l.base.Workspace = resolve(l.dir, l.keys.Permissions.Workspace)
	if l.overrides.Workspace != "" {
		name = l.overrides.Workspace
		report = func(format string, args ...any) { l.reportFlag("--workspace", format, args...) }
		l.base.Workspace, _ = filepath.Abs(expandTilde(name)) // If it fails, so does Stat.
	}
	switch info, err := os.Stat(l.Workspace()); {
	case err != nil:
		report("%s: %s", name, explain(err))
	case !info.IsDir():
		report("%s is not a folder", name)
	case within(l.Workspace(), l.hidden()...):
		report("%s lies among the session stores or the tenants' files, which tools may not see", name)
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

func (f *File) hasShell() bool { return slices.Contains(f.keys.Tools.Builtin, "exec.command") }

func (f *File) openShell() (*shell.Shell, error) {
	keys := f.keys.Command
	return shell.New(shell.Options{
		Workspace: f.Workspace(), ReadPaths: keys.ReadPaths, WritePaths: keys.WritePaths, Hidden: f.hidden(), Protected: f.configuration(),
		Network: keys.Network, DisableSandbox: keys.Sandbox == "off", PassEnv: keys.PassEnv, HideEnv: slices.Concat(f.hiddenVariables(), f.tenantSecrets),
		Policy: f.permissions.policy, Timeout: keys.Timeout.duration(), MaxOutputBytes: keys.MaxOutputBytes,
	})
}

// secretVariables lists the variables that the agent and its relatives use for keys, headers, webhooks and the database.
func (f *File) secretVariables() (names []string) {
	for _, member := range f.relatives() {
		for _, e := range member.endpoints() {
			names = append(names, e.open(member.getenv).APIKeyEnv())
			names = append(names, hosting.SecretVariables(e.Provider)...)
			names = slices.AppendSeq(names, maps.Values(e.HeadersEnv))
		}
		for _, webhook := range member.keys.Webhooks {
			names = append(names, webhook.SecretEnv)
		}
		names = append(names, member.keys.Auth.variables()...)
		if variable := member.keys.Session.URLEnv; variable != "" {
			names = append(names, variable)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (f *File) hiddenVariables() []string {
	names := f.keys.Command.HideEnv
	if over := cmp.Or(f.first, f.parent); over != nil {
		return slices.Concat(names, over.hiddenVariables())
	} else if names == nil {
		return f.secretVariables()
	}
	return names
}

// configuration lists the files that the agent and its relatives are made of.
func (f *File) configuration() []string {
	paths := slices.Clone(f.sources) // which has a tenant's too, in a File that opens tools for one
	for _, member := range f.relatives() {
		paths = append(paths, member.sources...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// protected lists what the file tools may not write: the configuration, and
// Heddle's own state, unless the agent was told to work there.
func (f *File) protected() []string {
	if home, err := Home(); err == nil && !within(f.Workspace(), home) {
		return append(f.configuration(), home)
	}
	return f.configuration()
}

// within reports whether path leads into one of the folders.
func within(path string, folders ...string) bool {
	paths, err := hostpath.ResolveAll(append([]string{path}, folders...))
	return err == nil && slices.ContainsFunc(paths[1:], func(folder string) bool { return hostpath.Within(paths[0], folder) })
}
