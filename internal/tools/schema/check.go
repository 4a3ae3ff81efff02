package schema

import (
	"fmt"
	"slices"
	"strconv"
)

// checker finds where a value fails a schema, which the validator does not say. It matches
// each part of the value to its schemas, and asks the validator about one keyword at a time.
type checker struct {
	links    links
	oldDraft bool
	found    map[pair][]problem // without it, nested alternatives take exponential time
	keywords keywordValidators
}

type pair struct{ schema, value *node }

func (s *Schema) newChecker() *checker {
	return &checker{links: s.links, oldDraft: isOldDraft(s.root), found: map[pair][]problem{}, keywords: keywordValidators{}}
}

func (c *checker) fits(s, v *node) bool { return len(c.check(s, v)) == 0 }

// check returns the problems of v. Callers must not change the result.
func (c *checker) check(s, v *node) []problem {
	switch {
	case s.is(kindFalse):
		return []problem{{text: "is not allowed"}}
	case !s.is(kindObject):
		return nil
	case c.oldDraft && s.get("$ref") != nil:
		return c.check(c.links[s.get("$ref")], v)
	}
	if problems, known := c.found[pair{s, v}]; known {
		return problems
	}
	problems := c.checkIdentity(s, v)
	if problems == nil {
		problems = slices.Concat(c.checkLimits(s, v), c.checkRequired(s, v), c.checkItems(s, v), c.checkMembers(s, v), c.checkCombinations(s, v))
	}
	if problems = problems[:min(len(problems), maxKept)]; problems != nil || v.is(kindObject, kindArray) {
		c.found[pair{s, v}] = problems
	}
	return problems
}

// checkIdentity checks type, enum and const. A value that fails them has no other problem worth naming.
func (c *checker) checkIdentity(s, v *node) []problem {
	allowed := s.get("enum")
	if only := s.get("const"); only != nil {
		allowed = newArray(only)
	}
	types := s.get("type").strings()
	p := problem{got: v, wrongType: !hasType(v, types)}
	switch {
	case allowed.isEmpty():
		return []problem{{text: "is not allowed"}}
	case allowed != nil && !c.keywords.accept(v, member{"enum", allowed}):
		for _, value := range allowed.items {
			p.expected = append(p.expected, show(value))
		}
	case p.wrongType:
		for _, name := range types {
			p.expected = append(p.expected, typeWords[name])
		}
	default:
		return nil
	}
	return []problem{p}
}

func itemSchema(s *node, i int) *node {
	if prefix := s.get("prefixItems").elements(); i < len(prefix) {
		return prefix[i]
	}
	return s.get("items")
}

func (c *checker) checkItems(s, v *node) (problems []problem) {
	matching := 0
	for i, item := range v.items {
		if len(problems) >= maxKept {
			return problems
		}
		if found := c.check(itemSchema(s, i), item); found != nil {
			problems = append(problems, under("["+strconv.Itoa(i)+"]", found)...)
		}
		if c.fits(s.get("contains"), item) {
			matching++
		}
	}
	wanted := s.get("contains")
	if wanted == nil || !v.is(kindArray) {
		return problems
	}
	if least, set := s.get("minContains").number(); matching < int(least) || !set && matching == 0 {
		problems = append(problems, problemf("must have at least %s matching %s", count(max(int(least), 1), "item"), show(wanted)))
	}
	if most, set := s.get("maxContains").number(); set && matching > int(most) {
		problems = append(problems, problemf("must have at most %s matching %s", count(int(most), "item"), show(wanted)))
	}
	return problems
}

// memberSchemas returns the schemas that name a member or match its name.
func (c *checker) memberSchemas(s *node, name string) (all []*node) {
	if property := s.get("properties").get(name); property != nil {
		all = append(all, property)
	}
	for _, m := range s.get("patternProperties").fields() {
		if c.keywords.accept(newString(name), member{"pattern", newString(m.name)}) {
			all = append(all, m.value)
		}
	}
	return all
}

// otherMembers returns the schema for the members that s neither names nor matches.
func otherMembers(s *node) *node {
	if other := s.get("additionalProperties"); other != nil {
		return other
	}
	for _, keyword := range []string{"$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas"} {
		if s.get(keyword) != nil { // which members these evaluate is left to the validator
			return nil
		}
	}
	return s.get("unevaluatedProperties")
}

