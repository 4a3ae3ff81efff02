package storetest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

var sessionChecks = []check{
	{"CreateKeepsTheHead", createKeepsTheHead},
	{"CreateHasOneWinner", createHasOneWinner},
	{"AgentsAndIdsAreDistinct", agentsAndIDsAreDistinct},
	{"MissingSession", missingSession},
	{"CancelledContextChangesNothing", cancelledContext},
	{"Archive", archive},
	{"RunningBlocksArchiveAndDelete", runningBlocks},
	{"DeleteErasesTheFamily", deleteErasesTheFamily},
	{"DeleteArchivedOnly", deleteArchivedOnly},
	{"CleanerDeletesEachInTurn", cleanerDeletesEach},
	{"DeleteEndsOnARingOfParents", deleteRing},
	{"ArchiveOrDeleteRacesSubmit", closingRacesSubmit},
}

func createKeepsTheHead(f *fixture) {
	want := journal.Head{
		ID: named("s"), Parent: journal.ID{Agent: "other", Session: "absent"},
		Meta: map[string]string{"user": "ada", odd: odd, "empty": ""}, CreatedAt: epoch, Archived: true,
		Status: journal.Status{
			Phase: journal.Waiting, Run: "r1", Title: odd,
			UpdatedAt: epoch.Add(time.Microsecond), WakeAt: epoch.AddDate(500, 0, 0),
		},
		Seq: 99, Inbox: 99,
	}
	id := f.create(want, record(1, "first"), record(2))
	want.Seq, want.Inbox = 2, 0
	equal(f, "head", f.head(id), want)
	same(f, "records", f.read(id, 0, 10), record(1), record(2))
	equal(f, "key", f.find(id, "first"), 1)

	f.fails("second Create", f.peer.Create(f.ctx, idle("s"), []journal.Record{record(1, "late")}), journal.ErrExists)
	equal(f, "head after a second Create", f.head(id), want)
	equal(f, "key of a second Create", f.find(id, "late"), 0)

	bare := journal.Head{ID: named("bare")}
	equal(f, "head with zero fields", f.head(f.create(bare)), bare)
}

func createHasOneWinner(f *fixture) {
	f.oneWins(race(8, func(i int) error {
		return f.either(i).Create(f.ctx, idle("s"), []journal.Record{record(1)})
	}), journal.ErrExists)
	same(f, "records", f.read(named("s"), 0, 10), record(1))
}

func agentsAndIDsAreDistinct(f *fixture) {
	ids := []journal.ID{
		{Agent: "a", Session: "s"}, {Agent: "b", Session: "s"}, {Agent: "a", Session: "S"}, {Agent: "a", Session: "s "},
		{Agent: "a/b", Session: "c"}, {Agent: "a", Session: "b/c"}, {Agent: "", Session: "s"},
		{Agent: odd, Session: odd}, {Agent: "a", Session: `"s"`}, {Agent: "a", Session: "007"}, {Agent: "a", Session: "7"},
	}
	for i, id := range ids {
		f.create(journal.Head{ID: id}, journal.Record{Seq: 1, Data: []byte{byte(i)}})
		f.acquire(id)
	}
	for i, id := range ids {
		equal(f, "id", f.head(id).ID, id)
		same(f, "records", f.read(id, 0, 10), journal.Record{Seq: 1, Data: []byte{byte(i)}})
	}
	same(f, "sessions of b", f.list(journal.Query{Agent: "b"}), "s")
}

// everyMethod calls each method that names a session, and returns the errors.
func (f *fixture) everyMethod(ctx context.Context, id journal.ID) map[string]error {
	errs := map[string]error{}
	_, errs["Head"] = f.store.Head(ctx, id)
	_, errs["Read"] = f.store.Read(ctx, id, 0, 1)
	_, errs["Find"] = f.store.Find(ctx, id, "key")
	_, errs["Snapshot"] = f.store.Snapshot(ctx, id)
	_, _, errs["Inbox"] = f.store.Inbox(ctx, id)
	_, errs["Acquire"] = f.store.Acquire(ctx, id)
	_, errs["Submit"] = f.store.Submit(ctx, id, "", admitting("x"))
	_, errs["PutItem"] = f.store.PutItem(ctx, journal.Item{Agent: id.Agent, Owner: id.Session, Key: "k", Value: []byte("v")})
	errs["SetArchived"] = f.store.SetArchived(ctx, id, true)
	errs["Delete"] = f.store.Delete(ctx, id, false)
	return errs
}

