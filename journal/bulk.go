package journal

import (
	"context"
	"iter"
)

// Sizer is a [Store] that knows the sizes of records without loading them, so that
// a reader can limit its pages in bytes. Other stores are read by count alone.
type Sizer interface {
	// Sizes returns the length of the data of each record that [Store.Read] would
	// return. For a session that does not exist, it may return none and no error.
	Sizes(ctx context.Context, id ID, after int64, limit int) ([]int, error)
}

// PagedCreator is a [Store] that can add a session that is too large to hold in
// memory. Other stores get all of its records at once.
type PagedCreator interface {
	// CreatePaged is [Store.Create] with the records in pages, which it may read more
	// than once. If a page fails, it adds nothing and returns that error, possibly wrapped.
	CreatePaged(ctx context.Context, head Head, pages iter.Seq2[[]Record, error]) error
}

func (m *memory) Sizes(ctx context.Context, id ID, after int64, limit int) ([]int, error) {
	records, err := m.Read(ctx, id, after, limit)
	sizes := make([]int, len(records))
	for i, record := range records {
		sizes[i] = len(record.Data)
	}
	return sizes, err
}

func (m *memory) CreatePaged(ctx context.Context, head Head, pages iter.Seq2[[]Record, error]) error {
	var records []Record
	for page, err := range pages {
		if err != nil {
			return err
		}
		records = append(records, page...)
	}
	return m.Create(ctx, head, records)
}
