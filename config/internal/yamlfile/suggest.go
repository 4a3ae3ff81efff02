package yamlfile

import (
	"fmt"
	"reflect"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// OneOf lists choices as "a, b or c".
func OneOf(choices []string) string {
	last := len(choices) - 1
	if last < 1 {
		return strings.Join(choices, "")
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

// Suggest returns a message's ending that names the known word nearest to word, or "" if none is near.
func Suggest(word string, known []string) string {
	if meant := nearest(word, known); meant != "" {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	return ""
}

// adviseOnKey guesses which of the fields an unknown key was meant to be.
func adviseOnKey(name string, fields []field) (meant, advice string) {
	var names []string
	for _, f := range fields {
		names = append(names, f.name)
	}
	if strings.ContainsAny(name, ":：=") {
		return "", `write each key with a plain ":" and a space after it`
	}
	if at := strings.IndexFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }); at >= 0 {
		unseen, _ := utf8.DecodeRuneInString(name[at:])
		return nearest(name, names), fmt.Sprintf("it has the invisible character %U: type it again, and indent with plain spaces", unseen)
	}
	if meant = nearest(name, names); meant != "" {
		return meant, fmt.Sprintf("did you mean %q?", meant)
	}
	var parents []string
	for _, parent := range fields {
		if parent.Type.Kind() != reflect.Struct {
			continue
		}
		for _, f := range fieldsOf(parent.Type) {
			if f.name == name {
				parents = append(parents, parent.name)
			}
		}
	}
	if len(parents) > 0 {
		return "", "it belongs under " + OneOf(parents)
	}
	return "", "use " + OneOf(names)
}

// nearest prefers a word that is a few edits away, and then one that starts or ends as word does.
func nearest(word string, known []string) (best string) {
	if len(word) > 128 {
		return ""
	}
	word = strings.ToLower(norm.NFKC.String(word))
	least := max(1, utf8.RuneCountInString(word)/3) + 1
	for _, candidate := range known {
		if d := distance([]rune(word), []rune(strings.ToLower(candidate))); d < least {
			best, least = candidate, d
		}
	}
	for _, candidate := range known {
		if best == "" && len(word) > 2 && (strings.HasPrefix(candidate, word) || strings.HasSuffix(candidate, word) || strings.HasPrefix(word, candidate+"_")) {
			best = candidate
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b []rune) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			if i == 0 || j == 0 {
				d[i][j] = i + j
				continue
			}
			d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			if a[i-1] == b[j-1] {
				d[i][j] = d[i-1][j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				d[i][j] = min(d[i][j], d[i-2][j-2]+1)
			}
		}
	}
	return d[len(a)][len(b)]
}
