// Package storetest checks that a store keeps the contract of [journal.Store].
//
// Call [Run] from a test of the store's package. What the interface cannot
// show is left to the store's own tests: that changes survive a crash, that a
// lease ends with its process, and that deleted text leaves the files.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

// Opener returns two stores on the same new, empty storage, as two processes
// would have, and closes them in a cleanup of t. A store whose storage cannot
// be shared is returned twice.
type Opener func(t *testing.T) (store, peer journal.Store)

// Run runs the suite as subtests of t, each on storage of its own.
func Run(t *testing.T, open Opener) {
	for _, check := range slices.Concat(sessionChecks, listChecks, writerChecks, inboxChecks, watchChecks, itemChecks, indexChecks, bulkChecks, eraseChecks) {
		t.Run(check.name, func(t *testing.T) {
			f := &fixture{T: t, ctx: t.Context()}
			f.store, f.peer = open(t)
			check.run(f)
		})
	}
}

type check struct {
	name string
	run  func(*fixture)
}

// fixture's helpers write through store and read through peer.
type fixture struct {
	*testing.T
	ctx         context.Context
	store, peer journal.Store
}

const (
	agent = "agent"
	// odd is text that databases tend to mangle.
	odd = "a\x00b\xff'\"%_\\&=é世"
)

var epoch = time.Date(2030, 1, 2, 3, 4, 5, 678901000, time.UTC)

func named(session string) journal.ID { return journal.ID{Agent: agent, Session: session} }

func idle(session string) journal.Head {
	return journal.Head{ID: named(session), CreatedAt: epoch, Status: journal.Status{Phase: journal.Idle}}
}

func record(seq int64, keys ...string) journal.Record {
	return journal.Record{Seq: seq, Keys: keys, Data: fmt.Appendf(nil, "record %d", seq)}
}

func commit(phase journal.Phase, records ...journal.Record) journal.Commit {
	return journal.Commit{Records: records, Status: journal.Status{Phase: phase}}
}

func admitting(data string) func(journal.Head, []journal.Entry) ([]byte, error) {
	return func(journal.Head, []journal.Entry) ([]byte, error) { return []byte(data), nil }
}

// either spreads concurrent work over both stores.
func (f *fixture) either(i int) journal.Store {
	return []journal.Store{f.store, f.peer}[i%2]
}

func (f *fixture) fails(what string, err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Errorf("%s: got error %v, want %v", what, err, want)
	}
}

func equal[T any](f *fixture, what string, got, want T) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// same is equal for slices, with nil and empty alike.
func same[T any](f *fixture, what string, got []T, want ...T) {
	f.Helper()
	if len(got)+len(want) > 0 {
		equal(f, what, got, want)
	}
}

func (f *fixture) create(head journal.Head, records ...journal.Record) journal.ID {
	f.Helper()
	expect.NoError(f, f.store.Create(f.ctx, head, records))
	return head.ID
}

func (f *fixture) acquire(id journal.ID) journal.Writer {
	f.Helper()
	w := expect.Value(f.store.Acquire(f.ctx, id))(f)
	f.Cleanup(func() { expect.NoError(f, w.Release()) })
	return w
}

// apply appends one commit under a lease of its own.
func (f *fixture) apply(id journal.ID, c journal.Commit) {
	f.Helper()
	w := f.acquire(id)
	expect.NoError(f, w.Append(f.ctx, c))
	expect.NoError(f, w.Release())
}

func (f *fixture) submit(id journal.ID, key, data string) journal.Receipt {
	f.Helper()
	return expect.Value(f.store.Submit(f.ctx, id, key, admitting(data)))(f)
}

func normal(head journal.Head) journal.Head {
	head.CreatedAt, head.UpdatedAt, head.WakeAt = head.CreatedAt.UTC(), head.UpdatedAt.UTC(), head.WakeAt.UTC()
	head.BackgroundAt = head.BackgroundAt.UTC()
	if len(head.Meta) == 0 {
		head.Meta = nil
	}
	return head
}

func (f *fixture) head(id journal.ID) journal.Head {
	f.Helper()
	head := expect.Value(f.peer.Head(f.ctx, id))(f)
	return normal(head)
}

func (f *fixture) exists(id journal.ID) bool {
	f.Helper()
	_, err := f.peer.Head(f.ctx, id)
	if !errors.Is(err, journal.ErrNotFound) {
		expect.NoError(f, err)
	}
	return err == nil
}

// read returns records without their keys.
func (f *fixture) read(id journal.ID, after int64, limit int) []journal.Record {
	f.Helper()
	stored := expect.Value(f.peer.Read(f.ctx, id, after, limit))(f)
	var records []journal.Record
	for _, r := range stored {
		records = append(records, journal.Record{Seq: r.Seq, Data: append([]byte(nil), r.Data...)})
	}
	return records
}

func (f *fixture) find(id journal.ID, key string) int64 {
	f.Helper()
	return expect.Value(f.peer.Find(f.ctx, id, key))(f)
}

func (f *fixture) checkpoint(id journal.ID) []byte {
	f.Helper()
	return expect.Value(f.peer.Snapshot(f.ctx, id))(f)
}

// unread returns the numbers of the entries in an inbox.
func (f *fixture) unread(id journal.ID) (numbers []int64) {
	f.Helper()
	_, entries, err := f.peer.Inbox(f.ctx, id)
	expect.NoError(f, err)
	for _, entry := range entries {
		numbers = append(numbers, entry.N)
	}
	return numbers
}

// race runs n calls at once and returns their errors.
func race(n int, call func(i int) error) []error {
	errs, start := make([]error, n), make(chan struct{})
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			<-start
			errs[i] = call(i)
		})
	}
	close(start)
	calls.Wait()
	return errs
}

// oneWins checks that one call succeeded and the others lost with the error.
func (f *fixture) oneWins(errs []error, lost error) {
	f.Helper()
	wins := 0
	for _, err := range errs {
		if err == nil {
			wins++
		} else {
			f.fails("loser", err, lost)
		}
	}
	equal(f, "winners", wins, 1)
}
