package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/heddle/heddle/internal/storage/sqlitefile"
)

// prepareFile makes sure that path is a file we may write, and returns its real name.
func prepareFile(path string) (string, error) {
	if err := sqlitefile.Create(path); err != nil {
		return "", err
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		return "", err
	case info.Size() == 1 && !startedBySQLite(path):
		// SQLite would take it for an empty file and overwrite it.
		return "", errors.New("the file is not a Heddle store")
	}
	// SQLite would open a read-only file and leave read-only logs beside it,
	// which would block writes even after the file had been made writable.
	if err := writable(path); err != nil {
		return "", fmt.Errorf("the file is read-only: %w", err)
	}
	return filepath.Abs(path)
}

// startedBySQLite reports whether a file holds the one byte that SQLite first writes on some file systems.
func startedBySQLite(path string) bool {
	data, err := os.ReadFile(path)
	return err == nil && bytes.HasPrefix(data, []byte("S"))
}
