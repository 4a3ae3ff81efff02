package wire

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/model"
)

// Buffer collects JSON text and the first error met in writing it.
type Buffer struct {
	data []byte
	mark int
	err  error
}

// Raw adds text as it is.
func (b *Buffer) Raw(text string) *Buffer {
	b.data = append(b.data, text...)
	return b
}

// Quote adds a JSON string, with invalid UTF-8 replaced.
func (b *Buffer) Quote(text string) *Buffer {
	b.data = jsonx.AppendQuote(b.data, text)
	return b
}

// Next adds a comma, unless a list has just opened.
func (b *Buffer) Next() *Buffer {
	if n := len(b.data); n > 0 && b.data[n-1] == '[' {
		return b
	}
	return b.Raw(",")
}

// Arguments adds a call's arguments as a JSON object.
func (b *Buffer) Arguments(call *model.ToolCall) *Buffer {
	value, err := compact([]byte(call.Arguments))
	if err != nil || value.Kind() != '{' {
		b.Fail("the arguments of call %s are not a JSON object", call.ID)
	}
	b.data = append(b.data, value...)
	return b
}

// Base64 adds an image's data as a JSON string that starts with prefix.
func (b *Buffer) Base64(prefix string, image *model.Image) *Buffer {
	b.Quote(prefix)
	b.data = base64.StdEncoding.AppendEncode(b.data[:len(b.data)-1], image.Data)
	return b.Raw(`"`)
}

// Accept fails unless the image has one of the rule's types.
func (b *Buffer) Accept(image *model.Image, rule Images) {
	if problem := rule.typeProblem(image); problem != "" {
		b.Fail("%s", problem)
	}
}

// Mark notes that a cache marker could go here, before a block's closing brace.
// A message's last mark counts.
func (b *Buffer) Mark() *Buffer {
	b.mark = len(b.data)
	return b
}

// Fail records why the request cannot be encoded.
func (b *Buffer) Fail(format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf(format, args...)
	}
}

// Blank reports whether text holds only white space.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

// Paragraphs joins the text parts with empty lines.
func Paragraphs(parts []model.Part) string {
	if len(parts) == 1 && parts[0].Kind == model.KindText {
		return parts[0].Text
	}
	var texts []string
	for _, part := range parts {
		if part.Kind == model.KindText && part.Text != "" {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}

// HasImage reports whether one of the parts is an image.
func HasImage(parts []model.Part) bool {
	return slices.ContainsFunc(parts, func(part model.Part) bool { return part.Kind == model.KindImage })
}
