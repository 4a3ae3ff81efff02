package postgres

import (
	"context"
	"iter"

	"github.com/jackc/pgx/v5"

	"github.com/heddle/heddle/journal"
)

// Sizes implements [journal.Sizer].
func (s *Store) Sizes(ctx context.Context, id journal.ID, after int64, limit int) ([]int, error) {
	return collect(ctx, s, pgx.RowTo[int], `SELECT octet_length(data) FROM heddle_records
		WHERE serial = (SELECT serial`+fromSession+`) AND seq > $3 AND seq <= $3 + $4 ORDER BY seq`,
		idArgs(id, min(max(after, 0), 1<<61), min(int64(limit), 1<<61))...)
}

// CreatePaged implements [journal.PagedCreator].
func (s *Store) CreatePaged(ctx context.Context, head journal.Head, pages iter.Seq2[[]journal.Record, error]) error {
	return s.transact(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		if err := create(ctx, conn, head, nil); err != nil {
			return err
		}
		for page, err := range pages {
			if err != nil {
				return refusal{err}
			}
			data, hashes, places, err := stage(ctx, conn, page)
			if err != nil {
				return err
			}
			_, err = conn.Exec(ctx, `UPDATE heddle_sessions SET seq = seq + $3 WHERE agent = $1 AND session = $2
				RETURNING heddle_add_records(serial, seq - $3, $4, $5, $6)`, idArgs(head.ID, len(page), data, hashes, places)...)
			if err != nil {
				return err
			}
		}
		return nil
	})
}
