package postgres

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddle/heddle/internal/storage/pgfault"
)

// attemptTimeout ends an attempt on a connection that has gone silent.
const attemptTimeout = 20 * time.Second

var errClosed = errors.New("the store is closed")

// A refusal marks an error of the store's contract, such as ErrNotFound. The caller gets it unwrapped.
type refusal struct{ error }

// A rollback marks an error from before COMMIT was sent, so the transaction changed nothing.
type rollback struct{ error }

func (r rollback) Unwrap() error { return r.error }

// orRefuse turns a missing row into a refusal.
func orRefuse(err, reason error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return refusal{reason}
	}
	return err
}

func (s *Store) wrapError(err error) error {
	if err == nil {
		return nil
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.error
	}
	return fmt.Errorf("postgres store %s: %w", s.name, err)
}

// An operation does its work on one connection, and may be run again after an error.
type operation func(context.Context, *pgx.Conn) error

// An outcome says how far an attempt got, and so whether to try again.
type outcome int

const (
	// answered means that the server ran the operation or refused it for good.
	answered outcome = iota
	// unreached means that the operation did not run, and may yet.
	unreached
	// interrupted means that the connection was lost while it ran.
	interrupted
)

// transient reports whether an error is worth another attempt.
func transient(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return !ok || pgfault.Passing(failure)
}

// attempt runs op once. The context wait bounds the wait for a connection, and work bounds op.
func (s *Store) attempt(wait, work context.Context, op operation) (outcome, error) {
	bounded, cancel := context.WithTimeout(wait, s.retryFor)
	defer cancel()
	conn, err := s.pool.Acquire(bounded)
	if err != nil {
		if bounded.Err() != nil && wait.Err() == nil {
			return unreached, fmt.Errorf("no connection within %v: the server is out of reach, or pool_max_conns is too low", s.retryFor)
		}
		if transient(err) {
			return unreached, err
		}
		return answered, err
	}
	defer conn.Release()
	work, cancel = context.WithTimeout(work, attemptTimeout)
	defer cancel()
	err = op(work, conn.Conn())
	_, refused := errors.AsType[refusal](err)
	_, fromServer := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil || refused:
		return answered, err
	case conn.Conn().IsClosed() && pgfault.ReadOnly(err):
		s.dropConnections()
		return unreached, err
	case conn.Conn().IsClosed():
		return interrupted, err
	case fromServer && transient(err):
		return unreached, err
	}
	return answered, err
}

// dropConnections replaces every pooled connection, after one has shown that its server
// is gone or has stepped down. One that only reads would go on giving stale answers.
func (s *Store) dropConnections() {
	s.pool.Reset()
	s.reserved.Reset()
}

// usable returns an error if the store is closed or ctx has ended.
func (s *Store) usable(ctx context.Context) error {
	if s.life.Err() != nil {
		return errClosed
	}
	return ctx.Err()
}

func backoff(tries int) time.Duration {
	return 2 * time.Millisecond << min(tries, 7)
}

// retry runs an operation that it is safe to repeat or abandon.
func (s *Store) retry(ctx context.Context, op operation) error {
	for tries, start := 0, time.Now(); s.usable(ctx) == nil; tries++ {
		outcome, err := s.attempt(ctx, ctx, op)
		if outcome == answered || time.Since(start) > s.retryFor {
			return s.wrapError(err)
		}
		sleep(ctx, backoff(tries))
	}
	return s.wrapError(s.usable(ctx))
}

// write runs an operation that it is safe to repeat. Once the operation may have
// taken effect, write ignores ctx and goes on until it knows whether it did.
func (s *Store) write(ctx context.Context, op operation) (err error) {
	work, unsure := context.WithoutCancel(ctx), false
	for tries, start := 0, time.Now(); s.usable(ctx) == nil && (tries == 0 || time.Since(start) <= s.retryFor); tries++ {
		var outcome outcome
		outcome, err = s.attempt(ctx, work, op)
		if _, refused := errors.AsType[refusal](err); err == nil || refused {
			return s.wrapError(err)
		}
		if outcome == answered {
			break
		}
		if _, undone := errors.AsType[rollback](err); outcome == interrupted && !undone {
			ctx, unsure = work, true
		}
		sleep(ctx, backoff(tries))
	}
	if err = cmp.Or(s.usable(ctx), err); unsure {
		err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return s.wrapError(err)
}

// token returns a unique id for one change. Every attempt at the change sends the same one.
func (s *Store) token() (token [16]byte) {
	copy(token[:], s.instance[:])
	binary.BigEndian.PutUint64(token[8:], s.calls.Add(1))
	return token
}

// transact commits op exactly once. Op may run several times, and only its last run takes effect.
func (s *Store) transact(ctx context.Context, op operation) error {
	token := s.token()
	return s.write(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		// The insert waits for an earlier attempt that is still running.
		var repeated bool
		var begin pgx.Batch
		begin.Queue(`BEGIN`)
		begin.Queue(`INSERT INTO heddle_commits VALUES ($1) ON CONFLICT DO NOTHING`, token).Exec(func(tag pgconn.CommandTag) error {
			repeated = tag.RowsAffected() == 0
			return nil
		})
		err := conn.SendBatch(ctx, &begin).Close()
		if err == nil && !repeated {
			err = op(ctx, conn)
		}
		if err == nil && !repeated {
			_, err = conn.Exec(ctx, `COMMIT`)
			return err
		}
		_, _ = conn.Exec(ctx, `ROLLBACK`) // the pool discards a connection on which this fails
		if err != nil {
			return rollback{err}
		}
		return nil
	})
}

// forgetCommits removes the tokens of calls that have long given up.
func (s *Store) forgetCommits(ctx context.Context) error {
	_, err := s.reserved.Exec(ctx, `DELETE FROM heddle_commits WHERE token IN (
		SELECT token FROM heddle_commits WHERE at < now() - interval '5 minutes' FOR UPDATE SKIP LOCKED)`)
	return err
}
