package schema

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/heddle/heddle/internal/text/jsonx"
)

// keywordValidators holds the validators of schemas that have a single keyword, by their JSON.
type keywordValidators map[string]*jsonschema.Resolved

// accept reports whether v satisfies one keyword, which must hold no schema.
func (k keywordValidators) accept(v *node, keyword member) bool {
	source := newObject(keyword).String()
	validator, known := k[source]
	if !known {
		var parsed jsonschema.Schema
		if json.Unmarshal([]byte(source), &parsed) == nil {
			validator, _ = parsed.Resolve(nil) // it fails only in a part that the whole schema's validator does not read
		}
		k[source] = validator
	}
	value, err := jsonx.Decode([]byte(v.String()))
	return validator == nil || err == nil && validator.Validate(value) == nil
}

// limitWords has the error wording for the keywords that limit a value. A size limit has a unit.
var limitWords = map[string]struct{ must, unit string }{
	"minimum":          {must: "be at least"},
	"maximum":          {must: "be at most"},
	"exclusiveMinimum": {must: "be greater than"},
	"exclusiveMaximum": {must: "be less than"},
	"multipleOf":       {must: "be a multiple of"},
	"pattern":          {must: "match the pattern"},
	"uniqueItems":      {must: "have no two equal items"},
	"minLength":        {"have at least", "character"},
	"maxLength":        {"have at most", "character"},
	"minItems":         {"have at least", "item"},
	"maxItems":         {"have at most", "item"},
	"minProperties":    {"have at least", "field"},
	"maxProperties":    {"have at most", "field"},
}

func (c *checker) checkLimits(s, v *node) (problems []problem) {
	for _, keyword := range s.members {
		words, isLimit := limitWords[keyword.name]
		switch limit, _ := keyword.value.number(); {
		case !isLimit || c.keywords.accept(v, keyword):
		case keyword.value.is(kindTrue):
			problems = append(problems, problemf("must %s", words.must))
		case words.unit == "":
			problems = append(problems, problemf("must %s %s, but got %s", words.must, keyword.value.text, describe(v)))
		default:
			size := utf8.RuneCountInString(v.text) + len(v.items) + len(v.members)
			problems = append(problems, problemf("must %s %s, but has %d", words.must, count(int(limit), words.unit), size))
		}
	}
	return problems
}
