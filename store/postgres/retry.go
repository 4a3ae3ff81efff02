package postgres

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// attemptTimeout ends an attempt on a connection that has gone silent.
const attemptTimeout = 20 * time.Second

var errClosed = errors.New("the store is closed")

// A refusal is an answer that the contract calls for. It reaches the caller as it is.
type refusal struct{ error }

// A rollback is the error of a transaction that was never asked to commit.
type rollback struct{ error }

func (r rollback) Unwrap() error { return r.error }

// orRefuse turns a missing row into a refusal.
func orRefuse(err, reason error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return refusal{reason}
	}
	return err
}

func (s *Store) explain(err error) error {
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

// A fault says what a failed attempt allows.
type fault int

const (
	// answered means that the server ran the operation or refused it for good.
	answered fault = iota
	// unreached means that the operation did not run, and may yet.
	unreached
	// interrupted means that the connection was lost while it ran.
	interrupted
)

// passing reports whether an error is worth another attempt.
func passing(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return true
	}
	// Connection failures, deadlocks, a server that is stopping or starting, too many connections.
	return strings.HasPrefix(failure.Code, "08") || strings.HasPrefix(failure.Code, "40") ||
		failure.Code == "57P01" || failure.Code == "57P02" || failure.Code == "57P03" || failure.Code == "53300"
}

// attempt waits for a connection as long as wait allows, and runs op with a context derived from work.
func (s *Store) attempt(wait, work context.Context, op operation) (fault, error) {
	bounded, cancel := context.WithTimeout(wait, s.patience)
	defer cancel()
	conn, err := s.pool.Acquire(bounded)
	if err != nil {
		if bounded.Err() != nil && wait.Err() == nil {
			return unreached, fmt.Errorf("no connection within %v: the server is out of reach, or pool_max_conns is too low", s.patience)
		}
		if passing(err) {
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
	case conn.Conn().IsClosed():
		return interrupted, err
	case fromServer && passing(err):
		return unreached, err
	}
	return answered, err
}

// usable returns the reason why a call may not go on, if there is one.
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
		fault, err := s.attempt(ctx, ctx, op)
		if fault == answered || time.Since(start) > s.patience {
			return s.explain(err)
		}
		pause(ctx, backoff(tries))
	}
	return s.explain(s.usable(ctx))
}

// write runs an operation that it is safe to repeat. Once the operation may have
// taken effect, ctx no longer matters: write goes on until it knows.
func (s *Store) write(ctx context.Context, op operation) (err error) {
	work, unsure := context.WithoutCancel(ctx), false
	for tries, start := 0, time.Now(); s.usable(ctx) == nil && (tries == 0 || time.Since(start) <= s.patience); tries++ {
		var fault fault
		fault, err = s.attempt(ctx, work, op)
		if _, refused := errors.AsType[refusal](err); err == nil || refused {
			return s.explain(err)
		}
		if fault == answered {
			break
		}
		if _, undone := errors.AsType[rollback](err); fault == interrupted && !undone {
			ctx, unsure = work, true
		}
		pause(ctx, backoff(tries))
	}
	if err = cmp.Or(s.usable(ctx), err); unsure {
		err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return s.explain(err)
}

// token returns a name for one change, which its attempts share.
func (s *Store) token() (token [16]byte) {
	copy(token[:], s.instance[:])
	binary.BigEndian.PutUint64(token[8:], s.calls.Add(1))
	return token
}

// transact commits op exactly once. Its last run is the one that took effect.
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
	_, err := s.chores.Exec(ctx, `DELETE FROM heddle_commits WHERE token IN (
		SELECT token FROM heddle_commits WHERE at < now() - interval '5 minutes' FOR UPDATE SKIP LOCKED)`)
	return err
}
