package postgres

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// migrationLock is the advisory lock that nodes take in turn. It spells "Heddle".
const migrationLock = 0x486564646c65

//go:embed format1.sql
var format1 string

// migrations[n] turns format n into format n+1. A released one is never changed.
var migrations = []string{format1}

// migrate brings the database to the newest format, in one transaction.
// If it is there already, no right to create tables is needed.
func migrate(ctx context.Context, pool *pgxpool.Pool, steps []string) error {
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(migrationLock)); err != nil {
			return err
		}
		version, err := format(ctx, tx)
		if err != nil || version == len(steps) {
			return err
		}
		if version > len(steps) {
			return fmt.Errorf("the database has format %d and this version of Heddle reads up to %d: upgrade Heddle", version, len(steps))
		}
		for i, step := range steps[version:] {
			if _, err := tx.Exec(ctx, step); err != nil {
				return fmt.Errorf("migrate to format %d: %w", version+i+1, err)
			}
		}
		_, err = tx.Exec(ctx, fmt.Sprintf(`CREATE TABLE IF NOT EXISTS heddle_format (version integer PRIMARY KEY);
			INSERT INTO heddle_format VALUES (%d)`, len(steps)))
		return err
	})
}

// format returns 0 for a database without a store.
func format(ctx context.Context, tx pgx.Tx) (version int, err error) {
	// Unlike to_regclass, a query of the catalog sees a table made while we waited for the lock.
	var exists bool
	err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'heddle_format')`).Scan(&exists)
	if err == nil && exists {
		err = tx.QueryRow(ctx, `SELECT max(version) FROM heddle_format`).Scan(&version)
	}
	return version, err
}
