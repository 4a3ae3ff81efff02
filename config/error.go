package config

import (
	"fmt"
	"strings"
	"unicode"
)

// Error lists all that is wrong with a configuration.
type Error struct {
	Problems []Problem
	cause    error
}

// Error gives each problem a line.
func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, problem := range e.Problems {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// Unwrap returns why agent.yaml itself could not be read, such as [io/fs.ErrNotExist], or else nil.
func (e *Error) Unwrap() error { return e.cause }

// Problem is one mistake and its place.
type Problem struct {
	// File is empty for a mistake in [Overrides].
	File string `json:"file,omitzero"`
	// Line counts from 1. It is 0 if the problem is with the whole file.
	Line int `json:"line,omitzero"`
	// Key is a path such as "tools.command[0].name", or an override's flag such as "--model".
	Key     string `json:"key,omitzero"`
	Message string `json:"message"`
}

// String returns "file:line: key: message", less the parts that are unset.
func (p Problem) String() string {
	text := p.Message
	if p.Key != "" {
		text = p.Key + ": " + text
	}
	if p.Line > 0 {
		text = fmt.Sprintf("%s:%d: %s", p.File, p.Line, text)
	} else if p.File != "" {
		text = p.File + ": " + text
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
