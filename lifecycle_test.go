package heddle_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// childThatPays returns an agent whose session is a child of parent's, and makes one call.
func childThatPays(parent *harness) *harness {
	child := start(parent.t, heddle.Options{
		ID: "child", Model: heddletest.NewModel(reply(call("pay", nil)), say("done")),
		Tools: []tool.Tool{simple("pay", func(context.Context, *tool.Call) (string, error) { return "paid", nil })},
	})
	expect.NoError(parent.t, parent.agent.Adopt(child.agent))
	var err error
	child.session, err = child.agent.Sessions().Create(child.ctx, heddle.SessionOptions{Parent: heddle.SessionRef{AgentID: parent.agent.ID(), SessionID: "s"}})
	expect.NoError(parent.t, err)
	return child
}

func TestASetupIsNotTornDownWhileItJudgesAChildsCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var teardowns atomic.Int32
		g := newGate()
		parent := start(t, heddle.Options{
			Model: heddletest.Always(say("hello")),
			SetupSession: func(_ context.Context, _ *heddle.Session, setup *heddle.SessionSetup) error {
				pay := g.tool("pay")
				pay.Policy = func(ctx context.Context, _ *tool.Call) (tool.Permission, error) { return tool.Allow, g.pass(ctx) }
				setup.Tools, setup.Teardown = []tool.Tool{pay}, func() { teardowns.Add(1) }
				return nil
			},
		})
		parent.complete("one")
		child := childThatPays(parent)
		run := child.send(heddle.Text("pay"))
		g.reached(t)
		expect.NoError(t, parent.agent.Sessions().Archive(parent.ctx, "s"))
		expect.Equal(t, teardowns.Load(), 0)
		g.open()
		child.wait(run)
		synctest.Wait() // the parent's writer may be the last to let go
		expect.Equal(t, teardowns.Load(), 1)
	})
}

func TestJudgingAChildsCallLeavesTheParentsModelAlone(t *testing.T) {
	var setups atomic.Int32
	parent := start(t, heddle.Options{
		Model: heddletest.Always(say("the agent's")),
		SetupSession: func(_ context.Context, session *heddle.Session, _ *heddle.SessionSetup) error {
			if setups.Add(1) == 1 {
				session.SetModel(heddletest.Always(say("a former tenant's")))
			}
			return nil
		},
	})
	childThatPays(parent).complete("pay")
	other := start(t, parent.opts).agent.Sessions()
	expect.NoError(t, other.Delete(parent.ctx, "s"))
	expect.NoError(t, errorOf(other.Open(parent.ctx, "s")))
	expect.Equal(t, parent.complete("hi").Text, "the agent's")
}

func TestAModelSetOnADeletedSessionDoesNotPassToTheNext(t *testing.T) {
	h := start(t, heddle.Options{Model: heddletest.Always(say("the agent's"))})
	expect.NoError(t, h.agent.Sessions().Delete(h.ctx, "s"))
	h.session.SetModel(heddletest.Always(say("a former tenant's")))
	expect.NoError(t, errorOf(h.agent.Sessions().Open(h.ctx, "s")))
	expect.Equal(t, h.complete("hi").Text, "the agent's")
}

// lateDeletion is a store that can tell its watchers of a deletion that is long past.
type lateDeletion struct {
	journal.Store
	mu       sync.Mutex
	watchers []func(journal.Notice)
}

func (s *lateDeletion) Watch(id journal.ID, notify func(journal.Notice)) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = append(s.watchers, notify)
	return s.Store.Watch(id, notify)
}

func (s *lateDeletion) announce() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, notify := range s.watchers {
		notify(journal.Notice{Deleted: true})
	}
}

func TestALateNoticeOfAnEarlierDeletionTearsNothingDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var teardowns atomic.Int32
		g, store := newGate(), &lateDeletion{Store: journal.NewMemory()}
		h := start(t, heddle.Options{
			Model: heddletest.NewModel(reply(call("slow", nil)), say("done")), Store: store,
			SetupSession: func(_ context.Context, _ *heddle.Session, setup *heddle.SessionSetup) error {
				setup.Tools, setup.Teardown = []tool.Tool{g.tool("slow")}, func() { teardowns.Add(1) }
				return nil
			},
		})
		run := h.send(heddle.Text("go"))
		g.reached(t)
		store.announce()
		synctest.Wait()
		expect.Equal(t, teardowns.Load(), 0)
		g.open()
		ended(t, h.wait(run), heddle.StopCompleted, "")
	})
}

func TestAParentThatIsStillClosingKeepsItsChild(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate()
		first := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("slow", nil))), Tools: []tool.Tool{g.tool("slow")}})
		child, second := childThatPays(first), start(t, heddle.Options{})
		first.send(heddle.Text("go"))
		g.reached(t)
		go func() { _ = first.agent.Close(first.ctx) }()
		synctest.Wait()
		expect.Equal(t, errors.Is(second.agent.Adopt(child.agent), heddle.ErrInvalid), true)
		g.open()
		expect.NoError(t, first.agent.Close(first.ctx))
		expect.NoError(t, second.agent.Adopt(child.agent))
	})
}

func TestAStopSentAsTheRunBeforeEndsReachesPrepareSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var prepared atomic.Int32
		first, ending, never := newGate(), newGate(), newGate()
		h := start(t, heddle.Options{
			Model: heddletest.Always(say("hello")),
			PrepareSession: func(ctx context.Context, _ *heddle.Session) error {
				if prepared.Add(1) == 1 {
					return first.pass(ctx)
				}
				return never.pass(ctx)
			},
			Plugins: []plugin.Plugin{{Name: "slow", Hooks: []plugin.Hook{
				plugin.RunEnd.Handle(func(ctx context.Context, _ plugin.Ending) error { return ending.pass(ctx) }),
			}}},
		})
		h.send(heddle.Text("one"))
		first.reached(t)
		next := h.send(heddle.Prompt{Text: "two", FollowUp: true})
		first.open()
		ending.reached(t)
		expect.NoError(t, next.Stop(h.ctx))
		synctest.Wait()
		ending.open()
		ended(t, h.wait(next), heddle.StopCancelled, heddle.CodeCancelled)
	})
}
