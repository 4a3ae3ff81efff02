package sqlite

import (
	"errors"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

var (
	errClosed = errors.New("the store is closed")
	// errRecord is damage that our checksums find and SQLite does not.
	errRecord = errors.New("a record is missing or fails its checksum")
	// errReaders means that readers blocked a checkpoint. It is retried like SQLITE_BUSY.
	errReaders = errors.New("the write-ahead log is in use")
)

// A refusal marks an error of the store's contract, such as ErrNotFound. Nothing was
// written, so the shared transaction goes on. The caller gets the error unwrapped.
type refusal struct{ error }

// code returns SQLite's primary result code, or 0.
func code(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

func damaged(err error) bool {
	return code(err) == sqlite3.SQLITE_CORRUPT || code(err) == sqlite3.SQLITE_NOTADB || errors.Is(err, errRecord)
}

func busy(err error) bool {
	return code(err) == sqlite3.SQLITE_BUSY || errors.Is(err, errReaders)
}

func cause(err error) string {
	switch {
	case code(err) == sqlite3.SQLITE_NOTADB:
		return "the file is damaged or is not a Heddle store"
	case damaged(err):
		return "the file is damaged; restore it from a backup"
	case busy(err):
		return "another process has kept the file locked for " + lockTimeout.String()
	case code(err) == sqlite3.SQLITE_FULL:
		return "the disk is full"
	case code(err) == sqlite3.SQLITE_READONLY:
		return "the file or its folder is read-only"
	case code(err) == sqlite3.SQLITE_IOERR:
		return "the disk is full, over a limit or failing"
	}
	return ""
}
