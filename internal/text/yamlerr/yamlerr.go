// Package yamlerr turns the YAML parser's complaints into a line and a cause that a person can act on.
package yamlerr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Explain describes the error that parsing text gave. The line is 0 if the parser named no place.
func Explain(err error, text string) (line int, message string) {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return 0, err.Error()
	}
	line, message = failure.Mark.Line, failure.Message
	if line == 0 {
		line = 1 + strings.Count(text[:min(failure.Mark.Index, len(text))], "\n")
	}
	if from := failure.ContextMark.Line; from > 0 && from != line {
		message += fmt.Sprintf(" (%s from line %d)", failure.ContextMsg, from)
	}
	if lines := strings.Split(text, "\n"); line <= len(lines) {
		message += hint(lines[max(line-2, 0)], lines[line-1], failure.Message)
	}
	return line, message
}

var (
	wideSeparator = regexp.MustCompile(`(?m)^[ -]*[\w-]+(:[\x{a0}\x{3000}]|：)`)
	slashComment  = regexp.MustCompile(`(?m)^ *//`)
	// textAsSyntax is text whose first character YAML takes for syntax, or that goes on after a list, mapping or quote.
	textAsSyntax = regexp.MustCompile("(?:[:,-] +|\\[)(?:[*@`%]|\\{\\{)|: +(?:\\[[^]]*]|\\{[^}]*}|\"[^\"]*\"|'[^']*') *[^ ,#\\]}]")
)

// hint names the usual causes of the parser's vaguer complaints.
func hint(previous, line, message string) string {
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t\u00a0\u3000"))]
	switch both := previous + "\n" + line; {
	case strings.Contains(indent, "\t"):
		return "; indent with spaces, not tabs"
	case strings.Trim(indent, " ") != "":
		return "; indent with plain spaces, not wide or no-break ones"
	case strings.HasPrefix(line, "```"):
		return "; remove the Markdown fence"
	case wideSeparator.MatchString(both):
		return `; here or on the line before, a key needs a plain ":" and a plain space after it`
	case slashComment.MatchString(both):
		return `; a comment starts with "#", not "//"`
	case strings.Contains(message, "mapping values are not allowed"):
		return `; check the indentation, and quote text that has ": " in it`
	case strings.Contains(message, "escape") || strings.Contains(message, "hex"):
		return "; put text with backslashes in single quotes"
	case textAsSyntax.MatchString(line):
		return "; text that starts with one of * @ ` % { [ \" ' needs quotes around all of it"
	default:
		return ""
	}
}
