package heddle_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

// echoingStore can repeat its last notice after the watch has stopped, as the contract allows.
type echoingStore struct {
	journal.Store
	echo atomic.Pointer[func()]
}

func (s *echoingStore) Watch(id journal.ID, notify func(journal.Notice)) (stop func()) {
	return s.Store.Watch(id, func(n journal.Notice) {
		s.echo.Store(new(func() { notify(n) }))
		notify(n)
	})
}

func TestALateNoticeDoesNotDeafenANamesakeToAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, store := newGate(), &echoingStore{Store: journal.NewMemory()}
		m := heddletest.NewModel(say("one"), say("two"), reply(call("slow", nil)))
		h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{g.tool("slow")}, Store: store})
		h.complete("one")
		h.complete("two")
		synctest.Wait()
		(*store.echo.Load())()

		expect.NoError(t, h.agent.Sessions().Delete(h.ctx, "s"))
		_, err := h.agent.Sessions().Open(h.ctx, "s")
		expect.NoError(t, err)
		run := h.send(heddle.Text("go"))
		synctest.Wait()
		expect.NoError(t, run.Stop(h.ctx))
		synctest.Wait()
		result, err := run.Result(h.ctx)
		expect.NoError(t, err)
		ended(t, result, heddle.StopCancelled, heddle.CodeCancelled)
	})
}

func TestAStopThatComesBeforeTheRunIsSupervisedReachesItsHooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		observing, preparing := newGate(), newGate()
		h := start(t, heddle.Options{
			Model: heddletest.Always(say("too late")),
			ObserveRun: func(ctx context.Context, _ heddle.RunInfo) (context.Context, func(heddle.Result)) {
				_ = observing.pass(ctx)
				return ctx, func(heddle.Result) {}
			},
			PrepareSession: func(ctx context.Context, _ *heddle.Session) error { return preparing.pass(ctx) },
		})
		run := h.send(heddle.Text("go"))
		observing.reached(t)
		expect.NoError(t, run.Stop(h.ctx))
		observing.open()
		ended(t, h.wait(run), heddle.StopCancelled, heddle.CodeCancelled)
	})
}
