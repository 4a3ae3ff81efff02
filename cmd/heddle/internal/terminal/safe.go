// Package terminal makes text from models and tools safe to print, and styles
// the program's own.
package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/heddle/heddle/internal/text/clip"
)

// isControl reports whether a terminal would act on r instead of showing it: C0
// and C1 controls, and the bidirectional embeddings, overrides and isolates.
func isControl(r rune) bool {
	if r == '\n' || r == '\t' {
		return false
	}
	return unicode.IsControl(r) || '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
}

// Safe escapes each control character, as in \x1b, so that text cannot command the
// terminal or hide anything. It keeps line feeds and tabs, and drops the carriage
// return of a line end. The pieces of a stream can be passed one by one.
func Safe(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for i, r := range text {
		switch {
		case !isControl(r):
			out.WriteRune(r)
		case r == '\r' && (i+1 == len(text) || text[i+1] == '\n'):
		case r <= unicode.MaxASCII:
			fmt.Fprintf(&out, `\x%02x`, r)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}

// Line returns the first n characters of text, safe and on one line.
func Line(text string, n int) string { return Safe(clip.Line(text, n)) }

// SafeJSON returns equivalent JSON in which every control character is escaped.
func SafeJSON(data []byte) []byte {
	var out bytes.Buffer
	out.Grow(len(data))
	for _, r := range string(data) {
		switch {
		case r == '\r': // white space, since a string cannot hold it bare
		case isControl(r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return out.Bytes()
}

// WriteJSON writes value as one line of safe JSON.
func WriteJSON(to io.Writer, value any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := to.Write(SafeJSON(line.Bytes()))
	return err
}
