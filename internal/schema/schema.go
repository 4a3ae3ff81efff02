// Package schema derives JSON Schemas from Go types, and validates JSON against them.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/heddle/heddle/internal/jsonx"
)

// Schema is a compiled JSON Schema.
type Schema struct {
	// JSON is the schema in the form that survives being stored, byte for byte.
	JSON     json.RawMessage
	resolved *jsonschema.Resolved
}

// Compile reads a schema. It fetches nothing: a remote reference is an error.
func Compile(source json.RawMessage) (*Schema, error) {
	if err := jsonx.Check(source); err != nil {
		return nil, fmt.Errorf("the schema is not JSON: %w", err)
	}
	if !jsonx.IsObject(source) {
		return nil, errors.New("the schema must be a JSON object")
	}
	var parsed jsonschema.Schema
	if err := json.Unmarshal(source, &parsed); err != nil {
		return nil, fmt.Errorf("invalid schema: %w", err)
	}
	// The validator refuses drafts that it does not know, though they mostly read as draft 7.
	if strings.Contains(parsed.Schema, "draft-0") {
		parsed.Schema = "http://json-schema.org/draft-07/schema#"
	} else {
		parsed.Schema = ""
	}
	resolved, err := parsed.Resolve(nil)
	if err == nil {
		err = checkTypes(&parsed)
	}
	if err != nil {
		return nil, fmt.Errorf("invalid schema: %w", err)
	}
	compact, err := jsonx.Marshal(source)
	return &Schema{JSON: compact, resolved: resolved}, err
}

var typeNames = []string{"array", "boolean", "integer", "null", "number", "object", "string"}

// checkTypes refuses a type that no value has, which the validator would only find by failing every value.
func checkTypes(s *jsonschema.Schema) error {
	if s == nil {
		return nil
	}
	names := s.Types
	if s.Type != "" {
		names = []string{s.Type}
	}
	for _, name := range names {
		if !slices.Contains(typeNames, name) {
			return fmt.Errorf("the type %q is not one of %s", name, strings.Join(typeNames, ", "))
		}
	}
	for _, child := range children(s) {
		if err := checkTypes(child); err != nil {
			return err
		}
	}
	return nil
}

// children lists the schemas under every keyword that the validator knows. Some are nil.
func children(s *jsonschema.Schema) (all []*jsonschema.Schema) {
	for keyword, value := range reflect.ValueOf(s).Elem().Fields() {
		if !keyword.IsExported() {
			continue
		}
		switch value := value.Addr().Interface().(type) {
		case **jsonschema.Schema:
			all = append(all, *value)
		case *[]*jsonschema.Schema:
			all = append(all, *value...)
		case *map[string]*jsonschema.Schema:
			for _, name := range slices.Sorted(maps.Keys(*value)) {
				all = append(all, (*value)[name])
			}
		}
	}
	return all
}

// Validate says how data fails the schema.
func (s *Schema) Validate(data []byte) error {
	value, err := jsonx.Decode(data)
	if err != nil {
		return fmt.Errorf("not valid JSON: %w", err)
	}
	if err := s.resolved.Validate(value); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "validating root: "))
	}
	return nil
}
