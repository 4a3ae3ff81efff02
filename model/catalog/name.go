package catalog

import (
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// packaging matches what clouds and gateways put around a maker's name for a model.
var packaging = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.*/)?(ft:)?([a-z-]+\.)*|(-v\d+:\d.*|-v1|:.*|\[.*|@default)$`)
})

// plainName turns "us.anthropic.claude-opus-4-5-20251101-v1:0" and
// "claude-opus-4-5@20251101" into "claude-opus-4-5-20251101". Gateways differ
// in whether a version has a dot or a hyphen, so it always has a hyphen here.
func plainName(name string) string {
	name = packaging().ReplaceAllString(strings.ToLower(name), "")
	return strings.NewReplacer(".", "-", "@", "-", "_", "-", "gpt-35", "gpt-3-5").Replace(name)
}

// release matches the end of a plain name that tells a dated release from its alias.
var release = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(-v2)?-(20\d\d-?\d\d-?\d\d|00\d|latest)$`)
})

// nameForms returns ever looser forms of a name: as it is, plain, and without its date.
func nameForms(name string) [3]string {
	if strings.HasPrefix(name, "arn:") {
		name = path.Base(name)
	}
	plain := plainName(name)
	return [3]string{name, plain, release().ReplaceAllString(plain, "")}
}

// A version is 100 times the major number plus the minor one, or 0 if a name has none.
type version int

// newest is the version of a name such as "gemini-flash-latest".
const newest version = math.MaxInt

// firstLateVersion is the first major version that a maker has put after another
// word, as in "claude-opus-4". A lower number there, as in "gpt-prod-2", is the owner's.
const firstLateVersion = 4

// marksOpenWeights reports whether the word shows a model that anyone can run. Its
// name may have the family that it learned from: "qwen3-27b-claude-opus-distilled".
func marksOpenWeights(word string) bool {
	size, billions := strings.CutSuffix(word, "b")
	_, err := strconv.Atoi(size)
	return billions && err == nil || slices.Contains([]string{"oss", "gguf", "distill", "distilled"}, word)
}

// parseName finds the family in a plain name, the version, and the words after the family's.
func parseName(name string) (Family, version, []string) {
	words := strings.Split(name, "-")
	if first := words[0]; len(first) == 2 && first[0] == 'o' && '1' <= first[1] && first[1] <= '9' {
		return GPT, 0, append(words[1:], oSeries)
	}
	start := slices.IndexFunc(words, func(word string) bool { return slices.Contains([]Family{Claude, Gemini, GPT}, Family(word)) })
	if start < 0 || slices.ContainsFunc(words, marksOpenWeights) {
		return "", 0, nil
	}
	family, words := Family(words[start]), words[start+1:]
	for i, word := range words {
		switch major := versionNumber(strings.TrimSuffix(word, "o")); {
		case major == 0:
		case i > 0 && major < firstLateVersion:
			return family, 0, words
		case i+1 < len(words):
			return family, 100*major + versionNumber(words[i+1]), words
		default:
			return family, 100 * major, words
		}
	}
	if slices.Contains(words, "latest") {
		return family, newest, words
	}
	return family, 0, words
}

// versionNumber returns 0 for a word that is not a number, or is part of a date.
func versionNumber(word string) version {
	number, err := strconv.Atoi(word)
	if err != nil || len(word) > 2 || word[0] == '0' {
		return 0
	}
	return version(number)
}
