package heddle_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// evict makes the agent, which keeps one idle session, forget the harness's.
func (h *harness) evict() {
	h.t.Helper()
	synctest.Wait()
	other, err := h.agent.Sessions().Open(h.ctx, "other")
	expect.NoError(h.t, err)
	expect.NoError(h.t, errorOf(other.Info(h.ctx)))
}

func TestAModelSetFromOutsideDuringPrepareSessionSurvivesEviction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate()
		h := start(t, heddle.Options{
			Model: heddletest.Always(say("the agent's")), Limits: heddle.Limits{IdleSessions: 1},
			PrepareSession: func(ctx context.Context, _ *heddle.Session) error { return g.pass(ctx) },
		})
		run := h.send(heddle.Text("one"))
		g.reached(t)
		h.session.SetModel(heddletest.Always(say("its own")))
		g.open()
		expect.Equal(t, h.wait(run).Text, "its own")
		h.evict()
		expect.Equal(t, h.complete("two").Text, "its own")
	})
}

func TestAModelSetByAHookIsEvictedUnlessTheHookHadReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var kept *heddle.Session
		h := start(t, heddle.Options{
			Model: heddletest.Always(say("the agent's")), Limits: heddle.Limits{IdleSessions: 1},
			PrepareSession: func(_ context.Context, session *heddle.Session) error {
				if kept == nil {
					kept = session
					session.SetModel(heddletest.Always(say("the hook's")))
				}
				return nil
			},
		})
		expect.Equal(t, h.complete("one").Text, "the hook's")
		h.evict()
		expect.Equal(t, h.complete("two").Text, "the agent's")
		kept.SetModel(heddletest.Always(say("set later")))
		h.evict()
		expect.Equal(t, h.complete("three").Text, "set later")
	})
}

func TestAModelDoesNotPassToANewSessionWithTheSameID(t *testing.T) {
	for _, ranBefore := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			h := start(t, heddle.Options{Model: heddletest.Always(say("the agent's"))})
			h.session.SetModel(heddletest.Always(say("a former tenant's")))
			if ranBefore {
				h.complete("one")
				synctest.Wait()
			}
			other := start(t, h.opts)
			expect.NoError(t, other.agent.Sessions().Delete(h.ctx, "s"))
			expect.NoError(t, errorOf(other.agent.Sessions().Open(h.ctx, "s")))
			expect.Equal(t, h.complete("two").Text, "the agent's")
		})
	}
}

func TestEachSetupIsTornDownOnce(t *testing.T) {
	for name, end := range map[string]func(*harness) error{
		"evicted":  func(h *harness) error { h.evict(); return nil },
		"archived": func(h *harness) error { return h.agent.Sessions().Archive(h.ctx, "s") },
		"deleted":  func(h *harness) error { return h.agent.Sessions().Delete(h.ctx, "s") },
		"closed":   func(h *harness) error { return h.agent.Close(h.ctx) },
		"deleted by another agent": func(h *harness) error {
			defer synctest.Wait()
			return start(h.t, h.opts).agent.Sessions().Delete(h.ctx, "s")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var setups, teardowns atomic.Int32
				h := start(t, heddle.Options{
					Model: heddletest.Always(say("hello")), Limits: heddle.Limits{IdleSessions: 1},
					SetupSession: func(_ context.Context, _ *heddle.Session, setup *heddle.SessionSetup) error {
						setups.Add(1)
						setup.Teardown = func() { teardowns.Add(1) }
						return nil
					},
				})
				h.complete("one")
				h.complete("two")
				expect.Equal(t, teardowns.Load(), 0)
				expect.NoError(t, end(h))
				expect.Equal(t, teardowns.Load(), 1)
				expect.NoError(t, h.agent.Close(h.ctx))
				expect.Equal(t, [2]int32{setups.Load(), teardowns.Load()}, [2]int32{1, 1})
			})
		})
	}
}

func TestASetupThatFailsIsTornDown(t *testing.T) {
	var teardowns atomic.Int32
	h := start(t, heddle.Options{SetupSession: func(_ context.Context, _ *heddle.Session, setup *heddle.SessionSetup) error {
		setup.Teardown = func() { teardowns.Add(1); panic("and even this fails") }
		return errors.New("the second connection failed")
	}})
	ended(t, h.ask("go"), heddle.StopFailed, heddle.CodeHook)
	expect.Equal(t, teardowns.Load(), 1)
}

