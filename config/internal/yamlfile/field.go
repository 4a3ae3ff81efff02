package yamlfile

import (
	"reflect"
	"strconv"
	"strings"
)

// field is one key, as a struct's tags define it.
type field struct {
	reflect.StructField
	name            string
	required, short bool
}

var valueType = reflect.TypeFor[*Value]()

// fieldsOf lists the keys of a struct and of those that it embeds.
func fieldsOf(t reflect.Type) (fields []field) {
	for _, f := range reflect.VisibleFields(t) {
		if tag, ok := f.Tag.Lookup("key"); ok {
			name, option, _ := strings.Cut(tag, ",")
			fields = append(fields, field{f, name, strings.Contains(option, "required"), strings.Contains(option, "short")})
		}
	}
	return fields
}

func (f field) enum() []string { return strings.Fields(f.Tag.Get("enum")) }

// defaultValue returns nil if the key has no default.
func (f field) defaultValue() *Value {
	text, ok := f.Tag.Lookup("default")
	if !ok {
		return nil
	}
	parsed, _ := Parse("", text, 0)
	return parsed.root
}

// bound is a limit on a number.
type bound struct {
	// words states the limit in a message, and keyword in a JSON Schema.
	words, keyword string
	limit          float64
	admits         func(x, limit float64) bool
}

func (f field) bounds() (bounds []bound) {
	add := func(tag, words, keyword string, admits func(x, limit float64) bool) {
		if limit, err := strconv.ParseFloat(f.Tag.Get(tag), 64); err == nil {
			bounds = append(bounds, bound{words + " " + f.Tag.Get(tag), keyword, limit, admits})
		}
	}
	add("min", "at least", "minimum", func(x, limit float64) bool { return x >= limit })
	add("above", "more than", "exclusiveMinimum", func(x, limit float64) bool { return x > limit })
	add("max", "at most", "maximum", func(x, limit float64) bool { return x <= limit })
	add("below", "less than", "exclusiveMaximum", func(x, limit float64) bool { return x < limit })
	return bounds
}
