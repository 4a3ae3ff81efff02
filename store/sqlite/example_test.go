package sqlite_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/sqlite"
)

func ExampleOpen() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)

	store, err := sqlite.Open(ctx, filepath.Join(folder, "sessions.db"), sqlite.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	// A program passes the store to its agent, which makes calls like this one.
	_, err = store.Head(ctx, journal.ID{Agent: "shop", Session: "s1"})
	fmt.Println(err)
	// Output: not found
}
