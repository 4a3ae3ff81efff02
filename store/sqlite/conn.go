package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"time"

	"github.com/heddle/heddle/internal/storage/sqlitefile"
)

// lockTimeout is how long a call waits for another process to unlock the file.
const lockTimeout = 30 * time.Second

func openDB(path, mode string, options Options) (*sql.DB, error) {
	synchronous := "synchronous(FULL)"
	if options.RelaxSync {
		synchronous = "synchronous(NORMAL)"
	}
	settings := url.Values{
		"mode":      {mode},
		"_error_rc": {"1"},
		"_pragma": {
			"busy_timeout(10)", // retryLocked waits longer, and stops when its context ends
			synchronous,
			"fullfsync(ON)", // on macOS, a plain fsync leaves data in the drive's cache
			"secure_delete(ON)",
			"temp_store(MEMORY)",
			"journal_size_limit(16777216)",
		},
	}
	return sql.Open("sqlite", sqlitefile.URL(path, settings.Encode()))
}

// retryLocked repeats try for as long as another process has the file locked.
func retryLocked(ctx context.Context, try func() error) error {
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		err := try()
		if !busy(err) || time.Since(start) > lockTimeout {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// conn is a connection that prepares each statement once. Its statements take
// no context: they are short, and the outcome of an interrupted commit would be unknown.
type conn struct {
	sql        *sql.Conn
	statements map[string]*sql.Stmt
}

func connect(ctx context.Context, db *sql.DB) (*conn, error) {
	c := &conn{statements: map[string]*sql.Stmt{}}
	err := retryLocked(ctx, func() (err error) {
		c.sql, err = db.Conn(context.Background())
		return err
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *conn) close() (err error) {
	for _, statement := range c.statements {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, c.sql.Close())
}

func (c *conn) prepare(query string) (*sql.Stmt, error) {
	if statement := c.statements[query]; statement != nil {
		return statement, nil
	}
	statement, err := c.sql.PrepareContext(context.Background(), query)
	if err == nil {
		c.statements[query] = statement
	}
	return statement, err
}

func (c *conn) exec(query string, args ...any) error {
	_, err := c.affect(query, args...)
	return err
}

// affect runs a statement and returns how many rows it changed.
func (c *conn) affect(query string, args ...any) (rows int64, err error) {
	statement, err := c.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// rollback ends the transaction, unless SQLite already has after an error.
func (c *conn) rollback() {
	_ = c.exec("ROLLBACK")
}

type scanner interface{ Scan(dest ...any) error }

type failedRow struct{ err error }

func (r failedRow) Scan(...any) error { return r.err }

func (c *conn) row(query string, args ...any) scanner {
	statement, err := c.prepare(query)
	if err != nil {
		return failedRow{err}
	}
	return statement.QueryRow(args...)
}

// collect returns the rows of a query, each converted by scan.
func collect[T any](c *conn, scan func(scanner) (T, error), query string, args ...any) ([]T, error) {
	statement, err := c.prepare(query)
	if err != nil {
		return nil, err
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		one, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, rows.Err()
}

// scanValue scans a row of one column.
func scanValue[T any](row scanner) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}

// micros returns a time as microseconds since 1970, or NULL for the zero time.
func micros(t time.Time) sql.NullInt64 {
	return sql.NullInt64{Int64: t.UnixMicro(), Valid: !t.IsZero()}
}

func fromMicros(n sql.NullInt64) time.Time {
	if !n.Valid {
		return time.Time{}
	}
	return time.UnixMicro(n.Int64).UTC()
}
