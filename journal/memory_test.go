package journal_test

import (
	"fmt"
	"testing"

	"github.com/heddle/heddle/internal/testkit/listbench"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/storetest"
)

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) (store, peer journal.Store) {
		store = journal.NewMemory()
		return store, store
	})
}

func BenchmarkMemoryList(b *testing.B) {
	for _, sessions := range []int{1_000, 100_000} {
		store := journal.NewMemory()
		for i := range sessions {
			if err := store.Create(b.Context(), journal.Head{ID: journal.ID{Session: fmt.Sprint(i)}}, nil); err != nil {
				b.Fatal(err)
			}
		}
		b.Run(fmt.Sprint("sessions=", sessions), func(b *testing.B) {
			for b.Loop() {
				if _, _, err := store.List(b.Context(), journal.Query{Limit: 50}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkListOwner lists one user's 20 sessions, which lie evenly among the others of their tenant.
func BenchmarkListOwner(b *testing.B) {
	query := journal.Query{Meta: map[string]string{"tenant": "acme", "user": "u0"}, Limit: 50}
	listbench.Run(b, query, func(sessions int) journal.Store {
		store := journal.NewMemory()
		for i := range sessions {
			meta := map[string]string{"tenant": "acme", "user": fmt.Sprint("u", i%(sessions/20))}
			if err := store.Create(b.Context(), journal.Head{ID: journal.ID{Session: fmt.Sprint(i)}, Meta: meta}, nil); err != nil {
				b.Fatal(err)
			}
		}
		return store
	})
}
