package wire

import (
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The types in this file read a reply's bookkeeping. Servers fill it in
// carelessly, and no value of it is worth the loss of the reply.

// Number is an integer that may come as a fraction or in a string. Any other value is 0.
type Number int

// maxNumber is far above any real count, and keeps sums of counts from overflowing.
const maxNumber = 100_000_000

// UnmarshalJSONFrom reads any JSON value.
func (n *Number) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	*n = 0
	if number, err := strconv.ParseFloat(strings.Trim(string(value), `" `), 64); err == nil && math.Abs(number) <= maxNumber {
		*n = Number(math.Round(number))
	}
	return err
}

// Count returns the number, or 0 if it is negative.
func (n Number) Count() int { return max(int(n), 0) }

// Label is a string. Any other value is "".
type Label string

// UnmarshalJSONFrom reads any JSON value.
func (l *Label) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if *l = ""; decoder.PeekKind() != '"' {
		return decoder.SkipValue()
	}
	token, err := decoder.ReadToken()
	if err == nil {
		*l = Label(token.String())
	}
	return err
}

// Loose is a T, which is zero if the JSON has another shape.
type Loose[T any] struct{ Value T }

// UnmarshalJSONFrom reads any JSON value.
func (l *Loose[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	if err == nil && value.Kind() != 'n' {
		l.Value = Decode[T](value)
	}
	return err
}

// stringOrNonFinite matches strings too, so that it finds no number inside one.
var stringOrNonFinite = pattern(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// withoutNonFinite puts null for NaN and Infinity, which are not JSON but which Python writes.
func withoutNonFinite(data []byte) []byte {
	return stringOrNonFinite().ReplaceAllFunc(data, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte("null")
	})
}
