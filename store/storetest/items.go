package storetest

import (
	"fmt"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

var itemChecks = []check{
	{"ItemVersions", itemVersions},
	{"ItemHasOneWinner", itemHasOneWinner},
	{"ItemQueries", itemQueries},
	{"ItemChangesOwner", itemChangesOwner},
	{"ItemRacesItsOwnersDeletion", itemRacesDeletion},
}

const space = "space"

// put stores an item in the usual agent and space, and returns it as stored.
func (f *fixture) put(item journal.Item) journal.Item {
	f.Helper()
	item.Agent, item.Space = agent, space
	if item.Value == nil {
		item.Value = []byte("value")
	}
	version := expect.Value(f.store.PutItem(f.ctx, item))(f)
	if version <= item.Version {
		f.Errorf("version went from %d to %d", item.Version, version)
	}
	item.Version = version
	return item
}

func (f *fixture) items(query journal.ItemQuery) []journal.Item {
	f.Helper()
	query.Agent, query.Space = agent, space
	items := expect.Value(f.peer.Items(f.ctx, query))(f)
	for i := range items {
		items[i].Due = items[i].Due.UTC()
	}
	return items
}

func (f *fixture) keys(query journal.ItemQuery) (keys []string) {
	f.Helper()
	for _, item := range f.items(query) {
		keys = append(keys, item.Key)
	}
	return keys
}

func itemVersions(f *fixture) {
	stale := func(what string, item journal.Item, version int64, value []byte) {
		item.Version, item.Value = version, value
		_, err := f.peer.PutItem(f.ctx, item)
		f.fails(what, err, journal.ErrStale)
	}
	first := f.put(journal.Item{Key: odd, Owner: f.create(idle(odd)).Session, Value: []byte(odd), Due: epoch})
	same(f, "first", f.items(journal.ItemQuery{Key: odd}), first)
	second := f.put(journal.Item{Key: odd, Value: []byte{}, Version: first.Version})
	stale("creating again", first, 0, []byte("x"))
	stale("updating an old version", first, first.Version, []byte("x"))
	stale("deleting an old version", first, first.Version, nil)
	stale("deleting version 0", first, 0, nil)
	same(f, "second, with an empty value", f.items(journal.ItemQuery{}), second)

	second.Value = nil
	for _, version := range []int64{second.Version, 0} {
		second.Version = version
		version := expect.Value(f.store.PutItem(f.ctx, second))(f)
		equal(f, "version of a deleted item", version, 0)
	}
	same(f, "after deletion", f.items(journal.ItemQuery{}))
	stale("updating a deleted item", first, first.Version, []byte("x"))
	f.put(journal.Item{Key: odd})
	stale("updating a namesake", first, first.Version, []byte("x"))
}

func itemHasOneWinner(f *fixture) {
	item := journal.Item{Agent: agent, Space: space, Key: "key", Value: []byte("x")}
	for range 2 {
		f.oneWins(race(8, func(i int) error {
			_, err := f.either(i).PutItem(f.ctx, item)
			return err
		}), journal.ErrStale)
		item = f.items(journal.ItemQuery{})[0]
	}
}

func itemQueries(f *fixture) {
	all := []string{"", "B", "a", "a\x00", "a%", "ab", "a\xff", "a\xff\xff", "b", "é", "\xff"}
	due := map[string]time.Time{"b": epoch.Add(-time.Hour), "a": epoch, "ab": epoch.Add(time.Microsecond)}
	for i := range all {
		key := all[i*7%len(all)]
		f.put(journal.Item{Key: key, Due: due[key]})
	}
	for _, other := range []journal.Item{{Agent: "other", Space: space}, {Agent: agent, Space: odd}} {
		other.Key, other.Value, other.Due = "a", []byte("x"), epoch
		expect.Value(f.store.PutItem(f.ctx, other))(f)
	}
	for query, want := range map[journal.ItemQuery][]string{
		{}:                                  all,
		{Limit: 2}:                          all[:2],
		{Key: "a"}:                          {"a"},
		{Key: "c"}:                          nil,
		{Key: "b", Prefix: "a"}:             nil,
		{Key: "a", After: "a"}:              nil,
		{Prefix: "a"}:                       all[2:8],
		{Prefix: "a%"}:                      {"a%"},
		{Prefix: "a\xff"}:                   all[6:8],
		{Prefix: "\xff"}:                    {"\xff"},
		{After: "a"}:                        all[3:],
		{Prefix: "a", After: "a%"}:          all[5:8],
		{Prefix: "b", After: "a"}:           {"b"},
		{DueBy: epoch}:                      {"a", "b"},
		{DueBy: epoch, Limit: 1}:            {"a"},
		{DueBy: epoch, After: "a"}:          {"b"},
		{DueBy: due["ab"], Prefix: "a"}:     {"a", "ab"},
		{DueBy: due["b"].AddDate(-1, 0, 0)}: nil,
	} {
		same(f, fmt.Sprintf("%+v", query), f.keys(query), want...)
	}
}

func itemChangesOwner(f *fixture) {
	from, to := f.create(idle("from")), f.create(idle("to"))
	item := f.put(journal.Item{Key: "key", Owner: from.Session})
	item.Owner = to.Session
	f.put(item)
	expect.NoError(f, f.store.Delete(f.ctx, from, false))
	same(f, "after its old owner's deletion", f.keys(journal.ItemQuery{}), "key")
	expect.NoError(f, f.store.Delete(f.ctx, to, false))
	same(f, "after its owner's deletion", f.keys(journal.ItemQuery{}))
}

func itemRacesDeletion(f *fixture) {
	for round := range 8 {
		id := f.create(idle("s"))
		errs := race(2, func(i int) error {
			if i == round%2 {
				return f.peer.Delete(f.ctx, id, false)
			}
			_, err := f.store.PutItem(f.ctx, journal.Item{Agent: agent, Space: space, Key: "key", Owner: "s", Value: []byte("x")})
			return err
		})
		expect.NoError(f, errs[round%2])
		if err := errs[1-round%2]; err != nil {
			f.fails("PutItem", err, journal.ErrNotFound)
		}
		same(f, "items", f.keys(journal.ItemQuery{}))
	}
}
