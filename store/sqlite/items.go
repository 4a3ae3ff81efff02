package sqlite

import (
	"context"
	"database/sql"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/internal/column"
)

// PutItem implements [journal.Store].
func (s *Store) PutItem(ctx context.Context, item journal.Item) (version int64, err error) {
	err = s.write(ctx, func(c *conn) error {
		if item.Owner != "" {
			if _, err := c.state(journal.ID{Agent: item.Agent, Session: item.Owner}); err != nil {
				return err
			}
		}
		var stored int64
		err := c.row(`SELECT coalesce((SELECT version FROM items_v2 WHERE agent = ? AND space = ? AND key = ?), 0)`,
			item.Agent, item.Space, column.Bytes([]byte(item.Key))).Scan(&stored)
		switch {
		case err != nil:
			return err
		case stored != item.Version:
			return refusal{journal.ErrStale}
		}
		version, err = c.putItem(item)
		return err
	})
	if err != nil {
		return 0, err
	}
	return version, nil
}

// putItem stores or deletes an item, and returns its new version.
func (c *conn) putItem(item journal.Item) (version int64, err error) {
	key := column.Bytes([]byte(item.Key))
	if item.Value == nil {
		return 0, c.exec(`DELETE FROM items_v2 WHERE agent = ? AND space = ? AND key = ?`, item.Agent, item.Space, key)
	}
	err = c.row(`INSERT OR REPLACE INTO items_v2 (agent, space, key, owner, due, value) VALUES (?, ?, ?, ?, ?, ?) RETURNING version`,
		item.Agent, item.Space, key, item.Owner, micros(item.Due), item.Value).Scan(&version)
	return version, err
}

// Indexes implements [journal.Indexer].
func (*Store) Indexes() {}

// Items implements [journal.Store].
func (s *Store) Items(ctx context.Context, query journal.ItemQuery) (items []journal.Item, err error) {
	from, to := column.KeyRange(query)
	index, filter := "items_by_key", ""
	args := []any{query.Agent, query.Space, from}
	if to != nil {
		filter, args = " AND key < ?", append(args, to)
	}
	if !query.DueBy.IsZero() {
		index, filter, args = "items_by_due", filter+" AND due <= ?", append(args, query.DueBy.UnixMicro())
	}
	if query.Limit <= 0 {
		query.Limit = -1
	}
	statement := `SELECT key, owner, value, due, version FROM items_v2 INDEXED BY ` + index +
		` WHERE agent = ? AND space = ? AND key >= ?` + filter + ` ORDER BY key LIMIT ?`
	scan := func(row scanner) (journal.Item, error) {
		item := journal.Item{Agent: query.Agent, Space: query.Space}
		var due sql.NullInt64
		err := row.Scan(&item.Key, &item.Owner, &item.Value, &due, &item.Version)
		item.Value, item.Due = column.Bytes(item.Value), fromMicros(due)
		return item, err
	}
	err = s.read(ctx, func(c *conn) (err error) {
		items, err = collect(c, scan, statement, append(args, query.Limit)...)
		return err
	})
	return items, err
}
