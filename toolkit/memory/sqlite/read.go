package sqlite

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/toolkit/memory"
	"github.com/heddle/heddle/toolkit/memory/internal/fulltext"
)

// Find implements [memory.Index].
func (x *Index) Find(ctx context.Context, space memory.Space, query memory.Query) ([]memory.Item, error) {
	spaceKey := fulltext.SpaceKey(space)
	switch {
	case query.ID != "":
		rows, err := x.rows(ctx, `space = ? AND id = ?`, spaceKey, clip.Clean(query.ID))
		return fulltext.Items(rows), err
	case query.Text != "":
		return fulltext.Search(ctx, searcher{x}, spaceKey, query)
	default:
		rows, err := x.rows(ctx, `space = ? ORDER BY number DESC LIMIT ?`, spaceKey, cmp.Or(query.Limit, -1))
		return fulltext.Items(rows), err
	}
}

// Erasures implements [memory.Index].
func (x *Index) Erasures(ctx context.Context, space memory.Space) (count int, err error) {
	err = x.patiently(ctx, func() error {
		return x.db.QueryRow(`SELECT coalesce(max(count), 0) FROM erasures WHERE space = ?`, fulltext.SpaceKey(space)).Scan(&count)
	})
	return count, err
}

func (x *Index) rows(ctx context.Context, condition string, args ...any) (found []fulltext.Row, err error) {
	err = x.patiently(ctx, func() error {
		rows, err := x.db.Query(`SELECT number, id, text, created, updated FROM items WHERE `+condition, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for found = nil; rows.Next(); {
			var row fulltext.Row
			var created, updated int64
			if err := rows.Scan(&row.Number, &row.ID, &row.Text, &created, &updated); err != nil {
				return err
			}
			row.CreatedAt, row.UpdatedAt = time.UnixMicro(created).UTC(), time.UnixMicro(updated).UTC()
			found = append(found, row)
		}
		return rows.Err()
	})
	return found, err
}

// searcher is the index as a [fulltext.Database].
type searcher struct{ *Index }

func (s searcher) Match(ctx context.Context, _ string, sets [][]string, limit int) ([][]int64, error) {
	matches := make([][]int64, len(sets))
	for i, keys := range sets {
		err := s.patiently(ctx, func() error {
			var numbers []byte // one value costs far less than a row for each
			err := s.db.QueryRow(`SELECT json_group_array(rowid) FROM (SELECT rowid FROM terms WHERE terms MATCH ? ORDER BY rowid DESC LIMIT ?)`,
				strings.Join(keys, " AND "), limit).Scan(&numbers)
			if err != nil {
				return err
			}
			return jsonx.Unmarshal(numbers, &matches[i])
		})
		if err != nil {
			return nil, err
		}
	}
	return matches, nil
}

func (s searcher) Load(ctx context.Context, spaceKey string, numbers []int64) ([]fulltext.Row, error) {
	list, err := json.Marshal(numbers)
	if err != nil {
		return nil, err
	}
	// The plus keeps the planner from scanning the space.
	return s.rows(ctx, `+space = ? AND number IN (SELECT value FROM json_each(?))`, spaceKey, string(list))
}
