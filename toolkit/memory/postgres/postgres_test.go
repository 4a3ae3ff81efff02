package postgres_test

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	pgstore "github.com/heddle/heddle/store/postgres"
	"github.com/heddle/heddle/toolkit/memory"
	"github.com/heddle/heddle/toolkit/memory/internal/indextest"
	"github.com/heddle/heddle/toolkit/memory/postgres"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func storePool(t testing.TB, url string) *pgxpool.Pool {
	t.Helper()
	store, err := pgstore.Open(t.Context(), url, pgstore.Options{})
	expect.NoError(t, err)
	t.Cleanup(func() { store.Close() })
	return store.Pool()
}

func open(t testing.TB, url string) *postgres.Index {
	t.Helper()
	index, err := postgres.Open(t.Context(), storePool(t, url))
	expect.NoError(t, err)
	return index
}

func TestIndex(t *testing.T) { indextest.Run(t, open(t, pgtest.URL(t))) }

func BenchmarkSearch(b *testing.B) { indextest.Benchmark(b, open(b, pgtest.URL(b))) }

func TestNodesStartTogether(t *testing.T) {
	url := pgtest.URL(t)
	pools := []*pgxpool.Pool{storePool(t, url), storePool(t, url), storePool(t, url), storePool(t, url)}
	var nodes sync.WaitGroup
	for _, pool := range pools {
		nodes.Go(func() {
			if _, err := postgres.Open(t.Context(), pool); err != nil {
				t.Error(err)
			}
		})
	}
	nodes.Wait()

	_, err := pools[0].Exec(t.Context(), `INSERT INTO heddle_memory_format VALUES (99)`)
	expect.NoError(t, err)
	if _, err := postgres.Open(t.Context(), pools[0]); err == nil || !strings.Contains(err.Error(), "format 99") {
		t.Errorf("opening a newer format: %v", err)
	}
}

func TestCallsOutlastARestart(t *testing.T) {
	server := pgtest.Start(t)
	index, space := open(t, server.Database(t)), memory.Space{Agent: "agent", Namespace: "project"}
	expect.NoError(t, index.Add(t.Context(), space, "before", "a fact"))
	server.Stop()
	added := make(chan error, 1)
	go func() { added <- index.Add(t.Context(), space, "during", "a fact") }()
	server.Restart(t)
	expect.NoError(t, <-added)
	if items, err := index.Find(t.Context(), space, memory.Query{Text: "facts"}); len(items) != 2 {
		t.Errorf("found %v, %v; want both", items, err)
	}
}

func TestCallsOutlastAFailover(t *testing.T) {
	primary := pgtest.Start(t)
	url := primary.Database(t)
	standby := primary.Standby(t)
	ownPool := expect.Value(pgxpool.New(t.Context(), standby.Also(url)+"&target_session_attrs=read-write"))(t)
	defer ownPool.Close()
	onStore, onOwnPool := open(t, standby.Also(url)), expect.Value(postgres.Open(t.Context(), ownPool))(t)
	primary.FailOver(t, standby)

	space := memory.Space{Agent: "agent", Namespace: "project"}
	expect.NoError(t, onStore.Add(t.Context(), space, "one", "a fact"))
	expect.NoError(t, onOwnPool.Add(t.Context(), space, "two", "a fact"))
	expect.Equal(t, len(expect.Value(onStore.Find(t.Context(), space, memory.Query{}))(t)), 2)
}
