package heddle_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/journal"
)

// fillableStore still answers reads while it is full.
type fillableStore struct {
	journal.Store
	full atomic.Bool
}

func (s *fillableStore) PutItem(ctx context.Context, item journal.Item) (int64, error) {
	if s.full.Load() {
		return 0, syscall.ENOSPC
	}
	return s.Store.PutItem(ctx, item)
}

func TestHealthNeedsAWritableStoreAndAnOpenAgent(t *testing.T) {
	store := &fillableStore{Store: journal.NewMemory()}
	agent := plugintest.Agent(t, heddle.Options{Store: store})
	expect.NoError(t, agent.CheckHealth(t.Context()))

	store.full.Store(true)
	err := agent.CheckHealth(t.Context())
	if failure, _ := errors.AsType[*heddle.Error](err); failure == nil || failure.Code != heddle.CodeStore || !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("with a full store, got %v", err)
	}
	store.full.Store(false)
	expect.NoError(t, agent.CheckHealth(t.Context()))

	expect.NoError(t, agent.Close(t.Context()))
	expect.Equal(t, errors.Is(agent.CheckHealth(t.Context()), heddle.ErrClosed), true)
}

// contendedStore lets another writer in first, once.
type contendedStore struct {
	journal.Store
	once   sync.Once
	writes int
}

func (s *contendedStore) PutItem(ctx context.Context, item journal.Item) (int64, error) {
	s.once.Do(func() { _, _ = s.Store.PutItem(ctx, item) })
	s.writes++
	return s.Store.PutItem(ctx, item)
}

func TestAHealthCheckThatLosesARaceWritesAgain(t *testing.T) {
	store := &contendedStore{Store: journal.NewMemory()}
	expect.NoError(t, plugintest.Agent(t, heddle.Options{Store: store}).CheckHealth(t.Context()))
	expect.Equal(t, store.writes, 2)
}

func TestBacklogIsTheSameWithoutTheStoresHelp(t *testing.T) {
	ctx, store, later := t.Context(), journal.NewMemory(), time.Now().Add(time.Hour)
	for session, c := range map[string]struct {
		status journal.Status
		queued int
	}{
		"idle":     {journal.Status{Phase: journal.Idle}, 0},
		"next":     {journal.Status{Phase: journal.Idle}, 1},
		"working":  {journal.Status{Phase: journal.Active}, 2},
		"parked 1": {journal.Status{Phase: journal.Active, WakeAt: later}, 1},
		"parked 2": {journal.Status{Phase: journal.Active, WakeAt: later}, 0},
		"asks 1":   {journal.Status{Phase: journal.Waiting}, 0},
		"asks 2":   {journal.Status{Phase: journal.Waiting}, 1},
		"asks 3":   {journal.Status{Phase: journal.Waiting, WakeAt: later}, 0},
	} {
		id := journal.ID{Agent: "default", Session: session}
		expect.NoError(t, store.Create(ctx, journal.Head{ID: id, Status: c.status}, nil))
		for range c.queued {
			expect.Value(store.Submit(ctx, id, "", func(journal.Head, []journal.Entry) ([]byte, error) { return []byte("{}"), nil }))(t)
		}
	}
	for name, store := range map[string]journal.Store{"counted": store, "listed": struct{ journal.Store }{store}} {
		backlog := expect.Value(plugintest.Agent(t, heddle.Options{Store: store}).Backlog(ctx))(t)
		expect.Equal(t, backlog, journal.Backlog{Working: 1, Parked: 2, Waiting: 3, Queued: 5}, name)
	}
}
