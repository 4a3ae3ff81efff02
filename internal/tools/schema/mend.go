package schema

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/text/jsonx"
)

// Mend returns a call's arguments with the faults put right that leave only one
// meaning. Valid arguments come back as they are, and so do those that are cut
// short or ambiguous. The result may have other faults, which [Schema.Validate]
// then names. A nil Schema takes any object.
func (s *Schema) Mend(arguments string) string {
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
	m := mender{checker: s.newChecker(), mended: map[pair]*node{}}
	if mended := m.mend(s.root, value); mended != value {
		return mended.String()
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

// mender converts the parts of a value that are loosely typed. It changes no
// node: each method returns its argument, or a new node that shares the sound parts.
type mender struct {
	*checker
	mended map[pair]*node
}

func (m mender) mend(s, v *node) *node {
	if m.fits(s, v) {
		return v
	}
	if m.mended[pair{s, v}] == nil {
		m.mended[pair{s, v}] = m.mendUnfit(s, v)
	}
	return m.mended[pair{s, v}]
}

func (m mender) mendUnfit(s, v *node) *node {
	switch v.kind {
	case kindString:
		return m.mendString(s, v)
	case kindArray:
		v = m.mendItems(s, v)
	case kindObject:
		v = m.mendMembers(s, v)
	default:
		return v
	}
	for _, other := range m.conjuncts(s, v) {
		v = m.mend(other, v)
	}
	return m.choose(s.get("oneOf").elements(), m.choose(s.get("anyOf").elements(), v))
}

// mendString replaces a string, where none is taken, by the value that it spells.
func (m mender) mendString(s, v *node) *node {
	inner := unquote(v)
	if inner == nil || !slices.ContainsFunc(m.check(s, v), isMismatch) {
		return v
	}
	inner = m.mend(s, inner)
	// A value of the right type is kept even if it is out of bounds, so that the error is about the bounds.
	if m.fits(s, inner) || m.hasWrongType(s, v) && !m.hasWrongType(s, inner) {
		return inner
	}
	return v
}

// isMismatch reports that a value as a whole is not of the types, or among the values, that would do.
func isMismatch(p problem) bool { return p.path == "" && p.expected != nil }

func (m mender) hasWrongType(s, v *node) bool {
	return slices.ContainsFunc(m.check(s, v), func(p problem) bool { return isMismatch(p) && p.wrongType })
}

// unquote returns the value, other than a string, that a string spells in JSON, or nil.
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

func (m mender) mendItems(s, v *node) *node {
	items := make([]*node, len(v.items))
	for i, item := range v.items {
		items[i] = m.mend(itemSchema(s, i), item)
	}
	if slices.Equal(items, v.items) {
		return v
	}
	return newArray(items...)
}

func (m mender) mendMembers(s, v *node) *node {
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
			field.value = m.mend(schema, field.value)
		}
		members = append(members, field)
	}
	if slices.Equal(members, v.members) {
		return v
	}
	return newObject(members...)
}

// meansAbsent reports a null for an optional property that takes none.
func (m mender) meansAbsent(s *node, field member) bool {
	return field.value.is(kindNull) && !m.fits(s.get("properties").get(field.name), field.value) &&
		!slices.Contains(s.get("required").strings(), field.name)
}

// choose mends v for the alternatives that it can be made to fit, if they agree on the result.
func (m mender) choose(alternatives []*node, v *node) *node {
	var results []*node
	for _, alternative := range alternatives {
		mended := m.mend(alternative, v)
		switch {
		case !m.fits(alternative, mended):
		case mended == v:
			return v
		case !isAmong(mended, results):
			results = append(results, mended)
		}
	}
	if len(results) != 1 {
		return v
	}
	return results[0]
}
