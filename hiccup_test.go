package heddle_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// unsteadyStore fails writes while it is broken, and reads and leases while it is unreadable.
// While it is mute, a write that parks a run takes effect and still gives an error.
type unsteadyStore struct {
	journal.Store
	broken, unreadable, mute atomic.Bool
}

type unsteadyWriter struct {
	journal.Writer
	store *unsteadyStore
}

func (s *unsteadyStore) Acquire(ctx context.Context, id journal.ID) (journal.Writer, error) {
	if s.unreadable.Load() {
		return nil, errDiskGone
	}
	writer, err := s.Store.Acquire(ctx, id)
	return unsteadyWriter{writer, s}, err
}

func (s *unsteadyStore) Submit(ctx context.Context, id journal.ID, key string, admit func(journal.Head, []journal.Entry) ([]byte, error)) (journal.Receipt, error) {
	if s.broken.Load() {
		return journal.Receipt{}, errDiskGone
	}
	return s.Store.Submit(ctx, id, key, admit)
}

func (s *unsteadyStore) Head(ctx context.Context, id journal.ID) (journal.Head, error) {
	if s.unreadable.Load() {
		return journal.Head{}, errDiskGone
	}
	return s.Store.Head(ctx, id)
}

func (s *unsteadyStore) Inbox(ctx context.Context, id journal.ID) (journal.Head, []journal.Entry, error) {
	if s.unreadable.Load() {
		return journal.Head{}, nil, errDiskGone
	}
	return s.Store.Inbox(ctx, id)
}

func (w unsteadyWriter) Append(ctx context.Context, commit journal.Commit) error {
	if w.store.broken.Load() {
		return errDiskGone
	}
	err := w.Writer.Append(ctx, commit)
	if err == nil && w.store.mute.Load() && !commit.Status.WakeAt.IsZero() {
		return errDiskGone
	}
	return err
}

func storeFailed(err error) bool {
	return errors.Is(err, &heddle.Error{Code: heddle.CodeStore}) && errors.Is(err, errDiskGone)
}

func TestARunGoesOnByItselfWhenTheStoreIsBack(t *testing.T) {
	for outage, result := range map[time.Duration]string{2 * time.Second: "through", 3 * time.Minute: "outcome is unknown"} {
		synctest.Test(t, func(t *testing.T) {
			g, store := newGate(), &unsteadyStore{Store: journal.NewMemory()}
			h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("pay", nil)), say("done")), Tools: []tool.Tool{g.tool("pay")}, Store: store})
			run := h.send(heddle.Text("go"))
			g.reached(t)
			store.broken.Store(true)
			g.open()
			expect.Equal(t, storeFailed(errorOf(run.Wait(h.ctx))), true)
			expect.Equal(t, storeFailed(errorOf(h.session.Prompt(h.ctx, heddle.Text("more")))), true)
			time.Sleep(outage)
			store.broken.Store(false)
			time.Sleep(time.Minute)
			ended(t, h.wait(run), heddle.StopCompleted, "")
			expect.Contains(t, h.results()[0].Text(), result)
			expect.Equal(t, len(g.entered), 0)
		})
	}
}

func TestAPromptIsAnsweredThoughItsLeaseCouldNotBeHadAtFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &unsteadyStore{Store: journal.NewMemory()}
		h := start(t, heddle.Options{Model: heddletest.Always(say("done")), Store: store})
		store.unreadable.Store(true)
		run := h.send(heddle.Text("go"))
		time.Sleep(10 * time.Second)
		store.unreadable.Store(false)
		time.Sleep(10 * time.Second)
		ended(t, h.wait(run), heddle.StopCompleted, "")
	})
}

func TestARunWakesThoughTheCommitThatParkedItSeemedToFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider, store := newOutage(), &unsteadyStore{Store: journal.NewMemory()}
		store.mute.Store(true)
		h := start(t, heddle.Options{Model: provider.model(say("done")), Limits: outlasting, Store: store})
		run := h.send(heddle.Text("go"))
		synctest.Wait()
		expect.Equal(t, len(h.events(heddle.EventRunParked)), 1)
		provider.down.Store(false)
		time.Sleep(time.Minute)
		expect.Equal(t, h.result(run).StopReason, heddle.StopCompleted)
	})
}

