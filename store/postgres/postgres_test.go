package postgres

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/storetest"
)

type withServer struct{ *testing.M }

func (m withServer) Run() int { return pgtest.Main(m.M) }

func TestMain(m *testing.M) {
	if url := os.Getenv(nodeVariable); url != "" {
		fmt.Println(runNode(url))
		return
	}
	goleak.VerifyTestMain(withServer{m})
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (store, peer journal.Store) {
		url := pgtest.URL(t)
		return open(t, url), open(t, url)
	})
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one with %q", err, part)
	}
}

// open returns a store whose leases outlast any stall of the test machine.
func open(t testing.TB, url string) *Store {
	t.Helper()
	return openWith(t, url, time.Hour)
}

func openWith(t testing.TB, url string, ttl time.Duration) *Store {
	t.Helper()
	s, err := Open(t.Context(), url, Options{LeaseTTL: ttl, Logger: slog.New(slog.DiscardHandler)})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() }) // some tests end with the server down
	return s
}

func createSession(t testing.TB, s *Store, session string) journal.ID {
	t.Helper()
	id := journal.ID{Agent: "agent", Session: session}
	expect.NoError(t, s.Create(t.Context(), journal.Head{ID: id, Status: journal.Status{Phase: journal.Idle}}, nil))
	return id
}

func acquire(t testing.TB, s *Store, id journal.ID) journal.Writer {
	t.Helper()
	w, err := s.Acquire(t.Context(), id)
	expect.NoError(t, err)
	return w
}

func admitAll(journal.Head, []journal.Entry) ([]byte, error) { return []byte("input"), nil }

func recordAt(seq int64) journal.Commit {
	return journal.Commit{Records: []journal.Record{{Seq: seq, Data: []byte("record")}}, Status: journal.Status{Phase: journal.Active}}
}

func execute(t testing.TB, s *Store, statement string) {
	t.Helper()
	_, err := s.Pool().Exec(t.Context(), statement)
	expect.NoError(t, err)
}

func ask[T any](t testing.TB, s *Store, query string, args ...any) (answer T) {
	t.Helper()
	expect.NoError(t, s.Pool().QueryRow(t.Context(), query, args...).Scan(&answer))
	return answer
}
