package shell

import (
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// maxParsedBytes bounds the parser's recursion.
const maxParsedBytes = 16 << 10

// command is a program and its arguments, as far as they are known before it runs.
type command struct {
	words []string
	// open says that more words follow, which the shell has yet to expand.
	open bool
}

// parse returns every command in a line, however deeply nested. The line is
// plain if running those commands is all that it does.
func parse(line string) (commands []command, plain bool) {
	if len(line) > maxParsedBytes {
		return nil, false
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(line), "")
	if err != nil {
		return nil, false
	}
	// Shells disagree on carriage returns, continued lines and where comments end.
	plain = !strings.Contains(line, "\\\n") &&
		!strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok {
			commands = append(commands, commandIn(call))
		}
		plain = plain && isPlain(node)
		return true
	})
	return commands, plain
}

func isPlain(node syntax.Node) bool {
	switch node := node.(type) {
	case nil, *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Subshell, *syntax.CallExpr, *syntax.Word, *syntax.Lit:
		return true
	case *syntax.SglQuoted:
		return !node.Dollar
	case *syntax.DblQuoted:
		return !node.Dollar
	case *syntax.Redirect:
		to := node.Word.Lit()
		standard := node.N == nil || node.N.Value == "1" || node.N.Value == "2"
		return standard && (node.Op == syntax.RdrOut && to == "/dev/null" || node.Op == syntax.DplOut && (to == "1" || to == "2"))
	default:
		return false
	}
}

func commandIn(call *syntax.CallExpr) (c command) {
	for _, word := range call.Args {
		text, known := literal(word.Parts, `\*?[{~`)
		if c.open = !known; c.open {
			break
		}
		c.words = append(c.words, text)
	}
	return c
}

// literal returns a word without its quotes, unless the shell would do more to it.
func literal(parts []syntax.WordPart, special string) (string, bool) {
	var word strings.Builder
	for _, part := range parts {
		var text string
		known := false
		switch part := part.(type) {
		case *syntax.Lit:
			text, known = part.Value, !strings.ContainsAny(part.Value, special)
		case *syntax.SglQuoted:
			text, known = part.Value, !part.Dollar
		case *syntax.DblQuoted:
			if !part.Dollar {
				text, known = literal(part.Parts, `\`)
			}
		}
		if !known {
			return "", false
		}
		word.WriteString(text)
	}
	return word.String(), true
}
