package sqlite

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

func queued(s *Store) int {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	return len(s.queue.changes)
}

// appendTogether makes one group of appends, each of one record of the given size.
func appendTogether(t *testing.T, s *Store, writers []journal.Writer, sizes ...int) (errs []error) {
	c := <-s.writer
	var results []chan error
	for i, size := range sizes {
		result := make(chan error)
		results = append(results, result)
		go func() {
			result <- writers[i].Append(t.Context(), journal.Commit{Records: []journal.Record{{Seq: 1, Data: make([]byte, size)}}})
		}()
		expect.Eventually(t, "the append to queue", func() bool { return queued(s) == i+1 })
	}
	s.writer <- c
	for _, result := range results {
		errs = append(errs, <-result)
	}
	return errs
}

func threeWriters(t *testing.T, s *Store) (writers []journal.Writer) {
	for i := range 3 {
		writers = append(writers, acquire(t, s, createSession(t, s, fmt.Sprint(i))))
	}
	return writers
}

func TestWaitingCommitsShareATransaction(t *testing.T) {
	s := open(t, tempPath(t))
	writers := threeWriters(t, s)
	expect.NoError(t, s.withWriter(t.Context(), (*conn).emptyLog))
	expect.NoError(t, errors.Join(appendTogether(t, s, writers, 10, 10, 10)...))
	var blocked, pages, moved int
	expect.NoError(t, s.withWriter(t.Context(), func(c *conn) error { return c.row("PRAGMA wal_checkpoint").Scan(&blocked, &pages, &moved) }))
	if pages != 2 {
		t.Errorf("three appends wrote %d pages, want one of sessions and one of records", pages)
	}
}

func TestFullDiskFailsOnlyTheCommitThatDoesNotFit(t *testing.T) {
	s := open(t, tempPath(t))
	writers := threeWriters(t, s)
	execute(t, s, "PRAGMA max_page_count = 50")
	errs := appendTogether(t, s, writers, 10, 1<<20, 10)
	expect.NoError(t, errors.Join(errs[0], errs[2]))
	wantError(t, errs[1], s.path, "the disk is full")
	for i, want := range []int{1, 0, 1} {
		wantRecords(t, s, named(fmt.Sprint(i)), want)
	}

	execute(t, s, "PRAGMA max_page_count = 5000")
	expect.NoError(t, appendTogether(t, s, writers[1:], 1<<20)[0])
	checkIntegrity(t, s)
}

func TestCancelWhileAnotherProcessHoldsTheFile(t *testing.T) {
	s := open(t, tempPath(t))
	other := open(t, s.path)
	id := createSession(t, s, "s")
	w, commit := acquire(t, s, id), journal.Commit{Records: []journal.Record{{Seq: 1}}}
	execute(t, other, "BEGIN IMMEDIATE")
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- w.Append(ctx, commit) }()
	expect.Eventually(t, "the append to queue", func() bool { return queued(s) == 1 })
	wantRecords(t, s, id, 0)
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	execute(t, other, "ROLLBACK")
	expect.NoError(t, w.Append(t.Context(), commit))
}

func TestCancelInsideTheTransactionStillCommits(t *testing.T) {
	s := open(t, tempPath(t))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	receipt, err := s.Submit(ctx, createSession(t, s, "s"), "", func(journal.Head, []journal.Entry) ([]byte, error) {
		cancel()
		return small, nil
	})
	if err != nil || receipt.Entry.N != 1 {
		t.Errorf("got %+v, %v", receipt, err)
	}
}

// damagedStore has a session of one record and a snapshot, and harms the file where it finds the text.
func damagedStore(t *testing.T, text string, harm func(file []byte, at int)) (*Store, journal.ID) {
	s := open(t, tempPath(t))
	id := createSession(t, s, "s", journal.Record{Seq: 1, Data: []byte("the record")})
	expect.NoError(t, acquire(t, s, id).Append(t.Context(), journal.Commit{Snapshot: []byte("the snapshot")}))
	expect.NoError(t, s.Close())
	file := files(t, s.path)
	harm(file, bytes.Index(file, []byte(text)))
	expect.NoError(t, os.WriteFile(s.path, file, 0o600))
	return open(t, s.path), id
}

func flipBit(file []byte, at int) { file[at] ^= 1 }

func TestDamageStopsWrites(t *testing.T) {
	for name, harm := range map[string]func([]byte, int){
		"flipped bit": flipBit,
		"lost page":   func(file []byte, at int) { clear(file[at&^4095:][:4096]) },
		"lost row":    func(file []byte, at int) { file[at&^4095+4]-- },
	} {
		t.Run(name, func(t *testing.T) {
			s, id := damagedStore(t, "the record", harm)
			before := files(t, s.path)
			_, err := s.Read(t.Context(), id, 0, 10)
			wantError(t, err, s.path, "damaged", `session "s"`)
			wantError(t, s.Create(t.Context(), journal.Head{ID: named("new")}, nil), s.path, "damaged")
			_, err = s.Head(t.Context(), id)
			expect.NoError(t, errors.Join(err, s.Close()))
			if !bytes.Equal(files(t, s.path), before) {
				t.Error("the damaged file was written")
			}
		})
	}
}

func TestDamagedSnapshotCountsAsAbsent(t *testing.T) {
	s, id := damagedStore(t, "the snapshot", flipBit)
	if snapshot, err := s.Snapshot(t.Context(), id); snapshot != nil || err != nil {
		t.Errorf("got %q, %v", snapshot, err)
	}
	createSession(t, s, "new")
}
