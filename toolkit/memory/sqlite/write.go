package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/toolkit/memory"
	"github.com/heddle/heddle/toolkit/memory/internal/fulltext"
)

// Add implements [memory.Index].
func (x *Index) Add(ctx context.Context, space memory.Space, id, text string) error {
	return x.write(ctx, func(tx *sql.Tx) error {
		now := time.Now().UnixMicro()
		return insert(tx, fulltext.SpaceKey(space), id, text, now, now)
	})
}

// Update implements [memory.Index].
func (x *Index) Update(ctx context.Context, space memory.Space, id, text string) error {
	spaceKey := fulltext.SpaceKey(space)
	return x.write(ctx, func(tx *sql.Tx) error {
		created, err := remove(tx, spaceKey, id)
		if err != nil {
			return err
		}
		return insert(tx, spaceKey, id, text, created, time.Now().UnixMicro())
	})
}

// Forget implements [memory.Index]. It overwrites the item's row, but only
// [Index.Erase] also removes the copies that SQLite may have made.
func (x *Index) Forget(ctx context.Context, space memory.Space, id string) error {
	return x.write(ctx, func(tx *sql.Tx) error {
		_, err := remove(tx, fulltext.SpaceKey(space), id)
		return err
	})
}

// Erase implements [memory.Index]. It rewrites the file and empties its log, so
// that they hold nothing of any item that was removed. Writers wait meanwhile.
func (x *Index) Erase(ctx context.Context, space memory.Space) error {
	err := x.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.Exec(`
			DELETE FROM terms WHERE rowid IN (SELECT number FROM items WHERE space = ?1);
			DELETE FROM items WHERE space = ?1;
			INSERT INTO terms (terms) VALUES ('optimize');
			INSERT INTO erasures VALUES (?1, 1) ON CONFLICT DO UPDATE SET count = count + 1`, fulltext.SpaceKey(space))
		return err
	})
	if err != nil {
		return err
	}
	if err = x.exec(ctx, `VACUUM`); err == nil {
		err = x.patiently(ctx, x.emptyLog)
	}
	if err != nil {
		return fmt.Errorf("the items are removed, but erase again to clear their text from the file: %w", err)
	}
	return nil
}

func (x *Index) emptyLog() error {
	var blocked bool
	err := x.db.QueryRow(`PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&blocked, new(int), new(int))
	if blocked {
		return errReaders
	}
	return err
}

// insert does nothing if the id is taken.
func insert(tx *sql.Tx, spaceKey, id, text string, created, updated int64) error {
	var number int64
	err := tx.QueryRow(`INSERT INTO items (space, id, text, created, updated) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT DO NOTHING RETURNING number`, spaceKey, clip.Clean(id), clip.Clean(text), created, updated).Scan(&number)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if err == nil {
		_, err = tx.Exec(`INSERT INTO terms (rowid, keys) VALUES (?, ?)`, number, strings.Join(fulltext.Keys(spaceKey, text), " "))
	}
	return err
}

func remove(tx *sql.Tx, spaceKey, id string) (created int64, err error) {
	var number int64
	err = tx.QueryRow(`DELETE FROM items WHERE space = ? AND id = ? RETURNING number, created`, spaceKey, clip.Clean(id)).Scan(&number, &created)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, fmt.Errorf("%w: %q", memory.ErrNotFound, id)
	}
	if err == nil {
		_, err = tx.Exec(`DELETE FROM terms WHERE rowid = ?`, number)
	}
	return created, err
}
