// Package fulltext turns text into index keys, and ranks what an index finds.
// So every database knows the same words and ranks in the same way.
//
// What [Keys] and [SpaceKey] return is stored: a change to it needs a migration.
package fulltext

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/toolkit/memory"
)

const (
	maxQueryChars = 2000
	maxQueryTerms = 32
	// particles are Chinese characters that say nothing alone.
	particles = "的了是在我你他她它们这那有和与吗呢吧啊什么个不也就都"
)

// SpaceKey names a space without showing its namespace, which may name a person.
func SpaceKey(space memory.Space) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%d %s%s", len(space.Agent), space.Agent, space.Namespace))
	return hex.EncodeToString(digest[:16])
}

// Keys returns the distinct keys under which a text is indexed.
func Keys(spaceKey, text string) []string {
	keys := []string{}
	for word := range words(text) {
		for _, term := range indexTerms(word) {
			keys = append(keys, key(spaceKey, term))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// key is a digest in lower-case ASCII letters and digits. So it means nothing in
// any query language, and a search reads no entry of another space.
func key(spaceKey, term string) string {
	digest := sha256.Sum256([]byte(spaceKey + term))
	return strconv.FormatUint(binary.BigEndian.Uint64(digest[:]), 36)
}

// indexTerms gives a word's stem or, in a script without spaces, each character and each pair.
func indexTerms(word string) []string {
	if startsUnspaced(word) {
		return append(grams(word, 1), grams(word, 2)...)
	}
	return []string{english.Stem(word, true)}
}

// queryTerms returns what to search for, and what to try if that finds nothing:
// the single characters of longer unspaced phrases, any of which may be a word.
func queryTerms(query string) (terms, fallback []string) {
	var stopWords []string
	for word := range words(clip.Head(query, maxQueryChars)) {
		switch length := utf8.RuneCountInString(word); {
		case english.IsStopWord(word):
			stopWords = append(stopWords, indexTerms(word)...)
		case !startsUnspaced(word):
			terms = append(terms, indexTerms(word)...)
		case length <= 2:
			terms = append(terms, word)
		default:
			terms = append(terms, grams(word, 2)...)
			fallback = append(fallback, grams(word, 1)...)
		}
	}
	if len(terms) == 0 {
		terms = stopWords
	}
	fallback = slices.DeleteFunc(fallback, func(term string) bool { return strings.Contains(particles, term) })
	return firstDistinct(terms), firstDistinct(fallback)
}

func firstDistinct(terms []string) (distinct []string) {
	for _, term := range terms {
		if len(distinct) < maxQueryTerms && !slices.Contains(distinct, term) {
			distinct = append(distinct, term)
		}
	}
	return distinct
}

// words yields the runs of letters and digits, split where the script changes
// between spaced and unspaced.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for field := range strings.FieldsFuncSeq(fold(text), isSeparator) {
			start, inUnspaced := 0, startsUnspaced(field)
			for i, r := range field {
				if unspaced(r) != inUnspaced {
					if !yield(field[start:i]) {
						return
					}
					start, inUnspaced = i, !inUnspaced
				}
			}
			if !yield(field[start:]) {
				return
			}
		}
	}
}

// fold removes the differences of case, width and accent.
func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	withoutAccents := strings.Map(func(r rune) rune {
		if r >= '\u0300' && r <= '\u036f' || unicode.Is(unicode.Variation_Selector, r) {
			return -1
		}
		return r
	}, norm.NFKD.String(text))
	return norm.NFC.String(cases.Fold().String(withoutAccents))
}

func grams(word string, size int) (all []string) {
	letters := []rune(word)
	for i := size; i <= len(letters); i++ {
		all = append(all, string(letters[i-size:i]))
	}
	return all
}

func isSeparator(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r)
}

func startsUnspaced(word string) bool {
	first, _ := utf8.DecodeRuneInString(word)
	return unspaced(first)
}

// unspaced includes Hangul, whose words carry their particles.
func unspaced(r rune) bool {
	return r >= utf8.RuneSelf && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai))
}