func TestARejectedSteeringPromptIsDiscardedAlone(t *testing.T) {
	censor := plugin.Plugin{Name: "censor", Hooks: []plugin.Hook{plugin.RunInput.Handle(func(_ context.Context, in plugin.Input) (plugin.Input, error) {
		if in.Parts[0].Text == "forbidden" {
			return in, errors.New("not that")
		}
		return in, nil
	})}}
	for name, test := range map[string]struct {
		turns func(*gate) []heddletest.Turn
		steps int
	}{
		"during a call": {func(*gate) []heddletest.Turn { return []heddletest.Turn{reply(call("slow", nil)), say("done")} }, 2},
		"during the last reply that the limit allows": {func(g *gate) []heddletest.Turn {
			return []heddletest.Turn{func(ctx context.Context, req *model.Request) (*model.Reply, error) {
				_ = g.pass(ctx)
				return say("done")(ctx, req)
			}}
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGate()
			h := start(t, heddle.Options{
				Model: heddletest.NewModel(test.turns(g)...), Tools: []tool.Tool{g.tool("slow")},
				Plugins: []plugin.Plugin{censor}, Limits: heddle.Limits{Steps: test.steps},
			})
			run := h.send(heddle.Text("go"))
			g.reached(t)
			expect.Equal(t, h.send(heddle.Text("forbidden")).ID(), run.ID())
			g.open()
			result := h.wait(run)
			ended(t, result, heddle.StopCompleted, "")
			expect.Equal(t, result.Text, "done")
			expect.Equal(t, len(h.events(heddle.EventInput)), 1)
			expect.Contains(t, h.events(heddle.EventDiscarded)[0].Text, "not that")
			ended(t, h.ask("forbidden"), heddle.StopFailed, heddle.CodeHook) // a run needs its first prompt
		})
	}
}

func TestCompactingAnIdleSessionIsObserved(t *testing.T) {
	type observedKey struct{}
	var (
		runs    []heddle.RunInfo
		results []heddle.Result
	)
	h := start(t, heddle.Options{
		Budget: window.Budget{InputTokens: 20_000},
		Model: heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
			if ctx.Value(observedKey{}) == nil {
				return nil, errors.New("the model did not get the observer's context")
			}
			return &model.Reply{Parts: []model.Part{model.TextPart("noted")}, Usage: model.Usage{OutputTokens: 7}}, nil
		}),
		ObserveRun: func(ctx context.Context, run heddle.RunInfo) (context.Context, func(heddle.Result)) {
			runs = append(runs, run)
			return context.WithValue(ctx, observedKey{}, true), func(result heddle.Result) { results = append(results, result) }
		},
	})
	for range 4 {
		h.complete(strings.Repeat("a long story ", 800))
	}
	expect.NoError(t, h.session.Compact(h.ctx))
	expect.NoError(t, h.agent.Close(h.ctx))
	expect.Equal(t, len(h.events(heddle.EventCompactionCompleted)), 1)
	expect.Equal(t, runs[4:], []heddle.RunInfo{{AgentID: "default", SessionID: "s"}})
	ended(t, results[4], heddle.StopCompleted, "")
	expect.Equal(t, results[4].CompactionUsage.OutputTokens, 7)
}

// idleQueue is a dispatcher whose workers have not got to anything yet.
type idleQueue struct{}

func (idleQueue) DispatchSession(context.Context, string, time.Time) error { return nil }
func (idleQueue) DispatchJob(context.Context, string, time.Time) error     { return nil }

func TestInfoIsActiveOnceAPromptIsAcknowledged(t *testing.T) {
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(reply(call("pay", nil)), say("paid")), Dispatcher: idleQueue{},
		Tools: []tool.Tool{simple("pay", func(context.Context, *tool.Call) (string, error) { return "ok", nil })}, Policy: tool.Always(tool.Confirm),
	})
	run := h.send(heddle.Text("go"))
	wantInfo := func(phase heddle.Phase, pending int) heddle.SessionInfo {
		t.Helper()
		info, err := h.session.Info(h.ctx)
		expect.NoError(t, err)
		expect.Equal(t, fmt.Sprint(info.Phase, info.RunID, len(info.Pending)), fmt.Sprint(phase, run.ID(), pending))
		return info
	}
	wantInfo(heddle.PhaseActive, 0)
	expect.NoError(t, h.session.Work(h.ctx))
	info := wantInfo(heddle.PhaseWaiting, 1)
	expect.NoError(t, errorOf(h.session.Answer(h.ctx, info.Pending[0].ID, tool.Answer{Decision: tool.Approve})))
	expect.NoError(t, h.session.Work(h.ctx))
	wantInfo(heddle.PhaseTerminal, 0)
}

func TestAChildHasOneOpenParentOfEachID(t *testing.T) {
	child := start(t, heddle.Options{
		ID: "child", Model: heddletest.NewModel(reply(call("pay", nil)), say("done")),
		Tools: []tool.Tool{simple("pay", func(context.Context, *tool.Call) (string, error) { return "paid", nil })},
	})
	strict := start(t, heddle.Options{ID: "parent", Policy: tool.Always(tool.Deny)})
	lax := start(t, heddle.Options{ID: "parent"})
	expect.NoError(t, strict.agent.Adopt(child.agent))
	expect.NoError(t, strict.agent.Adopt(child.agent))
	expect.Equal(t, errors.Is(lax.agent.Adopt(child.agent), heddle.ErrInvalid), true)

	var err error
	child.session, err = child.agent.Sessions().Create(child.ctx, heddle.SessionOptions{Parent: heddle.SessionRef{AgentID: "parent", SessionID: "s"}})
	expect.NoError(t, err)
	child.complete("pay")
	expect.Contains(t, child.results()[0].Text(), "denied")

	expect.NoError(t, strict.agent.Close(strict.ctx))
	expect.NoError(t, lax.agent.Adopt(child.agent))
}
