package sqlite

import (
	"path/filepath"
	"testing"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/storetest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "heddle.db") }

func open(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (store, peer journal.Store) {
		path := tempPath(t)
		return open(t, path), open(t, path)
	})
}
