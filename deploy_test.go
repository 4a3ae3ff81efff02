package heddle_test

import (
	"context"
	"errors"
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

// node starts an agent of some version on a shared store. It works only when a test calls Work.
func node(t *testing.T, store journal.Store, version string, m model.Model, tools ...tool.Tool) *harness {
	return start(t, heddle.Options{Store: store, AppVersion: version, Model: m, Tools: tools, Dispatcher: idleQueue{}})
}

func TestAnOlderNodeLeavesNewerWorkAloneUntilItIsRolledBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := journal.NewMemory()
		older, newer := node(t, store, "1.9", heddletest.Always(say("old"))), node(t, store, "1.10", heddletest.Always(say("new")))
		run := newer.send(heddle.Text("go"))
		before := older.stored()
		expect.NoError(t, older.session.Work(older.ctx))
		expect.Equal(t, older.stored(), before)
		expect.NoError(t, newer.session.Work(newer.ctx))
		expect.Equal(t, newer.wait(run).Text, "new")

		run = older.send(heddle.Text("a newer node takes older work"))
		expect.NoError(t, newer.session.Work(newer.ctx))
		expect.Equal(t, older.wait(run).Text, "new")

		run = newer.send(heddle.Text("and then the deploy is rolled back"))
		time.Sleep(5 * time.Minute)
		expect.NoError(t, older.session.Work(older.ctx))
		expect.Equal(t, newer.wait(run).Text, "old")
	})
}

func TestAnApprovalThatComesLateStillGoesToTheNewerNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, done := journal.NewMemory(), &effects{byKey: map[string]int{}}
		refund := done.tool("refund", false, tool.Always(tool.Confirm))
		older := node(t, store, "1", heddletest.Always(say("old")), refund)
		newer := node(t, store, "2", heddletest.NewModel(reply(call("refund", nil)), say("new")), refund)
		run := newer.send(heddle.Text("go"))
		expect.NoError(t, newer.session.Work(newer.ctx))
		time.Sleep(6 * time.Minute)
		expect.NoError(t, errorOf(older.session.Answer(older.ctx, newer.wait(run).Pending[0].ID, approve)))
		expect.NoError(t, older.session.Work(older.ctx))
		expect.NoError(t, newer.session.Work(newer.ctx))
		expect.Equal(t, newer.wait(run).Text, "new")
	})
}

func TestANodeThatLacksAToolHandsTheCallOnWithinATimeLimit(t *testing.T) {
	for _, taken := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			store, done := journal.NewMemory(), &effects{byKey: map[string]int{}}
			m := heddletest.NewModel(reply(call("refund", nil), call("invented", nil)), say("done"))
			with, without := node(t, store, "", m, done.tool("refund", false, tool.Always(tool.Confirm))), node(t, store, "", m)
			run := with.send(heddle.Text("go"))
			expect.NoError(t, with.session.Work(with.ctx))
			expect.NoError(t, errorOf(with.session.Answer(with.ctx, with.wait(run).Pending[0].ID, approve)))
			expect.NoError(t, without.session.Work(without.ctx))
			expect.Equal(t, with.result(run).Parked.Code, "tool_missing")

			if taken {
				time.Sleep(2 * time.Second)
				expect.NoError(t, with.session.Work(with.ctx))
				expect.Equal(t, len(done.byKey), 1)
			} else {
				time.Sleep(5 * time.Minute)
				expect.NoError(t, without.session.Work(without.ctx))
				expect.Contains(t, with.results()[0].Text(), `Unknown tool "refund"`)
			}
			ended(t, with.wait(run), heddle.StopCompleted, "")
			expect.Contains(t, with.results()[1].Text(), `Unknown tool "invented"`)
		})
	}
}

// wakeUps is a queue that does no work, and keeps the times for which it was asked.
type wakeUps struct {
	idleQueue
	times map[int64]bool
}

func (q wakeUps) DispatchSession(_ context.Context, _ string, at time.Time) error {
	if at.After(time.Now()) {
		q.times[at.UnixNano()] = true
	}
	return nil
}

func TestManyLooksAtWorkThatMustWaitAskForOneWakeUp(t *testing.T) {
	lookOften := func(h *harness, queue wakeUps) {
		clear(queue.times)
		for range 10 {
			expect.NoError(h.t, h.session.Work(h.ctx))
			time.Sleep(time.Millisecond)
		}
		expect.Equal(h.t, len(queue.times), 1, "wake-ups")
	}
	synctest.Test(t, func(t *testing.T) { // it is a newer version's
		queue, store := wakeUps{times: map[int64]bool{}}, journal.NewMemory()
		node(t, store, "2", heddletest.Always(say("new"))).send(heddle.Text("go"))
		lookOften(start(t, heddle.Options{Store: store, AppVersion: "1", Model: heddletest.Always(say("old")), Dispatcher: queue}), queue)
	})
	synctest.Test(t, func(t *testing.T) { // another run has the probe
		queue := wakeUps{times: map[int64]bool{}}
		h := start(t, heddle.Options{Model: newOutage().model(nil), Limits: outlasting, Dispatcher: queue})
		other := expect.Value(h.agent.Sessions().Open(h.ctx, "other"))(t)
		expect.Value(other.Prompt(h.ctx, heddle.Text("go")))(t)
		h.send(heddle.Text("go"))
		expect.NoError(t, errors.Join(h.session.Work(h.ctx), other.Work(h.ctx)))
		time.Sleep(10 * time.Second)
		expect.NoError(t, other.Work(h.ctx))
		lookOften(h, queue)
		head := expect.Value(h.opts.Store.Head(h.ctx, sessionS))(t)
		expect.Equal(t, queue.times[head.WakeAt.UnixNano()], true, "whether the store, which a sweep reads, has that time")
	})
}

func TestAHandOffGetsItsTimeAfterALongParking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, done := journal.NewMemory(), &effects{byKey: map[string]int{}}
		m := heddletest.NewModel(reply(call("refund", nil)), say("done"))
		with, without := node(t, store, "", m, done.tool("refund", false, tool.Always(tool.Confirm))), node(t, store, "", m)
		busy := start(t, heddle.Options{Store: store, Dispatcher: idleQueue{}, PrepareSession: func(context.Context, *heddle.Session) error {
			return heddle.TryLater(errors.New("busy"), 6*time.Minute)
		}})
		run := with.send(heddle.Text("go"))
		expect.NoError(t, with.session.Work(with.ctx))
		expect.NoError(t, errorOf(with.session.Answer(with.ctx, with.wait(run).Pending[0].ID, approve)))
		expect.NoError(t, busy.session.Work(busy.ctx))
		time.Sleep(6 * time.Minute)
		expect.NoError(t, without.session.Work(without.ctx))
		time.Sleep(2 * time.Second)
		expect.NoError(t, with.session.Work(with.ctx))
		expect.Equal(t, len(done.byKey), 1)
	})
}

func TestAnOlderNodeDoesNotRetryANewerRun(t *testing.T) {
	store := journal.NewMemory()
	older := node(t, store, "1", heddletest.Always(say("old")))
	newer := node(t, store, "2", heddletest.NewModel(heddletest.Fail(errors.New("broken")), say("new")))
	id := newer.send(heddle.Text("go")).ID()
	expect.NoError(t, newer.session.Work(newer.ctx))
	run := expect.Value(expect.Value(older.session.Run(older.ctx, id))(t).Retry(older.ctx))(t)
	expect.NoError(t, older.session.Work(older.ctx))
	expect.NoError(t, newer.session.Work(newer.ctx))
	expect.Equal(t, older.wait(run).Text, "new")
}
