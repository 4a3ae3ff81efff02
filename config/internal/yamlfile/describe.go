package yamlfile

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// Schema returns the JSON Schema of the files that decode into T.
func Schema[T any](title string) ([]byte, error) {
	root := schemaOf(reflect.TypeFor[T](), field{})
	root["$schema"], root["title"] = "http://json-schema.org/draft-07/schema#", title
	root["patternProperties"] = object{ignoredKey.String(): true}
	return json.MarshalIndent(root, "", "  ")
}

type object = map[string]any

func schemaOf(t reflect.Type, rules field) object {
	switch {
	case t == valueType:
		return object{}
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem(), rules)
	case t.Kind() == reflect.Slice:
		return object{"type": "array", "items": schemaOf(t.Elem(), rules)}
	case t.Kind() == reflect.Map:
		return object{"type": "object", "additionalProperties": schemaOf(t.Elem(), rules)}
	case t.Kind() == reflect.Struct:
		return structSchema(t)
	}
	schema := object{"type": scalarType(t)}
	if enum := rules.enum(); len(enum) > 0 {
		schema["enum"] = enum
	}
	if rules.Tag.Get("format") == "variable" {
		schema["pattern"] = variableName.String()
	}
	for _, bound := range rules.bounds() {
		schema[bound.keyword] = bound.limit
	}
	return schema
}

func structSchema(t reflect.Type) object {
	properties := object{}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	var required []string
	var short object
	for _, f := range fieldsOf(t) {
		property := schemaOf(f.Type, f)
		property["description"] = f.Tag.Get("doc")
		if value := f.defaultValue(); value != nil {
			property["default"] = New("").JSON("", value, false)
		}
		properties[f.name] = property
		if f.required {
			required = append(required, f.name)
			schema["required"] = required
		}
		if f.short {
			short = schemaOf(f.Type, f)
		}
	}
	if short != nil {
		return object{"anyOf": []object{short, schema}}
	}
	return schema
}

func scalarType(t reflect.Type) string {
	return map[reflect.Kind]string{reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Float64: "number"}[t.Kind()]
}

// Key describes one key for a reference.
type Key struct {
	// Path has "[]" for each element of a list, and "NAME" for each member of a map.
	Path string
	// Value says what the key takes. It is empty for a mapping of further keys.
	Value, Default, Doc string
	Required            bool
}

// Keys lists the keys of T, each before those within it. The keys of a struct
// that occurs twice are listed where it is first seen.
func Keys[T any]() []Key { return appendKeys(nil, reflect.TypeFor[T](), "", map[reflect.Type]bool{}) }

func appendKeys(keys []Key, t reflect.Type, path string, seen map[reflect.Type]bool) []Key {
	switch {
	case t == valueType:
	case t.Kind() == reflect.Pointer:
		return appendKeys(keys, t.Elem(), path, seen)
	case t.Kind() == reflect.Slice:
		return appendKeys(keys, t.Elem(), path+"[]", seen)
	case t.Kind() == reflect.Map:
		return appendKeys(keys, t.Elem(), path+".NAME", seen)
	case t.Kind() == reflect.Struct && !seen[t]:
		seen[t] = true
		if first := t.Field(0); first.Anonymous {
			seen[first.Type] = true
		}
		for _, f := range fieldsOf(t) {
			key := Key{join(path, f.name), valueWords(f.Type, f), f.Tag.Get("default"), f.Tag.Get("doc"), f.required}
			keys = appendKeys(append(keys, key), f.Type, key.Path, seen)
		}
	}
	return keys
}

func valueWords(t reflect.Type, rules field) string {
	switch {
	case t == valueType:
		return "any"
	case t.Kind() == reflect.Pointer:
		return valueWords(t.Elem(), rules)
	case t.Kind() == reflect.Slice:
		return "list of " + cmp.Or(valueWords(t.Elem(), rules), "mappings")
	case t.Kind() == reflect.Map:
		return "names to " + cmp.Or(valueWords(t.Elem(), rules), "mappings")
	case t.Kind() == reflect.Struct:
		return ""
	case len(rules.enum()) > 0:
		return "`" + strings.Join(rules.enum(), "`, `") + "`"
	case t.Kind() == reflect.String:
		return "text"
	}
	words := []string{scalarType(t)}
	for _, bound := range slices.DeleteFunc(rules.bounds(), func(b bound) bool { return b.keyword == "maximum" }) {
		words = append(words, bound.words)
	}
	return strings.Join(words, ", ")
}
