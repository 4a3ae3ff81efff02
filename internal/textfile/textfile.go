// Package textfile reads text as people's editors save it: UTF-8 or UTF-16,
// with or without a byte order mark, and with any kind of line end.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// ErrTooLarge is wrapped in the error for a file over its limit.
var ErrTooLarge = errors.New("the file is too large")

// Error says where text stops being readable. It quotes none of the text.
type Error struct {
	Line    int
	Problem string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Problem) }

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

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
func Decode(data []byte) (string, error) {
	text, err := Detect(data).Decode(data)
	return lineEnds.Replace(text), err
}

// Encoding is how a file stores its text. The zero value is plain UTF-8.
type Encoding struct {
	order byteOrder // nil for UTF-8
	bom   string
}

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

// Detect returns the most likely encoding of data.
func Detect(data []byte) Encoding {
	for _, marked := range []Encoding{{nil, "\xef\xbb\xbf"}, {binary.LittleEndian, "\xff\xfe"}, {binary.BigEndian, "\xfe\xff"}} {
		if bytes.HasPrefix(data, []byte(marked.bom)) {
			return marked
		}
	}
	if bytes.IndexByte(data, 0) < 0 {
		return Encoding{}
	}
	// Text has no NUL, so these are the high bytes of ASCII in UTF-16, or it is not text.
	little, big := countASCII(data, binary.LittleEndian), countASCII(data, binary.BigEndian)
	order, best := byteOrder(binary.LittleEndian), little
	if big.spaces > little.spaces || big.spaces == little.spaces && big.all > little.all {
		order, best = binary.BigEndian, big
	}
	units := len(data) / 2
	if best.all*2 > units || best.all*50 > units && !utf8.Valid(data) {
		return Encoding{order: order}
	}
	return Encoding{}
}

// asciiCount keeps white space apart because it tells byte orders apart best:
// a letter with its bytes swapped is often a common Chinese character.
type asciiCount struct{ all, spaces int }

func countASCII(data []byte, order byteOrder) (count asciiCount) {
	for ; len(data) >= 2; data = data[2:] {
		switch unit := order.Uint16(data); {
		case unit == ' ' || unit == '\t' || unit == '\n' || unit == '\r':
			count.spaces++
			count.all++
		case unit > ' ' && unit <= '~':
			count.all++
		}
	}
	return count
}

// Decode returns the text of data with its line ends as they are.
func (e Encoding) Decode(data []byte) (string, error) {
	data = bytes.TrimPrefix(data, []byte(e.bom))
	text, whole := decodePrefix(data, e.order)
	if before, _, found := strings.Cut(text, "\x00"); found {
		return "", errorAfter(before, "a NUL byte: the file is binary or UTF-32; save it as UTF-8")
	}
	if !whole {
		return "", errorAfter(text, "the text is neither UTF-8 nor UTF-16; save the file as UTF-8")
	}
	return text, nil
}

// Encode is the inverse of [Encoding.Decode].
func (e Encoding) Encode(text string) []byte {
	data := []byte(e.bom)
	if e.order == nil {
		return append(data, text...)
	}
	for _, unit := range utf16.Encode([]rune(text)) {
		data = e.order.AppendUint16(data, unit)
	}
	return data
}

// decodePrefix decodes data up to its first invalid sequence.
func decodePrefix(data []byte, order byteOrder) (text string, whole bool) {
	if order == nil && utf8.Valid(data) {
		return string(data), true
	}
	var decoded strings.Builder
	for len(data) > 0 {
		r, size := decodeRune(data, order)
		if size == 0 {
			break
		}
		decoded.WriteRune(r)
		data = data[size:]
	}
	return decoded.String(), len(data) == 0
}

// decodeRune gives size 0 for an invalid sequence.
func decodeRune(data []byte, order byteOrder) (r rune, size int) {
	switch {
	case order == nil:
		if r, size = utf8.DecodeRune(data); r != utf8.RuneError || size > 1 {
			return r, size
		}
	case len(data) >= 2 && !utf16.IsSurrogate(rune(order.Uint16(data))):
		return rune(order.Uint16(data)), 2
	case len(data) >= 4:
		if r = utf16.DecodeRune(rune(order.Uint16(data)), rune(order.Uint16(data[2:]))); r != utf8.RuneError {
			return r, 4
		}
	}
	return 0, 0
}

func errorAfter(text, problem string) error {
	return &Error{Line: 1 + strings.Count(lineEnds.Replace(text), "\n"), Problem: problem}
}
