package jsonx

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrTooDeep means that a value is nested deeper than [MaxDepth].
var ErrTooDeep = fmt.Errorf("nested more than %d levels deep; %s raises the limit", MaxDepth, depthVariable)

// Check reports why data is not one JSON value of at most [MaxDepth] levels.
func Check(data []byte) error { return CheckWithin(data, 0) }

// CheckWithin is [Check] for a value inside an envelope, whose levels do not count.
func CheckWithin(data []byte, envelope int) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), options)
	for more := true; more; more = decoder.StackDepth() > 0 {
		if _, err := decoder.ReadToken(); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return syntaxError{err}
		}
		if decoder.StackDepth()-envelope > MaxDepth {
			return ErrTooDeep
		}
	}
	end := decoder.InputOffset()
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("more follows the value that ends at offset %d", end)
	}
	return nil
}

// syntaxError leaves the library's name out of an error that models and users read.
type syntaxError struct{ cause error }

func (e syntaxError) Error() string { return strings.TrimPrefix(e.cause.Error(), "jsontext: ") }
func (e syntaxError) Unwrap() error { return e.cause }

// Decode returns a value that passes [Check], as maps, slices and scalars.
func Decode(data []byte) (any, error) {
	if err := Check(data); err != nil {
		return nil, err
	}
	var value any
	err := Unmarshal(data, &value)
	return value, err
}

// IsObject reports whether valid JSON is an object.
func IsObject(data []byte) bool { return jsontext.Value(data).Kind() == '{' }

// Canonical returns data without spaces and with object members sorted, so that
// equal values have equal bytes. Integers keep every digit, and of members with
// one name the last stays. Any other number must fit a float64.
func Canonical(data []byte) (json.RawMessage, error) {
	if err := Check(data); err != nil {
		return nil, err
	}
	value, err := canonicalize(bytes.Clone(data))
	if errors.Is(err, jsontext.ErrDuplicateName) {
		if data, err = withoutDuplicates(data); err == nil {
			value, err = canonicalize(bytes.Clone(data))
		}
	}
	if err == nil && bytes.Contains(value, largestFloat) {
		err = checkRange(data)
	}
	if err != nil {
		return nil, err
	}
	return value, nil
}

// largestFloat is what canonicalize makes of a number that is out of range.
var largestFloat = []byte("1.7976931348623157e+308")

// checkRange reports the first number in valid JSON that is neither an integer nor within a float64's range.
func checkRange(data []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), options)
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		if number := token.String(); token.Kind() == '0' && strings.ContainsAny(number, ".eE") {
			if _, err := strconv.ParseFloat(number, 64); err != nil {
				return fmt.Errorf("the number %.40s is too large: %w", number, strconv.ErrRange)
			}
		}
	}
	return nil
}

// canonicalize works in place. It refuses duplicate names, since sorting them
// would change which one counts.
func canonicalize(value jsontext.Value) (json.RawMessage, error) {
	err := value.Canonicalize(jsontext.AllowInvalidUTF8(true), jsontext.CanonicalizeRawInts(false))
	return json.RawMessage(value), err
}

func withoutDuplicates(data []byte) ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
