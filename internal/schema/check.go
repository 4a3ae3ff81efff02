package schema

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// checker finds all the problems of one value. It runs only after the validator has refused the value.
type checker struct {
	links    links
	oldDraft bool
	found    map[pair][]problem // without it, nested alternatives take exponential time
	patterns map[string]*regexp.Regexp
}

type pair struct{ schema, value *node }

func (s *Schema) newChecker() *checker {
	return &checker{links: s.links, oldDraft: isOldDraft(s.root), found: map[pair][]problem{}, patterns: map[string]*regexp.Regexp{}}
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
	problems := checkIdentity(s, v)
	if problems == nil {
		problems = slices.Concat(c.checkKind(s, v), c.checkCombinations(s, v))
	}
	if problems = problems[:min(len(problems), maxKept)]; problems != nil || v.is(kindObject, kindArray) {
		c.found[pair{s, v}] = problems
	}
	return problems
}

// hasType reports whether v is of one of the types. With none, any value is.
func hasType(v *node, types []string) bool {
	name := typeOf(v)
	return len(types) == 0 || slices.Contains(types, name) || name == "integer" && slices.Contains(types, "number")
}

func typeOf(v *node) string {
	switch v.kind {
	case kindNull:
		return "null"
	case kindTrue, kindFalse:
		return "boolean"
	case kindString:
		return "string"
	case kindArray:
		return "array"
	case kindObject:
		return "object"
	}
	if f, ok := v.number(); ok && f == math.Trunc(f) {
		return "integer"
	}
	return "number"
}

func isAmong(v *node, values []*node) bool {
	return slices.ContainsFunc(values, func(other *node) bool {
		if v.kind != other.kind {
			return false
		}
		return v.is(kindString) && v.text == other.text || !v.is(kindString) && v.canonical() == other.canonical()
	})
}

