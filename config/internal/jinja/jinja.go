// Package jinja renders a section's slots with a Jinja template.
//
// It wraps gonja so that an undefined name is an error, nothing outside the
// template's folder can be included, mappings keep their order, and a template
// that would panic or never end gives an error instead.
package jinja

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/nikolalohinski/gonja/v2/config"
	"github.com/nikolalohinski/gonja/v2/exec"

	"github.com/heddle/heddle/internal/hostpath"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/textfile"
	"github.com/heddle/heddle/window"
)

// Error is a mistake in a template.
type Error struct{ message string }

func (e *Error) Error() string { return e.message }

// Template is a template and the folder that it may include files from. Each
// file is read once. It is safe for concurrent use.
type Template struct {
	folder, name string
	maxBytes     int64

	mu sync.Mutex
	// texts holds the files read so far, by their paths.
	texts map[string]string
}

// Load reads the template at path. It and each file that it includes may have maxBytes.
func Load(path string, maxBytes int64) (*Template, error) {
	path, err := hostpath.Resolve(path)
	if err != nil {
		return nil, err
	}
	t := &Template{folder: filepath.Dir(path), name: filepath.Base(path), maxBytes: maxBytes, texts: map[string]string{}}
	if _, err := t.read(t.name); err != nil {
		return nil, err
	}
	return t, nil
}

// Files returns the paths of the template and of what it has included so far.
func (t *Template) Files() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(maps.Keys(t.texts))
}

var errOutside = errors.New("it is outside the template's folder")

func (t *Template) read(name string) (string, error) {
	if !filepath.IsLocal(name) {
		return "", errOutside
	}
	path := filepath.Join(t.folder, name)
	t.mu.Lock()
	defer t.mu.Unlock()
	if text, ok := t.texts[path]; ok {
		return text, nil
	}
	target, err := hostpath.Resolve(path)
	if err != nil {
		return "", err
	}
	if !hostpath.Within(target, t.folder) {
		return "", errOutside
	}
	text, err := textfile.Read(target, t.maxBytes)
	if err == nil {
		t.texts[path] = text
	}
	return text, err
}

// Render returns the text for the slots, or an [*Error].
func (t *Template) Render(slots []window.Slot) (text string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			text, err = "", &Error{t.name + ": " + strings.TrimPrefix(fmt.Sprint(cause), "runtime error: ")}
		}
	}()
	r := &rendering{Template: t, settings: config.New()}
	r.settings.StrictUndefined = true
	parsed, err := exec.NewTemplate(t.name, r.settings, r, r.environment())
	if err == nil {
		err = parsed.Execute(r, exec.NewContext(map[string]any{"slots": slotValues(slots)}))
	}
	if err != nil {
		return "", &Error{t.name + ": " + r.condense(err.Error())}
	}
	return r.output.String(), nil
}

var (
	// preamble is one link of the chain that gonja puts before an error's cause.
	preamble = regexp.MustCompile(`(?i)^(?:unable|failed) to (?:execute|render|parse|evaluate|load)\b`)
	position = regexp.MustCompile(`(?i)(?:at line |line[:=] ?)([1-9]\d*)`)
	included = regexp.MustCompile(`IncludeControlStructure\(Filename=(.+?) Line=`)
	located  = regexp.MustCompile(` \(Line: \d+ Col: \d+, near (".*")\)$`)
)

// condense keeps the innermost line and the cause of one of gonja's messages,
// which can hold a whole call stack and the template's source.
func (r *rendering) condense(message string) string {
	for _, source := range r.sources {
		message = strings.ReplaceAll(message, "template '"+source+"'", "template")
	}
	place := ""
	if lines := position.FindAllStringSubmatch(message, -1); lines != nil {
		place = "line " + lines[len(lines)-1][1]
		if names := included.FindAllStringSubmatch(message, -1); names != nil {
			place += " of " + names[len(names)-1][1]
		}
		place += ": "
	}
	links := strings.Split(located.ReplaceAllString(message, " near $1"), ": ")
	cause := 0
	for i, link := range links {
		if preamble.MatchString(link) {
			cause = min(i+1, len(links)-1)
		}
	}
	message = strings.TrimSuffix(strings.Join(links[cause:], ": "), ` near ""`)
	if name, found := strings.CutPrefix(message, "Unable to evaluate name "); found {
		message = name + " is undefined"
	}
	return place + clip.Head(message, 300) + r.pastingHint()
}

// pasted finds, within a tag and outside its strings, what a web page or a word processor makes of spaces and quotes.
var pasted = regexp.MustCompile(`\{[{%](?:[^"'}]|"[^"]*"|'[^']*')*?([\x{a0}\x{3000}“”‘’])`)

func (r *rendering) pastingHint() string {
	for _, source := range r.sources {
		if match := pasted.FindStringSubmatch(source); match != nil {
			return fmt.Sprintf("; a tag has the character %U where Jinja needs a plain space or quote", []rune(match[1])[0])
		}
	}
	return ""
}
