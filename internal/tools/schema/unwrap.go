package schema

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// What servers leave around arguments: a code fence, the control tokens of a
// chat template, and closing braces too many.
const controlToken = `<[|｜][^<>\s]*>|<[^<>\s]*[|｜]>|</?(?:tool_call|function|s)>|<end_of_turn>|\[/?(?:ARGS|TOOL_CALLS)\]`

var (
	opening = regexp.MustCompile("^(?:\\s|\uFEFF|```(?i:json)?|" + controlToken + ")*")
	closing = regexp.MustCompile("^(?:\\s|```|\\}|" + controlToken + ")*$")
)

// maxEncodings is how many times over arguments may have been encoded.
const maxEncodings = 3

// unwrap returns the one object that text holds, as it was written there.
// Text that is cut short, or holds two different objects, has none.
func unwrap(text string, encodings int) (object string, ok bool) {
	text = text[len(opening.FindString(text)):]
	in := jsontext.NewDecoder(strings.NewReader(text))
	for !ok || !closing.MatchString(text[in.InputOffset():]) {
		value, err := in.ReadValue()
		if err != nil {
			return "", false
		}
		next, isObject := objectIn(value, encodings)
		switch {
		case !isObject:
			return "", false
		case !ok || isEmptyObject(object):
			object, ok = next, true
		case !isEmptyObject(next) && !sameValue(object, next):
			return "", false
		case !isEmptyObject(next) && len(next) < len(object): // keeps each comparison as short as what it reads
			object = next
		}
	}
	return object, true
}

// objectIn returns the object that a value is or stands for.
func objectIn(value jsontext.Value, encodings int) (object string, ok bool) {
	if value.Kind() == kindObject {
		return string(value), true
	}
	n, err := parse(value)
	switch {
	case err != nil:
		return "", false
	case n.is(kindNull), n.isEmpty(), n.is(kindString) && n.text == "":
		return "{}", true
	case n.is(kindString) && encodings < maxEncodings:
		return unwrap(n.text, encodings+1)
	default:
		return "", false
	}
}

func isEmptyObject(object string) bool { return strings.TrimSpace(object[1:]) == "}" }

// sameValue compares two objects but for spaces, escapes and the order of members. Numbers must have the same digits.
func sameValue(a, b string) bool {
	x, y := jsontext.Value(a), jsontext.Value(b)
	order := jsontext.ReorderRawObjects(true)
	return a == b || x.Format(order) == nil && y.Format(order) == nil && string(x) == string(y)
}
