package storetest

import (
	"errors"
	"iter"
	"math"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

var bulkChecks = []check{
	{"Sizes", checkSizes},
	{"CreatePaged", checkCreatePaged},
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
