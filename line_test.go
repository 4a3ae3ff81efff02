package heddle_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// readMeter counts the inboxes and the records that a store hands out.
type readMeter struct {
	journal.Store
	inboxes, records atomic.Int64
	// stall, if set, holds up each read of an inbox until it is closed.
	stall atomic.Pointer[chan struct{}]
}

func (s *readMeter) Inbox(ctx context.Context, id journal.ID) (journal.Head, []journal.Entry, error) {
	s.inboxes.Add(1)
	if stall := s.stall.Load(); stall != nil {
		<-*stall
	}
	return s.Store.Inbox(ctx, id)
}

func (s *readMeter) Read(ctx context.Context, id journal.ID, after int64, limit int) ([]journal.Record, error) {
	records, err := s.Store.Read(ctx, id, after, limit)
	s.records.Add(int64(len(records)))
	return records, err
}

func (h *harness) queueUp(n int) (runs []*heddle.Run) {
	for range n {
		runs = append(runs, h.send(heddle.Prompt{Text: "go", FollowUp: true}))
	}
	return runs
}

// typesOf reads a run's events to their end, and leaves out the deltas.
func typesOf(ctx context.Context, run *heddle.Run) (types []heddle.EventType, _ error) {
	for e, err := range run.Events(ctx) {
		if err != nil {
			return types, err
		}
		if e.Seq != 0 {
			types = append(types, e.Type)
		}
	}
	return types, nil
}

func TestReadersOfQueuedRunsReadOnlyForTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 60
		store, turn := &readMeter{Store: journal.NewMemory()}, make(chan struct{})
		h := start(t, heddle.Options{Store: store, Model: heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
			<-turn
			return say("done")(ctx, req)
		})})
		runs := h.queueUp(n)
		followed, results := make([][]heddle.EventType, n), make([]heddle.Result, n)
		for i, run := range slices.Backward(runs) {
			go func() { followed[i], _ = typesOf(h.ctx, run) }()
			go func() { results[i], _ = run.Wait(h.ctx) }()
			synctest.Wait()
		}
		for i, run := range runs {
			turn <- struct{}{}
			synctest.Wait()
			expect.Equal(t, results[i].RunID, run.ID())
			expect.Equal(t, followed[i], followed[0])
		}
		want := followed[0]
		expect.Equal(t, []heddle.EventType{want[0], want[len(want)-1]}, []heddle.EventType{heddle.EventRunStarted, heddle.EventRunEnded})
		if read := store.inboxes.Load(); read > 30*n {
			t.Errorf("the readers of %d runs cost %d reads of the inbox", n, read)
		}
		if read := store.records.Swap(0); read > 30*n {
			t.Errorf("the readers of %d runs cost %d records read", n, read)
		}

		expect.Equal(t, expect.Value(typesOf(h.ctx, runs[n-1]))(t), want)
		if read := store.records.Load(); read > 30 {
			t.Errorf("a late reader of the last run cost %d records read", read)
		}
	})
}

func TestReadersWhoComeTogetherWaitInLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 100
		store, turn, stall := &readMeter{Store: journal.NewMemory()}, make(chan struct{}), make(chan struct{})
		h := start(t, heddle.Options{Store: store, Model: heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
			<-turn
			return say("done")(ctx, req)
		})})
		runs := h.queueUp(n)
		synctest.Wait()
		store.stall.Store(&stall)
		errs := make(chan error, n)
		for _, run := range runs {
			go func() { errs <- errorOf(typesOf(h.ctx, run)) }()
		}
		synctest.Wait()
		close(stall)
		for range n {
			synctest.Wait()
			turn <- struct{}{}
			expect.NoError(t, <-errs)
		}
		if read := store.inboxes.Load(); read > 30*n {
			t.Errorf("the readers of %d runs cost %d reads of the inbox", n, read)
		}
	})
}

func TestEveryReaderOfAQueuedRunIsTold(t *testing.T) {
	const n = 20
	for name, c := range map[string]struct {
		change func(*harness, *gate)
		want   error
	}{
		"that the run ahead waits": {func(_ *harness, g *gate) { g.open() }, nil},
		"that the agent is closed": {func(h *harness, _ *gate) { h.kill() }, heddle.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := newGate()
				refund := simple("refund", func(context.Context, *tool.Call) (string, error) { return "ok", nil })
				refund.Policy = confirmAll
				h := start(t, heddle.Options{
					Model: heddletest.NewModel(reply(call("slow", struct{}{})), reply(call("refund", struct{}{}))),
					Tools: []tool.Tool{g.tool("slow"), refund},
				})
				impatient, giveUp := context.WithCancel(h.ctx)
				errs := make(chan error, n)
				for i, run := range h.queueUp(n) {
					go func() {
						_, err := run.Wait([]context.Context{impatient, h.ctx}[i%2])
						errs <- err
					}()
					synctest.Wait()
				}
				check := func(want error) {
					synctest.Wait()
					expect.Equal(t, len(errs), n/2, "readers that returned")
					for range n / 2 {
						if err := <-errs; !errors.Is(err, want) {
							t.Errorf("a reader got %v, want %v", err, want)
						}
					}
				}
				giveUp()
				check(context.Canceled)
				c.change(h, g)
				check(c.want)
			})
		})
	}
}
