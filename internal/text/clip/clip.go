// Package clip cleans and shortens text. Lengths are in Unicode code points.
package clip

import (
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle/model"
)

// Clean replaces NUL and invalid UTF-8, which databases and providers refuse.
func Clean(text string) string {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	return strings.ReplaceAll(text, "\x00", "\uFFFD")
}

// CleanParts returns a copy of parts with clean text and without empty text parts.
func CleanParts(parts []model.Part) []model.Part {
	cleaned := make([]model.Part, 0, len(parts))
	for _, part := range parts {
		if part.Kind != model.KindText || part.Text != "" || part.Opaque != nil {
			part.Text = Clean(part.Text)
			cleaned = append(cleaned, part)
		}
	}
	return cleaned
}

// Length returns the length of the text in parts, without joining them.
func Length(parts []model.Part) (n int) {
	for _, part := range parts {
		if part.Kind == model.KindText {
			n += utf8.RuneCountInString(part.Text)
		}
	}
	return n
}

// Head returns the first n characters of text.
func Head(text string, n int) string {
	for i := range text {
		if n <= 0 {
			return text[:i]
		}
		n--
	}
	return text
}

// Tail returns the last n characters of text.
func Tail(text string, n int) string {
	start := len(text)
	for ; n > 0 && start > 0; n-- {
		_, size := utf8.DecodeLastRuneInString(text[:start])
		start -= size
	}
	return text[start:]
}

// Line returns the start of text on one line, with an ellipsis if it has more than n characters.
func Line(text string, n int) string {
	head := Head(text, n)
	line := strings.Join(strings.Fields(head), " ")
	if len(head) < len(text) {
		line += "…"
	}
	return line
}
