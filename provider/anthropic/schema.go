package anthropic

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/wire"
)

var stringFormats = []string{"date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"}

// outputSchema adapts a schema to the subset that structured output takes.
// Constraints outside it move into descriptions, where the model can still read them.
func outputSchema(schema string) (jsontext.Value, error) {
	root, err := wire.ParseSchema([]byte(schema))
	if err != nil {
		return nil, err
	}
	return wire.Rewrite(root, narrow)
}

func narrow(schema *wire.Object) error {
	if wire.HasType(*schema, "object") {
		// Closing an object with no named properties would leave only {}.
		others := schema.Get("additionalProperties")
		if len(schema.Child("properties")) == 0 && others != nil && string(others) != "false" {
			return errors.New("it has a map, and the API takes only objects with named properties")
		}
		schema.SetRaw("additionalProperties", "false")
	}
	if alternatives := schema.Get("oneOf"); alternatives != nil && schema.Get("anyOf") == nil {
		schema.Delete("oneOf")
		schema.Set("anyOf", alternatives)
	}
	var others wire.Object
	*schema = slices.DeleteFunc(*schema, func(member wire.Member) bool {
		if !supported(member) {
			others = append(others, member)
		}
		return !supported(member)
	})
	if others != nil {
		wire.Describe(schema, string(others.JSON()))
	}
	return nil
}

func supported(member wire.Member) bool {
	switch member.Name {
	case "$ref", "$defs", "definitions", "type", "anyOf", "allOf", "description", "title", "enum", "const",
		"properties", "additionalProperties", "required", "items", "pattern":
		return true
	case "minItems":
		return wire.Decode[float64](member.Value) <= 1
	case "format":
		return slices.Contains(stringFormats, wire.Decode[string](member.Value))
	}
	return false
}

var errFreeForm = errors.New("the schema allows what it does not name")

// canClose reports whether [narrow] would keep all the content that a schema
// describes. The API takes only typed values, and objects with named properties.
func canClose(schema wire.Object) bool {
	_, err := wire.Rewrite(schema, func(schema *wire.Object) error {
		if isFreeForm(*schema) {
			return errFreeForm
		}
		return nil
	})
	return err == nil
}

func isFreeForm(schema wire.Object) bool {
	has := func(keyword string) bool { return schema.Get(keyword) != nil }
	properties, others := schema.Child("properties"), string(schema.Get("additionalProperties"))
	unnamed := func(name string) bool { return properties.Get(name) == nil }
	switch {
	case !slices.ContainsFunc([]string{"type", "enum", "const", "$ref", "anyOf", "oneOf", "allOf"}, has):
		return true
	case len(wire.Decode[[]jsontext.Value](schema.Get("allOf"))) > 1:
		return true // Each part, once closed, would forbid the others' properties.
	case wire.HasType(schema, "array") && schema.Child("items") == nil:
		return true
	case !wire.HasType(schema, "object"):
		return false
	}
	return others != "false" && (others != "" || len(properties) == 0) ||
		slices.ContainsFunc([]string{"patternProperties", "$ref", "anyOf", "oneOf", "allOf"}, has) ||
		slices.ContainsFunc(wire.Decode[[]string](schema.Get("required")), unnamed) ||
		slices.ContainsFunc(properties, func(property wire.Member) bool { return property.Value.Kind() != '{' })
}
