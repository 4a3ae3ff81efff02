// Package builtin names the built-in tools.
package builtin

import "cmp"

var names = map[string]string{
	"file.read": "read_file", "file.list": "list_files", "file.grep": "grep_search",
	"file.write": "write_file", "file.edit": "edit_file", "exec.command": "exec_command", "human.ask": "ask_question",
}

// ToolName turns a built-in tool's name in agent.yaml into the one that the
// model sees. Any other name is returned as it is.
func ToolName(name string) string { return cmp.Or(names[name], name) }
