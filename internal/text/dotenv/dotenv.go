// Package dotenv reads .env files.
//
// A line is NAME=value, perhaps after "export". A value is never expanded, so
// "$" stands for itself. Quoted values may span lines, and only double quotes
// have escapes. Outside quotes, "#" after a space starts a comment.
//
// The parser is our own because the libraries either lack multi-line values or
// expand "$" and quote secrets in their errors.
package dotenv

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"unicode"

	"github.com/heddle/heddle/internal/text/textfile"
)

const maxBytes = 4 << 20

var (
	assignment  = regexp.MustCompile(`^(?:export[\t\pZ]+)?([\pL_][\pL\pN_.-]*)[\t\pZ]*=`)
	comment     = regexp.MustCompile(`[\t\pZ]#`)
	windowsPath = regexp.MustCompile(`^[A-Za-z]:\\[^\\]`)
	escapes     = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\$`, `$`, `\\`, `\`)
)

// Load returns the variables of the file at path, or nil if there is no file.
// An error gives the path and the line but quotes nothing, not even a name:
// what looks like a name may be one line of a secret key.
func Load(path string) (map[string]string, error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return nil, nil // a folder named .env is a Python environment
	}
	text, err := textfile.Read(path, maxBytes)
	if err != nil {
		return nil, err
	}
	variables, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return variables, nil
}

func parse(text string) (map[string]string, error) {
	variables := map[string]string{}
	for rest := text; ; {
		rest = strings.TrimLeftFunc(rest, isBlank)
		if rest == "" {
			return variables, nil
		}
		if rest[0] == '#' {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		name, value, after, err := cutVariable(rest)
		if err != nil {
			line := 1 + strings.Count(text[:len(text)-len(rest)], "\n")
			return nil, &textfile.Error{Line: line, Problem: err.Error()}
		}
		variables[name], rest = value, after
	}
}

// isBlank includes the byte order mark, which joining two files leaves in the middle.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

func cutVariable(text string) (name, value, rest string, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	match := assignment.FindStringSubmatch(line)
	if match == nil {
		return "", "", "", errors.New("expected NAME=value; a value of several lines needs quotes")
	}
	name, value = match[1], line[len(match[0]):]
	switch trimmed := strings.TrimLeftFunc(value, isBlank); {
	case strings.IndexAny(trimmed, "\"'`") == 0:
		value, rest, err = cutQuoted(text[len(line)-len(trimmed):])
		return name, value, rest, err
	case strings.IndexAny(trimmed, "“”‘’„") == 0:
		return "", "", "", errors.New(`the value starts with a curly quote; use " or '`)
	}
	if at := comment.FindStringIndex(value); at != nil {
		value = value[:at[0]]
	}
	return name, strings.TrimFunc(value, isBlank), rest, nil
}

// cutQuoted takes text that starts with a quote, and returns what the quotes
// hold and the lines after them.
func cutQuoted(text string) (value, rest string, err error) {
	quote, text := text[0], text[1:]
	escaped := quote == '"' && !windowsPath.MatchString(text) // "C:\new" holds no line end
	end := 0
	for ; end < len(text) && text[end] != quote; end++ {
		if escaped && text[end] == '\\' {
			end++
		}
	}
	if end >= len(text) {
		return "", "", errors.New("the quote that opens the value is never closed")
	}
	tail, rest, _ := strings.Cut(text[end+1:], "\n")
	if tail = strings.TrimFunc(tail, isBlank); tail != "" && tail[0] != '#' {
		return "", "", errors.New("text follows the value's closing quote; is a quote missing, or one inside not escaped?")
	}
	if escaped {
		return escapes.Replace(text[:end]), rest, nil
	}
	return text[:end], rest, nil
}
