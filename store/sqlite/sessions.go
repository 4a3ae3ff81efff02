package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/listing"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/internal/column"
)

// state is the part of a session's row that decides what may happen to it.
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
const running = `(phase IN ('active', 'waiting') OR unread > 0)`

func isBusy(status journal.Status, unread int64) bool {
	return status.Phase == journal.Active || status.Phase == journal.Waiting || !status.WakeAt.IsZero() || unread > 0
}

// setBusy has a statement to itself, because naming an indexed column rewrites the index.
func (c *conn) setBusy(session state, busy bool) error {
	if session.busy == busy {
		return nil
	}
	return c.exec(`UPDATE sessions_v2 SET busy = ? WHERE serial = ?`, busy, session.serial)
}

type headRow struct {
	journal.Head
	position listing.Position
	unread   int64
	busy     bool
}

func (h *headRow) state() state {
	return state{serial: h.position.Serial, seq: h.Seq, inbox: h.Inbox, unread: h.unread, archived: h.Archived, busy: h.busy}
}

const (
	headColumns = `serial, created, agent, session, parent_agent, parent_session, meta,
		archived, phase, run, title, updated, wake_at, format, seq, inbox, unread, busy`
	selectHead = `SELECT ` + headColumns + ` FROM sessions_v2 `
)

func scanHead(row scanner) (headRow, error) { return scanHeadWith(row) }

// scanHeadWith also scans the columns that follow the head's.
func scanHeadWith(row scanner, more ...any) (h headRow, err error) {
	var meta string
	var updated, wakeAt sql.NullInt64
	err = row.Scan(append([]any{
		&h.position.Serial, &h.position.Created, &h.ID.Agent, &h.ID.Session, &h.Parent.Agent, &h.Parent.Session, &meta,
		&h.Archived, &h.Phase, &h.Run, &h.Title, &updated, &wakeAt, &h.Format, &h.Seq, &h.Inbox, &h.unread, &h.busy,
	}, more...)...)
	if err != nil {
		return h, err
	}
	h.CreatedAt = time.UnixMicro(h.position.Created).UTC()
	h.UpdatedAt, h.WakeAt = fromMicros(updated), fromMicros(wakeAt)
	h.Meta, err = column.Meta(strings.FieldsFunc(meta, func(r rune) bool { return r == '&' }))
	return h, err
}

func (c *conn) head(id journal.ID) (journal.Head, error) {
	row, err := scanHead(c.row(selectHead+`WHERE agent = ? AND session = ?`, id.Agent, id.Session))
	return row.Head, orRefuse(err, journal.ErrNotFound)
}

// Create implements [journal.Store].
func (s *Store) Create(ctx context.Context, head journal.Head, records []journal.Record) error {
	return s.write(ctx, func(c *conn) error { return c.create(head, records) })
}

func (c *conn) create(head journal.Head, records []journal.Record) error {
	meta := "&" + strings.Join(column.Pairs(head.Meta), "&") + "&"
	var serial int64
	err := c.row(`INSERT INTO sessions_v2 (agent, session, parent_agent, parent_session, meta, created, archived,
			phase, run, title, search, updated, wake_at, format, busy, seq)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING serial`,
		head.ID.Agent, head.ID.Session, head.Parent.Agent, head.Parent.Session, meta, head.CreatedAt.UnixMicro(), head.Archived,
		string(head.Phase), head.Run, head.Title, column.Search(head.ID.Session, head.Title),
		micros(head.UpdatedAt), micros(head.WakeAt), head.Format, isBusy(head.Status, 0), len(records)).Scan(&serial)
	if err != nil {
		return orRefuse(err, journal.ErrExists)
	}
	return c.addRecords(serial, 0, records)
}

// Head implements [journal.Store].
func (s *Store) Head(ctx context.Context, id journal.ID) (head journal.Head, err error) {
	err = s.read(ctx, func(c *conn) (err error) {
		head, err = c.head(id)
		return err
	})
	return head, err
}

const listPage = `
	WHERE agent = ?1 AND archived = ?2 AND (created, serial) < (?3, ?4)
		AND (?5 = '' OR phase = ?5)
		AND (NOT ?6 OR phase = 'active' OR wake_at IS NOT NULL OR unread > 0)
		AND instr(search, ?7)
		AND (?8 = '[]' OR NOT EXISTS (SELECT 1 FROM json_each(?8) WHERE NOT instr(meta, '&' || value || '&')))`

const (
	listOrder = ` ORDER BY created DESC, serial DESC LIMIT ?9`
	listAll   = selectHead + `INDEXED BY sessions_by_age` + listPage + listOrder
	listBusy  = selectHead + `INDEXED BY sessions_busy` + listPage + ` AND busy` + listOrder
)

// List implements [journal.Store].
func (s *Store) List(ctx context.Context, query journal.Query) (heads []journal.Head, next string, err error) {
	below, err := column.Page(query)
	if err != nil {
		return nil, "", err
	}
	statement := listAll
	if column.OnlyBusy(query) {
		statement = listBusy
	}
	pairs, _ := json.Marshal(column.Pairs(query.Meta)) // strings always encode
	var rows []headRow
	err = s.read(ctx, func(c *conn) (err error) {
		rows, err = collect(c, scanHead, statement, query.Agent, query.Archived, below.Created, below.Serial,
			string(query.Phase), query.Unfinished, column.Bytes([]byte(listing.Fold(query.Text))), string(pairs),
			min(query.Limit, math.MaxInt-1)+1)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	if len(rows) > query.Limit {
		rows = rows[:query.Limit]
		next = rows[len(rows)-1].position.Cursor()
	}
	for _, row := range rows {
		heads = append(heads, row.Head)
	}
	return heads, next, nil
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
