package yamlfile

import (
	"encoding/json"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/window"
)

var (
	jsonNumber  = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
	leadingZero = regexp.MustCompile(`^[-+]?0[\d_]`)
)

// Text returns a scalar as it was written.
func (v *Value) Text() (text string, ok bool) { return v.text, v.kind == scalar }

// Get returns the value at a path of keys. It returns nil if there is none, or if v is nil.
func (v *Value) Get(path ...string) *Value {
	if v == nil || len(path) == 0 {
		return v
	}
	for _, m := range v.members {
		if m.name == path[0] && m.value.kind != null {
			return m.value.Get(path[1:]...)
		}
	}
	return nil
}

// Content returns the value as a slot's content, with mappings in their order.
// A number that would not be printed as it was written, such as 1.10 or 007, stays text.
func (v *Value) Content() any {
	switch {
	case v == nil || v.kind == null:
		return nil
	case v.kind == list:
		elements := make([]any, len(v.members))
		for i, m := range v.members {
			elements[i] = m.value.Content()
		}
		return elements
	case v.kind == mapping:
		fields := make(window.Fields, len(v.members))
		for i, m := range v.members {
			fields[i] = window.Field{Name: m.name, Value: m.value.Content()}
		}
		return fields
	case v.tag == "!!bool":
		truth, _ := parseBool(v.text)
		return truth
	case v.tag == "!!int":
		if n, err := strconv.Atoi(v.text); err == nil && strconv.Itoa(n) == v.text {
			return n
		}
	case v.tag == "!!float":
		if x, ok := parseNumber(v.text); ok && strconv.FormatFloat(x, 'f', -1, 64) == v.text {
			return x
		}
	}
	return v.text
}

// JSON returns the value of a key as JSON, with mappings in their order. It
// returns nil if v is nil. With strict, it reports the bare words yes, no, on
// and off, which are text to some readers of YAML and booleans to others.
func (f *File) JSON(key string, v *Value, strict bool) json.RawMessage {
	if v == nil {
		return nil
	}
	return f.appendJSON(nil, key, v, strict)
}

func (f *File) appendJSON(out []byte, key string, v *Value, strict bool) []byte {
	switch v.kind {
	case null:
		return append(out, "null"...)
	case scalar:
		return f.appendScalar(out, key, v, strict)
	}
	brackets := map[kind]string{list: "[]", mapping: "{}"}[v.kind]
	out = append(out, brackets[0])
	for i, m := range v.members {
		if i > 0 {
			out = append(out, ',')
		}
		if v.kind == mapping {
			out = append(appendString(out, m.name), ':')
		}
		out = f.appendJSON(out, key, m.value, strict)
	}
	return append(out, brackets[1])
}

func (f *File) appendScalar(out []byte, key string, v *Value, strict bool) []byte {
	truth, isBool := parseBool(v.text)
	isNumber := v.tag == "!!int" || v.tag == "!!float"
	switch {
	case v.tag == "!!bool":
		return strconv.AppendBool(out, truth)
	case isBool && strict && !v.quoted:
		f.add(v.line, key, v.Describe()+" could be text or a boolean: quote it, or write "+strconv.FormatBool(truth))
	case jsonNumber.MatchString(v.text) && (isNumber || !v.quoted):
		return append(out, v.text...)
	case isNumber && leadingZero.MatchString(v.text):
		f.add(v.line, key, v.Describe()+" could be text or a number: quote it, or drop the leading zero")
	case isNumber:
		if n, ok := new(big.Int).SetString(v.text, 0); ok {
			return n.Append(out, 10)
		}
		if x, ok := parseNumber(v.text); ok {
			return strconv.AppendFloat(out, x, 'g', -1, 64)
		}
		f.add(v.line, key, v.Describe()+" is not a number that JSON can hold")
	}
	return appendString(out, v.text)
}

func appendString(out []byte, text string) []byte {
	encoded, _ := jsonx.Marshal(text) // Every string has an encoding.
	return append(out, encoded...)
}

func parseBool(text string) (truth, ok bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	default:
		return false, false
	}
}

// parseNumber reads a finite decimal number, in which a leading zero does not mean octal.
func parseNumber(text string) (float64, bool) {
	x, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 64)
	return x, err == nil && !math.IsInf(x, 0) && !math.IsNaN(x)
}

// Names returns the keys of a mapping, in order. It returns nil for any other value, or if v is nil.
func (v *Value) Names() (names []string) {
	if v != nil && v.kind == mapping {
		for _, m := range v.members {
			names = append(names, m.name)
		}
	}
	return names
}

// Members returns the elements of a list, or the values of a mapping.
func (v *Value) Members() (values []*Value) {
	for _, m := range v.members {
		values = append(values, m.value)
	}
	return values
}
