package schema

import (
	"errors"
	"regexp/syntax"
	"slices"
	"strings"
)

// repairMistakes rewrites invalid forms that have only one possible meaning. It
// leaves the rest for the validator to refuse.
func repairMistakes(s *node) {
	if !s.is(kindObject) {
		return
	}
	s.members = slices.DeleteFunc(s.members, isEmptyKeyword)
	for _, m := range s.members {
		repairKeyword(m.name, m.value)
	}
	repairType(s)
	repairRequired(s)
	repairValues(s)
	for _, child := range subschemas(s) {
		repairShorthand(child)
		repairMistakes(child)
	}
}

// moveComponents moves the schemas under an OpenAPI "components" to $defs.
func moveComponents(root *node) {
	schemas := root.get("components").get("schemas")
	if schemas.is(kindObject) && root.get("$defs") == nil {
		root.remove("components")
		root.set("$defs", schemas)
	}
}

// isEmptyKeyword reports a keyword with an empty value of the wrong kind. Go
// writes null for an empty list, PHP [] for an empty map, and Lua {} for both.
func isEmptyKeyword(m member) bool {
	switch {
	case m.value.is(kindNull):
		return slices.Contains(keywords, m.name)
	case slices.Contains(holdsAnnotation, m.name):
		return !m.value.is(kindString)
	case slices.Contains(holdsSchemaList, m.name):
		return m.value.isEmpty()
	default:
		return (m.name == "required" || m.name == "enum") && m.value.is(kindObject) && m.value.isEmpty()
	}
}

// repairKeyword gives a keyword's value the kind that the keyword takes.
func repairKeyword(name string, value *node) {
	switch inner := unquote(value); {
	case slices.Contains(holdsNumber, name) && inner.is(kindNumber),
		slices.Contains(holdsFlag, name) && inner.is(kindTrue, kindFalse):
		*value = *inner
	case (slices.Contains(holdsSchemaMap, name) || name == "items") && value.isEmpty():
		*value = *newObject()
	case name == "examples" && !value.is(kindArray), slices.Contains(holdsSchemaList, name) && value.is(kindObject):
		*value = *newArray(new(*value))
	}
}

// repairShorthand expands a shorthand, such as a bare type name, into a schema.
func repairShorthand(s *node) {
	switch inner := unquote(s); {
	case s.is(kindNull), s.isEmpty():
		*s = *newObject()
	case inner.is(kindTrue, kindFalse):
		*s = *inner
	case s.is(kindString):
		if _, known := standardType(s.text); known {
			*s = *newObject(member{"type", newString(s.text)})
		}
	}
}

const anyType = "any"

// typeAliases has the names that programming languages give to JSON's types.
var typeAliases = map[string][]string{
	"array":   {"list", "tuple", "set"},
	"boolean": {"bool"},
	"integer": {"int", "int8", "int16", "int32", "int64", "uint", "uint8", "uint16", "uint32", "uint64", "long", "bigint"},
	"null":    {"none", "nonetype", "nil"},
	"number":  {"float", "float32", "float64", "double", "decimal", "numeric"},
	"object":  {"dict", "dictionary", "map"},
	"string":  {"str", "date", "datetime", "date-time", "uuid"},
	anyType:   {"unknown", "mixed", "*", ""},
}

func standardType(name string) (standard string, known bool) {
	name = strings.ToLower(strings.TrimSpace(name))
	for standard, aliases := range typeAliases {
		if name == standard || slices.Contains(aliases, name) {
			return standard, true
		}
	}
	return "", false
}

// repairType reads aliases, unions such as "string | null", and lists such as "string[]".
func repairType(s *node) {
	declared := s.get("type")
	written := declared.strings()
	for _, item := range declared.elements() {
		if item.is(kindNull) {
			written = append(written, "null")
		} else if !item.is(kindString) {
			return
		}
	}
	var names, itemNames []string
	for _, union := range written {
		for name := range strings.SplitSeq(union, "|") {
			name, isList := strings.CutSuffix(strings.TrimSpace(name), "[]")
			standard, known := standardType(name)
			if !known {
				return
			}
			if isList {
				itemNames, standard = appendNew(itemNames, standard), "array"
			}
			names = appendNew(names, standard)
		}
	}
	if itemNames != nil && s.get("items") == nil {
		setTypes(s.ensure("items", newObject()), itemNames)
	}
	if !slices.Equal(names, declared.strings()) || slices.Contains(names, anyType) {
		setTypes(s, names)
	}
}

