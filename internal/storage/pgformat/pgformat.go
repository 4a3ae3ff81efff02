// Package pgformat upgrades a group of PostgreSQL tables, safely when several
// nodes start together.
package pgformat

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// lock is the advisory lock that nodes take in turn. It spells "Heddle".
const lock = 0x486564646c65

// Migrate runs, in one transaction, the steps that the ledger table does not yet
// record: steps[n] turns format n into format n+1. With none to run, it needs no
// right to create tables.
func Migrate(ctx context.Context, pool *pgxpool.Pool, ledger string, steps []string) error {
	// A stricter level would not see what was committed during the wait for the lock.
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(lock)); err != nil {
			return err
		}
		version, err := current(ctx, tx, ledger)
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
		_, err = tx.Exec(ctx, fmt.Sprintf(`CREATE TABLE IF NOT EXISTS %[1]s (version integer PRIMARY KEY);
			INSERT INTO %[1]s VALUES (%d)`, ledger, len(steps)))
		return err
	})
}

// current returns the format that the ledger records, or 0 if there is no ledger.
func current(ctx context.Context, tx pgx.Tx, ledger string) (version int, err error) {
	// Unlike to_regclass, a query of the catalog sees a table made while we waited for the lock.
	var exists bool
	err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = $1)`, ledger).Scan(&exists)
	if err == nil && exists {
		err = tx.QueryRow(ctx, `SELECT max(version) FROM `+ledger).Scan(&version)
	}
	return version, err
}
