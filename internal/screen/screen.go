// Package screen finds the texts in what is about to be stored, and puts in their
// place what the handlers of [plugin.BeforeStore] make of them.
//
// A value is walked twice. The first walk collects its texts, the hook is then asked
// once for each kind, and the second walk returns a copy that has the answers.
// To cover a new field, add it to the walk of its type, in records.go.
package screen

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
)

// Hook returns what is to be stored for each of the content's texts, which it leaves as they are.
type Hook func(context.Context, plugin.Content) ([]string, error)

// Pass returns a value as the hook leaves it. A nil hook leaves it as it is.
func Pass[T any](ctx context.Context, hook Hook, value T, walk func(*Screen, T) T) (T, error) {
	if hook == nil {
		return value, nil
	}
	var s Screen
	screened := walk(&s, value)
	for s.MustAsk() { // more than once only if a text of two kinds has been changed as the first
		if err := s.Ask(ctx, hook); err != nil {
			return *new(T), err
		}
		if s.changed {
			screened = walk(&s, value)
		}
	}
	if !s.changed {
		return value, nil
	}
	return screened, nil
}

// Screen remembers the texts that a walk has met, and the hook's answers. The zero value is empty.
type Screen struct {
	answers map[text]string
	images  map[*model.Image]bool
	// unasked has what the hook has not seen yet, by kind.
	unasked []plugin.Content
	changed bool
}

type text struct {
	kind  plugin.ContentKind
	value string
}

// MustAsk reports whether a walk has met anything that the hook has not seen.
func (s *Screen) MustAsk() bool { return len(s.unasked) > 0 }

// Ask shows the hook what it has not seen. After an error the screen must not be used.
func (s *Screen) Ask(ctx context.Context, hook Hook) error {
	for _, content := range s.unasked {
		answers, err := hook(ctx, content)
		if err != nil {
			return err
		}
		for i, value := range content.Texts {
			if answers[i] != value {
				s.answers[text{content.Kind, value}], s.changed = clip.Clean(answers[i]), true
			}
		}
	}
	s.unasked = nil
	return nil
}

func (s *Screen) unaskedOf(kind plugin.ContentKind) *plugin.Content {
	i := slices.IndexFunc(s.unasked, func(c plugin.Content) bool { return c.Kind == kind })
	if i < 0 {
		i, s.unasked = len(s.unasked), append(s.unasked, plugin.Content{Kind: kind})
	}
	return &s.unasked[i]
}

// Text returns the hook's answer for a text or, if it has not been asked yet, the text.
func (s *Screen) Text(kind plugin.ContentKind, value string) string {
	if answer, met := s.answers[text{kind, value}]; met || value == "" {
		return answer
	}
	s.keep(kind, value)
	content := s.unaskedOf(kind)
	content.Texts = append(content.Texts, value)
	return value
}

// keep makes a text its own answer.
func (s *Screen) keep(kind plugin.ContentKind, value string) {
	if s.answers == nil {
		s.answers = map[text]string{}
	}
	s.answers[text{kind, value}] = value
}

// Fixed walks a text that the hook may block, and not rewrite.
func (s *Screen) Fixed(value string) string { return s.Text(plugin.ContentFixed, value) }

func (s *Screen) image(kind plugin.ContentKind, image *model.Image) {
	if image == nil || s.images[image] {
		return
	}
	if s.images == nil {
		s.images = map[*model.Image]bool{}
	}
	s.images[image] = true
	content := s.unaskedOf(kind)
	content.Images = append(content.Images, *image)
}

// JSON walks the strings, names and numbers of a value, and keeps all other bytes. A
// number that changes becomes a string. What is not JSON is walked as one text.
func (s *Screen) JSON(kind plugin.ContentKind, data json.RawMessage) json.RawMessage {
	if len(data) == 0 {
		return data
	}
	if jsonx.Check(data) != nil {
		return json.RawMessage(s.Text(kind, string(data)))
	}
	var out []byte
	copied := 0
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for next := decoder.PeekKind(); next != 0; next = decoder.PeekKind() { // checked JSON decodes without an error
		if next != '"' && next != '0' {
			_, _ = decoder.ReadToken()
			continue
		}
		literal, _ := decoder.ReadValue()
		value := []byte(literal)
		if next == '"' {
			value, _ = jsontext.AppendUnquote(nil, literal)
		}
		if answer := s.Text(kind, string(value)); answer != string(value) {
			end := int(decoder.InputOffset())
			out, copied = jsonx.AppendQuote(append(out, data[copied:end-len(literal)]...), answer), end
		}
	}
	if out == nil {
		return data
	}
	return append(out, data[copied:]...)
}
