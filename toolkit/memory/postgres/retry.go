package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/heddle/heddle/internal/storage/pgfault"
)

// patience is how long a call waits for a server that is restarting, read-only or out of reach.
const patience = 30 * time.Second

// retry repeats an operation that is safe to repeat while its failure may pass.
func (x *Index) retry(ctx context.Context, op func(*pgxpool.Conn) error) error {
	for start, pause := time.Now(), 2*time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := x.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
			err := op(conn)
			if pgfault.ReadOnly(err) {
				_ = conn.Conn().Close(ctx) // it is closed either way, and the pool replaces it
			}
			return err
		})
		if err == nil || !passing(err) || ctx.Err() != nil || time.Since(start) > patience {
			return explain(err)
		}
		time.Sleep(pause)
	}
}

func passing(err error) bool {
	if pgfault.ReadOnly(err) {
		return true
	}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgfault.Passing(failure)
	}
	_, network := errors.AsType[net.Error](err)
	return network || pgconn.SafeToRetry(err) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("memory index in PostgreSQL: %w", err)
}
