package yamlfile

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/heddle/heddle/internal/text/clip"
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// thousands is 96.000, which much of the world reads as ninety-six thousand.
	thousands = regexp.MustCompile(`\.\d{3}$`)
	// ignoredKey may stand at the top of a file, to name a schema or to hold anchors.
	ignoredKey = regexp.MustCompile(`^(x-|\$schema$)`)
)

// Decode fills the struct that target points to. A key that has a problem keeps its default.
func (f *File) Decode(target any) {
	out := reflect.ValueOf(target).Elem()
	SetDefaults(target)
	f.decodeStruct(out, f.root, "")
}

// SetDefaults gives each key of the struct that target points to its default.
func SetDefaults(target any) { setDefaults(reflect.ValueOf(target).Elem()) }

func setDefaults(out reflect.Value) {
	if out.Kind() != reflect.Struct {
		return
	}
	for _, field := range fieldsOf(out.Type()) {
		target := out.FieldByIndex(field.Index)
		if value := field.defaultValue(); value != nil {
			New("").decode(target, value, field.name, field)
		}
		setDefaults(target)
	}
}

func (f *File) decode(out reflect.Value, v *Value, key string, rules field) {
	switch {
	case f.full():
	case out.Type() == valueType:
		out.Set(reflect.ValueOf(v))
	case out.Kind() == reflect.Pointer:
		out.Set(f.decodeNew(out.Type().Elem(), v, key, rules).Addr())
	case out.Kind() == reflect.Struct:
		f.decodeStruct(out, v, key)
	case out.Kind() == reflect.Slice && v.kind != list:
		f.Report(key, "must be a list, such as [a, b], but is %s", v.Describe())
	case out.Kind() == reflect.Slice:
		out.Set(reflect.MakeSlice(out.Type(), len(v.members), len(v.members)))
		for i, m := range v.members {
			f.lines[Index(key, i)] = m.line
			out.Index(i).Set(f.decodeNew(out.Type().Elem(), m.value, Index(key, i), rules))
		}
	case out.Kind() == reflect.Map && v.kind != mapping:
		f.notMapping(v, key)
	case out.Kind() == reflect.Map:
		out.Set(reflect.MakeMap(out.Type()))
		for _, m := range v.members {
			f.lines[join(key, m.name)] = m.line
			out.SetMapIndex(reflect.ValueOf(m.name), f.decodeNew(out.Type().Elem(), m.value, join(key, m.name), rules))
		}
	default:
		if problem := decodeScalar(out, v, rules); problem != "" {
			f.Report(key, "%s", problem)
		}
	}
}

func (f *File) decodeNew(t reflect.Type, v *Value, key string, rules field) reflect.Value {
	out := reflect.New(t).Elem()
	if !f.full() {
		setDefaults(out)
		f.decode(out, v, key, rules)
	}
	return out
}

func (f *File) notMapping(v *Value, key string) {
	if v.kind == scalar && strings.ContainsAny(v.text, ":：=") {
		f.Report(key, `must be a mapping, but is text: write each key with a plain ":" and a space after it`)
		return
	}
	f.Report(key, "must be a mapping of keys to values, but is %s", v.Describe())
}

func (f *File) decodeStruct(out reflect.Value, v *Value, key string) {
	fields := fieldsOf(out.Type())
	if i := slices.IndexFunc(fields, func(f field) bool { return f.short }); i >= 0 && v.kind == scalar {
		f.decode(out.FieldByIndex(fields[i].Index), v, key, fields[i])
		return
	}
	if v.kind != mapping && v.kind != null {
		f.notMapping(v, key)
		return
	}
	misspelt := map[string]bool{}
	for _, m := range v.members {
		path := join(key, clip.Head(m.name, 80))
		switch i := slices.IndexFunc(fields, func(f field) bool { return f.name == m.name }); {
		case f.full():
			return
		case i < 0 && key == "" && ignoredKey.MatchString(m.name):
		case i < 0:
			meant, advice := adviseOnKey(m.name, fields)
			misspelt[meant] = true
			f.add(m.line, path, "unknown key; "+advice)
		case m.value.kind != null:
			f.lines[path] = m.line
			f.decode(out.FieldByIndex(fields[i].Index), m.value, path, fields[i])
		}
	}
	for _, field := range fields {
		if path := join(key, field.name); field.required && !f.Has(path) && !misspelt[field.name] {
			f.Report(path, "is required")
		}
	}
}

// decodeScalar returns what is wrong with v, if anything.
func decodeScalar(out reflect.Value, v *Value, rules field) string {
	switch out.Kind() {
	case reflect.Bool:
		truth, ok := parseBool(v.text)
		if !ok {
			return "must be true or false, but is " + v.Describe()
		}
		out.SetBool(truth)
		return ""
	case reflect.String:
		return decodeText(out, v, rules)
	default:
		return decodeNumber(out, v, rules)
	}
}

func decodeText(out reflect.Value, v *Value, rules field) string {
	format, enum := rules.Tag.Get("format"), rules.enum()
	switch {
	case len(enum) > 0 && !slices.Contains(enum, v.text):
		return fmt.Sprintf("must be %s, but is %s%s", OneOf(enum), v.Describe(), Suggest(v.text, enum))
	case v.kind != scalar:
		return "must be text, but is " + v.Describe() + "; quote it if it is meant as text"
	case format == "variable" && !variableName.MatchString(v.text):
		// It is not quoted, because it may be the secret itself.
		return `must be the name of an environment variable, with no "$", and not its value`
	case format != "text" && v.quoted && strings.ContainsFunc(strings.TrimSpace(v.text), unicode.IsControl):
		return "must not have a line break or a control character; put text with backslashes in single quotes"
	case format != "text" && strings.TrimSpace(v.text) == "":
		return "must not be blank"
	}
	out.SetString(v.text)
	return ""
}

func decodeNumber(out reflect.Value, v *Value, rules field) string {
	x, ok := parseNumber(v.text)
	switch whole := out.CanInt(); {
	case whole && (!ok || x != math.Trunc(x) || thousands.MatchString(v.text)):
		return "must be a whole number in plain digits, but is " + v.Describe()
	case !ok:
		return "must be a number such as 2 or 0.5, but is " + v.Describe()
	case whole && math.Abs(x) > min(1<<53, math.MaxInt):
		return v.Describe() + " is too large"
	}
	for _, bound := range rules.bounds() {
		if !bound.admits(x, bound.limit) {
			return fmt.Sprintf("must be %s, but is %s", bound.words, clip.Head(v.text, 60))
		}
	}
	if out.CanInt() {
		out.SetInt(int64(x))
	} else {
		out.SetFloat(x)
	}
	return ""
}
