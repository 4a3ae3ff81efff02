package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/internal/column"
)

// PutItem implements [journal.Store].
func (s *Store) PutItem(ctx context.Context, item journal.Item) (version int64, err error) {
	err = s.transact(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		if item.Owner != "" {
			owner := journal.ID{Agent: item.Agent, Session: item.Owner}
			if err := conn.QueryRow(ctx, `SELECT serial`+fromSession+` FOR KEY SHARE`, idArgs(owner)...).Scan(nil); err != nil {
				return orRefuse(err, journal.ErrNotFound)
			}
		}
		statement, args := putStatement(item)
		return orRefuse(conn.QueryRow(ctx, statement, args...).Scan(&version), journal.ErrStale)
	})
	if err != nil {
		return 0, err
	}
	return version, nil
}

// putStatement returns a statement that gives the item's new version, or no row if the item is stale.
func putStatement(item journal.Item) (statement string, args []any) {
	const theItem = ` WHERE agent = $1 AND space = $2 AND key = $3`
	args = []any{quote(item.Agent), quote(item.Space), column.Bytes([]byte(item.Key))}
	switch {
	case item.Value == nil && item.Version == 0:
		return `SELECT 0 WHERE NOT EXISTS (SELECT FROM heddle_items` + theItem + `)`, args
	case item.Value == nil:
		return `DELETE FROM heddle_items` + theItem + ` AND version = $4 RETURNING 0`, append(args, item.Version)
	}
	args = append(args, quote(item.Owner), nullTime(item.Due), item.Value)
	if item.Version == 0 {
		return `INSERT INTO heddle_items VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING RETURNING version`, args
	}
	return `UPDATE heddle_items SET owner = $4, due = $5, value = $6, version = DEFAULT` + theItem + ` AND version = $7 RETURNING version`,
		append(args, item.Version)
}

// Indexes implements [journal.Indexer].
func (*Store) Indexes() {}

// itemColumns returns the arguments of heddle_put_items.
func itemColumns(items []journal.Item) (spaces []string, keys [][]byte, dues []pgtype.Timestamptz, values [][]byte) {
	for _, item := range items {
		spaces, keys = append(spaces, quote(item.Space)), append(keys, column.Bytes([]byte(item.Key)))
		dues, values = append(dues, nullTime(item.Due)), append(values, item.Value)
	}
	return spaces, keys, dues, values
}

// Items implements [journal.Store].
func (s *Store) Items(ctx context.Context, query journal.ItemQuery) ([]journal.Item, error) {
	from, to := column.KeyRange(query)
	args := []any{quote(query.Agent), quote(query.Space), from, pgtype.Int8{Int64: int64(query.Limit), Valid: query.Limit > 0}}
	statement := `SELECT key, owner, value, due, version FROM heddle_items WHERE agent = $1 AND space = $2 AND key >= $3`
	if to != nil {
		args = append(args, to)
		statement += fmt.Sprintf(` AND key < $%d`, len(args))
	}
	if !query.DueBy.IsZero() {
		args = append(args, query.DueBy)
		statement += fmt.Sprintf(` AND due <= $%d`, len(args))
	}
	return collect(ctx, s, func(row pgx.CollectableRow) (journal.Item, error) {
		item := journal.Item{Agent: query.Agent, Space: query.Space}
		var key []byte
		var due pgtype.Timestamptz
		err := row.Scan(&key, unquoted{&item.Owner}, &item.Value, &due, &item.Version)
		item.Key, item.Value, item.Due = string(key), column.Bytes(item.Value), due.Time.UTC()
		return item, err
	}, statement+` ORDER BY key LIMIT $4`, args...)
}
