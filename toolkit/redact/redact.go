// Package redact keeps card numbers, email addresses and patterns of your own out of
// an agent's store, its events and its requests to the model.
//
// Each match is replaced, for good, with its name in brackets, such as "[card]". That
// holds for all that is sent to the agent, for what its tools return, and for what the
// model writes, also in the arguments of calls. A card number in an id, a key or meta
// is refused instead, and other matches there stay. Images are not read.
package redact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/heddle/heddle/plugin"
)

// Options says what is redacted. It needs Cards, Emails or a pattern.
type Options struct {
	// Cards finds the numbers of payment cards, by their issuer's prefix, length and check digit.
	Cards  bool
	Emails bool
	// Patterns has further things to find, by name. A name has letters, digits, hyphens and underscores.
	Patterns map[string]*regexp.Regexp
	// Allow lists texts that stay although they match, such as your support address.
	Allow []string
	// Window is by how many characters a streaming reply is held back. The start of
	// a match that is longer may be shown. The default is 128.
	Window int
}

var validName = regexp.MustCompile(`^[\pL\pN_-]+$`)

// New returns the plugin, which is named "redact" and is required.
func New(opts Options) (plugin.Plugin, error) {
	r, err := newRedactor(opts)
	if err != nil {
		return plugin.Plugin{}, fmt.Errorf("redact: %w", err)
	}
	return plugin.Plugin{
		Name: "redact", Description: "Keeps sensitive text out of the store and from the model.",
		Required: true, ReplyWindow: cmp.Or(opts.Window, 128),
		Hooks: []plugin.Hook{plugin.BeforeStore.Handle(r.beforeStore), plugin.RunReply.Handle(r.onReply)},
	}, nil
}

// span is a half-open range of bytes in a text.
type span struct{ start, end int }

// rule finds one kind of thing.
type rule struct {
	mask string
	find func(text string) []span
}

type redactor struct {
	cards bool
	rules []rule
	// allowed matches the texts that stay. It has the masks, so that a second pass changes nothing.
	allowed *regexp.Regexp
}

func newRedactor(opts Options) (*redactor, error) {
	r := &redactor{cards: opts.Cards}
	if opts.Cards {
		r.rules = append(r.rules, rule{"[card]", findCards})
	}
	if opts.Emails {
		r.rules = append(r.rules, rule{"[email]", findEmails})
	}
	for _, name := range slices.Sorted(maps.Keys(opts.Patterns)) {
		switch pattern := opts.Patterns[name]; {
		case !validName.MatchString(name):
			return nil, fmt.Errorf("pattern %q: a name has letters, digits, hyphens and underscores", name)
		case pattern == nil || pattern.MatchString(""):
			return nil, fmt.Errorf("pattern %q matches the empty text", name)
		default:
			r.rules = append(r.rules, rule{"[" + name + "]", func(text string) []span { return matches(pattern, text) }})
		}
	}
	switch {
	case len(r.rules) == 0:
		return nil, errors.New("there is nothing to redact: turn on cards or emails, or give a pattern")
	case opts.Window < 0:
		return nil, errors.New("the window is negative")
	}
	var allowed []string
	for _, text := range opts.Allow {
		allowed = append(allowed, regexp.QuoteMeta(text))
	}
	for _, rule := range r.rules {
		allowed = append(allowed, regexp.QuoteMeta(rule.mask))
	}
	var err error
	if r.allowed, err = regexp.Compile("(?i)" + strings.Join(allowed, "|")); err != nil {
		return nil, fmt.Errorf("the allowed texts: %w", err)
	}
	r.allowed.Longest()
	return r, nil
}

func matches(pattern *regexp.Regexp, text string) (spans []span) {
	for _, at := range pattern.FindAllStringIndex(text, -1) {
		if at[0] < at[1] {
			spans = append(spans, span{at[0], at[1]})
		}
	}
	return spans
}

func (r *redactor) beforeStore(_ context.Context, content plugin.Content) (plugin.Content, error) {
	for i, text := range content.Texts {
		if content.Kind != plugin.ContentFixed {
			content.Texts[i] = r.redact(text)
		} else if r.cards && len(r.find(text, r.rules[:1])) > 0 {
			content.Block = "an id, a key, meta or a schema holds a card number"
		}
	}
	return content, nil
}

func (r *redactor) onReply(_ context.Context, reply plugin.Reply) (plugin.Reply, error) {
	reply.Text, reply.Reasoning = r.redact(reply.Text), r.redact(reply.Reasoning)
	return reply, nil
}

type match struct {
	span
	mask string
}

// find returns the rules' matches that lie within no allowed text, ordered by their start.
func (r *redactor) find(text string, rules []rule) (found []match) {
	for _, rule := range rules {
		for _, at := range rule.find(text) {
			found = append(found, match{at, rule.mask})
		}
	}
	if found == nil {
		return nil
	}
	slices.SortStableFunc(found, func(a, b match) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	allowed := matches(r.allowed, text)
	return slices.DeleteFunc(found, func(m match) bool {
		i, _ := slices.BinarySearchFunc(allowed, m.end, func(s span, end int) int { return s.end - end })
		return i < len(allowed) && allowed[i].start <= m.start
	})
}

// redact masks each match. Matches that overlap become one, under the first one's mask.
func (r *redactor) redact(text string) string {
	found := r.find(text, r.rules)
	if len(found) == 0 {
		return text
	}
	var out strings.Builder
	done := 0
	for _, m := range found {
		if m.start >= done {
			out.WriteString(text[done:m.start])
			out.WriteString(m.mask)
		}
		done = max(done, m.end)
	}
	out.WriteString(text[done:])
	return out.String()
}
