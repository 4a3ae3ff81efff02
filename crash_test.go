package heddle_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

var errDiskGone = errors.New("the disk is gone")

// failingStore fails its nth append and all that follow, as if its process had died there.
type failingStore struct {
	journal.Store
	failAt int32
	// lands makes the nth append take effect before it fails.
	lands   bool
	appends atomic.Int32
}

type failingWriter struct {
	journal.Writer
	store *failingStore
}

func (s *failingStore) Acquire(ctx context.Context, id journal.ID) (journal.Writer, error) {
	writer, err := s.Store.Acquire(ctx, id)
	return failingWriter{writer, s}, err
}

func (w failingWriter) Append(ctx context.Context, commit journal.Commit) error {
	n := w.store.appends.Add(1)
	if w.store.failAt == 0 || n < w.store.failAt {
		return w.Writer.Append(ctx, commit)
	}
	if n == w.store.failAt && w.store.lands {
		_ = w.Writer.Append(ctx, commit)
	}
	return errDiskGone
}

// effects is a record, outside the journal, of how often each key ran.
type effects struct {
	mu    sync.Mutex
	byKey map[string]int
}

func (e *effects) tool(name string, idempotent bool, policy tool.Policy) tool.Tool {
	t := simple(name, func(_ context.Context, call *tool.Call) (string, error) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.byKey[name+" "+call.Key]++
		call.Write(state.Put("n", 1))
		return name + " " + call.Key, nil
	})
	t.Idempotent, t.Policy = idempotent, policy
	return t
}

// threeBatches answers from the history alone, so a repeated request gets the same reply.
func threeBatches(ctx context.Context, req *model.Request) (*model.Reply, error) {
	switch len(req.Messages) {
	case 1:
		return reply(call("pay", nil), call("read", nil), call("pay", nil))(ctx, req)
	case 3:
		return reply(call("refund", nil), call("pay", nil))(ctx, req)
	case 5:
		return reply(call("read", nil))(ctx, req)
	}
	return say("done")(ctx, req)
}

// approveAll takes a run to its end, or to the store's failure.
func approveAll(h *harness, run *heddle.Run) (result heddle.Result, err error) {
	for err == nil {
		if result, err = run.Wait(h.ctx); err != nil || result.Phase != heddle.PhaseWaiting {
			break
		}
		run, err = h.session.Answer(h.ctx, result.Pending[0].ID, approve)
	}
	return result, err
}

func TestARunSurvivesTheStoreFailingAtEveryAppend(t *testing.T) {
	for _, lands := range []bool{false, true} {
		crashes := 0
		for failAt := int32(1); crashesAndRecovers(t, failAt, lands); failAt++ {
			crashes++
		}
		if crashes < 10 {
			t.Fatalf("only %d appends were failed", crashes)
		}
	}
}

func crashesAndRecovers(t *testing.T, failAt int32, lands bool) (crashed bool) {
	dir, done := t.TempDir(), &effects{byKey: map[string]int{}}
	store := &failingStore{Store: openSQLite(t, dir), failAt: failAt, lands: lands}
	h := start(t, heddle.Options{
		Model: heddletest.Always(threeBatches), Store: store, Slots: counter, Limits: heddle.Limits{ParallelCalls: 2},
		Tools: []tool.Tool{done.tool("pay", false, nil), done.tool("read", true, nil), done.tool("refund", false, tool.Always(tool.Confirm))},
	})
	run := h.send(heddle.Text("go"))
	if _, err := approveAll(h, run); err != nil {
		expect.Equal(t, errors.Is(err, errDiskGone) && errors.Is(err, &heddle.Error{Code: heddle.CodeStore}), true)
	}
	h.kill()
	committed := toJSON(t, h.events())

	h = h.restart(func(o *heddle.Options) { o.Store = openSQLite(t, dir) })
	resumed, err := h.session.Resume(h.ctx)
	expect.NoError(t, err)
	result, err := approveAll(h, resumed)
	expect.NoError(t, err)
	expect.Equal(t, []string{result.RunID, result.Text}, []string{run.ID(), "done"})
	expect.Equal(t, strings.HasPrefix(toJSON(t, h.events()), strings.TrimSuffix(committed, "]")), true)
	expect.Equal(t, len(h.events(heddle.EventInput)), 1)

	succeeded := 0
	expect.Equal(t, len(h.results()), 6)
	for _, stored := range h.results() {
		if stored.IsError {
			expect.Equal(t, stored.Name != "read", true)
			expect.Contains(t, stored.Text(), "outcome is unknown")
		} else if succeeded++; done.byKey[stored.Text()] == 0 {
			t.Fatalf("%s has a result, and never ran", stored.Text())
		}
	}
	expect.Equal(t, state.Get(result.State, "n", 0), succeeded)
	total := map[string]int{}
	for key, times := range done.byKey {
		name, _, _ := strings.Cut(key, " ")
		if total[name]++; times > 1 && name != "read" {
			t.Fatalf("failing append %d made %s run %d times", failAt, key, times)
		}
	}
	expect.Equal(t, total["pay"] <= 3 && total["refund"] <= 1 && total["read"] == 2, true) // no call came back under a new key
	return store.appends.Load() >= failAt
}

