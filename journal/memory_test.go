package journal_test

import (
	"testing"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/storetest"
)

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) (store, peer journal.Store) {
		store = journal.NewMemory()
		return store, store
	})
}
