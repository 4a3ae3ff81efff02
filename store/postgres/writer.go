package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/internal/column"
)

type writer struct {
	store          *Store
	id             journal.ID
	serial, fence  int64
	lost, released bool
}

// refusals maps the outcomes of heddle_append to errors.
var refusals = map[string]error{
	"lost":     journal.ErrFenced,
	"gap":      journal.ErrFenced,
	"archived": journal.ErrArchived,
	"unread":   journal.ErrUnread,
}

func (w *writer) Append(ctx context.Context, commit journal.Commit) error {
	var first pgtype.Int8
	if len(commit.Records) > 0 {
		first = pgtype.Int8{Int64: commit.Records[0].Seq, Valid: true}
	}
	if w.lost || !column.Continues(first.Int64-1, commit.Records) {
		return journal.ErrFenced
	}
	write := w.store.write
	if slices.ContainsFunc(commit.Records, isLarge) {
		write = w.store.transact
	}
	token, status := w.store.token(), commit.Status
	spaces, keys, dues, values := itemColumns(commit.Items)
	var outcome string
	var seq, inbox pgtype.Int8
	err := write(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		data, hashes, places, err := stage(ctx, conn, commit.Records)
		if err != nil {
			return err
		}
		err = conn.QueryRow(ctx, `SELECT * FROM heddle_append($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18,
				$19, $20, $21, $22, $23, $24)`,
			token, w.serial, w.fence, first, data, hashes, places,
			quote(status.Phase), quote(status.Run), quote(status.Title), column.Search(w.id.Session, status.Title),
			nullTime(status.UpdatedAt), nullTime(status.WakeAt),
			commit.Consume, pgtype.Int8{Int64: commit.Seen, Valid: commit.Settle}, commit.Snapshot, status.Format, quote(status.StopReason),
			status.Background, nullTime(status.BackgroundAt), spaces, keys, dues, values,
		).Scan(&outcome, &seq, &inbox)
		if reason := refusals[outcome]; err == nil && reason != nil {
			return refusal{reason}
		}
		return err
	})
	// After an unknown outcome the writer does not know where the journal ends, so it gives up its lease.
	if outcome == "lost" || errors.Is(err, ErrOutcomeUnknown) {
		w.lose()
	}
	if err != nil {
		return err
	}
	// After a repeated attempt the session may have moved on. Sweeps report it as it is.
	if outcome == "appended" {
		w.store.announce(w.id, journal.Notice{Seq: seq.Int64, Inbox: inbox.Int64, Phase: status.Phase, Run: status.Run})
	}
	return nil
}

func (w *writer) lose() {
	w.lost = true
	w.store.leases.remove(w.fence)
}

// Release leaves the lease to expire if the server cannot be reached.
func (w *writer) Release() error {
	if w.released || w.store.life.Err() != nil {
		w.lost = true // Close gives up the lease
		return nil
	}
	w.released = true
	w.lose()
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	return w.store.retry(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `DELETE FROM heddle_leases WHERE serial = $1 AND fence = $2`, w.serial, w.fence)
		return err
	})
}
