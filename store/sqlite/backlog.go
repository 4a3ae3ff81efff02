package sqlite

import (
	"context"

	"github.com/heddle/heddle/journal"
)

const countBacklog = `SELECT
		count(*) FILTER (WHERE phase = 'active' AND wake_at IS NULL),
		count(*) FILTER (WHERE phase = 'active' AND wake_at IS NOT NULL),
		count(*) FILTER (WHERE phase = 'waiting'),
		coalesce(sum(unread), 0)
	FROM sessions_v2 INDEXED BY sessions_busy WHERE agent = ? AND archived = 0 AND busy`

// CountBacklog implements [journal.BacklogCounter].
func (s *Store) CountBacklog(ctx context.Context, agent string) (b journal.Backlog, err error) {
	err = s.read(ctx, func(c *conn) error {
		return c.row(countBacklog, agent).Scan(&b.Working, &b.Parked, &b.Waiting, &b.Queued)
	})
	return b, err
}
