// Package indextest is the suite and the benchmark that every memory index passes.
package indextest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/toolkit/memory"
)

// Run tests an empty index.
func Run(t *testing.T, index memory.Index) {
	for name, test := range map[string]func(fixture){
		"Lifecycle": lifecycle, "WordForms": wordForms, "Chinese": chinese, "Ranking": ranking, "CommonWords": commonWords,
		"AnyText": anyText, "SpacesStayApart": spacesStayApart, "Erase": erase, "Concurrent": concurrent,
	} {
		t.Run(name, func(t *testing.T) { test(fixture{t, index, memory.Space{Agent: "agent", Namespace: name}}) })
	}
}

type fixture struct {
	*testing.T
	index memory.Index
	space memory.Space
}

func (f fixture) in(agent, namespace string) fixture {
	f.space = memory.Space{Agent: agent, Namespace: namespace}
	return f
}

// add takes ids and texts in turn.
func (f fixture) add(pairs ...string) {
	f.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		expect.NoError(f, f.index.Add(f.Context(), f.space, pair[0], pair[1]))
	}
}

func (f fixture) find(query memory.Query) []memory.Item {
	f.Helper()
	items, err := f.index.Find(f.Context(), f.space, query)
	expect.NoError(f, err)
	return items
}

// want checks the ids that a query finds, in order.
func (f fixture) want(query memory.Query, want ...string) {
	f.Helper()
	var got []string
	for _, item := range f.find(query) {
		got = append(got, item.ID)
	}
	if !slices.Equal(got, want) {
		f.Errorf("%+v in %v: got %q, want %q", query, f.space, got, want)
	}
}

func (f fixture) wantSearch(text string, want ...string) {
	f.Helper()
	f.want(memory.Query{Text: text}, want...)
}

func (f fixture) wantMissing(id string) {
	f.Helper()
	f.want(memory.Query{ID: id})
	for _, err := range []error{f.index.Update(f.Context(), f.space, id, "new"), f.index.Forget(f.Context(), f.space, id)} {
		if !errors.Is(err, memory.ErrNotFound) {
			f.Errorf("changing %q in %v: got %v, want ErrNotFound", id, f.space, err)
		}
	}
}

func lifecycle(f fixture) {
	f.add("a", "The cat is grey", "b", "The dog is brown", "a", "A repeat adds nothing")
	f.want(memory.Query{}, "b", "a")
	f.want(memory.Query{Limit: 1}, "b")
	f.wantSearch("repeat")
	before := f.find(memory.Query{ID: "a"})[0]

	expect.NoError(f, f.index.Update(f.Context(), f.space, "a", "The cat is black"))
	after := f.find(memory.Query{ID: "a"})[0]
	if before.Text != "The cat is grey" || after.Text != "The cat is black" || !after.CreatedAt.Equal(before.CreatedAt) || !after.UpdatedAt.After(before.UpdatedAt) {
		f.Errorf("an update turned %+v into %+v", before, after)
	}
	f.want(memory.Query{}, "a", "b")
	f.wantSearch("grey")
	f.wantSearch("black", "a")

	expect.NoError(f, f.index.Forget(f.Context(), f.space, "a"))
	f.wantSearch("black")
	f.wantMissing("a")
	f.want(memory.Query{}, "b")
}

func wordForms(f fixture) {
	f.add("deploy", "We deployed the services on Fridays", "run", "She runs two libraries", "cafe", "Zoë's CAFÉ uses api_key ＧＯ１２６")
	for query, id := range map[string]string{
		"deploying": "deploy", "deployment": "deploy", "When is the service out?": "deploy", "friday": "deploy",
		"running": "run", "library": "run", "she": "run", "cafe": "cafe", "zoe": "cafe", "API key": "cafe", "go126": "cafe",
	} {
		f.wantSearch(query, id)
	}
}

func chinese(f fixture) {
	f.add("city", "用户住在北京，喜欢喝茶", "cat", "他的猫叫小白", "db", "项目用PostgreSQL数据库", "tokyo", "東京タワーに行った")
	for query, id := range map[string]string{
		"北京": "city", "茶": "city", "猫": "cat", "数据": "db", "数据库": "db", "postgresql": "db",
		"用户住在哪里？": "city", "我的猫呢": "cat", "那只猫多大": "cat", "タワー": "tokyo",
	} {
		f.wantSearch(query, id)
	}
	f.wantSearch("南京")
	f.wantSearch("京喜") // across a comma
}

