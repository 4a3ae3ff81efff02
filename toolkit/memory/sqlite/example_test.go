package sqlite_test

import (
	"context"
	"fmt"
	"log"

	"github.com/heddle/heddle/toolkit/memory"
	"github.com/heddle/heddle/toolkit/memory/sqlite"
)

func Example() {
	ctx := context.Background()
	index, err := sqlite.OpenInMemory(ctx) // or sqlite.Open(ctx, "memory.db")
	if err != nil {
		log.Fatal(err)
	}
	defer index.Close()

	space := memory.Space{Agent: "default", Namespace: "project"}
	if err := index.Add(ctx, space, "office", "办公室在北京"); err != nil {
		log.Fatal(err)
	}
	items, err := index.Find(ctx, space, memory.Query{Text: "北京"})
	fmt.Println(items[0].ID, err)
	// Output: office <nil>
}
