// Package builtin names the built-in tools.
package builtin

import (
	"cmp"
	"maps"
	"slices"
)

var names = map[string]string{
	"file.read": "read_file", "file.list": "list_files", "file.grep": "grep_search",
	"file.write": "write_file", "file.edit": "edit_file", "exec.command": "exec_command", "human.ask": "ask_question",
}

// ToolName turns a built-in tool's name in agent.yaml into the one that the
// model sees. Any other name is returned as it is.
func ToolName(name string) string { return cmp.Or(names[name], name) }

// Names lists both names of every built-in tool, the model's first.
func Names() []string {
	return slices.Concat(slices.Sorted(maps.Values(names)), slices.Sorted(maps.Keys(names)))
}
