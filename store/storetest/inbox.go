package storetest

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

var inboxChecks = []check{
	{"SubmitAndConsume", submitAndConsume},
	{"SubmitDeduplicates", submitDeduplicates},
	{"AdmitSeesTheSession", admitSeesTheSession},
	{"AdmitMayPanic", admitMayPanic},
	{"AdmitIsSerial", admitIsSerial},
	{"KeyIsAdmittedOnce", keyIsAdmittedOnce},
	{"SettleMissesNoEntry", settleMissesNoEntry},
	{"TailLeavesOutWhatWasRead", tailLeavesOutWhatWasRead},
}

func entry(n int64, key, data string) journal.Entry {
	return journal.Entry{N: n, Key: key, Data: []byte(data)}
}

func submitAndConsume(f *fixture) {
	id, other := f.create(idle("s")), f.create(idle("other"))
	f.submit(other, "", "x")
	w := f.acquire(id)
	equal(f, "receipt", f.submit(id, odd, odd), journal.Receipt{Entry: entry(1, odd, odd)})
	f.submit(id, "", "two")
	f.submit(id, "", "three")

	c := commit(journal.Active)
	c.Consume = []int64{2, 2, 0, -1, 9, 1<<32 + 1}
	expect.NoError(f, w.Append(f.ctx, c))
	head, entries, err := f.peer.Inbox(f.ctx, id)
	expect.NoError(f, err)
	equal(f, "head", normal(head), f.head(id))
	equal(f, "last entry", head.Inbox, 3)
	same(f, "entries", entries, entry(1, odd, odd), entry(3, "", "three"))

	// Settling needs entries to have been seen, not consumed.
	c.Consume, c.Settle, c.Seen = []int64{3}, true, 3
	expect.NoError(f, w.Append(f.ctx, c))
	equal(f, "number after a consumed one", f.submit(id, "", "").Entry.N, 4)
	same(f, "inbox", f.unread(id), 1, 4)
	same(f, "entries returned earlier", entries, entry(1, odd, odd), entry(3, "", "three"))
	same(f, "other inbox", f.unread(other), 1)
}

func submitDeduplicates(f *fixture) {
	id := f.create(idle("s"))
	again := func() journal.Receipt {
		receipt, err := f.peer.Submit(f.ctx, id, "key", func(journal.Head, []journal.Entry) ([]byte, error) {
			return nil, errors.New("a duplicate was put to admit")
		})
		expect.NoError(f, err)
		return receipt
	}
	f.submit(id, "key", "first")
	f.submit(id, "dropped", "second")
	equal(f, "duplicate of an entry", again(), journal.Receipt{Entry: entry(1, "key", "first"), Duplicate: true})

	c := commit(journal.Idle, record(1), record(2, "key"))
	c.Consume = []int64{1, 2}
	f.apply(id, c)
	equal(f, "duplicate of a record", again(), journal.Receipt{Seq: 2, Duplicate: true})
	equal(f, "key that no record kept", f.submit(id, "dropped", "x"), journal.Receipt{Entry: entry(3, "dropped", "x")})
	equal(f, "key in another session", f.submit(f.create(idle("other")), "key", "x").Duplicate, false)
}

func admitSeesTheSession(f *fixture) {
	id := f.create(idle("s"))
	f.apply(id, commit(journal.Waiting, record(1)))
	f.submit(id, "key", "first")
	before, refused := f.head(id), errors.New("refused")
	_, err := f.peer.Submit(f.ctx, id, "", func(head journal.Head, entries []journal.Entry) ([]byte, error) {
		equal(f, "head", normal(head), before)
		same(f, "entries", entries, entry(1, "key", "first"))
		return []byte("ignored"), refused
	})
	f.fails("Submit", err, refused)
	equal(f, "error", fmt.Sprint(err), "refused")
	equal(f, "head afterwards", f.head(id), before)
}

func admitMayPanic(f *fixture) {
	id := f.create(idle("s"))
	func() {
		defer func() { equal(f, "panic", fmt.Sprint(recover()), "bug") }()
		_, _ = f.store.Submit(f.ctx, id, "", func(journal.Head, []journal.Entry) ([]byte, error) { panic("bug") })
	}()
	equal(f, "next entry", f.submit(id, "", "x").Entry.N, 1)
}

func admitIsSerial(f *fixture) {
	const senders = 16
	id := f.create(idle("s"))
	expect.NoError(f, errors.Join(race(senders, func(i int) error {
		_, err := f.either(i).Submit(f.ctx, id, "", func(head journal.Head, entries []journal.Entry) ([]byte, error) {
			return fmt.Append(nil, head.Inbox, len(entries)), nil
		})
		return err
	})...))
	var want []journal.Entry
	for n := range int64(senders) {
		want = append(want, entry(n+1, "", fmt.Sprint(n, n)))
	}
	_, entries, err := f.peer.Inbox(f.ctx, id)
	expect.NoError(f, err)
	same(f, "entries", entries, want...)
}

