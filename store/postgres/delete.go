package postgres

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
)

// A member is the session to delete, or one of its descendants.
type member struct {
	id                journal.ID
	serial            int64
	format            int
	archived, running bool
}

// A deletion is the condition on which a session is deleted.
type deletion struct{ archivedOnly, evenRunning bool }

const withFamily = `WITH RECURSIVE family AS (
		SELECT serial, agent, session` + fromSession + `
		UNION
		SELECT child.serial, child.agent, child.session FROM family JOIN heddle_sessions AS child
		ON parent_agent = family.agent AND parent_session = family.session AND parent_session <> ''
	) `

const (
	inFamily   = ` serial = ANY (ARRAY(SELECT serial FROM family))`
	lockFamily = withFamily + `SELECT agent, session, serial, format, archived, running FROM heddle_sessions
		WHERE` + inFamily + ` ORDER BY serial FOR UPDATE`
)

// Delete implements [journal.Store]. The rows are gone at once, but PostgreSQL
// keeps their bytes in its files until it reuses the space.
func (s *Store) Delete(ctx context.Context, id journal.ID, archivedOnly bool) error {
	return s.deleteRows(ctx, id, deletion{archivedOnly: archivedOnly})
}

func (s *Store) deleteRows(ctx context.Context, id journal.ID, d deletion) error {
	var family []member
	err := s.transact(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		rows, _ := conn.Query(ctx, lockFamily, idArgs(id)...) // the rows hold any error
		family, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (m member, err error) {
			err = row.Scan(unquoted{&m.id.Agent}, unquoted{&m.id.Session}, &m.serial, &m.format, &m.archived, &m.running)
			return m, err
		})
		if err != nil {
			return err
		}
		var found, running bool
		var newer error
		var erase pgx.Batch
		for _, m := range family {
			found = found || m.id == id && (m.archived || !d.archivedOnly)
			running = running || m.running
			newer = cmp.Or(newer, event.CheckFormat(m.format))
			erase.Queue(`DELETE FROM heddle_items WHERE agent = $1 AND owner = $2 AND owner <> ''`, idArgs(m.id)...)
			for _, table := range []string{"records", "keys", "entries", "snapshots", "leases", "sessions"} {
				erase.Queue(`DELETE FROM heddle_`+table+` WHERE serial = $1`, m.serial)
			}
		}
		switch {
		case !found:
			return refusal{journal.ErrNotFound}
		case newer != nil:
			return refusal{newer}
		case running && !d.evenRunning:
			return refusal{journal.ErrRunning}
		}
		return conn.SendBatch(ctx, &erase).Close()
	})
	if err != nil {
		return err
	}
	for _, m := range family {
		s.announce(m.id, journal.Notice{Deleted: true})
	}
	return nil
}
