// Package schema derives JSON Schemas from Go types, repairs those that others
// wrote, validates JSON against them, and repairs the arguments of tool calls.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/heddle/heddle/internal/text/jsonx"
)

// Schema is a compiled JSON Schema.
type Schema struct {
	// JSON is the schema in the form that survives being stored, byte for byte.
	// If the source needed repair, this is the repaired schema, in the 2020-12 dialect.
	JSON json.RawMessage

	// resolved decides whether a value is valid. It stops at the first problem and
	// does not say where that is, so root and links serve to explain and to repair.
	resolved *jsonschema.Resolved
	root     *node
	links    links
}

// Compile reads a schema, and repairs the forms of older drafts and the mistakes
// that do not obscure its meaning. It fetches nothing: a remote reference is an error.
func Compile(source json.RawMessage) (*Schema, error) {
	return compile(source, repairWithout(usesUnsupportedSyntax))
}

// Normalize returns the repaired form of a schema whose server checks the
// arguments itself. Unlike [Compile], it also drops a pattern that is broken.
func Normalize(source json.RawMessage) (json.RawMessage, error) {
	s, err := compile(source, repairWithout(isInvalidPattern))
	if err != nil {
		return nil, err
	}
	return s.JSON, nil
}

func repairWithout(unwanted func(pattern string) bool) func(root *node) {
	return func(root *node) {
		moveComponents(root)
		repairMistakes(root)
		dropPatterns(root, unwanted)
	}
}

// Check reports what [Compile] would, and also the mistakes that make a schema
// unreadable as written. It is for a schema whose author is there to correct it.
func Check(source json.RawMessage) error {
	_, err := compile(source, func(*node) {})
	return err
}

func compile(source json.RawMessage, repair func(root *node)) (*Schema, error) {
	root, err := parse(source)
	if err != nil {
		return nil, fmt.Errorf("the schema is not JSON: %w", err)
	}
	if !root.is(kindObject) {
		return nil, errors.New("the schema must be a JSON object")
	}
	written := root.String()
	repair(root)
	s := &Schema{root: root, links: link(root)}
	root.remove("nullable") // arguments and output are never null
	walk(root, upgrade)
	s.links.update(root)
	if root.String() != written {
		if isOldDraft(root) {
			leaveOldDraft(root)
		}
		source = json.RawMessage(root.String())
	}
	if s.JSON, err = jsonx.Marshal(source); err == nil {
		err = s.resolve()
	}
	if err != nil {
		return nil, fmt.Errorf("invalid schema: %w", err)
	}
	return s, nil
}

func (s *Schema) resolve() (err error) {
	var parsed jsonschema.Schema
	if err := json.Unmarshal(s.JSON, &parsed); err != nil {
		return err
	}
	// The validator refuses drafts that it does not know, though they mostly read as draft 7.
	if parsed.Schema = ""; isOldDraft(s.root) {
		parsed.Schema = "http://json-schema.org/draft-07/schema#"
	}
	if s.resolved, err = parsed.Resolve(nil); err != nil {
		return err
	}
	if err := checkTypes(s.root); err != nil {
		return err
	}
	return s.links.checkLoops()
}

// checkTypes refuses a type that no value has, which the validator would only find by failing every value.
func checkTypes(s *node) error {
	declared := s.get("type")
	var names []string
	if declared.is(kindString) && declared.text != "" {
		names = []string{declared.text}
	} else if declared.is(kindArray) {
		_ = json.Unmarshal([]byte(declared.String()), &names) // the validator has read the same list
	}
	for _, name := range names {
		if !slices.Contains(typeNames, name) {
			return fmt.Errorf("the type %q is not one of %s", name, strings.Join(typeNames, ", "))
		}
	}
	for _, child := range subschemas(s) {
		if err := checkTypes(child); err != nil {
			return err
		}
	}
	return nil
}

// Validate says how data fails the schema, in words that a model can act on:
// for each of the first few problems, the field, what it must be, and what came.
func (s *Schema) Validate(data []byte) error {
	value, err := jsonx.Decode(data)
	if err != nil {
		return explainSyntax(data, err)
	}
	if s.resolved.Validate(value) == nil {
		return nil
	}
	tree, err := parse(data)
	if err != nil {
		return explainSyntax(data, err)
	}
	return errors.New(report(s.newChecker().check(s.root, tree)))
}
