package fulltext

import (
	"slices"
	"testing"
)

func FuzzATextIsIndexedUnderItsOwnQueryTerms(f *testing.F) {
	f.Add(`Running "cafés" NEAR(the) ＡＢＣ*`)
	f.Add("我在東京tower 서울에서 ภาษาไทย \xff")
	f.Fuzz(func(t *testing.T, text string) {
		terms, fallback := queryTerms(text)
		if len(terms) > maxQueryTerms || len(fallback) > maxQueryTerms {
			t.Fatalf("%d and %d terms", len(terms), len(fallback))
		}
		if len(text) > maxQueryChars {
			return // the cut may split a word
		}
		keys := Keys("space", text)
		if (len(terms) == 0) != (len(keys) == 0) {
			t.Fatalf("the terms %q for %d keys", terms, len(keys))
		}
		for _, term := range slices.Concat(terms, fallback) {
			if !slices.Contains(keys, key("space", term)) {
				t.Fatalf("%q is not in the index", term)
			}
		}
	})
}
