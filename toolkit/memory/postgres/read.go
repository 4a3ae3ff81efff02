package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/toolkit/memory"
	"github.com/heddle/heddle/toolkit/memory/internal/fulltext"
)

// Find implements [memory.Index].
func (x *Index) Find(ctx context.Context, space memory.Space, query memory.Query) ([]memory.Item, error) {
	spaceKey := fulltext.SpaceKey(space)
	switch {
	case query.ID != "":
		rows, err := x.rows(ctx, `space = $1 AND id = $2`, spaceKey, clip.Clean(query.ID))
		return fulltext.Items(rows), err
	case query.Text != "":
		return fulltext.Search(ctx, searcher{x}, spaceKey, query)
	default:
		rows, err := x.rows(ctx, `space = $1 ORDER BY number DESC LIMIT nullif($2::bigint, 0)`, spaceKey, max(query.Limit, 0))
		return fulltext.Items(rows), err
	}
}

// Erasures implements [memory.Index].
func (x *Index) Erasures(ctx context.Context, space memory.Space) (count int, err error) {
	err = x.retry(ctx, func(conn *pgxpool.Conn) error {
		return conn.QueryRow(ctx, `SELECT coalesce(max(count), 0) FROM heddle_memory_erasures WHERE space = $1`, fulltext.SpaceKey(space)).Scan(&count)
	})
	return count, err
}

func (x *Index) rows(ctx context.Context, condition string, args ...any) (found []fulltext.Row, err error) {
	err = x.read(ctx, func(rows pgx.Rows) (err error) {
		found, err = pgx.CollectRows(rows, func(from pgx.CollectableRow) (row fulltext.Row, err error) {
			err = from.Scan(&row.Number, &row.ID, &row.Text, &row.CreatedAt, &row.UpdatedAt)
			row.CreatedAt, row.UpdatedAt = row.CreatedAt.UTC(), row.UpdatedAt.UTC()
			return row, err
		})
		return err
	}, `SELECT number, id, text, created, updated FROM heddle_memory_items WHERE `+condition, args...)
	return found, err
}

// read runs a query on the indexes. Left to itself the planner may scan or sort
// a whole space, for the sake of a limit or because its statistics are behind.
func (x *Index) read(ctx context.Context, collect func(pgx.Rows) error, query string, args ...any) error {
	return x.retry(ctx, func(conn *pgxpool.Conn) error {
		var batch pgx.Batch
		batch.Queue(`SELECT set_config('enable_seqscan', 'off', true), set_config('enable_sort', 'off', true), set_config('jit', 'off', true)`)
		batch.Queue(query, args...).Query(collect)
		return conn.SendBatch(ctx, &batch).Close()
	})
}

// searcher is the index as a [fulltext.Database].
type searcher struct{ *Index }

// Match looks at the latest items first, and asks GIN only if too few of them match.
// GIN finds every match before it yields one, and yields them in no useful order.
func (s searcher) Match(ctx context.Context, spaceKey string, sets [][]string, limit int) (matches [][]int64, err error) {
	queries := make([]string, len(sets))
	for i, keys := range sets {
		queries[i] = strings.Join(keys, " & ")
	}
	err = s.read(ctx, func(rows pgx.Rows) (err error) {
		matches, err = pgx.CollectRows(rows, pgx.RowTo[[]int64])
		return err
	}, `WITH latest AS MATERIALIZED (SELECT number, keys FROM heddle_memory_items WHERE space = $1 ORDER BY number DESC LIMIT 1000)
		SELECT CASE WHEN cardinality(recent) = $3 THEN recent ELSE array(
			SELECT unnest(recent) UNION (SELECT number FROM heddle_memory_items WHERE keys @@ query LIMIT $3)) END
		FROM unnest($2::text[]::tsquery[]) WITH ORDINALITY AS queries (query, position),
			LATERAL (SELECT array(SELECT number FROM latest WHERE keys @@ query LIMIT $3) OFFSET 0) AS matches (recent)
		ORDER BY position`, spaceKey, queries, limit)
	return matches, err
}

func (s searcher) Load(ctx context.Context, spaceKey string, numbers []int64) ([]fulltext.Row, error) {
	// IS NOT DISTINCT FROM keeps the planner from scanning the space.
	return s.rows(ctx, `space IS NOT DISTINCT FROM $1 AND number = ANY ($2)`, spaceKey, numbers)
}