func missingSession(f *fixture) {
	f.create(idle("s"))
	for _, id := range []journal.ID{named("other"), named(odd), {Agent: "other", Session: "s"}} {
		for method, err := range f.everyMethod(f.ctx, id) {
			f.fails(method, err, journal.ErrNotFound)
		}
	}
}

func cancelledContext(f *fixture) {
	id := f.create(idle("s"))
	ctx, cancel := context.WithCancel(f.ctx)
	cancel()
	for method, err := range f.everyMethod(ctx, id) {
		f.fails(method, err, context.Canceled)
	}
	f.fails("Create", f.store.Create(ctx, idle("new"), nil), context.Canceled)
	f.fails("Append", f.acquire(id).Append(ctx, commit(journal.Active, record(1))), context.Canceled)
	equal(f, "head", f.head(id), idle("s"))
	equal(f, "created", f.exists(named("new")), false)
}

func archive(f *fixture) {
	id := f.create(idle("s"), record(1))
	w := f.acquire(id)
	for range 2 {
		expect.NoError(f, f.peer.SetArchived(f.ctx, id, true))
	}
	equal(f, "archived", f.head(id).Archived, true)
	same(f, "records", f.read(id, 0, 10), record(1))
	_, err := f.store.Submit(f.ctx, id, "", admitting("x"))
	f.fails("Submit", err, journal.ErrArchived)
	f.fails("Append", w.Append(f.ctx, commit(journal.Idle, record(2))), journal.ErrArchived)
	f.fails("Create", f.store.Create(f.ctx, idle("s"), nil), journal.ErrExists)

	expect.NoError(f, f.peer.SetArchived(f.ctx, id, false))
	expect.NoError(f, w.Append(f.ctx, commit(journal.Active, record(2))))
	expect.NoError(f, f.peer.SetArchived(f.ctx, id, false))
	equal(f, "first entry", f.submit(id, "", "x").Entry.N, 1)
}

func runningBlocks(f *fixture) {
	for name, start := range map[string]func(journal.ID){
		"active":  func(id journal.ID) { f.apply(id, commit(journal.Active)) },
		"waiting": func(id journal.ID) { f.apply(id, commit(journal.Waiting)) },
		"unread":  func(id journal.ID) { f.submit(id, "", "x") },
	} {
		parent := f.create(idle(name + " parent"))
		id := f.create(childOf(parent, name))
		start(id)
		f.fails("archiving "+name, f.peer.SetArchived(f.ctx, id, true), journal.ErrRunning)
		f.fails("deleting "+name, f.peer.Delete(f.ctx, id, false), journal.ErrRunning)
		f.fails("deleting the parent of "+name, f.peer.Delete(f.ctx, parent, false), journal.ErrRunning)
		equal(f, "both kept", f.exists(parent) && !f.head(id).Archived, true)

		end := commit(journal.Idle)
		end.Consume = f.unread(id)
		f.apply(id, end)
		expect.NoError(f, f.peer.SetArchived(f.ctx, id, true))
		expect.NoError(f, f.peer.Delete(f.ctx, parent, false))
	}
}

func childOf(parent journal.ID, session string) journal.Head {
	head := idle(session)
	head.Parent = parent
	return head
}

