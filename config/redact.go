package config

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/toolkit/redact"
)

type redactKeys struct {
	Cards    bool              `key:"cards" default:"false" doc:"Replaces the numbers of payment cards with [card]."`
	Emails   bool              `key:"emails" default:"false" doc:"Replaces email addresses with [email]."`
	Patterns map[string]string `key:"patterns" doc:"Regular expressions in Go's syntax, by name. A match is replaced with the name in brackets."`
	Allow    []string          `key:"allow" doc:"Texts that stay although they match, such as your support address."`
	Window   int               `key:"window_chars" default:"128" min:"1" doc:"How far a streaming reply is held back. The start of a longer match may be shown."`
}

// loadRedact makes the plugin. A sub-agent has its parent's, since both write to one store.
func (l *loader) loadRedact() {
	keys := l.keys.Redact
	if l.first != nil {
		l.guardrails = l.first.guardrails
		return
	}
	if l.parent != nil && l.parent.guardrails != nil {
		if keys != nil {
			l.yaml.Report("redact", "cannot be set here, since that of the parent, %s, applies", filepath.Base(l.parent.path))
		}
		l.guardrails = l.parent.guardrails
		return
	}
	if keys == nil {
		return
	}
	opts := redact.Options{Cards: keys.Cards, Emails: keys.Emails, Patterns: map[string]*regexp.Regexp{}, Allow: keys.Allow, Window: keys.Window}
	for _, name := range slices.Sorted(maps.Keys(keys.Patterns)) {
		var err error
		if opts.Patterns[name], err = regexp.Compile(keys.Patterns[name]); err != nil {
			l.yaml.Report("redact.patterns."+name, "is not a regular expression: %s", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
		}
	}
	if l.yaml.Failed("redact") {
		return
	}
	p, err := redact.New(opts)
	if err != nil {
		l.yaml.Report("redact", "%s", strings.TrimPrefix(err.Error(), "redact: "))
	}
	l.guardrails = []plugin.Plugin{p}
}
