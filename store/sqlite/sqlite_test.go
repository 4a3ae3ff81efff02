package sqlite

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/storetest"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		os.Exit(runRole(role, os.Args[1]))
	}
	goleak.VerifyTestMain(m)
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "heddle.db") }

func open(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), path, Options{})
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, s.Close()) })
	return s
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (store, peer journal.Store) {
		path := tempPath(t)
		return open(t, path), open(t, path)
	})
}

func named(session string) journal.ID { return journal.ID{Agent: "agent", Session: session} }

func createSession(t testing.TB, s *Store, session string, records ...journal.Record) journal.ID {
	t.Helper()
	expect.NoError(t, s.Create(t.Context(), journal.Head{ID: named(session), Status: journal.Status{Phase: journal.Idle}}, records))
	return named(session)
}

func acquire(t testing.TB, s *Store, id journal.ID) journal.Writer {
	t.Helper()
	w, err := s.Acquire(t.Context(), id)
	expect.NoError(t, err)
	return w
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func wantRecords(t *testing.T, s *Store, id journal.ID, want int) {
	t.Helper()
	records, err := s.Read(t.Context(), id, 0, want+1)
	expect.NoError(t, err)
	if len(records) != want {
		t.Errorf("%s has %d records, want %d", id.Session, len(records), want)
	}
}

// pragma returns a setting of the writing connection.
func pragma(t *testing.T, s *Store, name string) (value string) {
	t.Helper()
	expect.NoError(t, s.withWriter(t.Context(), func(c *conn) error { return c.row("PRAGMA " + name).Scan(&value) }))
	return value
}

func checkIntegrity(t *testing.T, s *Store) {
	t.Helper()
	if verdict := pragma(t, s, "integrity_check"); verdict != "ok" {
		t.Fatal(verdict)
	}
}

func execute(t *testing.T, s *Store, statement string) {
	t.Helper()
	expect.NoError(t, s.withWriter(t.Context(), func(c *conn) error { return c.exec(statement) }))
}