func TestRecoveryAndNewWorkRespectTheLimitOnWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate()
		h := start(t, heddle.Options{Limits: heddle.Limits{Workers: 3}, Model: heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
			if err := g.pass(ctx); err != nil {
				return nil, err
			}
			return say("done")(ctx, req)
		})})
		for i := range 10 {
			h.session = expect.Value(h.agent.Sessions().Open(h.ctx, fmt.Sprint(i)))(t)
			h.send(heddle.Text("go"))
		}
		synctest.Wait()
		expect.Equal(t, len(g.entered), 3)
		h.kill()
		h = h.restart()
		expect.NoError(t, h.agent.Recover(h.ctx))
		synctest.Wait()
		expect.Equal(t, len(g.entered), 6)

		// Its parent may be among those that hold the workers.
		h.session = expect.Value(h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{Parent: heddle.SessionRef{AgentID: "default", SessionID: "0"}}))(t)
		h.send(heddle.Text("go"))
		synctest.Wait()
		expect.Equal(t, len(g.entered), 7)
		g.open()
		synctest.Wait()
		expect.Equal(t, len(g.entered), 14)
	})
}

func TestAFailedReadOfTheInboxCostsNoResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, store := newGate(), &unsteadyStore{Store: journal.NewMemory()}
		h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("pay", nil)), say("done")), Tools: []tool.Tool{g.tool("pay")}, Store: store})
		run := h.send(heddle.Text("go"))
		g.reached(t)
		store.unreadable.Store(true)
		h.send(heddle.Text("and more"))
		time.Sleep(time.Second)
		g.open()
		time.Sleep(time.Second)
		store.unreadable.Store(false)
		time.Sleep(10 * time.Second)
		ended(t, h.wait(run), heddle.StopCompleted, "")
		expect.Equal(t, h.results()[0].Text(), "through")
	})
}

func TestAStoreFailureInAParentOrAHookDeniesAndFailsNothing(t *testing.T) {
	for _, inHook := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			store, done := &unsteadyStore{Store: journal.NewMemory()}, &effects{byKey: map[string]int{}}
			parent := start(t, heddle.Options{ID: "parent", Store: store})
			opts := heddle.Options{Model: heddletest.NewModel(reply(call("pay", nil)), say("done")), Tools: []tool.Tool{done.tool("pay", false, nil)}}
			if inHook {
				opts.PrepareSession = func(ctx context.Context, _ *heddle.Session) error { return errorOf(parent.session.Info(ctx)) }
			}
			child := start(t, opts)
			expect.NoError(t, parent.agent.Adopt(child.agent))
			child.session = expect.Value(child.agent.Sessions().Create(child.ctx, heddle.SessionOptions{Parent: heddle.SessionRef{AgentID: "parent", SessionID: "s"}}))(t)
			store.unreadable.Store(true)
			run := child.send(heddle.Text("go"))
			time.Sleep(10 * time.Second)
			expect.Contains(t, child.result(run).Parked.Message, errDiskGone.Error())
			store.unreadable.Store(false)
			ended(t, child.wait(run), heddle.StopCompleted, "")
			expect.Equal(t, len(done.byKey), 1)
		})
	}
}

func TestClosingWaitsForTheStoreOnlyToSaveWhatACallDid(t *testing.T) {
	for _, inCall := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			g, store := newGate(), &unsteadyStore{Store: journal.NewMemory()}
			m := heddletest.NewModel(reply(call("pay", nil)), func(ctx context.Context, req *model.Request) (*model.Reply, error) {
				store.broken.Store(true)
				return say("done")(ctx, req)
			})
			h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{g.tool("pay")}, Store: store})
			h.send(heddle.Text("go"))
			g.reached(t)
			store.broken.Store(inCall)
			g.open()
			synctest.Wait()
			began := time.Now()
			defer time.AfterFunc(3*time.Second, func() { store.broken.Store(false) }).Stop()
			expect.NoError(t, h.agent.Close(h.ctx))
			expect.Equal(t, time.Since(began) > 0, inCall, "whether it waited")
			expect.Equal(t, h.restart().results()[0].Text(), "through")
		})
	}
}

func TestAnExportTellsTheStoresFailureFromItsWriters(t *testing.T) {
	store := &unsteadyStore{Store: journal.NewMemory()}
	h := start(t, heddle.Options{Store: store})
	_, closed := io.Pipe()
	expect.NoError(t, closed.Close())
	expect.Equal(t, h.session.Export(h.ctx, closed), io.ErrClosedPipe)
	store.unreadable.Store(true)
	failure, _ := errors.AsType[*heddle.Error](h.session.Export(h.ctx, io.Discard))
	expect.Equal(t, failure != nil && failure.Code == heddle.CodeStore, true, "whether it is the store's")
}
