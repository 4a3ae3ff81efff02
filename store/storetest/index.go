package storetest

import (
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

var indexChecks = []check{
	{"CommitWritesItems", ofIndexer(commitWritesItems)},
	{"RefusedCommitWritesNoItem", ofIndexer(refusedCommitWritesNoItem)},
	{"BackgroundIsKept", ofIndexer(backgroundIsKept)},
	{"BackgroundIsRunning", ofIndexer(backgroundIsRunning)},
}

func ofIndexer(run func(*fixture)) func(*fixture) {
	return func(f *fixture) {
		if _, ok := f.store.(journal.Indexer); !ok {
			f.Skip("the store is not a journal.Indexer")
		}
		run(f)
	}
}

func owned(id journal.ID, key string, value []byte, due time.Time) journal.Item {
	return journal.Item{Agent: id.Agent, Space: space, Key: key, Owner: id.Session, Value: value, Due: due}
}

func commitWritesItems(f *fixture) {
	id, never := f.create(idle(odd)), time.Time{}
	w := f.acquire(id)
	write := func(items ...journal.Item) {
		expect.NoError(f, w.Append(f.ctx, journal.Commit{Status: journal.Status{Phase: journal.Idle}, Items: items}))
	}
	stored := func() []journal.Item {
		items := f.items(journal.ItemQuery{})
		for i := range items {
			items[i].Version = 0
		}
		return items
	}
	old := f.put(journal.Item{Key: "old", Due: epoch})
	first := []journal.Item{owned(id, "", []byte{}, never), owned(id, odd, []byte(odd), epoch), owned(id, "old", []byte("new"), never)}
	write(first...)
	same(f, "added and replaced", stored(), first...)
	same(f, "due", f.keys(journal.ItemQuery{DueBy: epoch}), odd)
	_, err := f.peer.PutItem(f.ctx, old)
	f.fails("PutItem of a version that a commit replaced", err, journal.ErrStale)

	write(owned(id, odd, nil, never), owned(id, "absent", nil, never))
	same(f, "after a deletion", stored(), first[0], first[2])
	expect.NoError(f, f.peer.Delete(f.ctx, id, false))
	same(f, "after the session's deletion", stored())
}

func refusedCommitWritesNoItem(f *fixture) {
	id := f.create(idle("s"))
	kept := f.put(journal.Item{Key: "kept"})
	items := []journal.Item{owned(id, "kept", nil, epoch), owned(id, "new", []byte("x"), epoch)}
	f.submit(id, "", "unread")
	w := f.acquire(id)
	f.fails("with unread input", w.Append(f.ctx, journal.Commit{Settle: true, Items: items}), journal.ErrUnread)
	f.fails("with a gap", w.Append(f.ctx, journal.Commit{Records: []journal.Record{record(2)}, Items: items}), journal.ErrFenced)
	same(f, "items", f.items(journal.ItemQuery{}), kept)
}

func backgroundIsKept(f *fixture) {
	head := idle("s")
	head.Background, head.BackgroundAt = 2, epoch
	f.create(head)
	w := f.acquire(head.ID)
	check := func(what string, unfinished ...journal.Head) {
		equal(f, what, f.head(head.ID), head)
		listed, _, err := f.peer.List(f.ctx, journal.Query{Agent: agent, Unfinished: true, Limit: 9})
		expect.NoError(f, err)
		for i := range listed {
			listed[i] = normal(listed[i])
		}
		same(f, what+", listed", listed, unfinished...)
	}
	set := func(count int, at time.Time) {
		head.Background, head.BackgroundAt = count, at
		expect.NoError(f, w.Append(f.ctx, journal.Commit{Status: head.Status}))
	}
	check("created", head)
	set(0, time.Time{})
	check("finished")
	set(1, time.Time{})
	check("without a time", head)
	set(1, epoch.Add(time.Hour))
	check("with a time", head)
}

func backgroundIsRunning(f *fixture) {
	parent, child := f.create(idle("parent")), idle("child")
	child.Parent = parent
	f.apply(f.create(child), journal.Commit{Status: journal.Status{Phase: journal.Idle, Background: 1}})
	f.fails("archiving", f.peer.SetArchived(f.ctx, child.ID, true), journal.ErrRunning)
	f.fails("deleting", f.peer.Delete(f.ctx, child.ID, false), journal.ErrRunning)
	f.fails("deleting its parent", f.peer.Delete(f.ctx, parent, false), journal.ErrRunning)

	f.apply(child.ID, commit(journal.Idle))
	expect.NoError(f, f.peer.SetArchived(f.ctx, child.ID, true))
	expect.NoError(f, f.peer.Delete(f.ctx, parent, false))
}
