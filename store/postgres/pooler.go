package postgres

import (
	"context"
	"errors"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// poolerRounds is how often checkPooler looks. On a busy pooler one look can miss by chance.
const poolerRounds = 8

var errSharedSessions = errors.New("the connection pooler is in transaction or statement mode, and Heddle needs LISTEN and session settings: " +
	"set pool_mode = session for this database, or connect to the server itself")

// checkPooler refuses a pooler that does not give each connection a server process
// of its own. It changes no setting, since the pooler's other clients would inherit it.
func checkPooler(ctx context.Context, config *pgx.ConnConfig) error {
	config = config.Copy()
	config.AfterConnect = nil
	first, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer hangUp(first)
	own, err := serverProcess(ctx, first.PgConn())
	if err != nil || own == first.PgConn().PID() { // a pooler makes up the id that it gives a client
		return err
	}
	second, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer hangUp(second)
	for range poolerRounds {
		again, err := serverProcess(ctx, first.PgConn())
		if err != nil {
			return err
		}
		other, err := serverProcess(ctx, second.PgConn())
		if err != nil {
			return err
		}
		if again != own || other == own {
			return errSharedSessions
		}
	}
	return nil
}

// serverProcess returns the id of the process that answers a query, which it does not prepare.
func serverProcess(ctx context.Context, conn *pgconn.PgConn) (uint32, error) {
	results, err := conn.Exec(ctx, `SELECT pg_backend_pid()`).ReadAll()
	if err != nil {
		return 0, err
	}
	id, err := strconv.ParseUint(string(results[0].Rows[0][0]), 10, 32)
	return uint32(id), err
}
