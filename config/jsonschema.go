package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/tools/schema"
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
	err := schema.Check(source)
	if err == nil {
		return source
	}
	if keyword, bad := l.mistyped(key, value); bad != nil {
		l.yaml.ReportAt(bad, key, "is not a valid JSON Schema: %s", explainKeyword(keyword, bad))
	} else if strings.Contains(err.Error(), `the type ""`) {
		l.yaml.Report(key, "is not a valid JSON Schema: %s", explainKeyword("type", nil))
	} else {
		l.yaml.Report(key, "is not a valid JSON Schema: %v", cmp.Or(errors.Unwrap(err), err))
	}
	return source
}

// mistyped finds the innermost keyword of a schema whose value is of the wrong kind.
// The library's own error has no place, and names Go's types.
func (l *loader) mistyped(key string, v *yamlfile.Value) (keyword string, value *yamlfile.Value) {
	values := v.Members()
	for i, keyword := range v.Names() {
		value := values[i]
		alone, _ := json.Marshal(map[string]json.RawMessage{keyword: l.yaml.JSON(key, value, false)}) // the value is JSON
		if json.Unmarshal(alone, new(jsonschema.Schema)) == nil {
			continue
		}
		inner := []*yamlfile.Value{value}
		if value.Names() == nil || slices.Contains(schemasByName, keyword) {
			inner = value.Members()
		}
		for _, child := range inner {
			if keyword, bad := l.mistyped(key, child); bad != nil {
				return keyword, bad
			}
		}
		return keyword, value
	}
	return "", nil
}

var (
	schemasByName = []string{"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
	numberKeyword = regexp.MustCompile(`^(?:(min|max)[A-Z]\w+|minimum|maximum|exclusiveM..imum|multipleOf)$`)
)

func explainKeyword(keyword string, value *yamlfile.Value) string {
	switch number := numberKeyword.FindStringSubmatch(keyword); {
	case keyword == "required":
		return `"required" must be a list of names, beside "properties"`
	case keyword == "type":
		return `"type" must be a type's name or a list of them, with "null" in quotes`
	case slices.Contains(schemasByName, keyword):
		return `"` + keyword + `" must map each name to a schema, such as {type: string}`
	case number != nil && number[1] != "":
		return `"` + keyword + `" must be a whole number, without quotes`
	case number != nil:
		return `"` + keyword + `" must be a number, without quotes`
	default:
		return `"` + keyword + `" cannot be ` + value.Describe()
	}
}
