// Package sqlitefile creates and names the files of the SQLite store and memory index.
package sqlitefile

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// creating keeps a new file from being opened until its creator has closed it:
// closing any descriptor drops all of a process's SQLite locks on a file.
var creating sync.Mutex

// Create makes sure that path is a regular file. It adds a missing file and its
// folders for their owner alone. SQLite gives the files that it adds the same permissions.
func Create(path string) error {
	creating.Lock()
	defer creating.Unlock()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	switch info, err := os.Stat(path); {
	case err == nil && !info.Mode().IsRegular():
		return errors.New("the path is not a regular file")
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// URL returns the driver's name for the file at an absolute path. The settings are a URL's query.
func URL(path, settings string) string {
	name := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: settings}
	return name.String()
}
