package fulltext

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/heddle/heddle/toolkit/memory"
)

const (
	defaultLimit = 10
	// common is the most matches that are read of one term. Scoring every match of
	// a word that half the items have would cost far more than all else.
	common = 300
	// combinedMatches is the most that are read of several terms together.
	combinedMatches = 50
	// spare is how many more items are scored in full than were asked for.
	spare = 40

	// The usual parameters of BM25.
	saturation, lengthShare = 1.2, 0.75
)

// Row is an item with its number, which is higher the later it was changed.
type Row struct {
	Number int64
	memory.Item
}

// Database is a full-text index of [Keys].
type Database interface {
	// Match returns, for each set of keys, the numbers of the rows that have them
	// all. It may stop at limit, but should then include the latest.
	Match(ctx context.Context, spaceKey string, sets [][]string, limit int) ([][]int64, error)
	// Load returns those of the rows that are in the space.
	Load(ctx context.Context, spaceKey string, numbers []int64) ([]Row, error)
}

// Search returns the items that match the query's text best.
func Search(ctx context.Context, db Database, spaceKey string, query memory.Query) ([]memory.Item, error) {
	s := search{db, spaceKey, cmp.Or(max(query.Limit, 0), defaultLimit)}
	terms, fallback := queryTerms(query.Text)
	items, err := s.run(ctx, terms)
	if err != nil || len(items) > 0 {
		return items, err
	}
	return s.run(ctx, fallback)
}

type search struct {
	db       Database
	spaceKey string
	limit    int
}

// term is a query's term that some row has.
type term struct {
	text, key string
	// rows may be incomplete if there are at least [common].
	rows   []int64
	weight float64
}

func (s search) run(ctx context.Context, texts []string) ([]memory.Item, error) {
	terms, err := s.lookUp(ctx, texts)
	if err != nil || len(terms) == 0 {
		return nil, err
	}
	if err := s.combine(ctx, terms); err != nil {
		return nil, err
	}
	rows, err := s.db.Load(ctx, s.spaceKey, s.shortlist(terms))
	if err != nil {
		return nil, err
	}
	items := rank(rows, terms)
	return items[:min(len(items), s.limit)], nil
}

// lookUp returns the terms that match anything, the rarest first.
func (s search) lookUp(ctx context.Context, texts []string) (terms []term, err error) {
	if len(texts) == 0 {
		return nil, nil
	}
	sets := make([][]string, len(texts))
	for i, text := range texts {
		sets[i] = []string{key(s.spaceKey, text)}
	}
	matches, err := s.db.Match(ctx, s.spaceKey, sets, max(common, s.limit))
	if err != nil {
		return nil, err
	}
	frequency := func(rows []int64) int { return min(len(rows), common) }
	for i, rows := range matches {
		if len(rows) > 0 {
			terms = append(terms, term{text: texts[i], key: sets[i][0], rows: rows})
		}
	}
	slices.SortStableFunc(terms, func(a, b term) int { return frequency(a.rows) - frequency(b.rows) })
	for i := range terms {
		// The commonest term stands in for the size of the space, which would take a count.
		terms[i].weight = math.Log1p(float64(frequency(terms[len(terms)-1].rows)) / float64(frequency(terms[i].rows)))
	}
	return terms, nil
}

// combine adds the rows that have all the common terms: alone, with the rarest
// term, and with all terms. Those rank high, however old they are.
func (s search) combine(ctx context.Context, terms []term) error {
	firstCommon := slices.IndexFunc(terms, func(t term) bool { return len(t.rows) >= common })
	if firstCommon < 0 {
		return nil
	}
	var sets [][]string
	for _, rare := range slices.Compact([]int{0, min(1, firstCommon), firstCommon}) {
		var keys []string
		for _, t := range slices.Concat(terms[:rare], terms[firstCommon:]) {
			keys = append(keys, t.key)
		}
		if len(keys) > 1 {
			sets = append(sets, keys)
		}
	}
	if len(sets) == 0 {
		return nil
	}
	matches, err := s.db.Match(ctx, s.spaceKey, sets, max(combinedMatches, s.limit))
	for i, rows := range matches {
		for j, t := range terms {
			if slices.Contains(sets[i], t.key) {
				terms[j].rows = append(t.rows, rows...)
			}
		}
	}
	return err
}

// shortlist returns the rows whose known terms weigh most.
func (s search) shortlist(terms []term) []int64 {
	weights := map[int64]float64{}
	for _, t := range terms {
		for _, number := range slices.Compact(slices.Sorted(slices.Values(t.rows))) {
			weights[number] += t.weight
		}
	}
	numbers := slices.SortedFunc(maps.Keys(weights), bestFirst(weights))
	return numbers[:min(len(numbers), min(s.limit, len(numbers))+spare)]
}

func bestFirst(scores map[int64]float64) func(a, b int64) int {
	return func(a, b int64) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(b, a)) }
}

// rank orders the rows by BM25, and the latest first among equals.
func rank(rows []Row, terms []term) []memory.Item {
	var totalLength float64
	for _, row := range rows {
		totalLength += float64(len(row.Text))
	}
	scores := map[int64]float64{}
	for _, row := range rows {
		damping := saturation * (1 - lengthShare + lengthShare*float64(len(row.Text)*len(rows))/totalLength)
		for i, count := range occurrences(row.Text, terms) {
			scores[row.Number] += terms[i].weight * count / (count + damping)
		}
	}
	order := bestFirst(scores)
	slices.SortFunc(rows, func(a, b Row) int { return order(a.Number, b.Number) })
	return Items(rows)
}

// occurrences counts each term in a text.
func occurrences(text string, terms []term) []float64 {
	counts := make([]float64, len(terms))
	for word := range words(text) {
		stem := ""
		for i, t := range terms {
			switch {
			case startsUnspaced(word):
				counts[i] += float64(strings.Count(word, t.text))
			case word[0] == t.text[0]: // stemming is slow, and keeps the first letter
				if stem == "" {
					stem = indexTerms(word)[0]
				}
				if stem == t.text {
					counts[i]++
				}
			}
		}
	}
	return counts
}

// Items returns the rows' items.
func Items(rows []Row) []memory.Item {
	items := make([]memory.Item, len(rows))
	for i, row := range rows {
		items[i] = row.Item
	}
	return items
}
