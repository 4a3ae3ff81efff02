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
		return nil, s.wrapError(err)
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
	// last is the session after the writer's last commit, or nil before its first.
	last *committed
}

type committed struct {
	seq, inbox int64
	status     journal.Status
}

func (w *writer) Release() error {
	if w.released {
		return nil
	}
	w.released = true
	return w.store.wrapError(w.store.leases.Unlock(w.serial))
}

func (w *writer) Append(ctx context.Context, commit journal.Commit) error {
	if w.released {
		return journal.ErrFenced
	}
	var before committed
	err := w.store.write(ctx, func(c *conn) error {
		advanced, err := w.advance(c, commit)
		if advanced {
			before = *w.last
		} else if err == nil {
			before, err = w.update(c, commit)
		}
		if err == nil {
			err = c.addRecords(w.serial, before.seq, commit.Records)
		}
		if checkpoint := commit.Snapshot; err == nil && len(checkpoint) > 0 {
			err = c.exec(`INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?)`, w.serial, checksum(checkpoint), checkpoint)
		}
		for _, item := range commit.Items {
			if err == nil {
				_, err = c.putItem(item)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	last := &committed{before.seq + int64(len(commit.Records)), before.inbox, commit.Status}
	w.last = last
	w.store.watcher.hub.Notify(w.id, journal.Notice{Seq: last.seq, Inbox: last.inbox, Phase: last.status.Phase, Run: last.status.Run})
	return nil
}

// advance does the work of update in one statement, if the session is as the last
// commit left it and only its seq and time change. That is the usual case.
// Otherwise it does nothing and reports false.
func (w *writer) advance(c *conn, commit journal.Commit) (bool, error) {
	last := w.last
	if last == nil || len(commit.Consume) > 0 || !column.Continues(last.seq, commit.Records) || commit.Settle && last.inbox > commit.Seen {
		return false, nil
	}
	status := last.status
	if status.UpdatedAt = commit.Status.UpdatedAt; status != commit.Status {
		return false, nil
	}
	updated, err := c.affect(`UPDATE sessions_v2 SET seq = seq + ?, updated = ?, changes = changes + 1
		WHERE serial = ? AND seq = ? AND inbox = ? AND NOT archived`,
		len(commit.Records), micros(status.UpdatedAt), w.serial, last.seq, last.inbox)
	return updated == 1, err
}

// update checks a commit against the session's row, and applies it to that and to the inbox.
func (w *writer) update(c *conn, commit journal.Commit) (before committed, err error) {
	session, err := scanState(c.row(selectState+`WHERE serial = ?`, w.serial))
	switch {
	case err != nil:
		return before, orRefuse(err, journal.ErrFenced)
	case !column.Continues(session.seq, commit.Records):
		return before, refusal{journal.ErrFenced}
	case session.archived:
		return before, refusal{journal.ErrArchived}
	case commit.Settle && session.inbox > commit.Seen:
		return before, refusal{journal.ErrUnread}
	}
	unread, err := c.consume(session, commit.Consume)
	if err != nil {
		return before, err
	}
	status := commit.Status
	if err := c.setBusy(w.serial, session.busy, isBusy(status, unread)); err != nil {
		return before, err
	}
	return committed{seq: session.seq, inbox: session.inbox}, c.exec(`UPDATE sessions_v2 SET seq = ?, unread = ?, phase = ?, run = ?,
		title = ?, search = ?, updated = ?, wake_at = ?, format = ?, stop_reason = ?, background = ?, background_at = ?,
		changes = changes + 1 WHERE serial = ?`,
		session.seq+int64(len(commit.Records)), unread, string(status.Phase), status.Run, status.Title,
		column.Search(w.id.Session, status.Title), micros(status.UpdatedAt), micros(status.WakeAt), status.Format, status.StopReason,
		status.Background, micros(status.BackgroundAt), w.serial)
}
