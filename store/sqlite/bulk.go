package sqlite

import (
	"context"
	"iter"

	"github.com/heddle/heddle/journal"
)

// Sizes implements [journal.Sizer].
func (s *Store) Sizes(ctx context.Context, id journal.ID, after int64, limit int) (sizes []int, err error) {
	after = min(max(after, 0), maxNumber)
	last := after + min(int64(max(limit, 0)), maxNumber-after)
	err = s.read(ctx, func(c *conn) (err error) {
		sizes, err = collect(c, scanValue[int], `SELECT length(data) + (SELECT coalesce(sum(length(data)), 0) FROM pieces WHERE address = records.address)
			FROM sessions_v2 AS s JOIN records ON address > (s.serial << 32 | ?) AND address <= (s.serial << 32 | ?)
			WHERE agent = ? AND session = ? ORDER BY address`, after, last, id.Agent, id.Session)
		return err
	})
	return sizes, err
}

// CreatePaged implements [journal.PagedCreator].
func (s *Store) CreatePaged(ctx context.Context, head journal.Head, pages iter.Seq2[[]journal.Record, error]) error {
	return s.write(ctx, func(c *conn) error {
		if err := c.create(head, nil); err != nil {
			return err
		}
		session, err := c.state(head.ID)
		if err != nil {
			return err
		}
		for page, err := range pages {
			if err == nil {
				err = c.addRecords(session.serial, session.seq, page)
			}
			if err != nil {
				return err
			}
			session.seq += int64(len(page))
		}
		return c.exec(`UPDATE sessions_v2 SET seq = ? WHERE serial = ?`, session.seq, session.serial)
	})
}
