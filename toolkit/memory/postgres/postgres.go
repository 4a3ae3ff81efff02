// Package postgres keeps memories in PostgreSQL, searched with a tsvector index,
// for any number of machines. Calls wait up to 30 seconds for a server that is
// restarting, read-only or out of reach.
package postgres

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/heddle/heddle/internal/storage/pgformat"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/toolkit/memory"
	"github.com/heddle/heddle/toolkit/memory/internal/fulltext"
)

//go:embed format1.sql
var format1 string

// migrations[n] turns format n into format n+1. A released one is never changed.
var migrations = []string{format1}

// Index is a [memory.Index] in a PostgreSQL database.
type Index struct{ pool *pgxpool.Pool }

var _ memory.Index = (*Index)(nil)

// Open creates or upgrades the index's tables in the first schema of the search
// path, and refuses a newer format. Nodes may call it at the same time. The pool,
// usually the session store's, stays the caller's to close.
func Open(ctx context.Context, pool *pgxpool.Pool) (*Index, error) {
	if err := pgformat.Migrate(ctx, pool, "heddle_memory_format", migrations); err != nil {
		return nil, explain(err)
	}
	return &Index{pool}, nil
}

// Add implements [memory.Index].
func (x *Index) Add(ctx context.Context, space memory.Space, id, text string) error {
	_, err := x.put(ctx, `INSERT INTO heddle_memory_items (space, id, text, keys)
		VALUES ($1, $2, $3, array_to_tsvector($4)) ON CONFLICT (space, id) DO NOTHING`, space, id, text)
	return err
}

// Update implements [memory.Index].
func (x *Index) Update(ctx context.Context, space memory.Space, id, text string) error {
	changed, err := x.put(ctx, `UPDATE heddle_memory_items
		SET number = DEFAULT, text = $3, keys = array_to_tsvector($4), updated = now() WHERE space = $1 AND id = $2`, space, id, text)
	if err == nil && !changed {
		return fmt.Errorf("%w: %q", memory.ErrNotFound, id)
	}
	return err
}

// Forget implements [memory.Index].
func (x *Index) Forget(ctx context.Context, space memory.Space, id string) error {
	changed, err := x.exec(ctx, `DELETE FROM heddle_memory_items WHERE space = $1 AND id = $2`, fulltext.SpaceKey(space), clip.Clean(id))
	if err == nil && !changed {
		return fmt.Errorf("%w: %q", memory.ErrNotFound, id)
	}
	return err
}

// Erase implements [memory.Index]. No query finds the text afterwards; when it
// leaves the server's files depends on vacuuming, log retention and backups.
func (x *Index) Erase(ctx context.Context, space memory.Space) error {
	_, err := x.exec(ctx, `WITH erased AS (DELETE FROM heddle_memory_items WHERE space = $1)
		INSERT INTO heddle_memory_erasures AS e VALUES ($1, 1) ON CONFLICT (space) DO UPDATE SET count = e.count + 1`, fulltext.SpaceKey(space))
	return err
}

func (x *Index) put(ctx context.Context, statement string, space memory.Space, id, text string) (changed bool, err error) {
	spaceKey := fulltext.SpaceKey(space)
	return x.exec(ctx, statement, spaceKey, clip.Clean(id), clip.Clean(text), fulltext.Keys(spaceKey, text))
}

func (x *Index) exec(ctx context.Context, statement string, args ...any) (changed bool, err error) {
	err = x.retry(ctx, func(conn *pgxpool.Conn) error {
		tag, err := conn.Exec(ctx, statement, args...)
		changed = tag.RowsAffected() > 0
		return err
	})
	return changed, err
}
