// Package rangelock keeps any number of locks on one file descriptor, each on
// one byte of an empty file. The system frees them when the process ends.
package rangelock

import (
	"os"
	"sync"
)

// File is an open lock file. Two Files exclude each other even in one process.
type File struct {
	mu   sync.Mutex
	file *os.File // nil once closed
	// held is needed because the system may grant a descriptor a lock that it already has.
	held map[int64]struct{}
}

// Open opens a lock file, or creates it for its owner only.
func Open(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return &File{file: file, held: map[int64]struct{}{}}, nil
}

// TryLock takes lock n, and reports false if anyone has it.
func (f *File) TryLock(n int64) (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file == nil {
		return false, os.ErrClosed
	}
	if _, held := f.held[n]; held {
		return false, nil
	}
	locked, err := tryLock(f.file, n)
	if err != nil {
		return false, &os.PathError{Op: "lock", Path: f.file.Name(), Err: err}
	}
	if locked {
		f.held[n] = struct{}{}
	}
	return locked, nil
}

// Unlock frees lock n if f has it.
func (f *File) Unlock(n int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, held := f.held[n]; !held {
		return nil
	}
	delete(f.held, n)
	if err := unlock(f.file, n); err != nil {
		return &os.PathError{Op: "unlock", Path: f.file.Name(), Err: err}
	}
	return nil
}

// Close frees every lock.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Closing alone would leave the locks with a child that has forked and not yet run its program.
	for n := range f.held {
		_ = unlock(f.file, n)
	}
	file := f.file
	f.file, f.held = nil, nil
	return file.Close()
}
