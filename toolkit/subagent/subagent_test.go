package subagent_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/ask"
	"github.com/heddle/heddle/toolkit/subagent"
)

func TestTheAnswerAndUsageComeBackAndTheChildIsDeletedWithItsParent(t *testing.T) {
	f := newFamily(t).start()
	f.expect(f.run(), "paid", 1, 2020)
	expect.NoError(t, f.parent.Sessions().Delete(t.Context(), f.session.ID()))
	if page, err := f.child.Sessions().List(t.Context(), heddle.ListOptions{}); err != nil || len(page.Items) > 0 {
		t.Fatalf("got %+v, %v", page, err)
	}
}

func TestParallelTasksHaveTheirOwnSessions(t *testing.T) {
	f := newFamily(t, []heddletest.Turn{}...)
	f.parentOpts.Model = script(parentCost, heddletest.Reply(heddletest.Call("helper", `{"task":"A"}`), heddletest.Call("helper", `{"task":"B"}`)))
	f.expect(f.start().run(), "AB", 0, 2020)
}

func TestAFailedChildIsAnErrorResultThatStillCounts(t *testing.T) {
	f := newFamily(t, calls("pay"), heddletest.Fail(errors.New("no credit"))).start()
	f.expect(f.run(), "did not finish (failed): no credit", 1, 2010)
}

func TestALongChildOutlivesTheToolTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFamily(t, func(ctx context.Context, req *model.Request) (*model.Reply, error) {
			time.Sleep(3 * time.Hour)
			return calls("pay")(ctx, req)
		}).start()
		run := plugintest.Start(t, f.session, "go")
		time.Sleep(4 * time.Hour)
		f.expect(plugintest.Wait(t, run), "paid", 1, 2020)
	})
}

func TestApprovalsSurfaceOneAtATimeAcrossARestart(t *testing.T) {
	f := newFamily(t, heddletest.Reply(heddletest.Call("pay", `{"amount":1}`), heddletest.Call("pay", `{"amount":2}`)))
	f.childOpts.Policy = only("pay", tool.Confirm)
	waiting := f.start().run()
	if p := waiting.Pending[0]; p.Kind != tool.WaitApproval || string(p.Arguments) != `{"amount":1}` {
		t.Fatalf("the wait is %+v", p)
	}
	waiting = f.answer(waiting, "pay", tool.Answer{Decision: tool.Approve, Arguments: json.RawMessage(`{"amount":"all"}`)})
	if !strings.Contains(waiting.Pending[0].Prompt, "invalid arguments") {
		t.Fatalf("after a bad edit, the wait is %+v", waiting.Pending)
	}
	waiting = f.answer(waiting, "pay", tool.Answer{Decision: tool.Approve, Arguments: json.RawMessage(`{"amount":5}`)})
	f.interrupt()
	result := f.start().answer(waiting, "pay", tool.Answer{Decision: tool.Reject, Error: "too much"})
	f.expect(result, `paid {"amount":5}`, 1, 2020)
	f.expect(result, "rejected: too much", 1, 2020)
}

func TestAnAnswerThatIsRepeatedAfterACrashApprovesNothingElse(t *testing.T) {
	gate := plugintest.NewGate()
	f := newFamily(t, calls("pay"), gate.Before(calls("pay")))
	f.childOpts.Policy = only("pay", tool.Confirm)
	waiting := f.start().run()
	_, err := f.session.Answer(t.Context(), waiting.Pending[0].ID, approve)
	expect.NoError(t, err)
	gate.Await(t)
	plugintest.Interrupt(f.parent)
	plugintest.Interrupt(f.child)
	gate.Open()
	expect.NoError(t, f.start().child.Recover(t.Context()))
	f.childResult() // it waits again, before the parent has seen that
	f.expect(f.answer(f.resume(), "pay", tool.Answer{Decision: tool.Reject}), "rejected", 1, 2030)
}

func TestQuestionsAndExternalToolsSurface(t *testing.T) {
	f := newFamily(t, heddletest.Reply(heddletest.Call("ask_question", `{"question":"Which?","options":["a"]}`), heddletest.Call("locate", nil)))
	f.childOpts.Tools = []tool.Tool{ask.New(), {Name: "locate"}}
	waiting := f.answer(f.start().run(), "ask_question", tool.TextAnswer("red "))
	f.expect(f.answer(waiting, "locate", tool.TextAnswer("shed")), "red shed", 0, 2020)
	for e := range f.session.Timeline(t.Context(), 0) {
		if p := e.Pending; p != nil && p.Kind == tool.WaitQuestion && p.Prompt == "Which?" && string(p.Payload) == `{"options":["a"]}` {
			return
		}
	}
	t.Fatal("the question did not surface with its options")
}

