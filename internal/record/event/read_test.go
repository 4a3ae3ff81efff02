package event_test

import (
	"context"
	"testing"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

// pageLog notes the length of each page that is read.
type pageLog struct {
	journal.Store
	pages []int
}

func (l *pageLog) Read(ctx context.Context, id journal.ID, after int64, limit int) ([]journal.Record, error) {
	records, err := l.Store.Read(ctx, id, after, limit)
	l.pages = append(l.pages, len(records))
	return records, err
}

type sizedPageLog struct {
	*pageLog
	journal.Sizer
}

func TestPagesAreLimitedInBytes(t *testing.T) {
	var records []journal.Record
	for i, mebibytes := range []int{1, 3, 9, 2, 1, 2, 0} {
		records = append(records, journal.Record{Seq: int64(i + 1), Data: make([]byte, mebibytes<<20)})
	}
	memory, id := journal.NewMemory(), journal.ID{Session: "s"}
	expect.NoError(t, memory.Create(t.Context(), journal.Head{ID: id}, records))
	log := &pageLog{Store: memory}
	for _, store := range []journal.Store{sizedPageLog{log, memory.(journal.Sizer)}, log} {
		var last int64
		for record, err := range event.Records(t.Context(), store, id, 0) {
			expect.NoError(t, err)
			last++
			expect.Equal(t, record.Seq, last)
		}
		expect.Equal(t, last, 7)
	}
	expect.Equal(t, log.pages, []int{2, 1, 2, 2, 7})
}
