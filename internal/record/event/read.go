package event

import (
	"context"
	"iter"
	"math"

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
	return ReadTo(ctx, store, id, after, math.MaxInt64)
}

// ReadTo is [Read], up to and with the event numbered last.
func ReadTo(ctx context.Context, store journal.Store, id journal.ID, after, last int64) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		for record, err := range recordsTo(ctx, store, id, after, last) {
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
	return recordsTo(ctx, store, id, after, math.MaxInt64)
}

func recordsTo(ctx context.Context, store journal.Store, id journal.ID, after, last int64) iter.Seq2[journal.Record, error] {
	return func(yield func(journal.Record, error) bool) {
		for cursor := after; cursor < last; {
			records, more, err := readPage(ctx, store, id, cursor, int(min(last-max(cursor, 0), pageRecords)))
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

func readPage(ctx context.Context, store journal.Store, id journal.ID, after int64, limit int) (records []journal.Record, more bool, err error) {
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
