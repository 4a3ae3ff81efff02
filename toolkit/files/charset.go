package files

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

const encodingExamples = "windows-1252, shift_jis, gbk or utf-16le"

// charset is the encoding that a call names. The zero value means that it names none.
type charset struct {
	name string
	// codec is nil for UTF-8, whose bytes are taken as they are.
	codec encoding.Encoding
}

func charsetNamed(name string) (charset, error) {
	if name == "" {
		return charset{}, nil
	}
	codec, err := htmlindex.Get(name)
	switch {
	case err != nil || codec == encoding.Replacement:
		return charset{}, fmt.Errorf("the encoding %q is unknown; use a name such as %s", name, encodingExamples)
	case codec == unicode.UTF8:
		return charset{name: "UTF-8"}, nil
	}
	return charset{name, codec}, nil
}

func (c charset) String() string { return cmp.Or(c.name, "UTF-8") }

// misread reports whether a decoded line had bytes that the encoding does not allow.
func (c charset) misread(line []byte) bool {
	if c.codec == nil {
		return !utf8.Valid(line)
	}
	return bytes.Contains(line, []byte(string(utf8.RuneError)))
}

// decode refuses data that would not be saved again byte for byte.
func (c charset) decode(data []byte) (string, error) {
	text, err := c.codec.NewDecoder().String(string(data))
	if again, _ := c.encode(text); err != nil || !bytes.Equal(again, data) {
		return "", fmt.Errorf("the file has bytes that %s would not keep; is it in another encoding?", c)
	}
	return text, nil
}

func (c charset) encode(text string) ([]byte, error) {
	encoder := c.codec.NewEncoder()
	data, err := encoder.Bytes([]byte(text))
	if err != nil {
		for _, r := range text {
			if _, err := encoder.String(string(r)); err != nil {
				return nil, fmt.Errorf("%s has no character %q", c, r)
			}
		}
	}
	return data, err
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// printable replaces the bytes that are not UTF-8.
func printable(text string) string { return strings.ToValidUTF8(text, string(utf8.RuneError)) }
