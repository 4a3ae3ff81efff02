package readback

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

func search(t *testing.T, history History, in searchArguments) hits {
	t.Helper()
	found, err := run[hits](history, SearchName, in)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func (h hits) refs() (refs []string) {
	for _, hit := range h.Hits {
		refs = append(refs, hit.Ref)
	}
	return refs
}

func TestWhatASearchMatches(t *testing.T) {
	history := historyOf(
		user("Die Straße in 北京市, ΟΔΟΣ"),
		message(model.RoleAssistant, model.TextPart("Noted."), call(SearchName, `{"query":"hidden"}`), call("write", `{"text":"say \"\u4e0a\u6d77\" C:\\tmp"}`)),
		message(model.RoleTool, result(SearchName, "hidden"), result("write", "the token for deploys")),
		user("which deploy token?"),
	)
	for query, want := range map[string]string{
		"STRASSE": "message:0", "北京": "message:0", "οδος": "message:0",
		"noted": "message:1", `say "上海"`: "message:1", `C:\tmp`: "message:1",
		"deploy token": "result:2:1 message:3", "deploy key": "", "hidden": "",
	} {
		if got := strings.Join(search(t, history, searchArguments{Query: query}).refs(), " "); got != want {
			t.Errorf("%q finds %q, want %q", query, got, want)
		}
	}
	want := hit{Ref: "result:2:1", Role: model.RoleTool, Tool: "write", Snippet: "the token for deploys"}
	if got := search(t, history, searchArguments{Query: "deploys"}); got.Hits[0] != want || got.HasMore || got.NextAfter != 4 {
		t.Errorf("got %+v", got)
	}
}

func TestSnippetShowsThePhraseWhereFoldingChangesLengths(t *testing.T) {
	before := "needle " + strings.Repeat("ẞİﬃ好K", 3000)
	history := historyOf(message(model.RoleTool, result("read", before+"The Needle"+before)))
	got := search(t, history, searchArguments{Query: "the needle"}).Hits[0]
	p, err := run[page](history, ReadName, readArguments{Ref: got.Ref, Offset: got.Offset, Limit: snippetChars})
	if err != nil || p.Content != got.Snippet || !strings.HasPrefix(skipChars(got.Snippet, leadChars), "The Needle") {
		t.Errorf("got %+v, which reads as %q, %v", got, p.Content, err)
	}
}

func TestPagingSkipsAndRepeatsNoHit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var items []Item
		var want, got []string
		for n, batch := range rapid.SliceOf(rapid.SliceOfN(rapid.SampledFrom([]string{"hit", "miss"}), 0, 50)).Draw(t, "batches") {
			item := message(model.RoleTool)
			for b, text := range batch {
				if item.Message.Parts = append(item.Message.Parts, result("t", text)); text == "hit" {
					want = append(want, ResultRef(n, b))
				}
			}
			if len(batch) == 0 {
				item, want = user("hit"), append(want, MessageRef(n))
			}
			items = append(items, item)
		}
		s := searcher{historyOf(items...), rapid.IntRange(1, 20_000).Draw(t, "scanBytes")}
		in := searchArguments{Query: "hit", Limit: rapid.IntRange(1, 30).Draw(t, "limit")}
		for more := true; more; {
			found, err := s.search(context.Background(), &tool.Call{SessionID: session}, in)
			if err != nil || len(found.Hits) > min(in.Limit, maxHits) || found.HasMore && found.NextAfter == in.After {
				t.Fatalf("got %+v, %v", found, err)
			}
			got, in.After, more = append(got, found.refs()...), found.NextAfter, found.HasMore
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestOneCallScansALongSessionButNotAnEndlessOne(t *testing.T) {
	history := historyOf(append(slices.Repeat([]Item{user(strings.Repeat("hay ", 1000))}, 2500), user("needle"))...)
	if got := search(t, history, searchArguments{Query: "needle"}); len(got.Hits) != 1 || got.HasMore {
		t.Errorf("in 10 MB: got %+v", got)
	}
	if got := search(t, history, searchArguments{Query: "hay"}); len(got.Hits) != 10 || got.NextAfter != 10 || !got.HasMore {
		t.Errorf("by default: got %v, next %d", got.refs(), got.NextAfter)
	}
	bounded, in, call := searcher{history, 1 << 20}, searchArguments{Query: "needle"}, &tool.Call{SessionID: session}
	if got, err := bounded.search(t.Context(), call, in); err != nil || len(got.Hits) != 0 || !got.HasMore {
		t.Errorf("past the bound: got %+v, %v", got, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := bounded.search(ctx, call, in); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled: got %v", err)
	}
}
