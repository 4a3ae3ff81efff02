package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
)

// A member is the session to delete, or one of its descendants.
type member struct {
	id      journal.ID
	serial  int64
	format  int
	running bool
}

// A deletion is the condition on which a session is deleted.
type deletion struct{ archivedOnly, evenRunning bool }

// Delete implements [journal.Store]. To leave no text behind it reads the whole
// file once, without holding up writers. Deletions that overlap share that read.
func (s *Store) Delete(ctx context.Context, id journal.ID, archivedOnly bool) error {
	if err := s.deleteRows(ctx, id, deletion{archivedOnly: archivedOnly}); err != nil {
		return err
	}
	return s.scrubDeleted(ctx)
}

// DeleteArchived implements [journal.Cleaner]. It reads the file once for all the sessions.
func (s *Store) DeleteArchived(ctx context.Context, ids []journal.ID) []error {
	errs := make([]error, len(ids))
	for i, id := range ids {
		errs[i] = s.deleteRows(ctx, id, deletion{archivedOnly: true})
	}
	if slices.Contains(errs, nil) {
		scrubbed := s.scrubDeleted(ctx)
		for i, err := range errs {
			errs[i] = cmp.Or(err, scrubbed)
		}
	}
	return errs
}

func (s *Store) deleteRows(ctx context.Context, id journal.ID, d deletion) error {
	var family []member
	err := s.write(ctx, func(c *conn) error {
		root, err := c.state(id)
		if err != nil {
			return err
		}
		if d.archivedOnly && !root.archived {
			return refusal{journal.ErrNotFound}
		}
		if family, err = c.family(root.serial); err != nil {
			return err
		}
		for _, m := range family {
			if err := event.CheckFormat(m.format); err != nil {
				return refusal{err}
			}
			if m.running && !d.evenRunning {
				return refusal{journal.ErrRunning}
			}
		}
		for _, m := range family {
			if err := c.erase(m); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, m := range family {
		s.watcher.deleted(m.id)
	}
	return nil
}

func (s *Store) scrubDeleted(ctx context.Context) error {
	if err := s.scrub(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("the session is deleted, but its text may stay on disk until the next deletion: %w", err)
	}
	return nil
}

func (c *conn) family(root int64) ([]member, error) {
	return collect(c, func(row scanner) (m member, err error) {
		err = row.Scan(&m.id.Agent, &m.id.Session, &m.serial, &m.format, &m.running)
		return m, err
	}, `WITH RECURSIVE family (agent, session, serial, format, running) AS (
			SELECT agent, session, serial, format, `+running+` FROM sessions_v2 WHERE serial = ?
			UNION
			SELECT child.agent, child.session, child.serial, child.format, `+running+` FROM family JOIN sessions_v2 AS child
			ON parent_agent = family.agent AND parent_session = family.session AND parent_session <> ''
		) SELECT * FROM family`, root)
}

const fromOwnedItems = ` FROM items_v2 WHERE agent = ? AND owner = ? AND owner <> ''`

func (c *conn) erase(m member) error {
	for _, table := range []string{"records", "pieces", "entries"} {
		if err := c.exec(`DELETE FROM `+table+` WHERE address BETWEEN ? AND ?`, address(m.serial, 0), address(m.serial, maxNumber)); err != nil {
			return err
		}
	}
	for _, table := range []string{"keys", "snapshots", "sessions_v2"} {
		if err := c.exec(`DELETE FROM `+table+` WHERE serial = ?`, m.serial); err != nil {
			return err
		}
	}
	return c.exec(`DELETE`+fromOwnedItems, m.id.Agent, m.id.Session)
}
