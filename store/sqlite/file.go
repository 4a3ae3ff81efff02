package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// creating keeps other stores from opening a new file until its creator has
// closed it: closing any descriptor drops all of a process's SQLite locks on a file.
var creating sync.Mutex

// prepareFile makes sure that path is a file we may write, and returns its real name.
// SQLite gives the files that it adds the same permissions.
func prepareFile(path string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	if err := create(path); err != nil {
		return "", err
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errors.New("the path is not a regular file")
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

func create(path string) error {
	creating.Lock()
	defer creating.Unlock()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// startedBySQLite reports whether a file holds the one byte that SQLite first writes on some file systems.
func startedBySQLite(path string) bool {
	data, err := os.ReadFile(path)
	return err == nil && bytes.HasPrefix(data, []byte("S"))
}
