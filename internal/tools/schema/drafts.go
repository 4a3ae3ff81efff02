package schema

import (
	"slices"
	"strings"
)

// isOldDraft reports whether a schema says that it is of draft 7 or before.
func isOldDraft(root *node) bool {
	dialect := root.get("$schema")
	return dialect.is(kindString) && strings.Contains(dialect.text, "draft-0")
}

// upgrade rewrites the forms of drafts 4 to 7, and of OpenAPI 3.0, as 2020-12 has them.
func upgrade(s *node) {
	if !s.is(kindObject) {
		return
	}
	upgradeBound(s, "exclusiveMinimum", "minimum")
	upgradeBound(s, "exclusiveMaximum", "maximum")
	upgradeTuple(s)
	upgradeDependencies(s)
	upgradeNullable(s)
	mergeDefinitions(s)
}

func upgradeBound(s *node, exclusive, inclusive string) {
	flag := s.get(exclusive)
	if flag.is(kindTrue, kindFalse) {
		s.remove(exclusive)
	}
	if flag.is(kindTrue) {
		s.rename(inclusive, exclusive)
	}
}

func upgradeTuple(s *node) {
	if !s.get("items").is(kindArray) {
		return
	}
	if s.get("prefixItems") == nil && !s.get("items").isEmpty() {
		s.rename("items", "prefixItems")
	}
	s.remove("items")
	s.rename("additionalItems", "items")
}

func upgradeDependencies(s *node) {
	dependencies := s.get("dependencies")
	if !dependencies.is(kindObject) {
		return
	}
	s.remove("dependencies")
	for _, m := range dependencies.members {
		keyword, value := "dependentSchemas", m.value
		if isNames(value) {
			keyword, value = "dependentRequired", newStrings(value.strings())
		}
		s.ensure(keyword, newObject()).set(m.name, value)
	}
}

func upgradeNullable(s *node) {
	flag := s.get("nullable")
	if flag.is(kindTrue, kindFalse) {
		s.remove("nullable")
	}
	if !flag.is(kindTrue) {
		return
	}
	if types := s.get("type"); isNames(types) {
		setTypes(s, appendNew(types.strings(), "null"))
	}
	null := &node{kind: kindNull, text: "null"}
	if enum := s.get("enum"); enum.is(kindArray) && !isAmong(null, enum.items) {
		enum.items = append(enum.items, null)
	}
	// These would still refuse null, so they become one of two alternatives.
	others := newObject()
	for _, keyword := range []string{"$ref", "const", "allOf", "anyOf", "oneOf"} {
		if value := s.get(keyword); value != nil {
			others.set(keyword, value)
			s.remove(keyword)
		}
	}
	if !others.isEmpty() {
		s.set("anyOf", newArray(others, newObject(member{"type", newString("null")})))
	}
}

// mergeDefinitions leaves a schema one place for its definitions, as the validator demands.
func mergeDefinitions(s *node) {
	defs, old := s.get("$defs"), s.get("definitions")
	if !defs.is(kindObject) || !old.is(kindObject) {
		return
	}
	for _, m := range old.members {
		for defs.get(m.name) != nil {
			m.name += "_"
		}
		defs.set(m.name, m.value)
	}
	s.remove("definitions")
}

// leaveOldDraft makes an upgraded schema mean the same without its $schema.
// The old drafts ignore the constraints beside a $ref.
func leaveOldDraft(root *node) {
	root.remove("$schema")
	kept := slices.Concat(holdsAnnotation, []string{"$ref", "$defs", "definitions", "examples"})
	walk(root, func(s *node) {
		if s != root && s.get("$ref") != nil {
			s.members = slices.DeleteFunc(s.members, func(m member) bool {
				return slices.Contains(keywords, m.name) && !slices.Contains(kept, m.name)
			})
		}
	})
}
