package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// patience is how long a call waits for a server that is restarting or out of reach.
const patience = 30 * time.Second

// patiently repeats an operation that is safe to repeat while its failure may pass.
func patiently(ctx context.Context, try func() error) error {
	for start, pause := time.Now(), 2*time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := try()
		if err == nil || !passing(err) || ctx.Err() != nil || time.Since(start) > patience {
			return explain(err)
		}
		time.Sleep(pause)
	}
}

func passing(err error) bool {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Connection failures, deadlocks, a server that is stopping or starting, too many connections.
		return strings.HasPrefix(failure.Code, "08") || strings.HasPrefix(failure.Code, "40") ||
			slices.Contains([]string{"57P01", "57P02", "57P03", "53300"}, failure.Code)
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
