package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

var writerChecks = []check{
	{"ReadRanges", readRanges},
	{"BytesAreOpaque", bytesAreOpaque},
	{"FindGivesTheLast", findGivesTheLast},
	{"StatusAndSnapshot", statusAndCheckpoint},
	{"Lease", lease},
	{"AcquireHasOneWinner", acquireHasOneWinner},
	{"RefusedCommitChangesNothing", refusedCommit},
	{"ConcurrentSessions", concurrentSessions},
	{"CancelledAppendHasASureOutcome", cancelledAppend},
}

func readRanges(f *fixture) {
	id := f.create(idle("s"), record(1))
	f.create(idle("neighbour"), record(1))
	f.apply(id, commit(journal.Idle, record(2), record(3)))
	same(f, "all", f.read(id, 0, math.MaxInt), record(1), record(2), record(3))
	same(f, "middle", f.read(id, 1, 1), record(2))
	same(f, "tail", f.read(id, 2, math.MaxInt), record(3))
	same(f, "before the start", f.read(id, -5, 1), record(1))
	same(f, "at the end", f.read(id, 3, 10))
	same(f, "past the end", f.read(id, math.MaxInt64, 10))
	same(f, "limit 0", f.read(id, 0, 0))
	same(f, "limit -1", f.read(id, 0, -1))
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data) // never fails
	return data
}

func bytesAreOpaque(f *fixture) {
	id, longKey := f.create(idle("s")), string(noise(10_000))
	want := [][]byte{nil, []byte(odd), noise(1 << 20)}
	c := commit(journal.Idle, journal.Record{Seq: 1}, journal.Record{Seq: 2, Data: want[1], Keys: []string{odd}},
		journal.Record{Seq: 3, Data: want[2], Keys: []string{longKey}})
	c.Snapshot = noise(1<<20 + 1)
	f.apply(id, c)
	got := expect.Value(f.peer.Read(f.ctx, id, 0, 10))(f)
	equal(f, "snapshot intact", bytes.Equal(f.checkpoint(id), c.Snapshot), true)
	equal(f, "odd key", f.find(id, odd), 2)
	equal(f, "start of the odd key", f.find(id, "a"), 0)
	equal(f, "long key", f.find(id, longKey), 3)
	// Checked last, to show that later calls reuse no buffer.
	equal(f, "records", len(got), len(want))
	for i, r := range got {
		equal(f, "record intact", bytes.Equal(r.Data, want[i]), true)
	}
}

func findGivesTheLast(f *fixture) {
	id := f.create(idle("s"), record(1, "a", "b"), record(2, "b"))
	f.create(idle("neighbour"), record(1, "d"))
	f.apply(id, commit(journal.Idle, record(3, "a", "c"), record(4, "c", "c")))
	for key, want := range map[string]int64{"a": 3, "b": 2, "c": 4, "d": 0, "A": 0, "": 0} {
		equal(f, "key "+key, f.find(id, key), want)
	}
}

func statusAndCheckpoint(f *fixture) {
	id := f.create(idle("s"))
	equal(f, "first snapshot", f.checkpoint(id), nil)
	status := journal.Status{Phase: journal.Waiting, Run: "r", Title: odd, UpdatedAt: epoch, WakeAt: epoch.Add(time.Microsecond)}
	f.apply(id, journal.Commit{Status: status, Snapshot: []byte("one")})
	equal(f, "status", f.head(id).Status, status)
	f.apply(id, commit(journal.Idle))
	equal(f, "head with its status replaced", f.head(id), idle("s"))
	equal(f, "kept snapshot", string(f.checkpoint(id)), "one")
	f.apply(id, journal.Commit{Snapshot: []byte("two")})
	equal(f, "replaced snapshot", string(f.checkpoint(id)), "two")
}

func lease(f *fixture) {
	id := f.create(idle("s"))
	held := func(when string) {
		for i := range 2 {
			_, err := f.either(i).Acquire(f.ctx, id)
			f.fails("Acquire "+when, err, journal.ErrLeased)
		}
	}
	ctx, cancel := context.WithCancel(f.ctx)
	first, err := f.peer.Acquire(ctx, id)
	cancel()
	expect.NoError(f, err)
	held("after the writer's context ended")
	expect.NoError(f, first.Append(f.ctx, commit(journal.Active, record(1))))
	expect.NoError(f, first.Release())
	f.fails("Append after Release", first.Append(f.ctx, commit(journal.Idle, record(2))), journal.ErrFenced)

	second := expect.Value(f.peer.Acquire(f.ctx, id))(f)
	expect.NoError(f, first.Release())
	held("after an old writer's second Release")
	f.fails("Append by an old writer", first.Append(f.ctx, commit(journal.Idle)), journal.ErrFenced)
	expect.NoError(f, second.Append(f.ctx, commit(journal.Idle, record(2))))
	expect.NoError(f, second.Release())
	f.apply(id, commit(journal.Idle, record(3)))
}

