package column

import (
	"maps"
	"strings"
	"testing"

	"github.com/heddle/heddle/journal"
)

func FuzzMetaUndoesPairs(f *testing.F) {
	f.Add("a=b", "c&d%", "", "\x00\xff +")
	f.Fuzz(func(t *testing.T, name, value, otherName, otherValue string) {
		meta := map[string]string{name: value, otherName: otherValue}
		if got, err := Meta(Pairs(meta)); err != nil || !maps.Equal(got, meta) {
			t.Fatalf("%q came back as %q, %v", meta, got, err)
		}
	})
}

func FuzzKeyRangeHoldsTheKeysAskedFor(f *testing.F) {
	f.Add("a\xffb", "", "a\xff", "a")
	f.Add("b", "b", "", "b")
	f.Fuzz(func(t *testing.T, key, exact, prefix, after string) {
		from, to := KeyRange(journal.ItemQuery{Key: exact, Prefix: prefix, After: after})
		want := (exact == "" || key == exact) && strings.HasPrefix(key, prefix) && (after == "" || key > after)
		if got := key >= string(from) && (to == nil || key < string(to)); got != want {
			t.Fatalf("%q is in [%q, %q): %v", key, from, to, got)
		}
	})
}
