package toolsearch

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// stopWords say nothing about what a tool does.
var stopWords = strings.Fields("a an and are as at be by can for from how i in is it me mcp my of on or please that the this to tool tools with")

// terms returns the distinct terms of a text: the stems of its words and, in
// scripts that have no spaces, each pair of characters.
func terms(text string) []string {
	var found []string
	for _, word := range words(text) {
		letters := []rune(word)
		switch {
		case unspaced(letters[0]):
			for i := range max(len(letters)-1, 1) {
				found = append(found, string(letters[i:min(i+2, len(letters))]))
			}
		case !slices.Contains(stopWords, word):
			found = append(found, stem(word))
		}
	}
	// A query may write GitHub as github, or the other way round.
	for field := range strings.FieldsFuncSeq(text, isSeparator) {
		if len(field) == utf8.RuneCountInString(field) && len(words(field)) > 1 {
			found = append(found, stem(strings.ToLower(field)))
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// words splits text at separators, camelCase humps and changes of script, and lowers its case.
func words(text string) []string {
	var found []string
	for field := range strings.FieldsFuncSeq(text, isSeparator) {
		letters, start := []rune(field), 0
		for i := 1; i <= len(letters); i++ {
			if i == len(letters) || startsWord(letters, i) {
				found = append(found, strings.ToLower(string(letters[start:i])))
				start = i
			}
		}
	}
	return found
}

func startsWord(letters []rune, i int) bool {
	before, letter, rest := letters[i-1], letters[i], letters[i+1:]
	// The S of HTTPServer starts a word, but not the L of URLs.
	endsAcronym := len(rest) > 1 && unicode.IsLower(rest[0]) && unicode.IsLower(rest[1])
	return unspaced(before) != unspaced(letter) || unicode.IsUpper(letter) && (!unicode.IsUpper(before) || endsAcronym)
}

func isSeparator(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) }

// unspaced reports a script without spaces between words. Hangul counts, since particles attach to its words.
func unspaced(r rune) bool {
	return r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

// stem gives the forms of an English word one spelling, which need not be a word.
func stem(word string) string {
	cut := func(suffixes ...string) {
		for _, suffix := range suffixes {
			if rest, found := strings.CutSuffix(word, suffix); found && len(rest) >= 3 {
				word = rest
				return
			}
		}
	}
	if !strings.HasSuffix(word, "ss") && !strings.HasSuffix(word, "us") {
		cut("s")
	}
	cut("ing", "ed", "ion", "e")
	cut("y", "i")
	if n := len(word); n > 3 && word[n-1] == word[n-2] && word[n-1] < utf8.RuneSelf {
		word = word[:n-1]
	}
	return word
}
