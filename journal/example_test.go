package journal_test

import (
	"context"
	"fmt"
	"log"

	"github.com/heddle/heddle/journal"
)

// Anyone may submit to a session. Its one writer turns entries into records.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx, store := context.Background(), journal.NewMemory()
	id, idle := journal.ID{Agent: "shop", Session: "s1"}, journal.Status{Phase: journal.Idle}
	check(store.Create(ctx, journal.Head{ID: id, Status: idle}, nil))

	receipt, err := store.Submit(ctx, id, "order-1", func(journal.Head, []journal.Entry) ([]byte, error) {
		return []byte("Two copies of Dune"), nil
	})
	check(err)

	writer, err := store.Acquire(ctx, id)
	check(err)
	entry := receipt.Entry
	check(writer.Append(ctx, journal.Commit{
		Records: []journal.Record{{Seq: 1, Keys: []string{entry.Key}, Data: entry.Data}},
		Consume: []int64{entry.N},
		Status:  idle,
	}))
	check(writer.Release())

	records, err := store.Read(ctx, id, 0, 10)
	check(err)
	fmt.Printf("%d: %s\n", records[0].Seq, records[0].Data)
	// Output: 1: Two copies of Dune
}