// A key is known at every moment while it moves from an entry to a record.
func keyIsAdmittedOnce(f *fixture) {
	id := f.create(idle("s"))
	w := f.acquire(id)
	for n := int64(1); n <= 8; n++ {
		key := fmt.Sprint("key ", n)
		var ended atomic.Bool
		var writing sync.Mutex
		f.oneWins(race(4, func(i int) error {
			defer ended.Store(true)
			for {
				receipt, err := f.either(i).Submit(f.ctx, id, key, admitting("x"))
				switch {
				case err != nil:
					return err
				case !receipt.Duplicate:
					writing.Lock() // a faulty store admits two
					defer writing.Unlock()
					c := commit(journal.Active, record(n, key))
					c.Consume = []int64{receipt.Entry.N}
					return w.Append(f.ctx, c)
				case receipt.Seq != 0 || ended.Load():
					return journal.ErrExists
				}
			}
		}), journal.ErrExists)
	}
	equal(f, "entries", f.head(id).Inbox, 8)
}

// Either the sender sees that the run has ended, or the writer sees the entry.
func settleMissesNoEntry(f *fixture) {
	id := f.create(idle("s"))
	w := f.acquire(id)
	for n := range int64(20) {
		start := commit(journal.Active)
		start.Consume = []int64{n}
		expect.NoError(f, w.Append(f.ctx, start))
		var found journal.Phase
		var settled error
		expect.NoError(f, errors.Join(race(3, func(i int) error {
			switch (int64(i) + n) % 3 {
			case 0:
				settled = w.Append(f.ctx, journal.Commit{Status: journal.Status{Phase: journal.Idle}, Settle: true, Seen: n})
				return nil
			case 1:
				head, entries, err := f.peer.Inbox(f.ctx, id)
				equal(f, "entries beside a head of the same moment", int64(len(entries)), head.Inbox-n)
				return err
			}
			_, err := f.either(int(n)).Submit(f.ctx, id, "", func(head journal.Head, _ []journal.Entry) ([]byte, error) {
				found = head.Phase
				return []byte("x"), nil
			})
			return err
		})...))
		if found == journal.Idle {
			expect.NoError(f, settled)
		} else {
			f.fails("settling after a sender saw the run active", settled, journal.ErrUnread)
		}
	}
}

func tailLeavesOutWhatWasRead(f *fixture) {
	tailer, ok := f.peer.(journal.InboxTailer)
	if !ok {
		f.Skip("the store is not an InboxTailer")
	}
	id := f.create(idle("s"))
	// check compares what a read and a submit see from a mark, and returns the next mark.
	check := func(mark journal.Mark, earlier []int64, entries ...journal.Entry) journal.Mark {
		f.Helper()
		_, read, err := tailer.InboxAfter(f.ctx, id, mark)
		expect.NoError(f, err)
		var admitted journal.Tail
		refused := errors.New("refused")
		_, err = tailer.SubmitAfter(f.ctx, id, mark, "", func(_ journal.Head, tail journal.Tail) ([]byte, error) {
			admitted = tail
			return nil, refused
		})
		f.fails("SubmitAfter", err, refused)
		for _, tail := range []journal.Tail{read, admitted} {
			same(f, "earlier entries", tail.Earlier, earlier...)
			same(f, "later entries", tail.Entries, entries...)
		}
		equal(f, "next mark", admitted.Next, read.Next)
		return read.Next
	}
	consume := func(numbers ...int64) {
		f.apply(id, journal.Commit{Status: journal.Status{Phase: journal.Idle}, Consume: numbers})
	}
	f.submit(id, "", "a")
	f.submit(id, "", "b")
	f.submit(id, "", "c")
	mark := check(journal.Mark{}, nil, entry(1, "", "a"), entry(2, "", "b"), entry(3, "", "c"))
	check(mark, []int64{1, 2, 3})
	for _, duplicate := range []bool{false, true} {
		receipt := expect.Value(tailer.SubmitAfter(f.ctx, id, mark, "k", func(journal.Head, journal.Tail) ([]byte, error) { return []byte("d"), nil }))(f)
		equal(f, "receipt", receipt, journal.Receipt{Entry: entry(4, "k", "d"), Duplicate: duplicate})
	}
	consume(1)
	check(mark, []int64{2, 3}, entry(4, "k", "d"))
	consume(3)
	check(mark, []int64{2}, entry(4, "k", "d"))
	consume(4)
	check(mark, []int64{2})
	consume(2)
	check(mark, nil)

	expect.NoError(f, f.store.Delete(f.ctx, id, false))
	f.submit(f.create(idle("s")), "", "new")
	check(mark, nil, entry(1, "", "new"))
}
