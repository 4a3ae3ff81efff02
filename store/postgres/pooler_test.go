package postgres

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
)

func TestPgBouncerInSessionMode(t *testing.T) {
	// PgBouncer refuses a search path in the startup message, or is told to drop it.
	for _, setting := range []string{"", "ignore_startup_parameters = search_path"} {
		url := pgtest.URL(t)
		public := open(t, url)
		execute(t, public, `CREATE SCHEMA "Bob's"`)
		pooled := pgtest.Bouncer(t, url, "pool_mode = session", setting) + `&search_path=%22Bob's%22,public`
		s, peer := open(t, pooled), open(t, pooled)
		id := createSession(t, s, "s")
		expect.Equal(t, ask[int](t, public, `SELECT count(*) FROM "Bob's".heddle_sessions`), 1)

		var heard atomic.Bool
		defer peer.Watch(id, func(n journal.Notice) { heard.CompareAndSwap(false, n.Live != nil) })()
		s.Broadcast(id, []byte("text"))
		expect.Eventually(t, "a notification", heard.Load)
	}
}

func TestPgBouncerThatSharesSessionsIsRefused(t *testing.T) {
	for name, settings := range map[string][]string{
		"transaction": {"pool_mode = transaction"},
		"round robin": {"pool_mode = transaction", "server_round_robin = 1"},
		"statement":   {"pool_mode = statement"},
	} {
		t.Run(name, func(t *testing.T) {
			url := pgtest.Bouncer(t, pgtest.URL(t), settings...) + "&default_query_exec_mode=simple_protocol"
			// Other clients leave several server connections in the pool.
			var others sync.WaitGroup
			for range 3 {
				conn := expect.Value(pgx.Connect(t.Context(), url))(t)
				defer hangUp(conn)
				others.Go(func() { _, _ = conn.Exec(t.Context(), `SELECT pg_sleep(0.1)`) })
			}
			others.Wait()
			_, err := Open(t.Context(), url+"&search_path=elsewhere", Options{})
			wantError(t, err, "pool_mode = session")

			conn := expect.Value(pgx.Connect(t.Context(), url))(t)
			defer hangUp(conn)
			for range 3 {
				var path string
				expect.NoError(t, conn.QueryRow(t.Context(), `SHOW search_path`).Scan(&path))
				expect.Equal(t, path, `"$user", public`, "another client's search path")
			}
		})
	}
}