func deleteErasesTheFamily(f *fixture) {
	top := f.create(idle("top"))
	root := f.create(childOf(top, "root"), record(1, "key"))
	sibling := f.create(childOf(top, "sibling"), record(1, "key"))
	foreign := childOf(root, "child")
	foreign.ID.Agent = "helper"
	child := f.create(foreign)
	grandchild := f.create(childOf(child, "grandchild"))
	f.submit(root, "", "x")
	f.apply(root, journal.Commit{Status: journal.Status{Phase: journal.Idle}, Consume: []int64{1}, Snapshot: []byte("old")})
	for _, owner := range []string{"root", "grandchild", "sibling", ""} {
		f.put(journal.Item{Key: "of " + owner, Owner: owner})
	}
	old := f.acquire(root)

	expect.NoError(f, f.peer.Delete(f.ctx, root, false))
	for id, want := range map[journal.ID]bool{top: true, sibling: true, root: false, child: false, grandchild: false} {
		equal(f, id.Session+" exists", f.exists(id), want)
	}
	same(f, "list", f.list(journal.Query{Agent: agent}), "sibling", "top")
	same(f, "items", f.keys(journal.ItemQuery{}), "of ", "of sibling")
	same(f, "sibling's records", f.read(sibling, 0, 10), record(1))
	f.fails("Append after Delete", old.Append(f.ctx, commit(journal.Idle, record(2))), journal.ErrFenced)

	// The id is free again, and nothing of the old session shows through.
	f.create(idle("root"))
	equal(f, "new head", f.head(root), idle("root"))
	same(f, "new records", f.read(root, 0, 10))
	equal(f, "old key", f.find(root, "key"), 0)
	equal(f, "old snapshot", f.checkpoint(root), nil)
	fresh := f.acquire(root)
	f.fails("old writer", old.Append(f.ctx, commit(journal.Idle, record(1))), journal.ErrFenced)
	expect.NoError(f, old.Release())
	expect.NoError(f, fresh.Append(f.ctx, commit(journal.Idle, record(1))))
}

func deleteArchivedOnly(f *fixture) {
	id := f.create(idle("s"))
	child := f.create(childOf(id, "child"))
	f.fails("Delete", f.store.Delete(f.ctx, id, true), journal.ErrNotFound)
	expect.NoError(f, f.store.SetArchived(f.ctx, id, true))
	expect.NoError(f, f.store.Delete(f.ctx, id, true))
	equal(f, "any left", f.exists(id) || f.exists(child), false)
}

func deleteRing(f *fixture) {
	a := f.create(childOf(named("b"), "a"))
	b := f.create(childOf(a, "b"))
	expect.NoError(f, f.store.Delete(f.ctx, a, false))
	equal(f, "any left", f.exists(a) || f.exists(b), false)
}

// An acknowledged entry is never archived or deleted unread.
func closingRacesSubmit(f *fixture) {
	for round := range 12 {
		id := f.create(idle(fmt.Sprint(round)))
		errs := race(2, func(i int) (err error) {
			switch {
			case i == round/2%2:
				_, err = f.store.Submit(f.ctx, id, "", admitting("x"))
			case round%2 == 0:
				err = f.peer.SetArchived(f.ctx, id, true)
			default:
				err = f.peer.Delete(f.ctx, id, false)
			}
			if errors.Is(err, journal.ErrArchived) || errors.Is(err, journal.ErrNotFound) {
				return journal.ErrRunning
			}
			return err
		})
		f.oneWins(errs, journal.ErrRunning)
	}
}

func cleanerDeletesEach(f *fixture) {
	cleaner, ok := f.store.(journal.Cleaner)
	if !ok {
		f.Skip("the store is not a Cleaner")
	}
	first, open, parent, last := f.create(idle("first")), f.create(idle("open")), f.create(idle("parent")), f.create(idle("last"))
	child := idle("child")
	child.Parent = parent
	f.submit(f.create(child), "", "unread")
	for _, id := range []journal.ID{first, parent, last} {
		expect.NoError(f, f.store.SetArchived(f.ctx, id, true))
	}
	ids := []journal.ID{first, open, parent, first, last}
	errs := cleaner.DeleteArchived(f.ctx, ids)
	expect.Equal(f, len(errs), len(ids))
	for i, want := range []error{nil, journal.ErrNotFound, journal.ErrRunning, journal.ErrNotFound, nil} {
		f.fails("deleting "+ids[i].Session, errs[i], want)
	}
	same(f, "sessions that exist", []bool{f.exists(first), f.exists(open), f.exists(parent), f.exists(last)}, false, true, true, false)
}
