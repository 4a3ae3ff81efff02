// Package textfile reads text as people's editors save it: UTF-8 or UTF-16,
// with or without a byte order mark, and with any kind of line end.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// ErrTooLarge is wrapped in the error for a file over its limit.
var ErrTooLarge = errors.New("the file is too large")

// Error says where text stops being readable. It quotes none of the text.
type Error struct {
	Line    int
	Problem string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Problem) }

// unifyLineEnds makes no copy of text that needs no change.
func unifyLineEnds(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// Read returns the decoded text of a regular file. Its errors name the path.
func Read(path string, maxBytes int64) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", err
	case info.IsDir():
		return "", fmt.Errorf("%s is a folder, not a file", path)
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, max(maxBytes, maxBytes+1)))
	if err != nil {
		return "", err
	}
	if int64(len(data)) > maxBytes {
		return "", fmt.Errorf("%s: %w: the limit is %d bytes", path, ErrTooLarge, maxBytes)
	}
	text, err := Decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// Decode returns data as UTF-8 with no byte order mark and "\n" for each line
// end. Data in any other encoding than UTF-8 or UTF-16 gets an [*Error].
func Decode(data []byte) (string, error) { return DecodeString(string(data)) }

// DecodeString is [Decode] for a string. It makes no copy of plain UTF-8.
func DecodeString(data string) (string, error) {
	const telling = 4 // as much as Detect looks at
	text, err := Detect([]byte(data[:min(len(data), telling)])).decode(data)
	return unifyLineEnds(text), err
}

// Encoding is how a file stores its text. The zero value is plain UTF-8.
type Encoding struct {
	utf16 encoding.Encoding // nil for UTF-8
	bom   string
}

var (
	littleEndian = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	bigEndian    = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
)

// Detect returns the encoding that the start of data shows: by its byte order
// mark or, much as YAML has it, by the zero bytes of two ASCII characters.
func Detect(data []byte) Encoding {
	for _, marked := range []Encoding{{nil, "\xef\xbb\xbf"}, {littleEndian, "\xff\xfe"}, {bigEndian, "\xfe\xff"}} {
		if bytes.HasPrefix(data, []byte(marked.bom)) {
			return marked
		}
	}
	ascii := func(low, high int) bool {
		return len(data) >= 4 && data[high] == 0 && '\t' <= data[low] && data[low] <= '~'
	}
	switch {
	case ascii(0, 1) && ascii(2, 3):
		return Encoding{utf16: littleEndian}
	case ascii(1, 0) && ascii(3, 2):
		return Encoding{utf16: bigEndian}
	default:
		return Encoding{}
	}
}

// Decode returns the text of data with its line ends as they are.
func (e Encoding) Decode(data []byte) (string, error) { return e.decode(string(data)) }

func (e Encoding) decode(data string) (string, error) {
	text, whole := e.decodePrefix(strings.TrimPrefix(data, e.bom))
	if before, _, found := strings.Cut(text, "\x00"); found {
		return "", errorAfter(before, "a NUL byte: the file is binary or UTF-32, or mixes UTF-8 with UTF-16; save it as UTF-8")
	}
	if !whole {
		return "", errorAfter(text, "the text is neither UTF-8 nor UTF-16; save the file as UTF-8")
	}
	return text, nil
}

// Encode is the inverse of [Encoding.Decode].
func (e Encoding) Encode(text string) []byte {
	if e.utf16 != nil {
		text, _ = e.utf16.NewEncoder().String(text) // UTF-16 has every character
	}
	return []byte(e.bom + text)
}

// decodePrefix decodes data up to its first invalid sequence. The library's
// decoders replace such a sequence, so it is where encoding again gives other bytes.
func (e Encoding) decodePrefix(data string) (text string, whole bool) {
	if e.utf16 == nil {
		for i, r := range data {
			if r == utf8.RuneError && !strings.HasPrefix(data[i:], "\uFFFD") {
				return data[:i], false
			}
		}
		return data, true
	}
	decoder := e.utf16.NewDecoder()
	text, _ = decoder.String(data)
	again := Encoding{utf16: e.utf16}.Encode(text)
	if string(again) == data {
		return text, true
	}
	same := 0
	for same < min(len(data), len(again)) && data[same] == again[same] {
		same++
	}
	text, _ = decoder.String(data[:same])
	return text, false
}

func errorAfter(text, problem string) error {
	return &Error{Line: 1 + strings.Count(unifyLineEnds(text), "\n"), Problem: problem}
}
