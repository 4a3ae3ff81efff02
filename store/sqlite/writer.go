package sqlite

import (
	"context"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/internal/column"
)

// Acquire implements [journal.Store]. It writes nothing.
func (s *Store) Acquire(ctx context.Context, id journal.ID) (journal.Writer, error) {
	var session state
	err := s.read(ctx, func(c *conn) (err error) {
		session, err = c.state(id)
		return err
	})
	if err != nil {
		return nil, err
	}
	locked, err := s.leases.TryLock(session.serial)
	if err != nil {
		return nil, s.explain(err)
	}
	if !locked {
		return nil, journal.ErrLeased
	}
	return &writer{store: s, id: id, serial: session.serial}, nil
}

type writer struct {
	store    *Store
	id       journal.ID
	serial   int64
	released bool
}

func (w *writer) Release() error {
	if w.released {
		return nil
	}
	w.released = true
	return w.store.explain(w.store.leases.Unlock(w.serial))
}

func (w *writer) Append(ctx context.Context, commit journal.Commit) error {
	if w.released {
		return journal.ErrFenced
	}
	notice := journal.Notice{Phase: commit.Status.Phase, Run: commit.Status.Run}
	err := w.store.write(ctx, func(c *conn) error {
		session, err := scanState(c.row(selectState+`WHERE serial = ?`, w.serial))
		switch {
		case err != nil:
			return orRefuse(err, journal.ErrFenced)
		case !column.Continues(session.seq, commit.Records):
			return refusal{journal.ErrFenced}
		case session.archived:
			return refusal{journal.ErrArchived}
		case commit.Settle && session.inbox > commit.Seen:
			return refusal{journal.ErrUnread}
		}
		notice.Seq, notice.Inbox = session.seq+int64(len(commit.Records)), session.inbox
		return w.apply(c, session, commit)
	})
	if err == nil {
		w.store.watcher.hub.Notify(w.id, notice)
	}
	return err
}

func (w *writer) apply(c *conn, session state, commit journal.Commit) error {
	if err := c.addRecords(w.serial, session.seq, commit.Records); err != nil {
		return err
	}
	unread, err := c.consume(session, commit.Consume)
	if err != nil {
		return err
	}
	if snapshot := commit.Snapshot; len(snapshot) > 0 {
		if err := c.exec(`INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?)`, w.serial, checksum(snapshot), snapshot); err != nil {
			return err
		}
	}
	status := commit.Status
	if err := c.setBusy(session, isBusy(status, unread)); err != nil {
		return err
	}
	return c.exec(`UPDATE sessions SET seq = ?, unread = ?, phase = ?, run = ?, title = ?, search = ?,
		updated = ?, wake_at = ?, changes = changes + 1 WHERE serial = ?`,
		session.seq+int64(len(commit.Records)), unread, string(status.Phase), status.Run, status.Title,
		column.Search(w.id.Session, status.Title), micros(status.Updated), micros(status.WakeAt), w.serial)
}
