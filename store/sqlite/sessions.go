package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/storage/listing"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/internal/column"
)

// state holds the columns of a session that a change checks first.
type state struct {
	serial, seq, inbox, unread int64
	archived, busy             bool
}

const selectState = `SELECT serial, seq, inbox, unread, archived, busy FROM sessions_v2 `

func scanState(row scanner) (s state, err error) {
	err = row.Scan(&s.serial, &s.seq, &s.inbox, &s.unread, &s.archived, &s.busy)
	return s, err
}

func (c *conn) state(id journal.ID) (state, error) {
	s, err := scanState(c.row(selectState+`WHERE agent = ? AND session = ?`, id.Agent, id.Session))
	return s, orRefuse(err, journal.ErrNotFound)
}

// orRefuse turns a missing row into a refusal.
func orRefuse(err, reason error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return refusal{reason}
	}
	return err
}

// running is the condition under which a session cannot be archived or deleted.
const running = `(phase IN ('active', 'waiting') OR background > 0 OR unread > 0)`

func isBusy(status journal.Status, unread int64) bool {
	return status.Phase == journal.Active || status.Phase == journal.Waiting || !status.WakeAt.IsZero() || status.Background > 0 || unread > 0
}

// setBusy is a separate statement, because SQLite rewrites an index whenever an UPDATE names its column.
func (c *conn) setBusy(serial int64, was, busy bool) error {
	if was == busy {
		return nil
	}
	return c.exec(`UPDATE sessions_v2 SET busy = ? WHERE serial = ?`, busy, serial)
}

const (
	headColumns = `serial, created, agent, session, parent_agent, parent_session, meta,
		archived, phase, run, title, updated, wake_at, format, stop_reason, seq, inbox, background, background_at`
	selectHead = `SELECT ` + headColumns + ` FROM sessions_v2 `
)

// scanHead scans headColumns, and then any more.
func scanHead(row scanner, more ...any) (h column.Row, err error) {
	var meta string
	var updated, wakeAt, backgroundAt sql.NullInt64
	err = row.Scan(append([]any{
		&h.Serial, &h.Created, &h.ID.Agent, &h.ID.Session, &h.Parent.Agent, &h.Parent.Session, &meta,
		&h.Archived, &h.Phase, &h.Run, &h.Title, &updated, &wakeAt, &h.Format, &h.StopReason, &h.Seq, &h.Inbox, &h.Background, &backgroundAt,
	}, more...)...)
	if err != nil {
		return h, err
	}
	h.CreatedAt = time.UnixMicro(h.Created).UTC()
	h.UpdatedAt, h.WakeAt, h.BackgroundAt = fromMicros(updated), fromMicros(wakeAt), fromMicros(backgroundAt)
	h.Meta, err = column.Meta(strings.FieldsFunc(meta, func(r rune) bool { return r == '&' }))
	return h, err
}

// Create implements [journal.Store].
func (s *Store) Create(ctx context.Context, head journal.Head, records []journal.Record) error {
	return s.write(ctx, func(c *conn) error { return c.create(head, records) })
}

func (c *conn) create(head journal.Head, records []journal.Record) error {
	meta := "&" + strings.Join(column.Pairs(head.Meta), "&") + "&"
	var serial int64
	err := c.row(`INSERT INTO sessions_v2 (agent, session, parent_agent, parent_session, meta, created, archived,
			phase, run, title, search, updated, wake_at, format, stop_reason, busy, seq, background, background_at)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING serial`,
		head.ID.Agent, head.ID.Session, head.Parent.Agent, head.Parent.Session, meta, head.CreatedAt.UnixMicro(), head.Archived,
		string(head.Phase), head.Run, head.Title, column.Search(head.ID.Session, head.Title),
		micros(head.UpdatedAt), micros(head.WakeAt), head.Format, head.StopReason, isBusy(head.Status, 0), len(records),
		head.Background, micros(head.BackgroundAt)).Scan(&serial)
	if err != nil {
		return orRefuse(err, journal.ErrExists)
	}
	return c.addRecords(serial, 0, records)
}

