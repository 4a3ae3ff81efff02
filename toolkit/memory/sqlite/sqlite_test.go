package sqlite_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/toolkit/memory"
	"github.com/heddle/heddle/toolkit/memory/internal/fulltext"
	"github.com/heddle/heddle/toolkit/memory/internal/indextest"
	"github.com/heddle/heddle/toolkit/memory/sqlite"
)

var project = memory.Space{Agent: "agent", Namespace: "project"}

func open(t testing.TB, path string) *sqlite.Index {
	t.Helper()
	index, err := sqlite.Open(t.Context(), path)
	expect.NoError(t, err)
	t.Cleanup(func() { index.Close() })
	return index
}

func TestFile(t *testing.T) {
	indextest.Run(t, open(t, filepath.Join(t.TempDir(), "new 100% #", "memory.db")))
}

func TestInMemory(t *testing.T) {
	index, err := sqlite.OpenInMemory(t.Context())
	expect.NoError(t, err)
	defer index.Close()
	indextest.Run(t, index)
}

func BenchmarkSearch(b *testing.B) {
	indextest.Benchmark(b, open(b, filepath.Join(b.TempDir(), "memory.db")))
}

func TestProcessesShareAFile(t *testing.T) {
	const writers, each = 3, 20
	if path := os.Getenv("MEMORY_TEST_FILE"); path != "" {
		index := open(t, path)
		for i := range each {
			expect.NoError(t, index.Add(t.Context(), project, fmt.Sprint(os.Getpid(), "-", i), "We deployed in 北京"))
		}
		expect.NoError(t, index.Erase(t.Context(), memory.Space{Agent: "other"}))
		return
	}
	path := filepath.Join(t.TempDir(), "memory.db")
	var children sync.WaitGroup
	for range writers {
		children.Go(func() {
			child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), "MEMORY_TEST_FILE="+path)
			if output, err := child.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
	index := open(t, path)
	children.Wait()
	for _, text := range []string{"deployment", "北京"} {
		if items, err := index.Find(t.Context(), project, memory.Query{Text: text, Limit: 100}); len(items) != writers*each {
			t.Errorf("%s: found %d items, %v; want %d", text, len(items), err, writers*each)
		}
	}
}

func TestEraseLeavesNoTrace(t *testing.T) {
	dir := t.TempDir()
	index := open(t, filepath.Join(dir, "memory.db"))
	ann := memory.Space{Agent: "agent", Namespace: "user=annabel"}
	for i := range 100 {
		id := strconv.Itoa(i)
		expect.NoError(t, index.Add(t.Context(), ann, id, strings.Repeat("quokka 秘密 ", 1+i*7%400)))
		expect.NoError(t, index.Add(t.Context(), project, id, "wombat"))
		expect.NoError(t, index.Update(t.Context(), ann, strconv.Itoa(i/2), "quokka again"))
	}
	onDisk := func(text string) bool {
		files, _ := filepath.Glob(filepath.Join(dir, "*"))
		for _, file := range files {
			if bytes.Contains([]byte(tooltest.Content(file)), []byte(text)) {
				return true
			}
		}
		return false
	}
	// The index drops the start that a key shares with the one before it.
	traces := []string{"quokka", "秘密", fulltext.Keys(fulltext.SpaceKey(ann), "quokka")[0][4:]}
	for _, trace := range traces {
		if !onDisk(trace) {
			t.Fatalf("%q is not in the files to begin with", trace)
		}
	}
	expect.NoError(t, index.Erase(t.Context(), ann))
	for _, trace := range append(traces, "annabel") {
		if onDisk(trace) {
			t.Errorf("%q is still in the files", trace)
		}
	}
	if !onDisk("wombat") {
		t.Error("the other namespace is gone")
	}
}

func TestFilesAreOwnerOnly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	dir := filepath.Join(t.TempDir(), "state")
	expect.NoError(t, open(t, filepath.Join(dir, "memory.db")).Add(t.Context(), project, "a", "text"))
	for _, name := range []string{".", "memory.db", "memory.db-wal", "memory.db-shm"} {
		info, err := os.Stat(filepath.Join(dir, name))
		expect.NoError(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
	}
}

func TestOpenLeavesOtherFilesAlone(t *testing.T) {
	dir := tooltest.Folder(t, map[string]string{"notes.txt": "Some notes, and no database at all.", "folder/file": ""})
	open(t, filepath.Join(dir, "newer.db")).Close()
	for name, statement := range map[string]string{"newer.db": "PRAGMA user_version = 99", "other.db": "CREATE TABLE other (a)"} {
		db, err := sql.Open("sqlite", filepath.Join(dir, name))
		expect.NoError(t, err)
		_, err = db.Exec(statement)
		expect.NoError(t, err)
		expect.NoError(t, db.Close())
	}
	for name, want := range map[string]string{
		"notes.txt": "not a database", "folder": "not a regular file", "newer.db": "upgrade Heddle", "other.db": "a file of its own",
	} {
		before := tooltest.Content(dir, name)
		if _, err := sqlite.Open(t.Context(), filepath.Join(dir, name)); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
		if tooltest.Content(dir, name) != before {
			t.Errorf("%s was changed", name)
		}
	}
}
