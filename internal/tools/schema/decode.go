package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Decode reads data as encoding/json does, but takes 3.0 for an integer, as JSON Schema does. If a T
// cannot hold it, the error is worded like those of [Schema.Validate], and wraps that of encoding/json.
func Decode[T any](data []byte) (T, error) {
	var value T
	err := json.Unmarshal(data, &value)
	if err == nil {
		return value, nil
	}
	tree, syntaxErr := parse(data)
	if syntaxErr != nil {
		return value, &decodeError{explainSyntax(data, syntaxErr).Error(), err}
	}
	if trimZeroFractions(tree) {
		return Decode[T]([]byte(tree.String()))
	}
	// Decode again with json/v2 under the same rules, since its error has a location.
	located := jsonv2.Unmarshal(data, new(T), jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))
	failure, ok := errors.AsType[*jsonv2.SemanticError](located)
	if !ok || failure.GoType == nil || tree.at(failure.JSONPointer) == nil {
		return value, err
	}
	p := explainDecoding(failure, tree.at(failure.JSONPointer))
	p.path = pathOf(tree, failure.JSONPointer)
	return value, &decodeError{report([]problem{p}), err}
}

var zeroFraction = regexp.MustCompile(`\.0+$`)

// trimZeroFractions rewrites each number such as 3.0 as 3, and reports whether there was one.
func trimZeroFractions(n *node) (trimmed bool) {
	if n.is(kindNumber) && zeroFraction.MatchString(n.text) {
		n.text, trimmed = zeroFraction.ReplaceAllString(n.text, ""), true
	}
	for _, m := range n.members {
		trimmed = trimZeroFractions(m.value) || trimmed
	}
	for _, item := range n.items {
		trimmed = trimZeroFractions(item) || trimmed
	}
	return trimmed
}

type decodeError struct {
	text  string
	cause error
}

func (e *decodeError) Error() string { return e.text }
func (e *decodeError) Unwrap() error { return e.cause }

func pathOf(n *node, pointer jsontext.Pointer) string {
	var path strings.Builder
	for token := range pointer.Tokens() {
		if n.is(kindArray) {
			path.WriteString("[" + token + "]")
		} else {
			path.WriteString(step(token))
		}
		n = n.at(jsontext.Pointer("").AppendToken(token))
	}
	return path.String()
}

func explainDecoding(failure *jsonv2.SemanticError, got *node) problem {
	t := failure.GoType
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	methods := reflect.PointerTo(t)
	_, readsJSON := methods.MethodByName("UnmarshalJSON")
	_, readsText := methods.MethodByName("UnmarshalText")
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](failure.Err)
	switch {
	case t == reflect.TypeFor[time.Time]():
		return problem{expected: []string{`a date and time such as "2026-01-31T09:30:00Z"`}, got: got}
	case !readsJSON && !readsText:
		return problem{expected: []string{expectedFor(t, got)}, got: got}
	case readsText && !readsJSON && !got.is(kindString):
		return problem{expected: []string{typeWords["string"]}, got: got}
	case failure.Err == nil || mistyped:
		return problemf("cannot be %s", describe(got))
	default: // the type's own words
		return problemf("cannot be %s: %v", describe(got), failure.Err)
	}
}

// expectedFor describes what a Go type accepts, in enough detail to explain why got failed.
func expectedFor(t reflect.Type, got *node) string {
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		highest := int64(math.MaxInt64) >> (64 - t.Bits())
		return expectedInteger(got, -highest-1, uint64(highest))
	case zero.CanUint():
		return expectedInteger(got, 0, uint64(math.MaxUint64)>>(64-t.Bits()))
	case zero.CanFloat() && got.is(kindNumber):
		return "a number nearer to zero"
	case zero.CanFloat():
		return typeWords["number"]
	case t.Kind() == reflect.Bool:
		return typeWords["boolean"]
	case t.Kind() == reflect.String:
		return typeWords["string"]
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return "an array of bytes or a string in base64"
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return typeWords["array"]
	default:
		return typeWords["object"]
	}
}

func expectedInteger(got *node, lowest int64, highest uint64) string {
	value, isNumber := got.number()
	switch {
	case !isNumber || typeOf(got) != "integer":
		return typeWords["integer"]
	case strings.ContainsAny(got.text, ".eE") && value >= float64(lowest) && value <= float64(highest):
		return "an integer written in digits alone"
	default:
		return fmt.Sprintf("an integer from %d to %d", lowest, highest)
	}
}
