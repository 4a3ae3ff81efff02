package event

import (
	"context"
	"iter"

	"github.com/heddle/heddle/internal/storage/shortcut"
	"github.com/heddle/heddle/journal"
)

// A page of records ends at either limit, but has at least one record.
const (
	pageRecords = 128
	// PageBytes is how much of a journal is handled at once.
	PageBytes = 4 << 20
)

// Read yields the events that follow sequence number after, up to the journal's present end.
func Read(ctx context.Context, store journal.Store, id journal.ID, after int64) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		for record, err := range Records(ctx, store, id, after) {
			var e *Event
			if err == nil {
				e, err = Decode(record)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// Records is [Read] without the decoding. It holds one page at a time.
func Records(ctx context.Context, store journal.Store, id journal.ID, after int64) iter.Seq2[journal.Record, error] {
	return func(yield func(journal.Record, error) bool) {
		for cursor := after; ; {
			records, more, err := readPage(ctx, store, id, cursor)
			if err != nil {
				yield(journal.Record{}, err)
				return
			}
			for _, record := range records {
				if !yield(record, nil) {
					return
				}
			}
			if cursor += int64(len(records)); !more {
				return
			}
		}
	}
}

func readPage(ctx context.Context, store journal.Store, id journal.ID, after int64) (records []journal.Record, more bool, err error) {
	limit := pageRecords
	if sizer, ok := shortcut.Of[journal.Sizer](store); ok {
		sizes, err := sizer.Sizes(ctx, id, after, limit)
		if err != nil {
			return nil, false, err
		}
		total := 0
		for i, size := range sizes {
			if total += size; total > PageBytes {
				limit = max(i, 1)
				break
			}
		}
	}
	records, err = store.Read(ctx, id, after, limit)
	return records, len(records) == limit, err
}
