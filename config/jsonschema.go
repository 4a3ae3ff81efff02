package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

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
	_, err := schema.Compile(source)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		l.yaml.Report(key, "is not a valid JSON Schema: %s", explainMismatch(mismatch))
	} else if err != nil && strings.Contains(err.Error(), "unmarshal") {
		l.yaml.Report(key, "is not a valid JSON Schema: a keyword such as minLength or maxItems needs a whole number")
	} else if err != nil {
		l.yaml.Report(key, "is not a valid JSON Schema: %v", cmp.Or(errors.Unwrap(err), err))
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
