package storetest

import (
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

var eraseChecks = []check{
	{"FamilyIsDescribed", familyIsDescribed},
	{"EraseTakesRunningSessions", eraseTakesRunningSessions},
}

func (f *fixture) eraser() journal.Eraser {
	eraser, ok := f.peer.(journal.Eraser)
	if !ok {
		f.Skip("the store is not a journal.Eraser, which is optional")
	}
	return eraser
}

func familyIsDescribed(f *fixture) {
	eraser := f.eraser()
	root := f.create(childOf(f.create(idle("above")), "root"))
	foreign := childOf(root, "root")
	foreign.ID.Agent = "other"
	child := f.create(foreign)
	grandchild := f.create(childOf(child, odd))
	want := map[journal.ID][]journal.Item{
		root:       {{Agent: agent, Space: odd, Key: odd, Owner: "root", Due: epoch}, {Agent: agent, Space: space, Key: "z", Owner: "root"}},
		child:      {{Agent: "other", Space: space, Key: "z", Owner: "root"}},
		grandchild: nil,
	}
	others := []journal.Item{{Agent: agent, Space: space, Key: "nobody's"}, {Agent: agent, Space: space, Key: "parent's", Owner: "above"}}
	for _, item := range append(slices.Concat(slices.Collect(maps.Values(want))...), others...) {
		item.Value = []byte("value")
		expect.Value(f.store.PutItem(f.ctx, item))(f)
	}

	got := map[journal.ID][]journal.Item{}
	for _, member := range expect.Value(eraser.Family(f.ctx, root))(f) {
		equal(f, "head", normal(member.Head), f.head(member.ID))
		var items []journal.Item
		for _, item := range member.Items {
			item.Value, item.Version, item.Due = nil, 0, item.Due.UTC()
			items = append(items, item)
		}
		slices.SortFunc(items, func(a, b journal.Item) int { return strings.Compare(a.Key, b.Key) })
		got[member.ID] = items
	}
	equal(f, "family", got, want)
	_, err := eraser.Family(f.ctx, named("missing"))
	f.fails("Family of a missing session", err, journal.ErrNotFound)
}

func eraseTakesRunningSessions(f *fixture) {
	eraser := f.eraser()
	root, bystander := f.create(idle("root")), f.create(idle("bystander"))
	child := f.create(childOf(root, "child"))
	f.apply(child, commit(journal.Waiting, record(1)))
	w := f.acquire(root)
	expect.NoError(f, w.Append(f.ctx, commit(journal.Active, record(1))))
	for _, id := range []journal.ID{root, child, bystander} {
		f.submit(id, "key", "unread")
		f.put(journal.Item{Key: id.Session, Owner: id.Session})
	}

	expect.NoError(f, eraser.Erase(f.ctx, root))
	expect.NoError(f, eraser.Scrub(f.ctx))
	equal(f, "still there", []bool{f.exists(root), f.exists(child), f.exists(bystander)}, []bool{false, false, true})
	same(f, "items", f.keys(journal.ItemQuery{}), "bystander")
	same(f, "the bystander's inbox", f.unread(bystander), 1)
	f.fails("the writer's next commit", w.Append(f.ctx, commit(journal.Idle, record(2))), journal.ErrFenced)
	f.fails("Erase again", eraser.Erase(f.ctx, root), journal.ErrNotFound)
	same(f, "the inbox of a new session with the id", f.unread(f.create(idle("root"))))
}