func (c *checker) checkMembers(s, v *node) (problems []problem) {
	for _, m := range v.members {
		if len(problems) >= maxKept {
			break
		}
		if found := c.checkMember(s, m); found != nil {
			problems = append(problems, under(step(m.name), found)...)
		}
	}
	return problems
}

func (c *checker) checkMember(s *node, m member) (problems []problem) {
	if bad := c.check(s.get("propertyNames"), newString(m.name)); bad != nil {
		return []problem{{text: "has a name that " + bad[0].predicate()}}
	}
	schemas := c.memberSchemas(s, m.name)
	if schemas == nil {
		other := otherMembers(s)
		if other.is(kindFalse) || other.get("not").isEmpty() {
			return []problem{{text: "is not a known field", hint: knownFields(s)}}
		}
		schemas = []*node{other}
	}
	for _, schema := range schemas {
		problems = append(problems, c.check(schema, m.value)...)
	}
	return problems
}

func knownFields(s *node) string {
	var names []string
	for _, m := range s.get("properties").fields() {
		names = append(names, strconv.Quote(m.name))
	}
	for _, m := range s.get("patternProperties").fields() {
		names = append(names, "names that match "+m.name)
	}
	if names == nil {
		return "there are none"
	}
	return "known: " + list(names, "and")
}

func (c *checker) checkRequired(s, v *node) (problems []problem) {
	if !v.is(kindObject) {
		return nil
	}
	require := func(names *node, when string) {
		for _, name := range names.strings() {
			if v.get(name) == nil {
				hint := c.expectation(s.get("properties").get(name))
				problems = append(problems, problem{path: step(name), text: "is required" + when + ", but missing", hint: hint})
			}
		}
	}
	require(s.get("required"), "")
	for _, m := range s.get("dependentRequired").fields() {
		if v.get(m.name) != nil {
			require(m.value, fmt.Sprintf(" with %q", m.name))
		}
	}
	return problems
}

// expectation says in brief what s takes, or nothing.
func (c *checker) expectation(s *node) string {
	// Probe with a number that is in no enum and is not an integer.
	probe := &node{kind: kindNumber, text: "0.123456789"}
	if problems := c.check(s, probe); len(problems) == 1 && problems[0].expected != nil {
		return list(problems[0].expected, "or")
	}
	if types := s.get("type").strings(); slices.Contains(types, "number") {
		return typeWords["number"]
	}
	return ""
}

// conjuncts returns the other schemas that v must fit as a whole because it must fit s.
func (c *checker) conjuncts(s, v *node) []*node {
	all := append([]*node{c.links[s.get("$ref")]}, s.get("allOf").elements()...)
	if condition := s.get("if"); condition != nil && c.fits(condition, v) {
		all = append(all, s.get("then"))
	} else if condition != nil {
		all = append(all, s.get("else"))
	}
	for _, m := range s.get("dependentSchemas").fields() {
		if v.get(m.name) != nil {
			all = append(all, m.value)
		}
	}
	return all
}

func (c *checker) checkCombinations(s, v *node) (problems []problem) {
	for _, other := range c.conjuncts(s, v) {
		problems = append(problems, c.check(other, v)...)
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		var failures [][]problem
		alternatives := s.get(keyword).elements()
		for _, alternative := range alternatives {
			if found := c.check(alternative, v); found != nil {
				failures = append(failures, found)
			}
		}
		switch fitting := len(alternatives) - len(failures); {
		case fitting == 0 && failures != nil:
			problems = append(problems, summarise(failures)...)
		case fitting > 1 && keyword == "oneOf":
			problems = append(problems, problemf("must fit exactly one of the forms %s, but fits %d", show(s.get(keyword)), fitting))
		}
	}
	if refused := s.get("not"); refused.isEmpty() {
		problems = append(problems, problem{text: "is not allowed"})
	} else if refused != nil && c.fits(refused, v) {
		problems = append(problems, problemf("must not match %s, but got %s", show(refused), describe(v)))
	}
	return problems
}
