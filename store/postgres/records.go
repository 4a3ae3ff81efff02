package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/heddle/heddle/journal"
)

// Read implements [journal.Store].
func (s *Store) Read(ctx context.Context, id journal.ID, after int64, limit int) ([]journal.Record, error) {
	// A session with nothing to return gives one row, numbered 0.
	records, err := collect(ctx, s, func(row pgx.CollectableRow) (record journal.Record, err error) {
		err = row.Scan(&record.Seq, &record.Data)
		return record, err
	}, `SELECT coalesce(r.seq, 0), r.data FROM heddle_sessions AS s LEFT JOIN LATERAL (
			SELECT seq, data FROM heddle_records WHERE serial = s.serial AND seq > $3 AND seq <= $3 + $4 ORDER BY seq
		) AS r ON true WHERE agent = $1 AND session = $2 ORDER BY r.seq`,
		idArgs(id, min(max(after, 0), 1<<61), min(int64(limit), 1<<61))...)
	switch {
	case err != nil:
		return nil, err
	case len(records) == 0:
		return nil, journal.ErrNotFound
	case records[0].Seq == 0:
		return nil, nil
	}
	return records, nil
}

// seqOfKey is a column for [fromSession], with the key's hash as the third argument.
const seqOfKey = `coalesce((SELECT seq FROM heddle_keys WHERE serial = s.serial AND hash = $3), 0)`

// Find implements [journal.Store].
func (s *Store) Find(ctx context.Context, id journal.ID, key string) (seq int64, err error) {
	err = s.lookUp(ctx, `SELECT `+seqOfKey+fromSession, idArgs(id, hash(key)), func(row pgx.Row) error { return row.Scan(&seq) })
	return seq, err
}

// Snapshot implements [journal.Store].
func (s *Store) Snapshot(ctx context.Context, id journal.ID) (checkpoint []byte, err error) {
	err = s.lookUp(ctx, `SELECT (SELECT data FROM heddle_snapshots WHERE serial = s.serial)`+fromSession, idArgs(id),
		func(row pgx.Row) error { return row.Scan(&checkpoint) })
	return checkpoint, err
}
