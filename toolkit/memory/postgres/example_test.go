package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"

	pgstore "github.com/heddle/heddle/store/postgres"
	"github.com/heddle/heddle/toolkit/memory"
	"github.com/heddle/heddle/toolkit/memory/postgres"
)

func Example() {
	ctx := context.Background()
	store, err := pgstore.Open(ctx, os.Getenv("DATABASE_URL"), pgstore.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	index, err := postgres.Open(ctx, store.Pool())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(index.Find(ctx, memory.Space{Agent: "default", Namespace: "project"}, memory.Query{Text: "deploys"}))
}
