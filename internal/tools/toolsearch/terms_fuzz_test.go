package toolsearch

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/heddle/heddle/model"
)

func FuzzAToolIsFoundByItsOwnWords(f *testing.F) {
	f.Add("getHTTPStatus of URLs", "查询城市的天气ー")
	f.Add("İstanbul's ǅing\xff", "the 한")
	f.Fuzz(func(t *testing.T, description, more string) {
		found, among := terms(description), terms(description+" "+more)
		for _, term := range found {
			if term == "" || !utf8.ValidString(term) || strings.ContainsFunc(term, isSeparator) || !slices.Contains(among, term) {
				t.Fatalf("the term %q of %q is malformed, or missing from %q", term, found, among)
			}
		}
		tools := []model.Tool{{Name: "first", Description: more}, {Name: "second", Description: description}}
		isSecond := func(tool model.Tool) bool { return tool.Name == "second" }
		if ranked := Rank(description, tools, 2); len(found) > 0 && !slices.ContainsFunc(ranked, isSecond) {
			t.Fatalf("its own description finds %v", ranked)
		}
		if ranked := Rank("second", tools, 1); len(ranked) != 1 || !isSecond(ranked[0]) {
			t.Fatalf("its own name finds %v", ranked)
		}
	})
}
