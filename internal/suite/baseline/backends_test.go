package baseline

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/internal/testkit/testenv"
	"github.com/heddle/heddle/store/postgres"
	"github.com/heddle/heddle/store/sqlite"
	postgresindex "github.com/heddle/heddle/toolkit/memory/postgres"
	sqliteindex "github.com/heddle/heddle/toolkit/memory/sqlite"
)

// A backend opens a private database: a copy of the fixture in a folder, or an
// empty one for "". Dump closes it, and returns the files of a fixture by name.
type backend func(t *testing.T, fixture string) (_ storage, dump func() map[string][]byte)

var backends = map[string]backend{"sqlite": openSQLite, "postgres": openPostgres}

func openSQLite(t *testing.T, fixture string) (storage, func() map[string][]byte) {
	const sessionsFile, memoryFile = "sessions.db", "sessions.memory.db"
	folder := t.TempDir()
	if fixture != "" {
		for _, name := range []string{sessionsFile, memoryFile} {
			expect.NoError(t, os.WriteFile(filepath.Join(folder, name), readGzip(t, filepath.Join(fixture, name)), 0o600))
		}
	}
	store := expect.Value(sqlite.Open(t.Context(), filepath.Join(folder, sessionsFile), sqlite.Options{}))(t)
	index := expect.Value(sqliteindex.Open(t.Context(), filepath.Join(folder, memoryFile)))(t)
	closeBoth := func() { expect.NoError(t, errors.Join(store.Close(), index.Close())) }
	t.Cleanup(closeBoth)
	return storage{store, index}, func() map[string][]byte {
		closeBoth()
		files := map[string][]byte{}
		for _, name := range []string{sessionsFile, memoryFile} {
			files[name] = expect.Value(os.ReadFile(filepath.Join(folder, name)))(t)
		}
		return files
	}
}

// psqlOnly matches what a dump holds beside SQL: the commands of psql, and the programs' versions.
var psqlOnly = regexp.MustCompile(`(?m)^(\\(un)?restrict|-- Dumped) .*\n`)

func openPostgres(t *testing.T, fixture string) (storage, func() map[string][]byte) {
	const dumpFile = "dump.sql"
	url, ctx := pgtest.URL(t), t.Context()
	if fixture != "" {
		conn := expect.Value(pgx.Connect(ctx, url))(t)
		_, err := conn.Exec(ctx, string(readGzip(t, filepath.Join(fixture, dumpFile))))
		expect.NoError(t, errors.Join(err, conn.Close(ctx)))
	}
	store := expect.Value(postgres.Open(ctx, url, postgres.Options{}))(t)
	closeStore := func() { expect.NoError(t, store.Close()) }
	t.Cleanup(closeStore)
	return storage{store, expect.Value(postgresindex.Open(ctx, store.Pool()))(t)}, func() map[string][]byte {
		closeStore()
		dump := expect.Value(exec.Command(testenv.Program(t, "pg_dump"), "--inserts", "--no-owner", "--no-privileges", url).Output())(t)
		return map[string][]byte{dumpFile: psqlOnly.ReplaceAll(dump, nil)}
	}
}