func setTypes(s *node, names []string) {
	switch {
	case slices.Contains(names, anyType):
		s.remove("type")
	case len(names) == 1:
		s.set("type", newString(names[0]))
	default:
		s.set("type", newStrings(names))
	}
}

func newStrings(texts []string) *node {
	list := newArray()
	for _, text := range texts {
		list.items = append(list.items, newString(text))
	}
	return list
}

func appendNew(list []string, names ...string) []string {
	for _, name := range names {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}

// repairRequired gathers the required names in one list, from wherever they were put.
func repairRequired(s *node) {
	if _, isFlag := requiredFlag(s); isFlag { // the parent, if it has a use for the flag, has read it
		s.remove("required")
	}
	list, properties := s.get("required"), s.get("properties")
	if list != nil && !isNames(list) {
		return
	}
	names := appendNew(nil, list.strings()...)
	if misplaced := properties.get("required"); misplaced.is(kindArray) && isNames(misplaced) {
		names = appendNew(names, misplaced.strings()...)
		properties.remove("required")
	}
	for _, property := range properties.fields() {
		if required, _ := requiredFlag(property.value); required {
			names = appendNew(names, property.name)
		}
	}
	if names != nil {
		s.set("required", newStrings(names))
	}
}

// isNames reports whether n is a string or an array of strings.
func isNames(n *node) bool {
	return n.is(kindString) || n.is(kindArray) && len(n.strings()) == len(n.items)
}

func requiredFlag(s *node) (required, isFlag bool) {
	flag := s.get("required")
	if flag.is(kindString) {
		flag = unquote(flag)
	}
	return flag.is(kindTrue), flag.is(kindTrue, kindFalse)
}

// repairValues makes an enum and a default agree with the type. A default of
// null stays: it is how many generators say that there is none.
func repairValues(s *node) {
	types := s.get("type").strings()
	fits := func(value *node) bool {
		if hasType(value, types) {
			return true
		}
		inner := unquote(value)
		if inner == nil || !hasType(inner, types) {
			return false
		}
		*value = *inner
		return true
	}
	for _, value := range s.get("enum").elements() {
		fits(value)
	}
	if value := s.get("default"); value != nil && !value.is(kindNull) && !fits(value) {
		s.remove("default")
	}
}

// dropPatterns removes the unwanted patterns, and reports whether s now accepts more.
// It never makes s accept less.
func dropPatterns(s *node, unwanted func(string) bool) (loosened bool) {
	if pattern := s.get("pattern"); pattern.is(kindString) && unwanted(pattern.text) {
		s.remove("pattern")
		loosened = true
	}
	for _, m := range slices.Clone(s.get("patternProperties").fields()) {
		if unwanted(m.name) {
			s.get("patternProperties").remove(m.name)
			s.remove("additionalProperties", "unevaluatedProperties") // they would refuse the names that it matched
			loosened = true
		}
	}
	var under []string
	for pointer, child := range subschemas(s) {
		if dropPatterns(child, unwanted) {
			keyword, _, _ := strings.Cut(pointer[1:], "/")
			under = append(under, keyword)
		}
	}
	for _, keyword := range under {
		switch keyword {
		case "not":
			s.remove("not")
		case "if":
			s.remove("if", "then", "else")
		case "oneOf":
			s.rename("oneOf", "anyOf")
		}
	}
	return loosened || under != nil
}

func isInvalidPattern(pattern string) bool {
	_, err := syntax.Parse(pattern, syntax.Perl)
	return err != nil
}

// usesUnsupportedSyntax reports a pattern that fails only for a feature that Go lacks, such as a lookahead.
func usesUnsupportedSyntax(pattern string) bool {
	_, err := syntax.Parse(pattern, syntax.Perl)
	failure, failed := errors.AsType[*syntax.Error](err)
	return failed && slices.Contains([]syntax.ErrorCode{
		syntax.ErrInvalidPerlOp, syntax.ErrInvalidEscape, syntax.ErrInvalidNamedCapture,
		syntax.ErrInvalidCharRange, syntax.ErrInvalidRepeatOp, syntax.ErrInvalidRepeatSize,
	}, failure.Code)
}
