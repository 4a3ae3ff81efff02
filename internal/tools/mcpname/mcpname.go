// Package mcpname names the tools of MCP servers, for the plugin and for the rules that refer to them.
package mcpname

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/text/clip"
)

// maxChars is an agent's limit for a tool's name.
const maxChars = 128

var (
	notInName = regexp.MustCompile(`[^\pL\pN_.-]`)
	// portable matches the names that every provider takes as they are.
	portable = regexp.MustCompile(`^[\w-]{1,64}$`)
)

// Tool returns the name under which the agent has a server's tool. With an
// empty name, it returns how all of that server's names start.
func Tool(server, name string) string {
	return notInName.ReplaceAllString(join(server, name), "_")
}

// Servers returns the label of each server in its tools' names: its own name, plus
// a hash if an earlier server would have the same prefix.
func Servers(names []string) []string {
	labels, taken := make([]string, len(names)), map[string]bool{}
	for i, name := range names {
		if labels[i] = name; taken[Tool(name, "")] {
			labels[i] += hash(name)
		}
		taken[Tool(name, "")] = true
	}
	return labels
}

// Tools returns the names of one server's tools. One that is too long, or that an
// earlier tool has, ends in a hash.
func Tools(server string, names []string) []string {
	named, owners := make([]string, len(names)), map[string]string{}
	for i, name := range names {
		named[i] = Tool(server, name)
		if owner, taken := owners[named[i]]; taken && owner != name || utf8.RuneCountInString(named[i]) > maxChars {
			suffix := hash(join(server, name))
			named[i] = clip.Head(named[i], maxChars-len(suffix)) + suffix
		}
		owners[named[i]] = name
	}
	return named
}

// Verbatim reports whether named holds the server's and the tool's names
// unchanged, and every provider accepts it as it is.
func Verbatim(named, server, name string) bool {
	return named == join(server, name) && portable.MatchString(named)
}

func join(server, name string) string { return "mcp__" + server + "__" + name }

func hash(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("_%x", sum[:4])
}
