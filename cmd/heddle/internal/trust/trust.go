// Package trust records the folders whose configuration the user allows to run.
package trust

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// List is the path of a folder with one file for each trusted folder, so that
// processes never rewrite each other's entries. Trust covers a folder under any
// of its names, and none of its subfolders.
type List string

// Has reports whether folder is trusted.
func (l List) Has(folder string) (bool, error) {
	entry, _, err := l.entry(folder)
	if err == nil {
		_, err = os.Stat(entry)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Add trusts folder.
func (l List) Add(folder string) error {
	entry, resolved, err := l.entry(folder)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(l), 0o700); err != nil {
		return err
	}
	return os.WriteFile(entry, []byte(resolved+"\n"), 0o600)
}

// Remove withdraws the trust in folder, if there is any.
func (l List) Remove(folder string) error {
	entry, _, err := l.entry(folder)
	if err != nil {
		return err
	}
	if err := os.Remove(entry); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (l List) entry(folder string) (entry, resolved string, err error) {
	if folder, err = filepath.Abs(folder); err != nil {
		return "", "", err
	}
	if resolved, err = filepath.EvalSymlinks(folder); err != nil {
		return "", "", err
	}
	sum := sha256.Sum256([]byte(resolved))
	return filepath.Join(string(l), hex.EncodeToString(sum[:])), resolved, nil
}
