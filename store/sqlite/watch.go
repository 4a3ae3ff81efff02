package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/storage/watch"
	"github.com/heddle/heddle/journal"
)

// pollInterval is how often a store with watchers asks whether another has written.
const pollInterval = 50 * time.Millisecond

// watcher finds the changes that other stores make. A store reports its own as it commits them.
type watcher struct {
	hub watch.Hub[journal.ID, journal.Notice]

	mu sync.Mutex
	// seen holds the last known mark of each watched session. It is nil unless the poller runs.
	seen   map[journal.ID]mark
	poller sync.WaitGroup
}

// A mark is a version of a session, which every change replaces. It is zero for one that does not exist.
type mark struct{ serial, changes int64 }

// wait returns when the poller of a closing store has ended.
func (w *watcher) wait() {
	w.mu.Lock()
	polling := w.seen != nil
	w.mu.Unlock()
	if polling {
		w.poller.Wait()
	}
}

// deleted reports a deletion. It drops the mark, or a sweep would report it again
// to the watchers of a new session with the same id.
func (w *watcher) deleted(id journal.ID) {
	w.mu.Lock()
	delete(w.seen, id)
	w.mu.Unlock()
	w.hub.Notify(id, journal.Notice{Deleted: true})
}

func (c *conn) readMark(id journal.ID) (m mark, notice journal.Notice, err error) {
	err = c.row(`SELECT serial, changes, seq, inbox, phase, run FROM sessions_v2 WHERE agent = ? AND session = ?`, id.Agent, id.Session).
		Scan(&m.serial, &m.changes, &notice.Seq, &notice.Inbox, &notice.Phase, &notice.Run)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return m, notice, err
}

// Watch implements [journal.Store]. Changes made through another Store are
// reported within about 50 ms.
func (s *Store) Watch(id journal.ID, notify func(journal.Notice)) (stop func()) {
	ctx, w := context.Background(), &s.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	if s.usable(ctx) != nil {
		return func() {}
	}
	if w.seen == nil {
		w.seen = map[journal.ID]mark{}
		w.poller.Go(s.poll)
	}
	if !w.hub.Has(id) || w.seen[id] == (mark{}) {
		// After a failure the mark is zero, and the next sweep reports the session.
		_ = s.read(ctx, func(c *conn) (err error) {
			w.seen[id], _, err = c.readMark(id)
			return err
		})
	}
	return w.hub.Add(id, notify)
}

func (s *Store) poll() {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	swept := int64(-1)
	for s.watcher.prune() {
		select {
		case <-s.closing:
			return
		case <-ticker.C:
		}
		// On the writing connection, data_version counts only the commits of other stores.
		var version int64
		err := s.withConn(context.Background(), s.writer, func(c *conn) error {
			return c.row(`PRAGMA data_version`).Scan(&version)
		})
		if err == nil && version != swept && s.sweep() == nil {
			swept = version
		}
	}
}

// prune forgets the sessions that nobody watches, and reports whether the poller is still needed.
func (w *watcher) prune() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	watched := w.hub.Len()
	if watched == 0 {
		w.seen = nil
	} else if len(w.seen) > watched {
		maps.DeleteFunc(w.seen, func(id journal.ID, _ mark) bool { return !w.hub.Has(id) })
	}
	return watched > 0
}

// sweep reports each watched session that has changed since it was last seen.
func (s *Store) sweep() error {
	w := &s.watcher
	for _, id := range w.hub.Keys() {
		var now mark
		var notice journal.Notice
		w.mu.Lock()
		before := w.seen[id]
		err := s.read(context.Background(), func(c *conn) (err error) {
			if now, notice, err = c.readMark(id); err == nil {
				w.seen[id] = now
			}
			return err
		})
		w.mu.Unlock()
		if err != nil {
			return err
		}
		if before.serial != 0 && before.serial != now.serial {
			w.hub.Notify(id, journal.Notice{Deleted: true})
		}
		if now.serial != 0 && now != before {
			w.hub.Notify(id, notice)
		}
	}
	return nil
}
