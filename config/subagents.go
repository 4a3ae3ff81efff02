package config

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/tool"
)

// maxSubagents counts a file each time that it is named, at any depth.
const maxSubagents = 100

// subagentFile is an entry of subagents, with its name settled and its file loaded.
type subagentFile struct {
	subagentKeys
	key  string
	file *File
}

func (f *File) root() *File {
	for f.parent != nil {
		f = f.parent
	}
	return cmp.Or(f.first, f)
}

// family returns f and then its specialists and sub-agents, at any depth.
func (f *File) family() []*File {
	members := []*File{f}
	for _, specialist := range f.specialists {
		members = append(members, specialist.family()...)
	}
	for _, child := range f.subagents {
		members = append(members, child.file.family()...)
	}
	return members
}

func (l *loader) loadSubagents() {
	for i, keys := range l.keys.Subagents {
		if key := yamlfile.Index("subagents", i); keys.Path != "" {
			l.loadSubagent(key, keys)
		}
	}
	if l.root() == l.File {
		l.nameSubagents()
		for _, member := range l.family()[1:] {
			if member.first == nil && len([]rune(member.base.ID)) > maxIDLength {
				l.yaml.Report("subagents", "the id %q has more than %d characters: use shorter names", member.base.ID, maxIDLength)
			}
		}
	}
}

// nameSubagents gives each an id under its parent's, since all share one store.
func (f *File) nameSubagents() {
	for _, specialist := range f.specialists {
		specialist.base.ID = f.base.ID + "/" + specialist.keys.Name
		specialist.nameSubagents()
	}
	for _, child := range f.subagents {
		child.file.base.ID = f.base.ID + "/" + child.Name
		child.file.nameSubagents()
	}
}

func (l *loader) loadSubagent(key string, keys subagentKeys) {
	name, path := l.display(keys.Path), resolve(l.dir, keys.Path)
	info, err := os.Stat(path)
	if err != nil {
		l.reportUnreadable(key, name, err)
		return
	}
	chain := filepath.Base(path)
	for ancestor := l.File; ancestor != nil; ancestor = ancestor.parent {
		chain = filepath.Base(ancestor.path) + " → " + chain
		if ancestor.isAt(info) || ancestor.first != nil && ancestor.first.isAt(info) {
			l.yaml.Report(key, "an agent cannot be its own sub-agent: %s", chain)
			return
		}
	}
	if *l.subagentCount++; *l.subagentCount > maxSubagents {
		l.yaml.Report("subagents", "there are more than %d sub-agents in all", maxSubagents)
		return
	}
	child := &loader{
		File: &File{path: path, parent: l.File, maxBytes: l.maxBytes}, overrides: Overrides{IgnoreDotEnv: l.overrides.IgnoreDotEnv},
		name: name, dir: filepath.Dir(path), subagentCount: l.subagentCount,
	}
	if !l.loadOther(child) {
		return
	}
	if child.yaml.Has("name") {
		keys.Name = cmp.Or(keys.Name, child.keys.Name)
	}
	keys.Name = cmp.Or(keys.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	if err := (tool.Tool{Name: keys.Name}).Check(); err != nil {
		l.yaml.Report(key+".name", "%v", err)
	}
	l.subagents = append(l.subagents, subagentFile{keys, key, child.File})
}

// isAt reports whether f was loaded from the file.
func (f *File) isAt(file os.FileInfo) bool {
	own, err := os.Stat(f.path)
	return err == nil && os.SameFile(own, file)
}

// loadOther loads another agent's file, and reports whether that worked. Its problems become l's.
func (l *loader) loadOther(other *loader) bool {
	_, err := other.load()
	if failure, ok := errors.AsType[*Error](err); ok {
		for _, problem := range failure.Problems {
			if !slices.Contains(l.elsewhere, problem) {
				l.elsewhere = append(l.elsewhere, problem)
			}
		}
	}
	return err == nil
}

// inherit gives a sub-agent what its file leaves unsaid.
func (l *loader) inherit() {
	if l.parent == nil {
		return
	}
	env := map[string]string{}
	maps.Copy(env, l.parent.env)
	maps.Copy(env, l.env)
	l.env, l.base.Env = env, l.parent.env

	permissions := &l.keys.Permissions
	if !l.yaml.Has("permissions.workspace") && l.first == nil {
		permissions.Workspace = l.parent.Workspace()
	}
	// The parent judges each call too, so to allow is to leave it to the parent.
	if !l.yaml.Has("permissions.writes") {
		permissions.Writes = tool.Allow
	}
	if !l.yaml.Has("permissions.execute") {
		permissions.Execute = tool.Allow
	}
	if !l.yaml.Has("command") {
		l.keys.Command = l.parent.keys.Command
		l.keys.Command.ReadPaths, l.keys.Command.WritePaths = slices.Clone(l.keys.Command.ReadPaths), slices.Clone(l.keys.Command.WritePaths)
	}
}

// checkWithinParent refuses a sub-agent whose tools would reach further than its parent's.
func (l *loader) checkWithinParent() {
	if l.parent == nil {
		return
	}
	refuse := func(key string, beyond bool) {
		if beyond {
			l.yaml.Report(key, "goes beyond what the parent, %s, allows", filepath.Base(l.parent.path))
		}
	}
	own, parents := l.keys.Command, l.parent.keys.Command
	refuse("permissions.workspace", !within(l.Workspace(), l.parent.Workspace()))
	refuse("command.sandbox", own.Sandbox == "off" && parents.Sandbox != "off")
	for i, variable := range own.PassEnv {
		refuse(yamlfile.Index("command.pass_env", i), !slices.Contains(parents.PassEnv, variable))
	}
	if parents.Sandbox == "off" {
		return
	}
	refuse("command.network", own.Network && !parents.Network)
	writable := append([]string{l.parent.Workspace()}, parents.WritePaths...)
	for i, path := range own.WritePaths {
		refuse(yamlfile.Index("command.write_paths", i), !within(path, writable...))
	}
	for i, path := range own.ReadPaths {
		refuse(yamlfile.Index("command.read_paths", i), !within(path, slices.Concat(writable, parents.ReadPaths)...))
	}
}
