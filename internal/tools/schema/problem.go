package schema

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxShown  = 5   // problems in one error
	maxKept   = 50  // problems of one value, from which those are chosen
	maxListed = 30  // names or values in one list
	maxValue  = 120 // characters of a value that is quoted
	maxOption = 300 // characters about one of several alternatives
)

// problem is one way in which a value fails a schema.
type problem struct {
	path string // from the value that was checked, as in .guests[0].name
	text string // what is wrong, unless expected says it
	hint string

	expected  []string // the types or values that would do
	got       *node
	wrongType bool
}

func problemf(format string, args ...any) problem { return problem{text: fmt.Sprintf(format, args...)} }

// rulesOut reports whether the value was clearly not meant for this alternative:
// it has the wrong type or constant, or the wrong discriminator in a member.
func (p problem) rulesOut() bool {
	isTag := len(p.expected) == 1 && !p.wrongType && strings.LastIndexAny(p.path, ".[") == 0
	return p.expected != nil && (p.path == "" || isTag)
}

func (p problem) predicate() string {
	switch {
	case p.expected != nil:
		return "must be " + list(p.expected, "or") + ", but got " + describe(p.got)
	case p.hint != "":
		return p.text + " (" + p.hint + ")"
	default:
		return p.text
	}
}

// sentence describes the problem. The checked value itself is called whole.
func (p problem) sentence(whole string) string {
	if p.path == "" {
		return whole + " " + p.predicate()
	}
	return shorten(strings.TrimPrefix(p.path, "."), maxOption) + " " + p.predicate()
}

var plainName = regexp.MustCompile(`^[\pL_$][\pL\pN_$-]*$`)

// step returns the part of a path that leads to a member.
func step(name string) string {
	if plainName.MatchString(name) {
		return "." + name
	}
	return "[" + strconv.Quote(name) + "]"
}

// under returns the problems of a member or an item as problems of its parent.
func under(step string, problems []problem) []problem {
	moved := make([]problem, len(problems))
	for i, p := range problems {
		p.path = step + p.path
		moved[i] = p
	}
	return moved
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

func report(problems []problem) string {
	var sentences []string
	for _, p := range problems {
		sentences = appendNew(sentences, p.sentence("the value"))
	}
	switch {
	case sentences == nil: // the checker does not follow $dynamicRef, nor all of unevaluatedItems and unevaluatedProperties
		return "the value has a field or an item that the schema does not allow"
	case len(sentences) > maxShown:
		sentences = append(sentences[:maxShown], "and there are more problems")
	}
	return strings.Join(sentences, "; ")
}

var typeWords = map[string]string{
	"array": "an array", "boolean": "a boolean", "integer": "an integer", "null": "null",
	"number": "a number", "object": "an object", "string": "a string",
}

// describe names a received value in an error message.
func describe(v *node) string {
	switch v.kind {
	case kindObject, kindArray:
		return typeWords[typeOf(v)]
	case kindString:
		return "the string " + show(v)
	default:
		return show(v)
	}
}

func show(v *node) string { return shorten(v.String(), maxValue) }

func shorten(text string, characters int) string {
	if head := fmt.Sprintf("%.*s", characters, text); len(head) < len(text) {
		return head + "…"
	}
	return text
}

func list(words []string, conjunction string) string {
	last := len(words) - 1
	switch {
	case last == 0:
		return words[0]
	case last > maxListed:
		return fmt.Sprintf("%s %s %d more", strings.Join(words[:maxListed], ", "), conjunction, len(words)-maxListed)
	default:
		return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
	}
}

func count(n int, unit string) string {
	if n != 1 {
		unit += "s"
	}
	return strconv.Itoa(n) + " " + unit
}

// explainSyntax explains why data could not be parsed.
func explainSyntax(data []byte, err error) error {
	if tree, parseErr := parse(data); parseErr == nil {
		if problems := checkRange(tree); problems != nil {
			return errors.New(report(problems))
		}
	}
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return errors.New("not valid JSON: it ends before it is complete")
	case isSyntax:
		return fmt.Errorf("not valid JSON: %w, after %s", syntax.Err, count(int(syntax.ByteOffset), "byte"))
	default:
		return fmt.Errorf("not valid JSON: %w", err)
	}
}

// checkRange finds the first number that is too large to be read.
func checkRange(v *node) []problem {
	if _, ok := v.number(); !ok && v.is(kindNumber) {
		return []problem{problemf("is too large a number: %s", show(v))}
	}
	for _, m := range v.members {
		if found := checkRange(m.value); found != nil {
			return under(step(m.name), found)
		}
	}
	for i, item := range v.items {
		if found := checkRange(item); found != nil {
			return under("["+strconv.Itoa(i)+"]", found)
		}
	}
	return nil
}