func TestAnInterruptedCallRunsAgainOnlyIfItWasAndIsIdempotent(t *testing.T) {
	for _, c := range []struct {
		was, is, exists bool
		want            string
	}{
		{true, true, true, "again"},
		{true, false, true, "outcome is unknown"},
		{false, true, true, "outcome is unknown"},
		{true, true, false, "outcome is unknown"},
	} {
		g := newGate()
		before := g.tool("work")
		before.Idempotent, before.Serial = c.was, true
		h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("work", nil), call("gone", nil)), say("done")), Tools: []tool.Tool{before, g.tool("gone")}})
		first := h.send(heddle.Text("go"))
		g.reached(t)
		h.kill()
		_, err := first.Wait(h.ctx)
		expect.Equal(t, errors.Is(err, heddle.ErrClosed), true)

		h = h.restart(func(o *heddle.Options) {
			after := simple("work", func(context.Context, *tool.Call) (string, error) { return "again", nil })
			if after.Idempotent, o.Tools = c.is, nil; c.exists {
				o.Tools = []tool.Tool{after}
			}
		})
		expect.Equal(t, h.complete("the next prompt settles the open calls").RunID, first.ID())
		expect.Contains(t, h.results()[0].Text(), c.want)
		expect.Contains(t, h.results()[1].Text(), "Unknown tool")
	}
}

func TestAStepWithOneCallTakesTwoCommits(t *testing.T) {
	store := &failingStore{Store: journal.NewMemory()}
	h := start(t, heddle.Options{
		Model: heddletest.Always(reply(call("put", intent{Key: "k"}))), Tools: []tool.Tool{put}, Store: store, Limits: heddle.Limits{Steps: 10},
	})
	h.ask("go")
	expect.Equal(t, store.appends.Load(), 1+2*10+1)
}

// corruptCheckpoints is a store whose checkpoints read as something else.
type corruptCheckpoints struct {
	journal.Store
	as []byte
}

func (s corruptCheckpoints) Snapshot(context.Context, journal.ID) ([]byte, error) { return s.as, nil }

func TestSnapshotsAndIndexesEqualAFullFold(t *testing.T) {
	big := simple("big", func(_ context.Context, call *tool.Call) (string, error) {
		call.Write(state.Put("n", 1))
		return strings.Repeat(call.Key+" ", 100), nil
	})
	m := heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if req.MaxTokens > 0 {
			return say("a summary")(ctx, req)
		}
		return reply(call("big", nil))(ctx, req)
	})
	clock := func(_ context.Context, scope window.Scope) ([]window.Contribution, error) {
		return []window.Contribution{{Key: "step", Text: strconv.Itoa(scope.Step / 2)}}, nil
	}
	store, id := openSQLite(t, t.TempDir()), journal.ID{Agent: "default", Session: "s"}
	h := start(t, heddle.Options{
		Model: m, Tools: []tool.Tool{big}, Store: store, Slots: counter, Sources: []window.Source{clock},
		Budget: window.Budget{InputTokens: 16_000}, Limits: heddle.Limits{Steps: 30},
	})
	for range 4 {
		h.ask("go")
	}
	expect.Equal(t, len(h.events(heddle.EventCompactionCompleted)) > 0, true)

	quick, from, err := fold.Load(h.ctx, store, id)
	expect.NoError(t, err)
	expect.Equal(t, from > 0, true)
	for _, spoiled := range []string{"", "{", `{"Version":999,"Session":{"Seq":3}}`} {
		full, from, err := fold.Load(h.ctx, corruptCheckpoints{store, []byte(spoiled)}, id)
		expect.NoError(t, err)
		expect.Equal(t, from, 0)
		expect.Equal(t, toJSON(t, quick), toJSON(t, full))
	}
	head, err := store.Head(h.ctx, id)
	expect.NoError(t, err)
	expect.Equal(t, toJSON(t, head.UpdatedAt.UTC()), toJSON(t, quick.Status().UpdatedAt))
	expect.Equal(t, []string{string(head.Phase), head.Run, head.Title}, []string{string(quick.Status().Phase), quick.LastRun, "go"})

	all := h.messages()
	for from := range 40 {
		for message, err := range h.session.Messages(h.ctx, from) {
			expect.NoError(t, err)
			expect.Equal(t, message, all[from])
			break
		}
		for step, err := range h.session.Steps(h.ctx, from) {
			expect.NoError(t, err)
			expect.Equal(t, step.Index, from)
			break
		}
	}
}

func TestADamagedInboxEntryIsDiscarded(t *testing.T) {
	h := start(t, heddle.Options{Model: heddletest.Always(say("fine"))})
	_, err := h.opts.Store.Submit(h.ctx, journal.ID{Agent: "default", Session: "s"}, "",
		func(journal.Head, []journal.Entry) ([]byte, error) { return []byte(`{"prompt":`), nil })
	expect.NoError(t, err)
	h.complete("go")
	expect.Eventually(t, "the entry is discarded", func() bool { return len(h.events(heddle.EventDiscarded)) == 1 })
	expect.NoError(t, h.agent.Sessions().Archive(h.ctx, "s"))
}
