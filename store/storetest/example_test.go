package storetest_test

import (
	"testing"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/storetest"
)

func ExampleRun() {
	// This is the body of a test in the store's package.
	_ = func(t *testing.T) {
		storetest.Run(t, func(*testing.T) (store, peer journal.Store) {
			store = journal.NewMemory()
			return store, store
		})
	}
}
