package goal_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/toolkit/goal"
)

var errDiskFull = errors.New("the disk is full")

// unsteadyStore fails inputs, or reads of items, while it is told to.
type unsteadyStore struct {
	journal.Store
	noInput, noItems atomic.Bool
}

func (s *unsteadyStore) Submit(ctx context.Context, id journal.ID, key string, admit func(journal.Head, []journal.Entry) ([]byte, error)) (journal.Receipt, error) {
	if s.noInput.Load() {
		return journal.Receipt{}, errDiskFull
	}
	return s.Store.Submit(ctx, id, key, admit)
}

func (s *unsteadyStore) Items(ctx context.Context, query journal.ItemQuery) ([]journal.Item, error) {
	if s.noItems.Load() {
		return nil, errDiskFull
	}
	return s.Store.Items(ctx, query)
}

func TestARoundThatTheStoreRefusedIsSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &unsteadyStore{Store: journal.NewMemory()}
		f := open(t, store, heddletest.Always(working))
		store.noInput.Store(true)
		_, err := f.Set(t.Context(), "paint the fence", goal.Limits{MaxRounds: 1})
		expect.Equal(t, errors.Is(err, &heddle.Error{Code: heddle.CodeStore}), true, "store_failed")
		store.noInput.Store(false)
		time.Sleep(2 * time.Minute)
		f.reaches(goal.LimitReached, 1, 100)
	})
}

func TestARunWaitsWhileItsGoalCannotBeRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &unsteadyStore{Store: journal.NewMemory()}
		f := open(t, store, heddletest.Always(working))
		store.noItems.Store(true)
		run := expect.Value(f.session.Prompt(t.Context(), heddle.Text("go")))(t)
		time.Sleep(10 * time.Second)
		store.noItems.Store(false)
		expect.Equal(t, expect.Value(run.Wait(t.Context()))(t).Text, "working")
	})
}