func ranking(f fixture) {
	f.add("both", "invoice for the zebra", "rare", "a zebra was seen",
		"long", "zebra "+strings.Repeat("among much else ", 20), "1", "invoice one", "2", "invoice two", "3", "invoice six", "4", "invoice ten")
	f.want(memory.Query{Text: "zebra invoices", Limit: 3}, "both", "rare", "4")
	f.wantSearch("zebra", "rare", "both", "long")
}

// commonWords has more matches of two words than a search reads of either.
func commonWords(f fixture) {
	const each = 550
	f.add("oldest", "alpha beta")
	for i := range each {
		f.add("a"+strconv.Itoa(i), "alpha note", "b"+strconv.Itoa(i), "beta note")
	}
	f.add("rare", "gamma", "newest", "alpha beta")
	f.want(memory.Query{Text: "alpha beta gamma", Limit: 3}, "rare", "newest", "oldest")
	f.want(memory.Query{Text: "alpha beta", Limit: 2}, "newest", "oldest")
	f.want(memory.Query{Text: "alpha", Limit: 2}, "newest", "a"+strconv.Itoa(each-1))
	if got := len(f.find(memory.Query{Text: "note", Limit: 5000})); got != 2*each {
		f.Errorf("a search with a high limit found %d of %d", got, 2*each)
	}
}

func anyText(f fixture) {
	f.add("needle", "needle")
	others := f.in("agent", "odd \x00\xff ' \" space")
	for i, text := range []string{
		`"`, `'`, `\`, `*`, `(`, `a:b`, `x AND`, `NOT`, `NEAR(`, `& | ! <->`, `:*`, `^-`, `%_`, `'); --`, "\x00", "\xff\xfe", "\u0301", "🙂", " ",
		strings.Repeat("long", 2000), strings.Repeat("字词", 2000),
	} {
		f.wantSearch(text)
		f.wantSearch("needle "+text, "needle")
		f.wantMissing(text[:min(len(text), 100)])
		others.add(strconv.Itoa(i), text+" haystack")
		others.want(memory.Query{Limit: 1}, strconv.Itoa(i))
	}
}

func spacesStayApart(f fixture) {
	spaces := []fixture{f.in("a", "b"), f.in("a", "c"), f.in("z", "b"), f.in("ab", ""), f.in("", "ab")}
	for i, space := range spaces {
		space.wantMissing("0")
		space.add(strconv.Itoa(i), "shared 秘密", "same", "own"+strconv.Itoa(i))
	}
	for i, space := range spaces {
		id := strconv.Itoa(i)
		space.wantSearch("shared", id)
		space.wantSearch("秘密", id)
		space.wantSearch("own"+id, "same")
		space.want(memory.Query{}, "same", id)
	}
}

func erase(f fixture) {
	others := []fixture{f.in("agent", "kept"), f.in("other", f.space.Namespace)}
	for _, space := range append(others, f) {
		space.add("a", "private matter")
	}
	expect.NoError(f, f.index.Erase(f.Context(), f.space))
	f.want(memory.Query{})
	f.wantSearch("private")
	for i, space := range append(others, f) {
		if count, err := f.index.Erasures(f.Context(), space.space); err != nil || count != i/len(others) {
			f.Errorf("%v has %d erasures, %v", space.space, count, err)
		}
		space.add("a", "private again")
		space.wantSearch("private", "a")
	}
	others[0].wantSearch("matter", "a")
	others[1].wantSearch("matter", "a")
}

func concurrent(f fixture) {
	const items = 20
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for i := range items {
				id := strconv.Itoa(i)
				addErr := f.index.Add(f.Context(), f.space, id, "draft")
				updateErr := f.index.Update(f.Context(), f.space, id, fmt.Sprint("final ", i))
				_, findErr := f.index.Find(f.Context(), f.space, memory.Query{Text: "final"})
				if err := errors.Join(addErr, updateErr, findErr); err != nil {
					f.Error(err)
				}
			}
		})
	}
	workers.Wait()
	f.wantSearch("draft")
	if got := len(f.find(memory.Query{Text: "final", Limit: 100})); got != items {
		f.Errorf("found %d items, want %d", got, items)
	}
}
