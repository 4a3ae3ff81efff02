package postgres

import (
	"context"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/heddle/heddle/internal/storage/listing"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/internal/column"
)

// fromSession ends a SELECT of one session, whose first two arguments come from [idArgs].
const fromSession = ` FROM heddle_sessions AS s WHERE agent = $1 AND session = $2`

func idArgs(id journal.ID, more ...any) []any {
	return append([]any{quote(id.Agent), quote(id.Session)}, more...)
}

// lookUp scans one session's row.
func (s *Store) lookUp(ctx context.Context, query string, args []any, scan func(pgx.Row) error) error {
	return s.retry(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return orRefuse(scan(conn.QueryRow(ctx, query, args...)), journal.ErrNotFound)
	})
}

const selectHead = `SELECT serial, agent, session, parent_agent, parent_session, meta, created,
	archived, phase, run, title, updated, wake_at, format, stop_reason, seq, inbox, background, background_at`

// scanHead scans the columns of selectHead, and then any more.
func scanHead(row pgx.Row, more ...any) (h column.Row, err error) {
	var meta []string
	var updated, wakeAt, backgroundAt pgtype.Timestamptz
	err = row.Scan(append([]any{
		&h.Serial, unquoted{&h.ID.Agent}, unquoted{&h.ID.Session}, unquoted{&h.Parent.Agent}, unquoted{&h.Parent.Session}, &meta, &h.CreatedAt,
		&h.Archived, unquoted{(*string)(&h.Phase)}, unquoted{&h.Run}, unquoted{&h.Title}, &updated, &wakeAt, &h.Format, unquoted{&h.StopReason}, &h.Seq, &h.Inbox,
		&h.Background, &backgroundAt,
	}, more...)...)
	if err != nil {
		return h, err
	}
	h.CreatedAt, h.UpdatedAt, h.WakeAt, h.BackgroundAt = h.CreatedAt.UTC(), updated.Time.UTC(), wakeAt.Time.UTC(), backgroundAt.Time.UTC()
	h.Created = h.CreatedAt.UnixMicro()
	h.Meta, err = column.Meta(meta)
	return h, err
}

// Create implements [journal.Store].
func (s *Store) Create(ctx context.Context, head journal.Head, records []journal.Record) error {
	return s.transact(ctx, func(ctx context.Context, conn *pgx.Conn) error { return create(ctx, conn, head, records) })
}

func create(ctx context.Context, conn *pgx.Conn, head journal.Head, records []journal.Record) error {
	data, hashes, places, err := stage(ctx, conn, records)
	if err != nil {
		return err
	}
	args := idArgs(head.ID, quote(head.Parent.Agent), quote(head.Parent.Session), column.Pairs(head.Meta), head.CreatedAt, head.Archived,
		quote(head.Phase), quote(head.Run), quote(head.Title), column.Search(head.ID.Session, head.Title),
		nullTime(head.UpdatedAt), nullTime(head.WakeAt), head.Format, len(records), data, hashes, places, quote(head.StopReason),
		head.Background, nullTime(head.BackgroundAt))
	err = conn.QueryRow(ctx, `INSERT INTO heddle_sessions (agent, session, parent_agent, parent_session, meta, created, archived,
				phase, run, title, search, updated, wake_at, format, seq, stop_reason, background, background_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $19, $20, $21) ON CONFLICT DO NOTHING
			RETURNING heddle_add_records(serial, 0, $16, $17, $18)`, args...).Scan(nil)
	return orRefuse(err, journal.ErrExists)
}

// Head implements [journal.Store].
func (s *Store) Head(ctx context.Context, id journal.ID) (journal.Head, error) {
	var head column.Row
	err := s.lookUp(ctx, selectHead+fromSession, idArgs(id), func(row pgx.Row) (err error) {
		head, err = scanHead(row)
		return err
	})
	return head.Head, err
}

const listFilter = `
	WHERE agent = $1 AND archived = $2 AND (created, serial) < ($3, $4)
		AND ($5 = '' OR phase = $5)
		AND (NOT $6 OR phase = 'active' OR wake_at IS NOT NULL OR background > 0 OR last_unread > 0)
		AND ($10 = '' OR stop_reason IN ($10, ''))
		AND ($11::timestamptz IS NULL OR greatest(created, updated) > $11)
		AND ($12::timestamptz IS NULL OR greatest(created, updated) < $12)
		AND ($7::bytea = '' OR position($7 IN search) > 0)
		AND ($8::text[] = '{}' OR meta @> $8)`

const (
	listOrder = ` ORDER BY created DESC, serial DESC LIMIT $9`
	listAll   = selectHead + ` FROM heddle_sessions` + listFilter + listOrder
	listBusy  = selectHead + ` FROM heddle_sessions` + listFilter + ` AND (running OR wake_at IS NOT NULL)` + listOrder
	// The two subqueries leave the planner no choice: it reads the index in order, and looks up each session by its serial.
	listByMeta = selectHead + ` FROM (
			SELECT created, serial FROM heddle_meta WHERE hash = heddle_meta_hash($1, $13) AND archived = $2 AND (created, serial) < ($3, $4)
			ORDER BY created DESC, serial DESC
		) AS entry (at, n), LATERAL (SELECT * FROM heddle_sessions WHERE serial = n OFFSET 0) AS s` +
		listFilter + ` ORDER BY at DESC, n DESC LIMIT $9`
)

func listStatement(query journal.Query, below listing.Position) (statement string, args []any) {
	// A cursor may lie outside the years that PostgreSQL knows.
	created := time.UnixMicro(min(max(below.Created, -1<<57), 1<<62))
	args = []any{
		quote(query.Agent), query.Archived, created, below.Serial, quote(query.Phase), query.Unfinished,
		column.Bytes([]byte(listing.Fold(query.Text))), column.Pairs(query.Meta), min(query.Limit, math.MaxInt-1) + 1,
		quote(query.StopReason), nullTime(query.UpdatedAfter), nullTime(query.UpdatedBefore),
	}
	if pair, ok := column.IndexedPair(query); ok {
		return listByMeta, append(args, pair)
	}
	if column.OnlyBusy(query) {
		return listBusy, args
	}
	return listAll, args
}

// List implements [journal.Store].
func (s *Store) List(ctx context.Context, query journal.Query) (heads []journal.Head, next string, err error) {
	below, err := column.PageStart(query)
	if err != nil {
		return nil, "", err
	}
	statement, args := listStatement(query, below)
	rows, err := collect(ctx, s, func(row pgx.CollectableRow) (column.Row, error) { return scanHead(row) }, statement, args...)
	if err != nil {
		return nil, "", err
	}
	heads, next = column.Page(rows, query.Limit)
	return heads, next, nil
}

// collect returns the rows of a query, each converted by scan.
func collect[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], query string, args ...any) (all []T, err error) {
	err = s.retry(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		rows, _ := conn.Query(ctx, query, args...) // the rows hold any error
		all, err = pgx.CollectRows(rows, scan)
		return err
	})
	return all, err
}

// SetArchived implements [journal.Store].
func (s *Store) SetArchived(ctx context.Context, id journal.ID, archived bool) error {
	return s.transact(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var running bool
		err := conn.QueryRow(ctx, `UPDATE heddle_sessions SET archived = $3 WHERE agent = $1 AND session = $2 RETURNING running`,
			idArgs(id, archived)...).Scan(&running)
		if err == nil && archived && running {
			return refusal{journal.ErrRunning}
		}
		return orRefuse(err, journal.ErrNotFound)
	})
}
