package storetest

import (
	"bytes"
	"errors"
	"iter"
	"math"
	"slices"
	"strconv"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

var bulkChecks = []check{
	{"Sizes", checkSizes},
	{"CreatePaged", checkCreatePaged},
	{"LargeRecords", checkLargeRecords},
}

func checkLargeRecords(f *fixture) {
	var want []journal.Record
	sizes := []int{1<<20 + 1, 7, 2 << 20, 2<<20 + 2, 0, 1<<20 + 3}
	for i, size := range sizes {
		want = append(want, journal.Record{Seq: int64(i + 1), Data: noise(size), Keys: []string{strconv.Itoa(i + 1)}})
	}
	id := f.create(idle("s"), want[:3]...)
	f.submit(id, "", "unread")
	w := f.acquire(id)
	refused := journal.Commit{Records: []journal.Record{{Seq: 4, Data: noise(1<<20 + 4)}}, Settle: true}
	f.fails("a commit that is refused", w.Append(f.ctx, refused), journal.ErrUnread)
	expect.NoError(f, w.Append(f.ctx, commit(journal.Idle, want[3:]...)))

	equal(f, "records intact", slices.EqualFunc(f.read(id, 0, 9), want, func(a, b journal.Record) bool { return bytes.Equal(a.Data, b.Data) }), true)
	same(f, "keys", []int64{f.find(id, "3"), f.find(id, "6")}, 3, 6)
	if sizer, ok := f.peer.(journal.Sizer); ok {
		same(f, "sizes", expect.Value(sizer.Sizes(f.ctx, id, 0, 9))(f), sizes...)
	}
}

func checkSizes(f *fixture) {
	sizer, ok := f.peer.(journal.Sizer)
	if !ok {
		f.Skip("the store is not a journal.Sizer")
	}
	id := f.create(idle("s"), journal.Record{Seq: 1, Data: []byte(odd)}, journal.Record{Seq: 2}, journal.Record{Seq: 3, Data: make([]byte, 1<<20)})
	f.create(idle("next"), record(1))
	sizes := func(after int64, limit int) []int { return expect.Value(sizer.Sizes(f.ctx, id, after, limit))(f) }
	same(f, "all", sizes(-1, math.MaxInt), len(odd), 0, 1<<20)
	same(f, "a page", sizes(1, 1), 0)
	same(f, "past the end", sizes(math.MaxInt64, 5))
}

func checkCreatePaged(f *fixture) {
	creator, ok := f.store.(journal.PagedCreator)
	if !ok {
		f.Skip("the store is not a journal.PagedCreator")
	}
	pages := func(failure error) iter.Seq2[[]journal.Record, error] {
		return func(yield func([]journal.Record, error) bool) {
			_ = yield([]journal.Record{record(1, "a"), record(2, "b")}, nil) && yield([]journal.Record{record(3, "a")}, failure)
		}
	}
	id, unreadable := named("s"), errors.New("the page cannot be read")
	f.fails("a page that fails", creator.CreatePaged(f.ctx, idle("s"), pages(unreadable)), unreadable)
	equal(f, "exists after a failure", f.exists(id), false)

	expect.NoError(f, creator.CreatePaged(f.ctx, idle("s"), pages(nil)))
	f.fails("a second time", creator.CreatePaged(f.ctx, idle("s"), pages(nil)), journal.ErrExists)
	f.apply(id, commit(journal.Idle, record(4)))
	same(f, "records", f.read(id, 0, 9), record(1), record(2), record(3), record(4))
	same(f, "keys", []int64{f.find(id, "a"), f.find(id, "b")}, 3, 2)
}