func acquireHasOneWinner(f *fixture) {
	id := f.create(idle("s"))
	f.oneWins(race(8, func(i int) error {
		_, err := f.either(i).Acquire(f.ctx, id)
		return err
	}), journal.ErrLeased)
}

func refusedCommit(f *fixture) {
	id := f.create(idle("s"), record(1))
	f.submit(id, "", "x")
	before, w := f.head(id), f.acquire(id)
	for name, c := range map[string]struct {
		records []journal.Record
		seen    int64
		want    error
	}{
		"repeat":     {[]journal.Record{record(1, "key")}, 1, journal.ErrFenced},
		"gap":        {[]journal.Record{record(3, "key")}, 1, journal.ErrFenced},
		"inner gap":  {[]journal.Record{record(2, "key"), record(4)}, 1, journal.ErrFenced},
		"unread":     {[]journal.Record{record(2, "key")}, 0, journal.ErrUnread},
		"no records": {nil, 0, journal.ErrUnread},
	} {
		f.fails(name, w.Append(f.ctx, journal.Commit{
			Records: c.records, Status: journal.Status{Phase: journal.Active},
			Consume: []int64{1}, Settle: true, Seen: c.seen, Snapshot: []byte("new"),
		}), c.want)
	}
	equal(f, "head", f.head(id), before)
	same(f, "records", f.read(id, 0, 10), record(1))
	same(f, "inbox", f.unread(id), 1)
	equal(f, "key", f.find(id, "key"), 0)
	equal(f, "snapshot", f.checkpoint(id), nil)
	expect.NoError(f, w.Append(f.ctx, commit(journal.Idle, record(2))))
}

// Refused commits of some sessions do not disturb the others, and readers see only whole commits.
func concurrentSessions(f *fixture) {
	const sessions, commits = 12, 8
	for i := range sessions {
		f.create(idle(fmt.Sprint(i)))
	}
	expect.NoError(f, errors.Join(race(sessions, func(i int) error {
		w, err := f.either(i).Acquire(f.ctx, named(fmt.Sprint(i)))
		if err != nil {
			return err
		}
		for seq := int64(1); seq < 2*commits; seq += 2 {
			if err := w.Append(f.ctx, commit(journal.Active, record(seq+1))); !errors.Is(err, journal.ErrFenced) {
				return errors.Join(errors.New("a gap was not fenced"), err)
			}
			if err := w.Append(f.ctx, commit(journal.Active, record(seq), record(seq+1))); err != nil {
				return err
			}
			seen, err := f.either(i).Read(f.ctx, named(fmt.Sprint((i+1)%sessions)), 0, 2*commits)
			if err != nil || len(seen)%2 != 0 {
				return errors.Join(fmt.Errorf("read %d records from commits of two", len(seen)), err)
			}
		}
		return w.Release()
	})...))
	var want []journal.Record
	for seq := range int64(2 * commits) {
		want = append(want, record(seq+1))
	}
	for i := range sessions {
		same(f, "records", f.read(named(fmt.Sprint(i)), 0, 100), want...)
	}
}

func cancelledAppend(f *fixture) {
	const sessions = 4
	var acknowledged [sessions]int64
	var writers []journal.Writer
	for i := range sessions {
		writers = append(writers, f.acquire(f.create(idle(fmt.Sprint(i)))))
	}
	expect.NoError(f, errors.Join(race(sessions, func(i int) error {
		for try := range 30 {
			ctx, cancel := context.WithTimeout(f.ctx, time.Duration(try*try)*5*time.Microsecond)
			err := writers[i].Append(ctx, commit(journal.Active, record(acknowledged[i]+1)))
			cancel()
			if err == nil {
				acknowledged[i]++
			} else if !errors.Is(err, context.DeadlineExceeded) {
				return err
			}
		}
		return nil
	})...))
	for i, want := range acknowledged {
		equal(f, "records stored", f.head(named(fmt.Sprint(i))).Seq, want)
	}
}
