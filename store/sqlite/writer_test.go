package sqlite

import (
	"errors"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

func TestCommitSeesWhatOthersDidSinceTheLast(t *testing.T) {
	s := open(t, tempPath(t))
	other := open(t, s.path)
	id := createSession(t, s, "s")
	w := acquire(t, s, id)
	add := func(seq, seen int64) error {
		return w.Append(t.Context(), journal.Commit{Records: []journal.Record{{Seq: seq, Data: small}}, Settle: true, Seen: seen})
	}
	refused := func(err, want error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	expect.NoError(t, add(1, 0))
	expect.NoError(t, other.SetArchived(t.Context(), id, true))
	refused(add(2, 0), journal.ErrArchived)
	expect.NoError(t, other.SetArchived(t.Context(), id, false))
	expect.NoError(t, add(2, 0))
	refused(add(2, 0), journal.ErrFenced)
	_, err := other.Submit(t.Context(), id, "", func(journal.Head, []journal.Entry) ([]byte, error) { return small, nil })
	expect.NoError(t, err)
	refused(add(3, 0), journal.ErrUnread)
	expect.NoError(t, add(3, 1))
	refused(add(4, 0), journal.ErrUnread)
	expect.NoError(t, add(4, 1))
	wantRecords(t, other, id, 4)
}

func TestInboxIsReadWithoutAScan(t *testing.T) {
	s := open(t, tempPath(t))
	expect.NoError(t, s.withWriter(t.Context(), func(c *conn) error {
		steps, err := collect(c, func(row scanner) (step string, err error) {
			err = row.Scan(new(int), new(int), new(int), &step)
			return step, err
		}, "EXPLAIN QUERY PLAN "+selectInbox, "agent", "session", 1, 0)
		if plan := strings.Join(steps, "; "); strings.Count(plan, "SEARCH") != 4 || strings.Contains(plan, "SCAN") {
			t.Errorf("the plan is %q, want one search of the sessions, three of the entries, and no scan", plan)
		}
		return err
	}))
}
