package readback

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/heddle/heddle/model"
)

func FuzzPagesAndHitsAreTheText(f *testing.F) {
	f.Add("Straße İstanbul 東京 \\u00e9", "result:1:0", "STRASSE", uint8(3))
	f.Add(strings.Repeat("ǰ and ", 60)+"the end", " message:0 ", "end the", uint8(200))
	f.Fuzz(func(t *testing.T, text, ref, query string, limit uint8) {
		if !utf8.ValidString(text) {
			t.Skip()
		}
		history := historyOf(user(text), message(model.RoleTool, result("cat", text)))
		read := func(ref string, offset, limit int) (page, error) {
			return run[page](history, ReadName, readArguments{Ref: ref, Offset: offset, Limit: limit})
		}
		if p, err := read(ref, 0, int(limit)); err == nil {
			pages := []string{p.Content}
			for p.HasMore && err == nil {
				p, err = read(ref, p.NextOffset, int(limit))
				pages = append(pages, p.Content)
			}
			if whole := strings.Join(pages, ""); err != nil || whole != text && whole != "[result:1:0 cat] "+text {
				t.Fatalf("the pages make %q, %v", whole, err)
			}
		}
		found, err := run[hits](history, SearchName, searchArguments{Query: query})
		if err == nil && utf8.ValidString(query) && strings.Contains(text, query) && len(found.Hits) != 2 {
			t.Fatalf("a part of the text has the hits %+v", found.Hits)
		}
		for _, h := range found.Hits {
			p, err := read(h.Ref, h.Offset, snippetChars)
			if err != nil || h.Role == model.RoleTool && p.Content != h.Snippet && !strings.Contains(text, `\`) {
				t.Fatalf("%+v reads as %q, %v", h, p.Content, err)
			}
		}
	})
}
