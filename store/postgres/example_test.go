package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/heddle/heddle/store/postgres"
)

func ExampleOpen() {
	ctx := context.Background()
	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"), postgres.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	// A program passes the store to its agent. This asks which sessions wait for a writer.
	orphans, err := store.Orphans(ctx, "shop", 100)
	fmt.Println(orphans, err)
}
