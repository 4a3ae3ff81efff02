package yamlfile

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// source returns the lines of a file. They show where YAML has ended a text
// sooner than its writer may have meant, which the parsed nodes do not.
type source func() [][]rune

func newSource(text string) source {
	return sync.OnceValue(func() (lines [][]rune) {
		for line := range strings.SplitSeq(text, "\n") {
			lines = append(lines, []rune(line))
		}
		return lines
	})
}

// after returns the start of what follows a plain scalar on its line, without leading blanks.
func (s source) after(node *yaml.Node) string {
	lines, start := s(), node.Column-1
	if node.Kind != yaml.ScalarNode || node.Style != 0 || node.Line < 1 || node.Line > len(lines) || start < 0 {
		return ""
	}
	line, end := lines[node.Line-1], start+utf8.RuneCountInString(node.Value)
	if end > len(line) || string(line[start:end]) != node.Value {
		return ""
	}
	return strings.TrimLeft(string(line[end:min(end+40, len(line))]), " \t")
}

// cutAtComma reports a key with no colon, as in {description: one, two}.
func (s source) cutAtComma(key, value *yaml.Node) bool {
	return value.Value == "" && value.ShortTag() == "!!null" && strings.IndexAny(s.after(key), ",}") == 0
}

var hashWord = regexp.MustCompile(`^#[\pL\pN]+`)

// cutAtHash returns the "#4" of "Close ticket #4 first", where a comment starts. A
// comment after a single word, or with a space after its "#", is taken as meant.
func (s source) cutAtHash(node *yaml.Node) string {
	if !strings.Contains(node.Value, " ") {
		return ""
	}
	return hashWord.FindString(s.after(node))
}
