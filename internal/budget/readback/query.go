package readback

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"

	"github.com/heddle/heddle/internal/text/clip"
)

const (
	snippetChars = 240
	// leadChars of a snippet come before the match.
	leadChars = 60
)

// query matches text under Unicode case folding. It is not safe for concurrent use.
type query struct {
	folder cases.Caser
	phrase string
	words  []string
}

func newQuery(text string) *query {
	q := &query{folder: cases.Fold()}
	q.phrase = q.fold(strings.TrimSpace(text))
	q.words = strings.Fields(q.phrase)
	return q
}

// find returns the text around the phrase, or else around the longest word if
// all the words occur, and the number of characters before that snippet.
func (q *query) find(text string) (snippet string, offset int, found bool) {
	folded := q.fold(text)
	at := strings.Index(folded, q.phrase)
	if at < 0 {
		longest := 0
		for _, word := range q.words {
			i := strings.Index(folded, word)
			if i < 0 {
				return "", 0, false
			}
			if len(word) > longest {
				at, longest = i, len(word)
			}
		}
	}
	offset = max(0, q.charsBefore(text, at)-leadChars)
	return clip.Head(skipChars(text, offset), snippetChars), offset, true
}

func (q *query) fold(text string) string {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return q.folder.String(text)
		}
	}
	return strings.ToLower(text)
}

// charsBefore counts the characters of text that fold to its first n folded
// bytes. Folding changes lengths, so it folds again, in ever smaller steps.
func (q *query) charsBefore(text string, n int) int {
	count := 0
	for step := 4096; step > 0 && text != ""; {
		chunk := clip.Head(text, step)
		if size := len(q.fold(chunk)); size > n {
			step /= 8
		} else {
			text, n, count = text[len(chunk):], n-size, count+utf8.RuneCountInString(chunk)
		}
	}
	return count
}

var jsonEscapes = regexp.MustCompile(`(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+`)

func unescape(text string) string {
	return jsonEscapes.ReplaceAllStringFunc(text, func(escapes string) (plain string) {
		_ = json.Unmarshal([]byte(`"`+escapes+`"`), &plain) // the pattern admits only valid escapes
		return plain
	})
}
