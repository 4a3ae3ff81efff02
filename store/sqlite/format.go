package sqlite

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
)

// applicationID marks a SQLite file as a Heddle store. It spells "Hedl".
const applicationID = 0x4865646c

var (
	//go:embed format1.sql
	format1 string
	//go:embed format2.sql
	format2 string
)

// migrations[n] turns format n into format n+1. A released one is never changed.
var migrations = []string{format1, format2}

// format returns the file's format, 0 for an empty file, or an error for a newer or foreign one.
func (c *conn) format(newest int) (int, error) {
	var application, version, objects int
	err := c.row(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &objects)
	switch {
	case err != nil:
		return 0, err
	case application == 0 && version == 0 && objects == 0:
		return 0, nil
	case application != applicationID || version < 1:
		return 0, errors.New("the file is another program's database, not a Heddle store")
	case version > newest:
		return 0, fmt.Errorf("the file has format %d and this version of Heddle reads up to %d: upgrade Heddle", version, newest)
	}
	return version, nil
}

// inspect checks the format of a file that has a write-ahead log. A connection
// that may write would move the log into the file, even if it refused the file.
func inspect(ctx context.Context, path string) error {
	if log, err := os.Stat(path + "-wal"); err != nil || log.Size() == 0 {
		return nil
	}
	db, err := openDB(path, "ro", Options{})
	if err != nil {
		return err
	}
	defer db.Close()
	c, err := connect(ctx, db)
	if err != nil {
		return err
	}
	return errors.Join(retryLocked(ctx, func() error {
		_, err := c.format(len(migrations))
		return err
	}), c.close())
}

// migrate brings the file to the newest format, in one transaction.
func migrate(ctx context.Context, c *conn, steps []string) error {
	return retryLocked(ctx, func() error {
		version, err := c.format(len(steps))
		if err != nil {
			return err
		}
		var mode string
		if err := c.row("PRAGMA journal_mode = WAL").Scan(&mode); err != nil {
			return err
		}
		if mode != "wal" {
			return errors.New("the file system does not support a write-ahead log")
		}
		if version == len(steps) {
			return nil
		}
		if err := c.exec("BEGIN IMMEDIATE"); err != nil {
			return err
		}
		defer c.rollback()
		// Another process may have been first.
		if version, err = c.format(len(steps)); err != nil {
			return err
		}
		for _, step := range steps[version:] {
			if err := c.exec(step); err != nil {
				return err
			}
		}
		return c.exec(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT", applicationID, len(steps)))
	})
}
