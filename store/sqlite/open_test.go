package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

func TestSettings(t *testing.T) {
	s := open(t, tempPath(t))
	for name, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "fullfsync": "1", "user_version": "2"} {
		if got := pragma(t, s, name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestRelaxSync(t *testing.T) {
	s, err := Open(t.Context(), tempPath(t), Options{RelaxSync: true})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if got := pragma(t, s, "synchronous"); got != "1" {
		t.Errorf("synchronous is %s, want 1 (NORMAL)", got)
	}
}

func TestPaths(t *testing.T) {
	names := []string{"with space.db", "a#b%20&c=d.db", "会话/журнал.db"}
	if runtime.GOOS != "windows" {
		names = append(names, "what?mode=memory", ":memory:", "file:x.db")
	}
	t.Chdir(t.TempDir())
	for _, name := range names {
		s := open(t, name)
		id := createSession(t, s, "a session", journal.Record{Seq: 1})
		expect.NoError(t, s.Close())
		if !bytes.Contains(files(t, name), []byte(id.Session)) {
			t.Errorf("the session is not in %s", name)
		}
		wantRecords(t, open(t, name), id, 1)
	}
	for path, want := range map[string]string{"": "empty", "会话": "not a regular file", filepath.Join(names[0], "below"): names[0]} {
		_, err := Open(t.Context(), path, Options{})
		wantError(t, err, path, want)
	}
}

func TestRefusedFileIsUntouched(t *testing.T) {
	future := len(migrations) + 1
	database := func(statements string) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			db, err := openDB(path, "rwc", Options{})
			expect.NoError(t, err)
			_, err = db.Exec(statements)
			expect.NoError(t, errors.Join(err, db.Close()))
		}
	}
	for name, c := range map[string]struct {
		write func(*testing.T, string)
		want  string
	}{
		"foreign":          {database("CREATE TABLE sessions (x)"), "another program's"},
		"foreign with WAL": {database("PRAGMA journal_mode = WAL; PRAGMA user_version = 1; CREATE TABLE t (x)"), "another program's"},
		"text": {func(t *testing.T, path string) {
			expect.NoError(t, os.WriteFile(path, bytes.Repeat([]byte("notes\n"), 100), 0o600))
		}, "not a Heddle store"},
		"one byte": {func(t *testing.T, path string) { expect.NoError(t, os.WriteFile(path, []byte("x"), 0o600)) }, "not a Heddle store"},
		"newer": {func(t *testing.T, path string) {
			s := open(t, path)
			execute(t, s, fmt.Sprint("PRAGMA user_version = ", future))
			expect.NoError(t, s.Close())
		}, fmt.Sprint("format ", future)},
		"newer, after a crash": {func(t *testing.T, path string) {
			s := open(t, tempPath(t))
			execute(t, s, fmt.Sprint("PRAGMA user_version = ", future))
			for _, suffix := range []string{"", "-wal"} {
				data, err := os.ReadFile(s.path + suffix)
				expect.NoError(t, errors.Join(err, os.WriteFile(path+suffix, data, 0o600)))
			}
		}, fmt.Sprint("format ", future)},
		"cut short": {func(t *testing.T, path string) {
			expect.NoError(t, errors.Join(open(t, path).Close(), os.Truncate(path, 10_000)))
		}, "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			path := tempPath(t)
			c.write(t, path)
			before := files(t, path)
			_, err := Open(t.Context(), path, Options{})
			wantError(t, err, path, c.want)
			if !bytes.Equal(files(t, path), before) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestMigrationIsAtomic(t *testing.T) {
	s := open(t, tempPath(t))
	upgrade := func(steps ...string) error {
		return s.withWriter(t.Context(), func(c *conn) error { return migrate(t.Context(), c, slices.Concat(migrations, steps)) })
	}
	wantError(t, upgrade("CREATE TABLE added (x)", "nonsense"), "syntax error")
	if version := pragma(t, s, "user_version"); version != fmt.Sprint(len(migrations)) {
		t.Errorf("format %s after a failed migration", version)
	}
	expect.NoError(t, upgrade("CREATE TABLE added (x)", "INSERT INTO added VALUES (1)"))
	if version := pragma(t, s, "user_version"); version != fmt.Sprint(len(migrations)+2) {
		t.Errorf("format %s after two migrations", version)
	}
}

func TestCloseEndsEverything(t *testing.T) {
	path := tempPath(t)
	peer := open(t, path)
	running := goleak.IgnoreCurrent()
	s := open(t, path)
	id := createSession(t, s, "s")
	w := acquire(t, s, id)
	stop := s.Watch(id, func(journal.Notice) {})
	expect.NoError(t, s.Close())
	s.Watch(id, func(journal.Notice) {})
	goleak.VerifyNone(t, running)

	stop()
	wantError(t, w.Append(t.Context(), journal.Commit{}), path, "closed")
	_, err := s.Head(t.Context(), id)
	wantError(t, err, path, "closed")
	acquire(t, peer, id)
	expect.NoError(t, w.Release())
}

func TestOnePollerRunsWhileThereAreWatchers(t *testing.T) {
	s := open(t, tempPath(t))
	running, before := goleak.IgnoreCurrent(), runtime.NumGoroutine()
	var stops []func()
	for i := range 100 {
		stops = append(stops, s.Watch(named(string(rune(i))), func(journal.Notice) {}))
	}
	if added := runtime.NumGoroutine() - before; added > 1 {
		t.Errorf("100 watchers took %d goroutines", added)
	}
	for _, stop := range stops {
		stop()
	}
	expect.Eventually(t, "the poller to end", func() bool { return goleak.Find(running) == nil })
}
