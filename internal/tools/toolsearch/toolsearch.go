// Package toolsearch finds deferred tools by what a model asks for.
package toolsearch

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle/model"
)

// Name is the name of the tool with which a model searches.
const Name = "tool_search"

// What a term is worth, by where it occurs.
const (
	nameWeight        = 3
	descriptionWeight = 1
	// partialShare is the fraction of that weight for a partial match.
	partialShare = 0.4
	prefixLength = 4
)

// Rank returns at most limit tools that match the query, the best first. A tool
// that the query names comes before all others, and ties keep their order.
func Rank(query string, tools []model.Tool, limit int) []model.Tool {
	candidates := make([]candidate, len(tools))
	for i, tool := range tools {
		candidates[i] = candidate{
			tool: tool, named: nameMatch(query, tool.Name),
			name: terms(tool.Name), description: terms(tool.Description),
		}
	}
	for _, term := range terms(query) {
		addScores(candidates, term)
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.named, a.named), cmp.Compare(b.score, a.score))
	})
	var ranked []model.Tool
	for _, c := range candidates {
		if len(ranked) < limit && (c.named > 0 || c.score > 0) {
			ranked = append(ranked, c.tool)
		}
	}
	return ranked
}

type candidate struct {
	tool              model.Tool
	name, description []string
	named             int
	score             float64
}

// addScores credits the candidates that have the term. A rarer term scores higher.
func addScores(candidates []candidate, term string) {
	weights := make([]float64, len(candidates))
	matches := 0.0
	for i, c := range candidates {
		weights[i] = nameWeight*matchScore(term, c.name) + descriptionWeight*matchScore(term, c.description)
		if weights[i] > 0 {
			matches++
		}
	}
	rarity := math.Log(1 + float64(len(candidates))/max(matches, 1))
	for i, weight := range weights {
		candidates[i].score += weight * rarity
	}
}

// matchScore says how well a term matches a list: at most 1, and slightly higher in a shorter list.
func matchScore(term string, among []string) float64 {
	share := 0.0
	if slices.Contains(among, term) {
		share = 1
	} else if slices.ContainsFunc(among, func(other string) bool { return resembles(term, other) }) {
		share = partialShare
	}
	return share * (0.75 + 0.25/float64(max(len(among), 1)))
}

// resembles reports whether one term starts the other, as "repo" does
// "repository", or the query's term is one character of a CJK pair.
func resembles(term, other string) bool {
	if first, size := utf8.DecodeRuneInString(term); unspaced(first) {
		return size == len(term) && strings.Contains(other, term)
	}
	return min(len(term), len(other)) >= prefixLength && (strings.HasPrefix(other, term) || strings.HasPrefix(term, other))
}

// nameMatch grades how exactly the query names a tool, with 0 for not at all.
func nameMatch(query, name string) int {
	query = strings.TrimSpace(query)
	short := name
	if i := strings.LastIndex(name, "__"); i >= 0 && i+2 < len(name) {
		short = name[i+2:] // without "mcp__server__"
	}
	// A name that is one plain word may occur in a sentence by chance.
	mentions := func(field string) bool {
		field = strings.Trim(field, "\"'`,.:;()")
		return (field == name || field == short) && len(words(field)) > 1
	}
	switch {
	case query == name:
		return 4
	case strings.EqualFold(query, name):
		return 3
	case strings.EqualFold(query, short):
		return 2
	case slices.ContainsFunc(strings.Fields(query), mentions):
		return 1
	default:
		return 0
	}
}
