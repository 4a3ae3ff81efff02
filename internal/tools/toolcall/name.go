// Package toolcall recognises tool calls that a model or its server has garbled:
// a name with something stuck to it, and a call written as text.
package toolcall

import (
	"regexp"
	"slices"
	"strings"
)

// maxName is the length in bytes beyond which text is not taken for a garbled name.
const maxName = 1024

var (
	// marker matches a control token or a tag, and the words that follow one in OpenAI's Harmony format.
	marker = regexp.MustCompile(`<\|channel\|>\s*(?:commentary|analysis|final)?(?:\s*json\b)?|<\|constrain\|>\s*\w*|<\|start\|>assistant|` +
		`<function=|</?[^<>\s]*>|\[[A-Z_]+\]|[\s"'` + "`" + `>]+`)
	namespace = regexp.MustCompile(`^(?:to=|call:|(?:functions?|tools?|default_api)[.:/])`)
	suffix    = regexp.MustCompile(`(?::\d+|\(\)?|\{\}|[:=?]|\.?commentary)$`)
)

// RepairName returns the known tool that name stands for, once control tokens,
// quotes, a namespace such as "functions." and an index such as ":0" are taken
// off. It returns name itself if that is known, or if not exactly one tool is meant.
func RepairName(name string, known func(string) bool) string {
	if known(name) || len(name) > maxName {
		return name
	}
	meant := ""
	for _, word := range marker.Split(name, -1) {
		if word == "" {
			continue
		}
		tools := candidates(word, known)
		if len(tools) != 1 || meant != "" && meant != tools[0] {
			return name
		}
		meant = tools[0]
	}
	if meant == "" {
		return name
	}
	return meant
}

// candidates returns the known tools that a word may stand for.
func candidates(word string, known func(string) bool) (tools []string) {
	if known(word) {
		return []string{word}
	}
	for {
		for _, candidate := range []string{word, suffix.ReplaceAllString(word, ""), undoubled(word)} {
			if candidate != "" && known(candidate) && !slices.Contains(tools, candidate) {
				tools = append(tools, candidate)
			}
		}
		prefix := namespace.FindString(word)
		if prefix == "" {
			return tools
		}
		word = word[len(prefix):]
	}
}

// undoubled returns the first half of a word that a stream has sent twice, or nothing.
func undoubled(word string) string {
	if half := word[:len(word)/2]; strings.Repeat(half, 2) == word {
		return half
	}
	return ""
}
