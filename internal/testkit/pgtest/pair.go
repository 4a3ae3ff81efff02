package pgtest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/heddle/heddle/internal/testkit/expect"
)

// Pair is a primary server and a hot standby that streams its log. They can change places.
type Pair struct {
	Primary, Standby *Server
	// URL names an empty database at both addresses, and does not say which to prefer.
	URL string
}

// StartPair starts two servers that last until the test ends.
func StartPair(t testing.TB) *Pair {
	t.Helper()
	primary := Start(t)
	standby := &Server{programs: primary.programs, password: primary.password, folder: expect.Value(os.MkdirTemp("", "pgtest"))(t)}
	t.Cleanup(standby.remove)
	standby.attributes = expect.Value(unprivileged(standby.folder))(t)

	primary.Exec(t, "ALTER SYSTEM SET wal_keep_size = '1GB'", "ALTER SYSTEM SET wal_retrieve_retry_interval = '50ms'", "SELECT pg_reload_conf()")
	backup := standby.command("pg_basebackup", "--dbname", primary.url("postgres"), "--checkpoint=fast", "--no-sync", "--no-manifest")
	if output, err := backup.CombinedOutput(); err != nil {
		t.Fatalf("pg_basebackup: %v\n%s", err, output)
	}
	standby.follow(t, primary)
	expect.NoError(t, standby.startOnFreePort())
	return &Pair{
		Primary: primary, Standby: standby,
		URL: fmt.Sprintf("postgres://heddle:%s@127.0.0.1:%d,127.0.0.1:%d/postgres?sslmode=disable", primary.password, primary.port, standby.port),
	}
}

// FailOver shuts the primary down, brings it back at its address as a read-only standby, and
// promotes the other server. No commit is lost, since a clean shutdown sends the whole log first.
func (p *Pair) FailOver(t testing.TB) {
	t.Helper()
	expect.Eventually(t, "the standby streams", func() bool {
		return p.Primary.Exec(t, "SELECT FROM pg_stat_replication WHERE state = 'streaming'") > 0
	})
	p.Primary.Stop()
	p.Primary, p.Standby = p.Standby, p.Primary
	p.Standby.follow(t, p.Primary)
	p.Standby.Restart(t)
	expect.Equal(t, p.Primary.Exec(t, "SELECT WHERE pg_promote()"), 1, "promotions")
}

// follow makes a stopped server a standby of another at its next start.
func (s *Server) follow(t testing.TB, primary *Server) {
	t.Helper()
	data := filepath.Join(s.folder, "data")
	expect.NoError(t, os.WriteFile(filepath.Join(data, "standby.signal"), nil, 0o666))
	expect.NoError(t, os.Chmod(filepath.Join(data, "standby.signal"), 0o666)) // the server may be another user, and syncs it
	settings := expect.Value(os.OpenFile(filepath.Join(data, "postgresql.conf"), os.O_APPEND|os.O_WRONLY, 0))(t)
	defer settings.Close()
	expect.Value(fmt.Fprintf(settings, "primary_conninfo = '%s'\n", primary.url("postgres")))(t)
}

// Exec runs statements on a connection of their own, and returns how many rows the last one gave or changed.
func (s *Server) Exec(t testing.TB, statements ...string) (rows int64) {
	t.Helper()
	ctx := context.Background()
	conn := expect.Value(pgx.Connect(ctx, s.url("postgres")))(t)
	defer conn.Close(ctx)
	for _, statement := range statements {
		rows = expect.Value(conn.Exec(ctx, statement))(t).RowsAffected()
	}
	return rows
}
