// Package sqlite keeps memories in a SQLite file of their own, searched with FTS5.
// Any number of processes on one machine may use the same file.
package sqlite

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/heddle/heddle/internal/storage/sqlitefile"
	"github.com/heddle/heddle/toolkit/memory"
)

const (
	// applicationID marks a SQLite file as a memory index. It spells "Hedm".
	applicationID = 0x4865646d
	// patience is how long a call waits for another process to unlock the file.
	patience    = 30 * time.Second
	connections = 4
	settings    = "_txlock=immediate&_pragma=busy_timeout(50)&_pragma=synchronous(FULL)&_pragma=fullfsync(ON)&_pragma=secure_delete(ON)"
)

//go:embed format1.sql
var format1 string

// migrations[n] turns format n into format n+1. A released one is never changed.
var migrations = []string{format1}

var errReaders = errors.New("another process is still reading the old text")

// Index is a [memory.Index] in a SQLite database.
type Index struct {
	db *sql.DB
	// name says in errors which database this is.
	name string
}

var _ memory.Index = (*Index)(nil)

// Open opens the file at path. It creates a missing file and its folders, for
// their owner alone, and refuses any other database or a newer format.
func Open(ctx context.Context, path string) (*Index, error) {
	absolute, err := filepath.Abs(path)
	if err == nil {
		err = sqlitefile.Create(absolute)
	}
	if err != nil {
		return nil, fmt.Errorf("memory index %s: %w", path, err)
	}
	return open(ctx, path, sqlitefile.URL(absolute, settings), connections)
}

// OpenInMemory returns an empty index that lasts until it is closed.
func OpenInMemory(ctx context.Context) (*Index, error) {
	// Each connection would have a database of its own.
	return open(ctx, "in memory", "file::memory:?_pragma=temp_store(MEMORY)&"+settings, 1)
}

func open(ctx context.Context, name, source string, connections int) (*Index, error) {
	db, err := sql.Open("sqlite", source)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	x := &Index{db, name}
	if err = x.write(ctx, migrate); err == nil {
		err = x.exec(ctx, `PRAGMA journal_mode = WAL`)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return x, nil
}

func migrate(tx *sql.Tx) error {
	var application, version, objects int
	err := tx.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &objects)
	switch empty := application == 0 && version == 0 && objects == 0; {
	case err != nil:
		return err
	case !empty && (application != applicationID || version < 1):
		return errors.New("the file is another database: memory needs a file of its own")
	case version > len(migrations):
		return fmt.Errorf("the file has format %d and this version of Heddle reads up to %d: upgrade Heddle", version, len(migrations))
	case version == len(migrations):
		return nil
	}
	_, err = tx.Exec(strings.Join(migrations[version:], "\n") +
		fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, len(migrations)))
	return err
}

// Close closes the database. It may be called twice.
func (x *Index) Close() error { return x.db.Close() }

// patiently repeats try for as long as the file is locked. Statements take no
// context: an interrupted connection is dropped, and a database in memory with it.
func (x *Index) patiently(ctx context.Context, try func() error) error {
	for start := time.Now(); ctx.Err() == nil; time.Sleep(time.Millisecond) {
		err := try()
		if err == nil || errors.Is(err, memory.ErrNotFound) {
			return err
		}
		failure, ok := errors.AsType[*sqlite.Error](err)
		locked := errors.Is(err, errReaders) || ok && failure.Code()&0xff == codes.SQLITE_BUSY
		if !locked || time.Since(start) > patience {
			return fmt.Errorf("memory index %s: %w", x.name, err)
		}
	}
	return ctx.Err()
}

func (x *Index) write(ctx context.Context, change func(*sql.Tx) error) error {
	return x.patiently(ctx, func() error {
		tx, err := x.db.Begin()
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // it fails after a commit
		if err := change(tx); err != nil {
			return err
		}
		return tx.Commit()
	})
}

func (x *Index) exec(ctx context.Context, statement string) error {
	return x.patiently(ctx, func() error {
		_, err := x.db.Exec(statement)
		return err
	})
}
