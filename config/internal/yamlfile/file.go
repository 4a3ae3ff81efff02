// Package yamlfile reads a YAML file into a struct, and collects all that is
// wrong with it, each problem with its line and key.
//
// The struct's tags define the format once, for reading, for [Schema] and for [Keys]:
//
//	key      the key's name, then ",required" or ",short"; a lone value in place
//	         of the mapping goes to its short key
//	doc      what the key does
//	default  the value of an absent key, in YAML
//	enum     the values allowed, between spaces
//	min, above, max, below  the bounds of a number
//	format   "variable" for the name of an environment variable, "text" for text that may be blank
//
// The last three rows apply to the elements of a list or a map. A key whose
// value is null counts as absent.
package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/heddle/heddle/internal/text/yamlerr"
)

// maxProblems bounds the work and the report for a file that is something else altogether.
const maxProblems = 100

// Problem is one thing wrong with a file.
type Problem struct {
	File    string
	Line    int
	Key     string
	Message string
}

// File is a parsed file and its problems so far. Keys are paths such as "tools.command[0].name".
type File struct {
	name     string
	root     *Value
	lines    map[string]int
	problems []Problem
	warnings []string
}

// New returns a file with no keys, which decodes to the defaults.
func New(name string) *File {
	return &File{name: name, root: &Value{}, lines: map[string]int{}}
}

// Parse reads text. Aliases may add up to maxBytes to it. If ok is false, there is nothing to decode.
func Parse(name, text string, maxBytes int64) (f *File, ok bool) {
	f = New(name)
	decoder := yaml.NewDecoder(strings.NewReader(text))
	builder := builder{file: f, source: newSource(text), allowance: maxBytes, anchored: map[*yaml.Node]*Value{}}
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return f, true
		} else if err != nil {
			line, message := yamlerr.Explain(err, text)
			f.add(line, "", "this is not valid YAML: "+message)
			return f, false
		}
		for _, node := range document.Content {
			switch value := builder.build(node, ""); {
			case value == nil:
				return f, false
			case value.kind == null:
			case f.root.kind != null:
				f.add(document.Line, "", `a second document starts here: remove the "---" to join the two`)
				return f, false
			default:
				f.root = value
			}
		}
	}
}

// Warnings returns sentences about what is valid YAML but may not be what its writer meant.
func (f *File) Warnings() []string { return f.warnings }

// Has reports whether the file gives the key a value.
func (f *File) Has(key string) bool { return f.lines[key] > 0 }

// Failed reports whether the key, or one within it, has a problem already.
// Once checking has stopped, any key may.
func (f *File) Failed(key string) bool {
	return f.full() || slices.ContainsFunc(f.problems, func(p Problem) bool {
		rest, found := strings.CutPrefix(p.Key, key)
		return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}

// Report adds a problem at the key's line, or else at that of the nearest key
// around it. A key gets one problem only: a second would follow from the first.
func (f *File) Report(key, format string, args ...any) {
	if slices.ContainsFunc(f.problems, func(p Problem) bool { return p.Key == key }) {
		return
	}
	at := key
	for at != "" && !f.Has(at) {
		at = at[:max(strings.LastIndexAny(at, ".["), 0)]
	}
	f.add(cmp.Or(f.lines[at], f.root.line, 1), key, fmt.Sprintf(format, args...))
}

// ReportAt is like [File.Report] for a value somewhere within the key's.
func (f *File) ReportAt(v *Value, key, format string, args ...any) {
	if !f.Failed(key) {
		f.add(v.line, key, fmt.Sprintf(format, args...))
	}
}

func (f *File) add(line int, key, message string) {
	problem := Problem{f.name, line, key, message}
	if !f.full() && !slices.Contains(f.problems, problem) {
		f.problems = append(f.problems, problem)
	}
}

func (f *File) full() bool { return len(f.problems) >= maxProblems }

// Problems returns the problems in the order of their lines.
func (f *File) Problems() []Problem {
	problems := slices.Clone(f.problems)
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	if f.full() {
		problems = append(problems, Problem{File: f.name, Message: fmt.Sprintf("checking stopped after %d problems", maxProblems)})
	}
	return problems
}

func join(key, name string) string {
	if key == "" {
		return name
	}
	return key + "." + name
}

// Index returns the key of a list's element.
func Index(key string, i int) string { return fmt.Sprintf("%s[%d]", key, i) }
