package postgres

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddle/heddle/internal/storage/watch"
	"github.com/heddle/heddle/journal"
)

// sweepInterval is how often the listener compares the watched sessions with the
// database. That finds the changes of a process that died before it sent its
// notices, and shows whether the connection still works.
const sweepInterval = 3 * time.Second

type watcher struct {
	hub watch.Hub[journal.ID, journal.Notice]

	mu sync.Mutex
	// swept holds the mark of each watched session at the last sweep.
	swept map[journal.ID]mark
}

// A mark is a version of a session, which every change replaces. It is zero for one that does not exist.
type mark struct{ serial, changes int64 }

// Watch implements [journal.Store].
func (s *Store) Watch(id journal.ID, notify func(journal.Notice)) (stop func()) {
	if !s.watcher.hub.Has(id) {
		s.watcher.forget(id)
	}
	return s.watcher.hub.Add(id, notify)
}

func (w *watcher) forget(id journal.ID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.swept, id)
}

func (w *watcher) report(id journal.ID, notice journal.Notice) {
	if notice.Deleted {
		// Otherwise a sweep would report it again, to the watchers of a new session with the same id.
		w.forget(id)
	}
	w.hub.Notify(id, notice)
}

// subscribe returns a connection of its own that listens to the store's channel.
func (s *Store) subscribe(ctx context.Context) (*pgx.Conn, error) {
	pooled, err := s.reserved.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	conn := pooled.Hijack()
	if _, err := conn.Exec(ctx, `LISTEN `+s.channel); err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

func hangUp(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // it is closed either way
	<-conn.PgConn().CleanupDone()
}

// listen serves the watchers until the store is closed, and replaces a connection that fails.
func (s *Store) listen(conn *pgx.Conn) {
	for {
		s.warn("listen for changes", s.follow(conn))
		hangUp(conn)
		if s.life.Err() != nil {
			return
		}
		s.dropConnections()
		conn = nil
		for tries := 0; conn == nil; tries++ {
			if !sleep(s.life, backoff(tries)) {
				return
			}
			ctx, cancel := context.WithTimeout(s.life, attemptTimeout)
			conn, _ = s.subscribe(ctx) // the loss is logged above
			cancel()
		}
	}
}

// follow passes on notifications and sweeps. It returns when the connection fails or the store is closed.
func (s *Store) follow(conn *pgx.Conn) error {
	for {
		if err := s.sweep(conn); err != nil {
			return err
		}
		if err := s.receiveFor(conn, sweepInterval); err != nil {
			return err
		}
		if err := s.checkServer(conn); err != nil {
			return err
		}
	}
}

// checkServer returns an error if the server no longer fits target_session_attrs, as after a failover.
func (s *Store) checkServer(conn *pgx.Conn) error {
	validate := conn.Config().ValidateConnect
	if validate == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.life, attemptTimeout)
	defer cancel()
	err := validate(ctx, conn.PgConn())
	if _, tolerated := errors.AsType[*pgconn.NotPreferredError](err); tolerated {
		return nil
	}
	return err
}

func (s *Store) receiveFor(conn *pgx.Conn, duration time.Duration) error {
	ctx, cancel := context.WithTimeout(s.life, duration)
	defer cancel()
	for {
		notification, err := conn.WaitForNotification(ctx)
		if notification != nil {
			s.receive(notification.Payload)
		}
		if ctx.Err() != nil {
			return s.life.Err()
		}
		if err != nil {
			return err
		}
	}
}

// sweep reports each watched session that is new to it or has changed since the last sweep.
func (s *Store) sweep(conn *pgx.Conn) error {
	w := &s.watcher
	ids := w.hub.Keys()
	agents, sessions := make([]string, len(ids)), make([]string, len(ids))
	marks, notices := make(map[journal.ID]mark, len(ids)), make([]journal.Notice, len(ids))
	for i, id := range ids {
		agents[i], sessions[i], marks[id] = quote(id.Agent), quote(id.Session), mark{}
	}
	ctx, cancel := context.WithTimeout(s.life, attemptTimeout)
	defer cancel()
	rows, _ := conn.Query(ctx, `SELECT place - 1, serial, changes, seq, inbox, phase, run
		FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS watched (agent, session, place)
		JOIN heddle_sessions USING (agent, session)`, agents, sessions) // the rows hold any error
	var i int
	var m mark
	var n journal.Notice
	_, err := pgx.ForEachRow(rows, []any{&i, &m.serial, &m.changes, &n.Seq, &n.Inbox, unquoted{(*string)(&n.Phase)}, unquoted{&n.Run}}, func() error {
		marks[ids[i]], notices[i] = m, n
		return nil
	})
	if err != nil {
		return err
	}
	w.mu.Lock()
	earlier := w.swept
	w.swept = maps.Clone(marks)
	w.mu.Unlock()
	for i, id := range ids {
		before, known := earlier[id]
		now := marks[id]
		if known && now == before {
			continue
		}
		if now.serial == 0 || before.serial != 0 && before.serial != now.serial {
			w.hub.Notify(id, journal.Notice{Deleted: true})
		}
		if now.serial != 0 {
			w.hub.Notify(id, notices[i])
		}
	}
	return nil
}
