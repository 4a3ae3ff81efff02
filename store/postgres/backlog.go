package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/heddle/heddle/journal"
)

// countBacklog ends with the condition of the index heddle_sessions_busy.
const countBacklog = `SELECT
		count(*) FILTER (WHERE phase = 'active' AND wake_at IS NULL),
		count(*) FILTER (WHERE phase = 'active' AND wake_at IS NOT NULL),
		count(*) FILTER (WHERE phase = 'waiting'),
		coalesce(sum((SELECT count(*) FROM heddle_entries WHERE serial = s.serial)) FILTER (WHERE last_unread > 0), 0)::bigint
	FROM heddle_sessions AS s WHERE agent = $1 AND NOT archived AND (running OR wake_at IS NOT NULL)`

// CountBacklog implements [journal.BacklogCounter].
func (s *Store) CountBacklog(ctx context.Context, agent string) (b journal.Backlog, err error) {
	err = s.retry(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, countBacklog, quote(agent)).Scan(&b.Working, &b.Parked, &b.Waiting, &b.Queued)
	})
	return b, err
}
