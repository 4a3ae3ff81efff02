package subagent_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

// refusingStore fails the inputs to a child for a while, but for the first few.
type refusingStore struct {
	journal.Store
	allowed atomic.Int64
	until   time.Time
}

func (s *refusingStore) Submit(ctx context.Context, id journal.ID, key string, admit func(journal.Head, []journal.Entry) ([]byte, error)) (journal.Receipt, error) {
	if id.Agent == "child" && s.allowed.Add(-1) < 0 && time.Now().Before(s.until) {
		return journal.Receipt{}, errors.New("the disk is full")
	}
	return s.Store.Submit(ctx, id, key, admit)
}

func TestAParentWaitsOutAFailureOfItsChildsStore(t *testing.T) {
	// The child gets its prompt, the same prompt again, and the approval.
	for allowed := range int64(3) {
		synctest.Test(t, func(t *testing.T) {
			f := newFamily(t)
			store := &refusingStore{Store: f.childOpts.Store, until: time.Now().Add(10 * time.Second)}
			store.allowed.Store(allowed)
			f.childOpts.Store, f.childOpts.Policy = store, only("pay", tool.Confirm)
			f.start()
			f.expect(f.answer(f.run(), "pay", approve), "paid", 1, 2*parentCost+20)
			expect.Equal(t, time.Now().Before(store.until), false, "it ended before the store was back")
		})
	}
}
