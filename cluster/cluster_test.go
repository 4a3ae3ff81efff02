package cluster_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cluster"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/store/postgres"
	"github.com/heddle/heddle/tool"
)

func TestNodesStartTogetherOnAnEmptyDatabase(t *testing.T) {
	url, ctx := pgtest.URL(t), deadline(t)
	var starting sync.WaitGroup
	for range 6 {
		store, err := postgres.Open(ctx, url+"&pool_max_conns=1", postgres.Options{})
		expect.NoError(t, err)
		defer store.Close()
		starting.Go(func() {
			if _, err := cluster.New(ctx, store, cluster.Options{}); err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
	m := join(t, url+"&pool_max_conns=1", setup{})
	m.expect(m.send("s", "go"), "done")
}

func TestTheQueueLivesInTheStoresSchema(t *testing.T) {
	url := pgtest.URL(t)
	public := join(t, url, setup{role: front})
	for _, schema := range []string{`staging`, `"Odd-name"`} {
		public.exec(`CREATE SCHEMA ` + schema)
		other := url + "&search_path=" + schema + ",public"
		far := join(t, other, setup{role: front})
		run := far.send("s", "go")
		if n := public.queued(); n != 0 {
			t.Fatalf("a store in %s put %d hints in another schema's queue", schema, n)
		}
		join(t, other, setup{role: hinted})
		far.expect(run, "done")
	}
}

func TestMisuseIsRefused(t *testing.T) {
	url := pgtest.URL(t)
	m, other := join(t, url, setup{}), join(t, url, setup{role: front, Options: heddle.Options{ID: "other"}})
	refused := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, err := cluster.New(m.ctx, nil, cluster.Options{})
	refused(err, "store is nil")
	_, err = cluster.New(m.ctx, m.store, cluster.Options{Workers: -1})
	refused(err, "Workers is -1")
	refused(other.node.Start(nil), "agent is nil")
	refused(other.node.Start(m.agent), `made for agent "other", not "default"`)
	refused(m.node.Start(m.agent), "already started")
	expect.NoError(t, m.node.Close(m.ctx))
	expect.NoError(t, m.node.Close(m.ctx))
	refused(m.node.Start(m.agent), "closed")
}

func TestAgentsShareADatabaseAndNotTheirWork(t *testing.T) {
	url, members := pgtest.URL(t), map[string]*member{}
	for _, id := range []string{"a", "A b/语", strings.Repeat("x", 128)} {
		members[id] = join(t, url, setup{role: hinted, Options: heddle.Options{ID: id, Model: heddletest.Always(say(id))}})
	}
	for id, m := range members {
		for range 5 {
			m.expect(m.send("s", "who?"), id)
		}
		if log := m.log.String(); log != "" {
			t.Errorf("a healthy node logged %s", log)
		}
	}
}

func TestClosingHandsARunOverWithoutTheSweep(t *testing.T) {
	for name, closer := range map[string]func(*member) error{
		"node":       func(m *member) error { return m.node.Close(m.ctx) },
		"agent only": func(m *member) error { return m.agent.Close(m.ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			url, step := pgtest.URL(t), newGate()
			var calls atomic.Int32
			tools := []tool.Tool{action("act", func() { calls.Add(1) })}
			leaving := join(t, url, setup{role: hinted, Options: heddle.Options{
				Tools: tools, Model: heddletest.NewModel(step.before(reply(call("act", "{}")))),
			}})
			id := leaving.send("s", "go").ID()
			receive(t, step.reached)
			staying := join(t, url, setup{role: hinted, Options: heddle.Options{Tools: tools}})
			closed := make(chan error, 1)
			go func() { closed <- closer(leaving) }()
			expect.Eventually(t, "the agent is closing", func() bool { return errors.Is(leaving.agent.Ready(leaving.ctx), heddle.ErrClosed) })
			step.open()
			expect.NoError(t, receive(t, closed))

			run, err := staying.session("s").Run(staying.ctx, id)
			expect.NoError(t, err)
			staying.expect(run, "done")
			if calls.Load() != 1 {
				t.Errorf("the tool ran %d times", calls.Load())
			}
		})
	}
}

func TestAnImpatientCloseHandsARunOverToo(t *testing.T) {
	url, step := pgtest.URL(t), newGate()
	leaving := join(t, url, setup{role: hinted, Options: heddle.Options{Model: heddletest.NewModel(step.before(say("never")))}})
	watching := join(t, url, setup{role: front})
	run := watching.send("s", "go")
	receive(t, step.reached)
	join(t, url, setup{role: hinted})
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := leaving.node.Close(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("Close returned %v", err)
	}
	watching.expect(run, "done")
}
