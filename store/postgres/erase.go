package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/heddle/heddle/journal"
)

var _ journal.Eraser = (*Store)(nil)

const selectFamily = withFamily + selectHead + `, spaces, keys, dues FROM heddle_sessions AS s, LATERAL (
		SELECT array_agg(space), array_agg(key), array_agg(due) FROM heddle_items WHERE agent = s.agent AND owner = s.session AND owner <> ''
	) AS owned (spaces, keys, dues) WHERE` + inFamily

// Family implements [journal.Eraser].
func (s *Store) Family(ctx context.Context, id journal.ID) ([]journal.Member, error) {
	members, err := collect(ctx, s, scanMember, selectFamily, idArgs(id)...)
	if err == nil && len(members) == 0 {
		return nil, journal.ErrNotFound
	}
	return members, err
}

func scanMember(row pgx.CollectableRow) (journal.Member, error) {
	var spaces []pgtype.Text
	var keys [][]byte
	var dues []pgtype.Timestamptz
	head, err := scanHead(row, &spaces, &keys, &dues)
	items := make([]journal.Item, len(keys))
	for i := 0; i < len(items) && err == nil; i++ {
		items[i] = journal.Item{Agent: head.ID.Agent, Owner: head.ID.Session, Key: string(keys[i]), Due: dues[i].Time.UTC()}
		err = unquoted{&items[i].Space}.ScanText(spaces[i])
	}
	return journal.Member{Head: head.Head, Items: items}, err
}

// Erase implements [journal.Eraser].
func (s *Store) Erase(ctx context.Context, id journal.ID) error {
	return s.deleteRows(ctx, id, deletion{evenRunning: true})
}

// deleteStaleHints removes the jobs of package cluster that name no session or item. One
// for a distant time would keep its id until then. If one goes that was needed, a sweep adds it again.
const deleteStaleHints = `DELETE FROM river_job WHERE id IN (
	SELECT id FROM river_job WHERE kind = 'heddle'
		AND NOT EXISTS (SELECT FROM heddle_sessions WHERE session = args ->> 'id')
		AND NOT EXISTS (SELECT FROM heddle_items WHERE key = convert_to(args ->> 'id', 'UTF8'))
	FOR UPDATE SKIP LOCKED)`

// Scrub implements [journal.Eraser]. It clears the queue of a cluster, which the process that
// erases need not be part of. The server's own files are beyond its reach.
func (s *Store) Scrub(ctx context.Context) error {
	return s.transact(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var clustered bool
		err := conn.QueryRow(ctx, `SELECT to_regclass('river_job') IS NOT NULL`).Scan(&clustered)
		if err == nil && clustered {
			_, err = conn.Exec(ctx, deleteStaleHints)
		}
		return err
	})
}
