package schema

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/text/jsonx"
)

// Repair fixes the faults in a call's arguments that have only one possible
// meaning. Arguments that are valid, truncated or ambiguous are returned
// unchanged. The result may have other faults, which [Schema.Validate] then names.
// A nil Schema takes any object.
func (s *Schema) Repair(arguments string) string {
	if s.accepts(arguments) {
		return arguments
	}
	object, ok := unwrap(arguments, 0)
	if !ok {
		return arguments
	}
	if object == strings.TrimSpace(arguments) {
		object = arguments
	} else if s.accepts(object) {
		return object
	}
	value, err := parse([]byte(object))
	if err != nil {
		return arguments
	}
	if s == nil {
		return object
	}
	m := coercer{checker: s.newChecker(), coerced: map[pair]*node{}}
	if coerced := m.coerce(s.root, value); coerced != value {
		return coerced.String()
	}
	return object
}

func (s *Schema) accepts(arguments string) bool {
	data := []byte(arguments)
	if s == nil {
		return jsonx.Check(data) == nil && jsonx.IsObject(data)
	}
	value, err := jsonx.Decode(data)
	return err == nil && s.resolved.Validate(value) == nil && jsonx.IsObject(data)
}

// coercer converts the parts of a value that are loosely typed. It changes no node:
// each method returns its argument, or a new node that shares the valid parts.
type coercer struct {
	*checker
	coerced map[pair]*node
}

func (m coercer) coerce(s, v *node) *node {
	if m.fits(s, v) {
		return v
	}
	if m.coerced[pair{s, v}] == nil {
		m.coerced[pair{s, v}] = m.coerceInvalid(s, v)
	}
	return m.coerced[pair{s, v}]
}

func (m coercer) coerceInvalid(s, v *node) *node {
	switch v.kind {
	case kindString:
		return m.coerceString(s, v)
	case kindArray:
		v = m.coerceItems(s, v)
	case kindObject:
		v = m.coerceMembers(s, v)
	default:
		return v
	}
	for _, other := range m.conjuncts(s, v) {
		v = m.coerce(other, v)
	}
	return m.choose(s.get("oneOf").elements(), m.choose(s.get("anyOf").elements(), v))
}

// coerceString replaces a string that the schema refuses by the JSON value that it contains.
func (m coercer) coerceString(s, v *node) *node {
	inner := unquote(v)
	if inner == nil || !slices.ContainsFunc(m.check(s, v), isMismatch) {
		return v
	}
	inner = m.coerce(s, inner)
	// A value of the right type is kept even if it is out of bounds, so that the error is about the bounds.
	if m.fits(s, inner) || m.hasWrongType(s, v) && !m.hasWrongType(s, inner) {
		return inner
	}
	return v
}

// isMismatch reports that a value as a whole is not of the types, or among the values, that would do.
func isMismatch(p problem) bool { return p.path == "" && p.expected != nil }

func (m coercer) hasWrongType(s, v *node) bool {
	return slices.ContainsFunc(m.check(s, v), func(p problem) bool { return isMismatch(p) && p.wrongType })
}

// unquote parses a string's content as JSON. It returns nil if that fails or gives another string.
func unquote(v *node) *node {
	if !v.is(kindString) {
		return nil
	}
	text := strings.TrimSpace(v.text)
	if strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
		text = strings.ToLower(text)
	}
	if !jsontext.Value(text).IsValid() {
		return nil
	}
	inner, err := parse([]byte(text))
	if err != nil || inner.is(kindString) || checkRange(inner) != nil {
		return nil
	}
	if inner.is(kindNumber) {
		trimZeroFractions(inner)
	}
	return inner
}

func (m coercer) coerceItems(s, v *node) *node {
	items := make([]*node, len(v.items))
	for i, item := range v.items {
		items[i] = m.coerce(itemSchema(s, i), item)
	}
	if slices.Equal(items, v.items) {
		return v
	}
	return newArray(items...)
}

func (m coercer) coerceMembers(s, v *node) *node {
	members := make([]member, 0, len(v.members))
	for _, field := range v.members {
		if m.meansAbsent(s, field) {
			continue
		}
		schemas := m.memberSchemas(s, field.name)
		if schemas == nil {
			schemas = []*node{otherMembers(s)}
		}
		for _, schema := range schemas {
			field.value = m.coerce(schema, field.value)
		}
		members = append(members, field)
	}
	if slices.Equal(members, v.members) {
		return v
	}
	return newObject(members...)
}

// meansAbsent reports a null for an optional property that takes none.
func (m coercer) meansAbsent(s *node, field member) bool {
	return field.value.is(kindNull) && !m.fits(s.get("properties").get(field.name), field.value) &&
		!slices.Contains(s.get("required").strings(), field.name)
}

// choose coerces v for each alternative that it can be made to fit, if they agree on the result.
func (m coercer) choose(alternatives []*node, v *node) *node {
	var results []*node
	for _, alternative := range alternatives {
		coerced := m.coerce(alternative, v)
		switch {
		case !m.fits(alternative, coerced):
		case coerced == v:
			return v
		case !isAmong(coerced, results):
			results = append(results, coerced)
		}
	}
	if len(results) != 1 {
		return v
	}
	return results[0]
}
