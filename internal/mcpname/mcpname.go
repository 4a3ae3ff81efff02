// Package mcpname names the tools of MCP servers, for the plugin and for the rules that refer to them.
package mcpname

import "regexp"

var notInName = regexp.MustCompile(`[^\pL\pN_.-]`)

// Tool returns the name under which the model sees a server's tool. With an
// empty name, it returns how all of that server's names start.
func Tool(server, name string) string {
	return notInName.ReplaceAllString("mcp__"+server+"__"+name, "_")
}
