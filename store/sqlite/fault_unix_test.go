//go:build unix

package sqlite

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
)

func init() {
	roles["append with little room"] = func(path string) error {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 300 << 10, Max: 300 << 10}); err != nil {
			return err
		}
		return appendForever(path)
	}
	roles["open without privilege"] = func(path string) error {
		if os.Getuid() == 0 {
			if err := syscall.Setuid(65534); err != nil {
				return err
			}
		}
		_, err := Open(context.Background(), path, Options{})
		return err
	}
}

func TestWriteFailsMidCommit(t *testing.T) {
	path := tempPath(t)
	s := open(t, path)
	id := createSession(t, s, "s")
	expect.NoError(t, s.Close())
	p := start(t, "append with little room", path)
	acknowledged := 0
	for {
		seq, err := strconv.Atoi(p.line())
		if err != nil {
			break
		}
		acknowledged = seq
	}
	wantError(t, errors.New(p.output.Text()), path, "the disk is full")
	expect.NoError(t, p.Wait())
	s = open(t, path)
	checkIntegrity(t, s)
	wantRecords(t, s, id, max(acknowledged, 1))
}

func TestReadOnly(t *testing.T) {
	for name, modes := range map[string]struct{ file, folder fs.FileMode }{"file": {0o444, 0o777}, "folder": {0o666, 0o555}} {
		t.Run(name, func(t *testing.T) {
			path := tempPath(t)
			folder := filepath.Dir(path)
			expect.NoError(t, open(t, path).Close())
			before := files(t, path)
			expect.NoError(t, errors.Join(os.Chmod(path, modes.file), os.Chmod(folder, modes.folder), os.Chmod(filepath.Dir(folder), 0o755)))
			t.Cleanup(func() { expect.NoError(t, os.Chmod(folder, 0o700)) })

			wantError(t, errors.New(start(t, "open without privilege", path).line()), path, "read-only")
			if logs, _ := filepath.Glob(path + "-[sw]*"); len(logs) > 0 || !bytes.Equal(files(t, path), before) {
				t.Errorf("the store was changed, or gained %q", logs)
			}
		})
	}
}

func TestFilesAreForTheOwnerOnly(t *testing.T) {
	root := filepath.Join(t.TempDir(), "new")
	createSession(t, open(t, filepath.Join(root, "deep", "heddle.db")), "s")
	count := 0
	expect.NoError(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if count++; err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	if count != 6 {
		t.Errorf("found %d paths, want two folders and four files", count)
	}
}

func TestLeaseHoldsThroughASymlink(t *testing.T) {
	path, link := tempPath(t), tempPath(t)
	s := open(t, path)
	id := createSession(t, s, "s")
	acquire(t, s, id)
	expect.NoError(t, os.Symlink(path, link))
	_, err := open(t, link).Acquire(t.Context(), id)
	wantError(t, err, "another writer")
}

func TestLeasesCostNoDescriptorAndNoWrite(t *testing.T) {
	s := open(t, tempPath(t))
	addSessions(t, s, 2000)
	descriptors := func() int {
		entries, err := os.ReadDir("/dev/fd")
		expect.NoError(t, err)
		return len(entries)
	}
	observer := open(t, s.path)
	expect.NoError(t, acquire(t, s, named("bulk0")).Release())
	before, version := descriptors(), pragma(t, observer, "data_version")
	for i := range 2000 {
		acquire(t, s, named("bulk"+strconv.Itoa(i)))
	}
	if added := descriptors() - before; added > 2*maxReaders {
		t.Errorf("2,000 leases took %d descriptors", added)
	}
	if pragma(t, observer, "data_version") != version {
		t.Error("Acquire wrote to the database")
	}
}
