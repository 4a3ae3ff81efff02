package config

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/internal/schema"
)

// loadSchema returns the JSON Schema that a key holds, if it holds one.
func (l *loader) loadSchema(key string, value *yamlfile.Value) json.RawMessage {
	source := l.yaml.JSON(key, value, false)
	if source == nil {
		return nil
	}
	if !jsonx.IsObject(source) {
		l.yaml.Report(key, "must be a JSON Schema, such as {type: object, properties: {…}}")
		return nil
	}
	var parsed jsonschema.Schema
	err := json.Unmarshal(source, &parsed)
	if err == nil {
		_, err = schema.Compile(source)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		l.yaml.Report(key, "is not a valid JSON Schema: %s", explainMismatch(mismatch))
	} else if err != nil && strings.Contains(err.Error(), "unmarshal") {
		l.yaml.Report(key, "is not a valid JSON Schema: a keyword such as minLength or maxItems needs a whole number")
	} else if err != nil {
		l.yaml.Report(key, "is not a valid JSON Schema: %v", err)
	} else if name := unknownType(&parsed); name != "" {
		l.yaml.Report(key, "is not a valid JSON Schema: the type %q is not %s", name, yamlfile.OneOf(jsonTypes()))
	}
	return source
}

// explainMismatch rewords an error that would name Go's types.
func explainMismatch(err *json.UnmarshalTypeError) string {
	keyword := err.Field[strings.LastIndex(err.Field, ".")+1:]
	switch keyword {
	case "required":
		return `"required" must be a list of names, beside "properties"`
	case "properties":
		return `"properties" must map each name to a schema, such as {type: string}`
	case "":
		return "a schema within it is a JSON " + err.Value + ", not a mapping"
	default:
		return `"` + keyword + `" cannot be a JSON ` + err.Value
	}
}

func jsonTypes() []string {
	return []string{"string", "number", "integer", "boolean", "array", "object", "null"}
}

// unknownType finds a type such as "int", which no value could ever have.
func unknownType(s *jsonschema.Schema) string {
	if s == nil {
		return ""
	}
	for _, name := range append([]string{s.Type}, s.Types...) {
		if name != "" && !slices.Contains(jsonTypes(), name) {
			return name
		}
	}
	inner := slices.Concat(s.AnyOf, s.OneOf, s.AllOf, s.PrefixItems, []*jsonschema.Schema{s.Items, s.AdditionalProperties})
	for _, named := range []map[string]*jsonschema.Schema{s.Properties, s.Defs, s.Definitions} {
		for _, name := range sortedKeys(named) {
			inner = append(inner, named[name])
		}
	}
	for _, child := range inner {
		if name := unknownType(child); name != "" {
			return name
		}
	}
	return ""
}
