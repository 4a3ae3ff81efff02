package postgres

import (
	"context"
	_ "embed"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/heddle/heddle/internal/pgformat"
)

//go:embed format1.sql
var format1 string

// migrations[n] turns format n into format n+1. A released one is never changed.
var migrations = []string{format1}

func migrate(ctx context.Context, pool *pgxpool.Pool, steps []string) error {
	return pgformat.Migrate(ctx, pool, "heddle_format", steps)
}
