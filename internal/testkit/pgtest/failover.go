package pgtest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/heddle/heddle/internal/testkit/expect"
)

// Standby starts a read-only copy that follows the server until the test ends.
func (s *Server) Standby(t testing.TB) *Server {
	t.Helper()
	standby := &Server{programs: s.programs, password: s.password, folder: expect.Value(os.MkdirTemp("", "pgtest"))(t)}
	t.Cleanup(standby.remove)
	standby.attributes = expect.Value(unprivileged(standby.folder))(t)
	backup := standby.command("pg_basebackup", "--dbname", s.url("postgres"), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	if output, err := backup.CombinedOutput(); err != nil {
		t.Fatalf("pg_basebackup: %v\n%s", err, output)
	}
	expect.NoError(t, standby.startOnFreePort())
	return standby
}

// Also adds the server to a URL, as the last host to try.
func (s *Server) Also(url string) string {
	end := strings.LastIndex(url, "/")
	return fmt.Sprintf("%s,127.0.0.1:%d%s", url[:end], s.port, url[end:])
}

// SetReadOnly makes the server refuse writes, or take them again. Its connections stay open.
func (s *Server) SetReadOnly(t testing.TB, readOnly bool) {
	t.Helper()
	conn := s.connect(t)
	defer conn.Close(context.Background())
	expect.Value(conn.Exec(t.Context(), fmt.Sprint(`ALTER SYSTEM SET default_transaction_read_only = `, readOnly)))(t)
	expect.Value(conn.Exec(t.Context(), `SELECT pg_reload_conf()`))(t)
	await(t, conn, `SELECT current_setting('transaction_read_only')::boolean = $1`, readOnly)
}

// FailOver makes the server read-only, and promotes its standby once that has every commit.
func (s *Server) FailOver(t testing.TB, standby *Server) {
	t.Helper()
	s.SetReadOnly(t, true)
	old, next := s.connect(t), standby.connect(t)
	defer old.Close(context.Background())
	defer next.Close(context.Background())
	await(t, old, `SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE xact_start < pg_conf_load_time() AND backend_type = 'client backend')`)
	var end string
	expect.NoError(t, old.QueryRow(t.Context(), `SELECT pg_current_wal_flush_lsn()::text`).Scan(&end))
	await(t, next, `SELECT pg_last_wal_receive_lsn() >= $1::text::pg_lsn IS TRUE`, end)
	await(t, next, `SELECT pg_promote()`)
}

func (s *Server) connect(t testing.TB) *pgx.Conn {
	t.Helper()
	return expect.Value(pgx.Connect(context.Background(), s.url("postgres")))(t)
}

// await repeats a query until it gives true.
func await(t testing.TB, conn *pgx.Conn, query string, args ...any) {
	t.Helper()
	expect.Eventually(t, query, func() (holds bool) {
		expect.NoError(t, conn.QueryRow(t.Context(), query, args...).Scan(&holds))
		return holds
	})
}
