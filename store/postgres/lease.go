package postgres

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/heddle/heddle/journal"
)

// releaseTimeout limits the wait to release a lease, which would expire anyway.
const releaseTimeout = 5 * time.Second

// leases lists the leases that the store holds and renews.
type leases struct {
	mu sync.Mutex
	// held maps a lease's fencing number to its session's serial.
	held map[int64]int64
}

func (l *leases) add(fence, serial int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held[fence] = serial
}

func (l *leases) remove(fence int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.held, fence)
}

func (l *leases) list() (serials, fences []int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for fence, serial := range l.held {
		serials, fences = append(serials, serial), append(fences, fence)
	}
	return serials, fences
}

// Acquire implements [journal.Store].
func (s *Store) Acquire(ctx context.Context, id journal.ID) (journal.Writer, error) {
	var serial, fence pgtype.Int8
	args := idArgs(id, s.token(), s.ttl)
	err := s.write(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT * FROM heddle_acquire($1, $2, $3, $4)`, args...).Scan(&serial, &fence)
	})
	switch {
	case err != nil:
		return nil, err
	case !serial.Valid:
		return nil, journal.ErrNotFound
	case !fence.Valid:
		return nil, journal.ErrLeased
	}
	s.leases.add(fence.Int64, serial.Int64)
	return &writer{store: s, id: id, serial: serial.Int64, fence: fence.Int64}, nil
}

// ourLeases selects the live leases with the serials in $1 and the fences in $2. It skips locked rows.
const ourLeases = `ARRAY(SELECT serial FROM heddle_leases JOIN unnest($1::bigint[], $2::bigint[]) AS ours (serial, fence)
	USING (serial, fence) WHERE expires > clock_timestamp() FOR UPDATE OF heddle_leases SKIP LOCKED)`

// renew extends every lease that has not expired. One that has is lost for good.
func (s *Store) renew(ctx context.Context) error {
	serials, fences := s.leases.list()
	if len(serials) == 0 {
		return nil
	}
	_, err := s.reserved.Exec(ctx, `UPDATE heddle_leases SET expires = clock_timestamp() + $3 WHERE serial = ANY (`+ourLeases+`)`, serials, fences, s.ttl)
	return err
}

func (s *Store) releaseAll() error {
	serials, fences := s.leases.list()
	if len(serials) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	if _, err := s.reserved.Exec(ctx, `DELETE FROM heddle_leases WHERE serial = ANY (`+ourLeases+`)`, serials, fences); err != nil {
		return fmt.Errorf("%d leases are left to expire: %w", len(serials), err)
	}
	return nil
}

// Orphans returns up to limit of an agent's sessions that need a writer and have
// no live lease. A session needs one if it is active with no WakeAt, if its WakeAt
// or BackgroundAt has passed on the database's clock, if it is idle with entries in
// its inbox, or if it has entries that came after the last commit that settled. If
// there are more than limit, they are picked at random, so that none starves.
func (s *Store) Orphans(ctx context.Context, agent string, limit int) ([]journal.ID, error) {
	if limit <= 0 {
		return nil, fmt.Errorf("the limit of orphans must be positive, not %d", limit)
	}
	return collect(ctx, s, func(row pgx.CollectableRow) (journal.ID, error) {
		id := journal.ID{Agent: agent}
		err := row.Scan(unquoted{&id.Session})
		return id, err
	}, selectOrphans, quote(agent), limit)
}

const selectOrphans = `SELECT session FROM heddle_sessions AS s
	WHERE agent = $1 AND needs_writer_at <= now()
		AND NOT EXISTS (SELECT FROM heddle_leases WHERE serial = s.serial AND expires > now())
	ORDER BY random() LIMIT $2`