// Head implements [journal.Store].
func (s *Store) Head(ctx context.Context, id journal.ID) (journal.Head, error) {
	var row column.Row
	err := s.read(ctx, func(c *conn) (err error) {
		row, err = scanHead(c.row(selectHead+`WHERE agent = ? AND session = ?`, id.Agent, id.Session))
		return orRefuse(err, journal.ErrNotFound)
	})
	return row.Head, err
}

const listPage = `
	WHERE agent = ?1 AND archived = ?2 AND (created, serial) < (?3, ?4)
		AND (?5 = '' OR phase = ?5)
		AND (NOT ?6 OR phase = 'active' OR wake_at IS NOT NULL OR background > 0 OR unread > 0)
		AND (?10 = '' OR stop_reason IN (?10, ''))
		AND (?11 IS NULL OR created > ?11 OR updated > ?11)
		AND (?12 IS NULL OR max(created, coalesce(updated, created)) < ?12)
		AND instr(search, ?7)
		AND (?8 = '[]' OR NOT EXISTS (SELECT 1 FROM json_each(?8) WHERE NOT instr(meta, '&' || value || '&')))`

const (
	listOrder = ` ORDER BY created DESC, serial DESC LIMIT ?9`
	listAll   = selectHead + `INDEXED BY sessions_by_age` + listPage + listOrder
	listBusy  = selectHead + `INDEXED BY sessions_busy` + listPage + ` AND busy` + listOrder
	// CROSS JOIN keeps the index as the outer loop, and USING makes the shared names mean its columns.
	listByMeta = `SELECT ` + headColumns + ` FROM meta_index CROSS JOIN sessions_v2 NOT INDEXED USING (agent, archived, created, serial)` +
		listPage + ` AND pair = ?13` + listOrder
)

// List implements [journal.Store].
func (s *Store) List(ctx context.Context, query journal.Query) (heads []journal.Head, next string, err error) {
	below, err := column.PageStart(query)
	if err != nil {
		return nil, "", err
	}
	statement, args := listStatement(query, below)
	var rows []column.Row
	scan := func(row scanner) (column.Row, error) { return scanHead(row) }
	err = s.read(ctx, func(c *conn) (err error) {
		rows, err = collect(c, scan, statement, args...)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	heads, next = column.Page(rows, query.Limit)
	return heads, next, nil
}

func listStatement(query journal.Query, below listing.Position) (statement string, args []any) {
	pairs, _ := json.Marshal(column.Pairs(query.Meta)) // strings always encode
	args = []any{
		query.Agent, query.Archived, below.Created, below.Serial,
		string(query.Phase), query.Unfinished, column.Bytes([]byte(listing.Fold(query.Text))), string(pairs),
		min(query.Limit, math.MaxInt-1) + 1, query.StopReason, micros(query.UpdatedAfter), micros(query.UpdatedBefore),
	}
	if pair, ok := column.IndexedPair(query); ok {
		return listByMeta, append(args, pair)
	}
	if column.OnlyBusy(query) {
		return listBusy, args
	}
	return listAll, args
}

// SetArchived implements [journal.Store].
func (s *Store) SetArchived(ctx context.Context, id journal.ID, archived bool) error {
	return s.write(ctx, func(c *conn) error {
		var serial int64
		var isRunning bool
		err := c.row(`SELECT serial, `+running+` FROM sessions_v2 WHERE agent = ? AND session = ?`, id.Agent, id.Session).Scan(&serial, &isRunning)
		if err != nil {
			return orRefuse(err, journal.ErrNotFound)
		}
		if archived && isRunning {
			return refusal{journal.ErrRunning}
		}
		return c.exec(`UPDATE sessions_v2 SET archived = ? WHERE serial = ?`, archived, serial)
	})
}
