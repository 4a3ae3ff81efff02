// Package pgfault tells which of PostgreSQL's errors are worth another attempt.
package pgfault

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Passing reports whether the server's error may go away by itself: a connection
// failure, a deadlock, a server that is stopping or starting, or too many connections.
func Passing(failure *pgconn.PgError) bool {
	return strings.HasPrefix(failure.Code, "08") || strings.HasPrefix(failure.Code, "40") ||
		slices.Contains([]string{"57P01", "57P02", "57P03", "53300"}, failure.Code)
}

// ReadOnly reports whether err comes from a server that takes no writes, as after
// a failover. Nothing was changed, and a new connection may reach the new primary.
func ReadOnly(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == "25006" || errors.Is(err, pgconn.ErrReadOnlyConnection)
}
