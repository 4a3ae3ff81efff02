// Package jinja renders a section's slots with a Jinja template.
package jinja

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/nikolalohinski/gonja/v2"
	"github.com/nikolalohinski/gonja/v2/config"
	"github.com/nikolalohinski/gonja/v2/exec"
	"github.com/nikolalohinski/gonja/v2/loaders"

	"github.com/heddle/heddle/internal/hostpath"
	"github.com/heddle/heddle/window"
)

// Error is a mistake in a template.
type Error struct{ message string }

func (e *Error) Error() string { return e.message }

// Template is a template and the folder that it may include files from.
type Template struct {
	folder, name string
	read         func(string) (string, error)
}

// Load reads the template at path.
func Load(path string, read func(path string) (string, error)) (*Template, error) {
	path, err := hostpath.Resolve(path)
	if err == nil {
		_, err = read(path)
	}
	return &Template{filepath.Dir(path), filepath.Base(path), read}, err
}

// Render returns the text for the slots.
func (t *Template) Render(slots []window.Slot) (text string, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
		if err != nil {
			err = &Error{err.Error()}
		}
	}()
	settings := config.New()
	settings.StrictUndefined = true
	parsed, err := exec.NewTemplate(t.name, settings, t, gonja.DefaultEnvironment)
	if err != nil {
		return "", err
	}
	var values []any
	for _, s := range slots {
		values = append(values, map[string]any{"name": s.Name, "content": s.Content, "order": *s.Order, "attributes": s.Attributes, "enabled": true})
	}
	return parsed.ExecuteToString(exec.NewContext(map[string]any{"slots": values}))
}

func (t *Template) Resolve(name string) (string, error)    { return name, nil }
func (t *Template) Inherit(string) (loaders.Loader, error) { return t, nil }
func (t *Template) Read(name string) (io.Reader, error) {
	path, err := hostpath.Resolve(filepath.Join(t.folder, name))
	if err != nil || !hostpath.Within(path, t.folder) {
		return nil, fmt.Errorf("%s is outside the template's folder", name)
	}
	text, err := t.read(path)
	return strings.NewReader(text), err
}
