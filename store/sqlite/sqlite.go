// Package sqlite keeps journals in one SQLite file, without cgo.
//
// Any number of processes on one machine may open the same file. A change is
// synced to disk before its method returns, and changes to different sessions
// that arrive together share one sync. A writer's lease is a lock that the
// operating system frees when its process ends.
//
// A method that returns its context's error has changed nothing.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/internal/rangelock"
)

const maxReaders = 4

// Options configures a [Store]. The zero value works.
type Options struct {
	// RelaxSync lets a change return before it is on disk, as synchronous=NORMAL does.
	// It still survives the death of its process. A power cut can then lose the
	// latest changes, and so let a call start twice.
	RelaxSync bool
}

// Store is a [journal.Store] in a SQLite file.
type Store struct {
	path   string
	db     *sql.DB
	leases *rangelock.File
	// writer holds the one connection that writes. Whoever takes it commits the queue.
	writer chan *conn
	queue  queue
	// readers holds maxReaders connections, which are nil until needed.
	readers  chan *conn
	watcher  watcher
	scrubber scrubber
	// damage is the first sign of a damaged file. Nothing is written after it.
	damage atomic.Pointer[error]

	closing   chan struct{}
	closeOnce sync.Once
}

var (
	_ journal.Store       = (*Store)(nil)
	_ journal.Cleaner     = (*Store)(nil)
	_ journal.InboxTailer = (*Store)(nil)
)

// Open opens the store at path. It creates the file and any missing folders,
// for their owner only. It refuses, and leaves as it is, a file that is
// read-only, belongs to another program, or has a newer format.
func Open(ctx context.Context, path string, options Options) (*Store, error) {
	if path == "" {
		return nil, errors.New("sqlite store: the path is empty")
	}
	s := &Store{
		path:    path,
		writer:  make(chan *conn, 1),
		readers: make(chan *conn, maxReaders),
		closing: make(chan struct{}),
	}
	if err := s.open(ctx, options); err != nil {
		return nil, s.wrapError(err)
	}
	for range maxReaders {
		s.readers <- nil
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, options Options) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	file, err := prepareFile(s.path)
	if err != nil {
		return err
	}
	if err := inspect(ctx, file); err != nil {
		return err
	}
	if s.db, err = openDB(file, "rw", options); err != nil {
		return err
	}
	c, err := connect(ctx, s.db)
	if err != nil {
		return errors.Join(err, s.db.Close())
	}
	if err = migrate(ctx, c, migrations); err == nil {
		s.leases, err = rangelock.Open(file + "-lock")
	}
	if err != nil {
		return errors.Join(err, c.close(), s.db.Close())
	}
	s.writer <- c
	return nil
}

// Close waits for the calls in progress, ends the store's leases and watches,
// and closes its files. It may be called twice.
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		close(s.closing)
		s.watcher.wait()
		for range maxReaders {
			if c := <-s.readers; c != nil {
				err = errors.Join(err, c.close())
			}
		}
		err = s.wrapError(errors.Join(err, (<-s.writer).close(), s.db.Close(), s.leases.Close()))
	})
	return err
}

// usable returns an error if the store is closed or ctx has ended.
func (s *Store) usable(ctx context.Context) error {
	select {
	case <-s.closing:
		return errClosed
	default:
		return ctx.Err()
	}
}

// withConn takes a connection from the pool, calls use with it, and puts it back.
func (s *Store) withConn(ctx context.Context, pool chan *conn, use func(*conn) error) (err error) {
	if err := s.usable(ctx); err != nil {
		return err
	}
	var c *conn
	select {
	case c = <-pool:
	case <-ctx.Done():
		return ctx.Err()
	case <-s.closing:
		return errClosed
	}
	defer func() { pool <- c }()
	if c == nil {
		if c, err = connect(ctx, s.db); err != nil {
			return err
		}
	}
	return use(c)
}

// read calls use with a reading connection, and again if the file was locked. It does not block writers.
func (s *Store) read(ctx context.Context, use func(*conn) error) error {
	return s.wrapError(retryLocked(ctx, func() error { return s.withConn(ctx, s.readers, use) }))
}

// readSession finds a session and calls use with it, in one transaction.
func (s *Store) readSession(ctx context.Context, id journal.ID, use func(*conn, state) error) error {
	return s.read(ctx, func(c *conn) error {
		if err := c.exec("BEGIN"); err != nil {
			return err
		}
		defer c.rollback()
		session, err := c.state(id)
		if err != nil {
			return err
		}
		return use(c, session)
	})
}

// wrapError adds the store's path to an error, and says what SQLite's code means for its user.
func (s *Store) wrapError(err error) error {
	if err == nil {
		return nil
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.error
	}
	s.noteDamage(err)
	if cause := cause(err); cause != "" {
		return fmt.Errorf("sqlite store %s: %s: %w", s.path, cause, err)
	}
	return fmt.Errorf("sqlite store %s: %w", s.path, err)
}

func (s *Store) noteDamage(err error) {
	if damaged(err) {
		s.damage.CompareAndSwap(nil, &err)
	}
}
