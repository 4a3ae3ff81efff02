//go:build unix

package upgrade_test

import (
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
)

// The suite of storetest cannot ask for this, since a store written for 1.0 must still pass it.
func TestStoresKeepASessionsFormat(t *testing.T) {
	t.Run("memory", func(t *testing.T) { keepsFormat(t, journal.NewMemory()) })
	t.Run("sqlite", func(t *testing.T) { keepsFormat(t, openStore(t, t.TempDir(), "")) })
	t.Run("postgres", func(t *testing.T) { keepsFormat(t, openStore(t, "", pgtest.Start(t).Database(t))) })
}

func keepsFormat(t *testing.T, store journal.Store) {
	ctx, id := t.Context(), journal.ID{Agent: agentID, Session: "s"}
	status := journal.Status{Phase: journal.Idle, Format: 2}
	wantFormat := func() {
		t.Helper()
		var admitted journal.Head
		expect.NoError(t, errorOf(store.Submit(ctx, id, "", func(head journal.Head, _ []journal.Entry) ([]byte, error) {
			admitted = head
			return nil, nil
		})))
		head, err := store.Head(ctx, id)
		expect.NoError(t, err)
		withInbox, _, err := store.Inbox(ctx, id)
		expect.NoError(t, err)
		listed, _, err := store.List(ctx, journal.Query{Agent: agentID, Limit: 1})
		expect.NoError(t, err)
		for method, got := range map[string]journal.Head{"Submit": admitted, "Head": head, "Inbox": withInbox, "List": listed[0]} {
			if got.Format != status.Format {
				t.Errorf("%s gives format %d, want %d", method, got.Format, status.Format)
			}
		}
	}
	expect.NoError(t, store.Create(ctx, journal.Head{ID: id, Status: status}, nil))
	wantFormat()

	writer, err := store.Acquire(ctx, id)
	expect.NoError(t, err)
	// The second commit differs from the first in nothing but its format.
	for _, status.Format = range []int{3, 4} {
		expect.NoError(t, writer.Append(ctx, journal.Commit{Status: status}))
	}
	wantFormat()
	expect.NoError(t, writer.Release())
}
