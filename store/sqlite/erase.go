package sqlite

import (
	"context"
	"database/sql"

	"github.com/heddle/heddle/journal"
)

var _ journal.Eraser = (*Store)(nil)

// Family implements [journal.Eraser].
func (s *Store) Family(ctx context.Context, id journal.ID) (members []journal.Member, err error) {
	err = s.readSession(ctx, id, func(c *conn, root state) error {
		family, err := c.family(root.serial)
		members = make([]journal.Member, len(family))
		for i := 0; i < len(family) && err == nil; i++ {
			members[i], err = c.describe(family[i])
		}
		return err
	})
	return members, err
}

func (c *conn) describe(m member) (journal.Member, error) {
	row, err := scanHead(c.row(selectHead+`WHERE serial = ?`, m.serial))
	if err != nil {
		return journal.Member{}, err
	}
	items, err := collect(c, func(row scanner) (journal.Item, error) {
		item := journal.Item{Agent: m.id.Agent, Owner: m.id.Session}
		var due sql.NullInt64
		err := row.Scan(&item.Space, &item.Key, &due)
		item.Due = fromMicros(due)
		return item, err
	}, `SELECT space, key, due`+fromOwnedItems, m.id.Agent, m.id.Session)
	return journal.Member{Head: row.Head, Items: items}, err
}

// Erase implements [journal.Eraser].
func (s *Store) Erase(ctx context.Context, id journal.ID) error {
	return s.deleteRows(ctx, id, deletion{evenRunning: true})
}

// Scrub implements [journal.Eraser]. It reads the whole file once, and empties the log.
func (s *Store) Scrub(ctx context.Context) error { return s.scrub(ctx) }