// checkIdentity checks type, enum and const. A value that fails them has no other problem worth naming.
func checkIdentity(s, v *node) []problem {
	allowed := s.get("enum")
	if only := s.get("const"); only != nil {
		allowed = newArray(only)
	}
	types := s.get("type").strings()
	p := problem{got: v, wrongType: !hasType(v, types)}
	switch {
	case allowed.isEmpty():
		return []problem{{text: "is not allowed"}}
	case allowed != nil && !isAmong(v, allowed.items):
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

func (c *checker) checkKind(s, v *node) []problem {
	switch v.kind {
	case kindNumber:
		return checkNumber(s, v)
	case kindString:
		problems := checkSize(s, "Length", utf8.RuneCountInString(v.text), "character")
		if pattern := s.get("pattern"); pattern != nil && !c.matches(pattern.text, v.text) {
			problems = append(problems, problemf("must match the pattern %s, but got %s", pattern.text, describe(v)))
		}
		return problems
	case kindArray:
		return c.checkArray(s, v)
	case kindObject:
		return c.checkObject(s, v)
	default:
		return nil
	}
}

func (c *checker) matches(pattern, text string) bool {
	compiled, known := c.patterns[pattern]
	if !known {
		compiled, _ = regexp.Compile(pattern) // nil only in a part that the validator does not read
		c.patterns[pattern] = compiled
	}
	return compiled == nil || compiled.MatchString(text)
}

var bounds = []struct {
	keyword, words string
	holds          func(value, limit float64) bool
}{
	{"minimum", "at least", func(value, limit float64) bool { return value >= limit }},
	{"maximum", "at most", func(value, limit float64) bool { return value <= limit }},
	{"exclusiveMinimum", "greater than", func(value, limit float64) bool { return value > limit }},
	{"exclusiveMaximum", "less than", func(value, limit float64) bool { return value < limit }},
	{"multipleOf", "a multiple of", func(value, step float64) bool { return value/step == math.Trunc(value/step) }},
}

func checkNumber(s, v *node) (problems []problem) {
	value, _ := v.number()
	for _, b := range bounds {
		if limit, set := s.get(b.keyword).number(); set && !b.holds(value, limit) {
			problems = append(problems, problemf("must be %s %s, but got %s", b.words, s.get(b.keyword).text, show(v)))
		}
	}
	return problems
}

// checkSize checks a pair of keywords such as minItems and maxItems.
func checkSize(s *node, suffix string, size int, unit string) []problem {
	if limit, set := s.get("min" + suffix).number(); set && size < int(limit) {
		return []problem{problemf("must have at least %s, but has %d", count(int(limit), unit), size)}
	}
	if limit, set := s.get("max" + suffix).number(); set && size > int(limit) {
		return []problem{problemf("must have at most %s, but has %d", count(int(limit), unit), size)}
	}
	return nil
}

func itemSchema(s *node, i int) *node {
	if prefix := s.get("prefixItems").elements(); i < len(prefix) {
		return prefix[i]
	}
	return s.get("items")
}

func (c *checker) checkArray(s, v *node) []problem {
	problems := checkSize(s, "Items", len(v.items), "item")
	seen, contained := map[string]bool{}, 0
	for i, item := range v.items {
		if len(problems) >= maxKept {
			return problems
		}
		found := c.check(itemSchema(s, i), item)
		if s.get("uniqueItems").is(kindTrue) {
			key := item.canonical()
			if seen[key] {
				found = []problem{problemf("must differ from the other items, but repeats %s", show(item))}
			}
			seen[key] = true
		}
		if found != nil {
			problems = append(problems, under("["+strconv.Itoa(i)+"]", found)...)
		}
		if c.fits(s.get("contains"), item) {
			contained++
		}
	}
	if wanted := s.get("contains"); wanted != nil {
		if contained == 0 && s.get("minContains") == nil {
			return append(problems, problemf("must have an item that matches %s", show(wanted)))
		}
		problems = append(problems, checkSize(s, "Contains", contained, "matching item")...)
	}
	return problems
}

// memberSchemas returns the schemas that name a member or match its name.
func (c *checker) memberSchemas(s *node, name string) (all []*node) {
	if property := s.get("properties").get(name); property != nil {
		all = append(all, property)
	}
	for _, m := range s.get("patternProperties").fields() {
		if c.matches(m.name, name) {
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

func (c *checker) checkObject(s, v *node) []problem {
	problems := slices.Concat(c.checkRequired(s, v), checkSize(s, "Properties", len(v.members), "field"))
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
	// No schema lists this value, and it is of no type but number.
	stranger := &node{kind: kindNumber, text: "0.123456789"}
	if problems := c.check(s, stranger); len(problems) == 1 && problems[0].expected != nil {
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

// summarise explains a value that fits none of some alternatives, given the
// problems with each. If the value was clearly meant for one, only its problems count.
func summarise(failures [][]problem) []problem {
	var near [][]problem
	var merged []problem // one for each place whose value rules out an alternative
	for _, problems := range failures {
		i := slices.IndexFunc(problems, problem.rulesOut)
		if i < 0 {
			near = append(near, problems)
			continue
		}
		p := problems[i]
		if j := slices.IndexFunc(merged, func(q problem) bool { return q.path == p.path }); j >= 0 {
			merged[j].expected = appendNew(slices.Clone(merged[j].expected), p.expected...)
			merged[j].wrongType = merged[j].wrongType && p.wrongType
		} else {
			merged = append(merged, p)
		}
	}
	if near == nil {
		for _, p := range merged {
			if p.path != "" || len(merged) == 1 { // an alternative of the right type is nearer
				near = append(near, []problem{p})
			}
		}
	}
	if len(near) == 1 {
		return near[0]
	}
	var options []string
	for _, problems := range near[:min(len(near), maxShown)] {
		options = appendNew(options, shorten(problems[0].sentence("it"), maxOption))
	}
	return []problem{{text: "fits none of its forms: either " + strings.Join(options, ", or ")}}
}
