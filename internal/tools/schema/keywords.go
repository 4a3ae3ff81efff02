package schema

import (
	"iter"
	"slices"
	"strconv"
	"strings"
)

// The keywords of all drafts, by what they hold. Before 2020-12, items could also hold a list.
var (
	holdsSchema = []string{
		"items", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "unevaluatedProperties",
		"propertyNames", "not", "if", "then", "else", "contentSchema",
	}
	holdsSchemaList = []string{"allOf", "anyOf", "oneOf", "prefixItems"}
	holdsSchemaMap  = []string{"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
	holdsNumber     = []string{
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength",
		"minItems", "maxItems", "minContains", "maxContains", "minProperties", "maxProperties",
	}
	holdsFlag       = []string{"uniqueItems", "deprecated", "readOnly", "writeOnly", "nullable"}
	holdsAnnotation = []string{"title", "description", "format", "$comment"}
	holdsOther      = []string{"type", "enum", "required", "dependentRequired", "pattern", "examples", "$schema", "$id", "$ref"}

	// keywords leaves out const and default, which hold any value.
	keywords = slices.Concat(holdsSchema, holdsSchemaList, holdsSchemaMap, holdsNumber, holdsFlag, holdsAnnotation, holdsOther)
)

var typeNames = []string{"array", "boolean", "integer", "null", "number", "object", "string"}

var escapeToken = strings.NewReplacer("~", "~0", "/", "~1")

// subschemas yields the direct subschemas of s, valid or not, each with its JSON Pointer from s.
func subschemas(s *node) iter.Seq2[string, *node] {
	return func(yield func(string, *node) bool) {
		for _, m := range s.fields() {
			switch {
			case slices.Contains(holdsSchemaList, m.name), m.name == "items" && m.value.is(kindArray):
				for i, item := range m.value.items {
					if !yield("/"+m.name+"/"+strconv.Itoa(i), item) {
						return
					}
				}
			case slices.Contains(holdsSchemaMap, m.name):
				for _, entry := range m.value.members {
					names := m.name == "dependencies" && entry.value.is(kindArray, kindString)
					if !names && !yield("/"+m.name+"/"+escapeToken.Replace(entry.name), entry.value) {
						return
					}
				}
			case slices.Contains(holdsSchema, m.name):
				if !yield("/"+m.name, m.value) {
					return
				}
			}
		}
	}
}

// walk visits s and then its subschemas, so visit may change them.
func walk(s *node, visit func(*node)) {
	visit(s)
	for _, child := range subschemas(s) {
		walk(child, visit)
	}
}