func TestTheEarlierExpiryPassesDown(t *testing.T) {
	for _, limits := range [][2]time.Duration{{time.Hour, 0}, {0, time.Hour}, {time.Hour, 9 * time.Hour}, {9 * time.Hour, time.Hour}} {
		synctest.Test(t, func(t *testing.T) {
			f := newFamily(t)
			f.childOpts.Policy = only("pay", tool.Confirm)
			f.parentOpts.Limits.WaitTimeout, f.childOpts.Limits.WaitTimeout = limits[0], limits[1]
			f.start().run()
			time.Sleep(2 * time.Hour)
			f.expect(f.resume(), "nobody answered in time", 0, 2020)
		})
	}
}

func TestStopReachesARunningChild(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := plugintest.NewGate()
		f := newFamily(t, calls("pay"), gate.Before(calls("pay"))).start()
		run := plugintest.Start(t, f.session, "go")
		gate.Await(t)
		expect.NoError(t, run.Stop(t.Context()))
		f.expect(plugintest.Wait(t, run), "", 1, 1010)
		f.awaitStoppedChild()
	})
}

func TestTheParentsTimeLimitStopsTheChild(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFamily(t, calls("pay"), plugintest.NewGate().Before(calls("pay")))
		f.parentOpts.Limits.RunTimeout = time.Second
		f.expect(plugintest.Wait(t, plugintest.Start(t, f.start().session, "go")), "", 1, 1010)
		f.awaitStoppedChild()
	})
}

func (f *family) awaitStoppedChild() {
	f.t.Helper()
	tooltest.Await(f.t, "the child's stop", func() bool { return f.childResult().StopReason == heddle.StopCancelled })
}

func TestStopReachesAWaitingChild(t *testing.T) {
	f := newFamily(t)
	f.childOpts.Policy = only("pay", tool.Confirm)
	f.start().run()
	expect.NoError(t, f.session.Stop(t.Context()))
	f.expect(f.resume(), "", 0, 1010)
	f.awaitStoppedChild()
}

func TestAStopWhoseHookWasLostReachesTheChildAtTheNextStart(t *testing.T) {
	f := newFamily(t)
	f.childOpts.Policy = only("pay", tool.Confirm)
	f.start().run()
	expect.NoError(t, f.parent.Plugins().Unregister(t.Context(), "subagents"))
	expect.NoError(t, f.session.Stop(t.Context()))
	f.resume()
	f.interrupt()
	f.start().awaitStoppedChild()
}

func TestCloseInEitherOrderLeavesBothResumable(t *testing.T) {
	for _, childFirst := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			gate := plugintest.NewGate()
			f := newFamily(t, calls("pay"), gate.Before(heddletest.Say("all paid"))).start()
			plugintest.Start(t, f.session, "go")
			gate.Await(t)
			if childFirst {
				plugintest.Interrupt(f.child)
				time.Sleep(time.Second)
				expect.NoError(t, f.parent.Close(t.Context()))
			}
			f.interrupt()
			gate.Open()
			f.expect(f.start().resume(), "all paid", 1, 2020)
		})
	}
}

func TestAChildThatClosesAloneFailsTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFamily(t).start()
		plugintest.Interrupt(f.child)
		f.expect(f.run(), "the agent is closed", 0, 2000)
	})
}

func TestAChildThatCannotWorkFailsThePlugin(t *testing.T) {
	f := newFamily(t)
	f.childOpts.ID = ""
	for want, child := range map[string]*heddle.Agent{"has no agent": nil, "give the child its own": plugintest.Agent(t, f.childOpts)} {
		err := plugintest.Agent(t, f.parentOpts).Plugins().Register(t.Context(), subagent.New(subagent.Child{Name: "helper", Agent: child}))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnAgentThatDelegatesToItselfReachesADepthLimit(t *testing.T) {
	f := newFamily(t)
	agent := plugintest.Agent(t, f.parentOpts)
	expect.NoError(t, agent.Plugins().Register(t.Context(), subagent.New(subagent.Child{Name: "helper", Agent: agent})))
	f.expect(plugintest.Run(t, plugintest.Session(t, agent), "go"), "at most 8 ancestors", 0, 9*2*parentCost)
}
