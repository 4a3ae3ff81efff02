// Package postgres keeps journals in PostgreSQL, for any number of machines.
//
// A writer holds a lease that runs on the database's clock and is renewed in
// the background. Once it has expired the writer can append nothing, and
// another may take over.
//
// Calls wait up to 30 seconds for a server that is restarting, read-only or out of reach.
// A change whose reply was lost is repeated in a way that takes effect once, so
// an error means that nothing was changed, unless it is [ErrOutcomeUnknown].
package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/heddle/heddle/internal/storage/pgfault"
	"github.com/heddle/heddle/internal/storage/pgformat"
	"github.com/heddle/heddle/journal"
)

// ErrOutcomeUnknown means that the connection failed during a change, and the
// server did not come back in time to say whether the change was made.
var ErrOutcomeUnknown = errors.New("the change may or may not have been made")

// Options configures a [Store]. The zero value works.
type Options struct {
	// LeaseTTL is how long a writer's lease outlasts its last renewal, and so how
	// long a dead process keeps its sessions. The default is 8 s, the least 100 ms.
	LeaseTTL time.Duration
	// Logger receives failures of background work. The default is [slog.Default].
	Logger *slog.Logger
}

// Store is a [journal.Store] and [journal.Broadcaster] in a PostgreSQL database.
type Store struct {
	// name says in errors which database this is, without its password.
	name   string
	ttl    time.Duration
	logger *slog.Logger
	// retryFor is how long a call keeps trying to reach the server.
	retryFor time.Duration
	pool     *pgxpool.Pool
	// reserved is the pool for renewals and notifications, which must not queue behind callers.
	reserved *pgxpool.Pool
	// instance and calls together give each change a unique token.
	instance [8]byte
	calls    atomic.Uint64

	leases  leases
	watcher watcher
	// outbox holds the messages for other stores. They are sent on channel after their
	// commits, because a transaction that calls NOTIFY takes a server-wide lock to commit.
	// If a message is lost, the next sweep finds the change.
	outbox  chan string
	channel string

	// life ends when Close is called.
	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
	closeOnce  sync.Once
}

var (
	_ journal.Store       = (*Store)(nil)
	_ journal.Broadcaster = (*Store)(nil)
	_ journal.InboxTailer = (*Store)(nil)
)

// Open connects to the database at url, in either of libpq's forms, and creates
// or upgrades the store's tables in the first schema of its search path. It
// refuses a newer format and leaves it as it is. No error shows the password.
//
// Of several hosts it takes the one that accepts writes, unless the URL sets
// target_session_attrs. A pooler in front of the server must be in session mode.
func Open(ctx context.Context, url string, options Options) (*Store, error) {
	ttl := cmp.Or(options.LeaseTTL, 8*time.Second)
	if ttl < 100*time.Millisecond {
		return nil, fmt.Errorf("postgres store: LeaseTTL is %v, and must be at least 100ms", ttl)
	}
	config, err := configure(url, ttl)
	if err != nil {
		return nil, fmt.Errorf("postgres store: %w", err)
	}
	s := &Store{
		name:     fmt.Sprintf("%s:%d/%s", config.ConnConfig.Host, config.ConnConfig.Port, config.ConnConfig.Database),
		ttl:      ttl,
		logger:   cmp.Or(options.Logger, slog.Default()),
		retryFor: 30 * time.Second,
		leases:   leases{held: map[int64]int64{}},
		outbox:   make(chan string, outboxSize),
	}
	rand.Read(s.instance[:])
	s.life, s.end = context.WithCancel(context.Background())
	if err := s.open(ctx, config); err != nil {
		return nil, errors.Join(s.wrapError(err), s.Close())
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, config *pgxpool.Config) (err error) {
	if err := checkPooler(ctx, config.ConnConfig); pgfault.ReadOnly(err) {
		return fmt.Errorf("no server takes writes (a standby cannot be used; to only read a primary that is set read-only, add target_session_attrs=any): %w", err)
	} else if err != nil {
		return err
	}
	reserved := config.Copy()
	reserved.MaxConns, reserved.MinConns, reserved.MinIdleConns = 3, 0, 0
	if s.pool, err = pgxpool.NewWithConfig(s.life, config); err != nil {
		return err
	}
	if s.reserved, err = pgxpool.NewWithConfig(s.life, reserved); err != nil {
		return err
	}
	if err := pgformat.Migrate(ctx, s.pool, "heddle_format", migrations); err != nil {
		return err
	}
	// Channels belong to the whole database, whose other schemas may hold other stores.
	if err := s.pool.QueryRow(ctx, `SELECT 'heddle_' || 'heddle_sessions'::regclass::oid`).Scan(&s.channel); err != nil {
		return err
	}
	listener, err := s.subscribe(ctx)
	if pgfault.ReadOnly(err) {
		return fmt.Errorf("a standby cannot be used, even to read, so connect to the primary: %w", err)
	} else if err != nil {
		return err
	}
	s.background.Go(func() { s.listen(listener) })
	s.background.Go(s.send)
	s.background.Go(func() { s.every(s.ttl/4, "renew leases", s.renew) })
	s.background.Go(func() { s.every(time.Minute, "forget old commits", s.forgetCommits) })
	return nil
}

// Pool returns the store's connections, for other tables in the same database.
// The server ends a transaction that sits idle for half of LeaseTTL, or a second
// if that is longer. [Store.Close] closes the pool.
func (s *Store) Pool() *pgxpool.Pool { return s.pool }

// Close waits for the calls in progress, gives up the store's leases, and closes
// its connections. It may be called twice.
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		s.end()
		if s.pool != nil {
			s.pool.Close()
		}
		s.background.Wait()
		if s.reserved != nil {
			err = s.wrapError(s.releaseAll())
			s.reserved.Close()
		}
	})
	return err
}

// every runs a task at intervals until the store is closed, and sooner after a failure.
func (s *Store) every(interval time.Duration, name string, task func(context.Context) error) {
	for wait, failing := interval, false; sleep(s.life, wait); {
		ctx, cancel := context.WithTimeout(s.life, max(interval, time.Second))
		err := task(ctx)
		cancel()
		if err != nil && !failing {
			s.warn(name, err)
		}
		if wait, failing = interval, err != nil; failing {
			wait = interval / 8
		}
	}
}

func (s *Store) warn(task string, err error) {
	if s.life.Err() == nil {
		s.logger.Warn("postgres store: cannot "+task, "database", s.name, "error", err)
	}
}

// sleep waits for the duration, and reports false if ctx ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
