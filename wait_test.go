package heddle_test

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

var approve = tool.Answer{Decision: tool.Approve, By: "manager"}

// counted returns a tool that counts its runs, adds 1 to "n" and returns its arguments.
func counted(name string, runs *atomic.Int32, policy tool.Policy) tool.Tool {
	t := simple(name, func(_ context.Context, call *tool.Call) (string, error) {
		runs.Add(1)
		call.Write(state.Put("n", 1))
		return string(call.Arguments), nil
	})
	t.Policy, t.Parameters = policy, []byte(`{"type":"object","properties":{"amount":{"type":"integer"}}}`)
	return t
}

var counter = []state.Declaration{state.NewSlot("n", state.Sum[int]())}

func TestAnApprovalWaitsDurablyAndSiblingsRunOnce(t *testing.T) {
	var reads, refunds atomic.Int32
	refund := counted("refund", &refunds, tool.Always(tool.Confirm))
	refund.Preview = func(context.Context, *tool.Call) string { return "refund 5" }
	m := heddletest.NewModel(reply(call("refund", `{"amount":5}`), call("read", nil)), say("done"))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{refund, counted("read", &reads, nil)}, Slots: counter, Store: openSQLite(t, t.TempDir())})

	waiting := h.ask("go")
	expect.Equal(t, waiting.Phase, heddle.PhaseWaiting)
	expect.Equal(t, waiting.State.String(), "{}") // the merge follows the last call
	pending := waiting.Pending[0]
	expect.Equal(t, []string{pending.Tool, string(pending.Arguments), pending.Prompt}, []string{"refund", `{"amount":5}`, "refund 5"})
	expect.Equal(t, h.ask("this queues").Pending, waiting.Pending)
	expect.Equal(t, h.wait(h.send(heddle.Prompt{Text: "so does this", FollowUp: true})).Phase, heddle.PhaseWaiting)
	expect.Equal(t, errors.Is(h.agent.Sessions().Archive(h.ctx, "s"), heddle.ErrRunning), true)

	h = h.restart()
	expect.Equal(t, h.resume().Pending, waiting.Pending)
	result := h.answer(pending, approve)
	expect.Equal(t, result.State.String(), `{"n":2}`)
	expect.Equal(t, []int32{reads.Load(), refunds.Load()}, []int32{1, 1})
	expect.Equal(t, m.Requests()[1].Messages[3].Text(), "this queues")
	expect.Equal(t, h.events(heddle.EventAnswered)[0].Answer.By, "manager")

	_, err := h.session.Answer(h.ctx, pending.ID, approve)
	expect.Equal(t, errors.Is(err, heddle.ErrAnswered), true)
	_, err = h.session.Answer(h.ctx, "w_unknown", approve)
	expect.Equal(t, errors.Is(err, heddle.ErrNotFound), true)
}

func TestPolicyIsAskedAgainAndTheStrictestWins(t *testing.T) {
	var runs atomic.Int32
	capped := func(_ context.Context, call *tool.Call) (tool.Permission, error) {
		switch string(call.Arguments) {
		case `{"amount":1000}`:
			return tool.Deny, nil
		case `{"amount":-1}`:
			return tool.Allow, errors.New("the ledger is down")
		case `{"amount":-2}`:
			panic("boom")
		}
		return tool.Allow, nil
	}
	var calls []model.Part
	for _, amount := range []int{1, 2, 3, 1000, -1, -2} {
		calls = append(calls, call("pay", map[string]int{"amount": amount}))
	}
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(reply(calls...), say("done")), Policy: capped,
		Tools: []tool.Tool{counted("pay", &runs, tool.Always(tool.Confirm))},
	})
	pending := h.ask("go").Pending
	expect.Equal(t, len(pending), 3)
	for _, mistake := range []tool.Answer{
		{}, {Decision: "maybe"}, tool.TextAnswer("yes"),
		{Decision: tool.Approve, Arguments: []byte(`{"amount":"all"}`)}, {Decision: tool.Approve, Arguments: []byte(`[`)},
	} {
		_, err := h.session.Answer(h.ctx, pending[0].ID, mistake)
		expect.Equal(t, errors.Is(err, heddle.ErrInvalid), true)
	}
	expect.Equal(t, h.answer(pending[0], tool.Answer{Decision: tool.Approve, Arguments: []byte(`{"amount": 9}`)}).Pending, pending[1:])
	h.answer(pending[1], tool.Answer{Decision: tool.Approve, Arguments: []byte(`{"amount":1000}`)})
	ended(t, h.answer(pending[2], tool.Answer{Decision: tool.Reject, Error: "too dear"}), heddle.StopCompleted, "")

	expect.Equal(t, runs.Load(), 1)
	for i, want := range []string{`changed the arguments to {"amount":9}`, "denied", "too dear", "denied", "ledger is down", "denied"} {
		expect.Contains(t, h.results()[i].Text(), want)
	}
}

func TestApprovingAlwaysCoversTheSameCallOnly(t *testing.T) {
	var runs atomic.Int32
	pay := func(amount string) heddletest.Turn { return reply(call("pay", amount)) }
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(pay(`{"amount":1}`), say("paid"), pay(`{ "amount": 1 }`), pay(`{"amount":2}`)),
		Tools: []tool.Tool{counted("pay", &runs, tool.Always(tool.Confirm))},
	})
	h.answer(h.ask("one").Pending[0], tool.Answer{Decision: tool.ApproveAlways})
	expect.Equal(t, string(h.restart().ask("two").Pending[0].Arguments), `{"amount":2}`)
	expect.Equal(t, runs.Load(), 2)
}

func TestCallsOrderedBehindAWaitDoNotOvertakeIt(t *testing.T) {
	var edits, reads atomic.Int32
	edit, read := counted("edit", &edits, tool.Always(tool.Confirm)), counted("read", &reads, nil)
	edit.Resource = func(json.RawMessage) string { return "file" }
	read.Resource = edit.Resource
	h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("edit", nil), call("read", nil)), say("done")), Tools: []tool.Tool{edit, read}})
	pending := h.ask("go").Pending[0]
	expect.Equal(t, reads.Load(), 0)
	h.answer(pending, approve)
	expect.Equal(t, reads.Load(), 1)
}

func TestAnApprovalIsHeededWhileASiblingStillRuns(t *testing.T) {
	g := newGate()
	opener := simple("opener", func(context.Context, *tool.Call) (string, error) { g.open(); return "", nil })
	opener.Policy = tool.Always(tool.Confirm)
	h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("slow", nil), call("opener", nil)), say("done")), Tools: []tool.Tool{g.tool("slow"), opener}})
	h.send(heddle.Text("go"))
	g.reached(t)
	expect.Equal(t, h.answer(*h.events(heddle.EventCallWaiting)[0].Pending, approve).Text, "done")
}

func TestAWaitExpiresAlsoAcrossARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		h := start(t, heddle.Options{
			Model: heddletest.NewModel(reply(call("pay", nil)), reply(call("pay", nil)), say("gave up")),
			Tools: []tool.Tool{counted("pay", &runs, tool.Always(tool.Confirm))}, Limits: heddle.Limits{WaitTimeout: 10 * time.Second},
		})
		first := h.ask("go").Pending[0]
		time.Sleep(11 * time.Second)
		_, err := h.session.Answer(h.ctx, first.ID, approve)
		expect.Equal(t, errors.Is(err, heddle.ErrAnswered), true)

		h = h.restart()
		expect.NoError(t, h.agent.Recover(h.ctx))
		time.Sleep(11 * time.Second)
		expect.Equal(t, h.events(heddle.EventRunEnded)[0].Result.Text, "gave up")
		expect.Contains(t, h.results()[1].Text(), "nobody answered in time")
		expect.Equal(t, runs.Load(), 0)
	})
}

func TestASuspendedToolIsEnteredAgainWithItsAnswer(t *testing.T) {
	interview := simple("interview", func(_ context.Context, call *tool.Call) (string, error) {
		call.Write(state.Put("n", 1))
		switch {
		case call.Answer == nil:
			return "", &tool.Suspension{Prompt: "Name?"}
		case call.Payload == nil:
			return "", &tool.Suspension{Prompt: "Town?", Payload: call.Answer.Result}
		}
		return string(call.Payload) + " of " + call.Answer.Text(), nil
	})
	h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("interview", nil)), say("done")), Tools: []tool.Tool{interview}, Slots: counter})
	first := h.ask("go").Pending[0]
	expect.Equal(t, first.Kind, tool.WaitQuestion)
	second := h.answer(first, tool.TextAnswer("Ann")).Pending[0]
	expect.Equal(t, second.Prompt, "Town?")
	h = h.restart()
	expect.Equal(t, h.answer(second, tool.TextAnswer("Leeds")).State.String(), `{"n":1}`)
	expect.Equal(t, h.results()[0].Text(), `"Ann" of Leeds`)
}

func TestTheHostRunsExternalTools(t *testing.T) {
	m := heddletest.NewModel(reply(call("agents", nil), call("sessions", nil), call("runs", nil)), say("done"), say("later"))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{{Name: "agents"}}, Slots: counter})
	var err error
	h.session, err = h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{ExternalTools: []model.Tool{{Name: "sessions"}}})
	expect.NoError(t, err)
	pending := h.wait(h.send(heddle.Prompt{Text: "go", ExternalTools: []model.Tool{{Name: "runs"}}})).Pending
	expect.Equal(t, pending[2].Kind, tool.WaitExternal)

	writes := []state.Write{state.Put("n", 2)}
	h.answer(pending[2], tool.Answer{Result: []byte(`{"ok": true}`), Writes: writes})
	h.answer(pending[1], tool.Answer{Error: "offline", Writes: writes})
	expect.Equal(t, h.answer(pending[0], tool.TextAnswer("")).State.String(), `{"n":2}`)
	results := h.results()
	expect.Equal(t, []string{results[0].Text(), results[1].Text(), results[2].Text()}, []string{"", "offline", `{"ok":true}`})
	expect.Equal(t, results[1].IsError, true)
	h.complete("the run's own tool is gone")
	expect.Equal(t, len(m.Requests()[2].Tools), len(m.Requests()[0].Tools)-1)
}

func TestStopEndsAWaitingRun(t *testing.T) {
	var runs atomic.Int32
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(reply(call("pay", nil)), say("fine")), Tools: []tool.Tool{counted("pay", &runs, tool.Always(tool.Confirm))},
	})
	pending := h.ask("go").Pending[0]
	h = h.restart()
	expect.NoError(t, h.session.Stop(h.ctx))
	_, err := h.session.Answer(h.ctx, pending.ID, approve)
	expect.Equal(t, errors.Is(err, heddle.ErrNotFound), true)
	ended(t, h.resume(), heddle.StopCancelled, heddle.CodeCancelled)
	h.complete("again")
	expect.Equal(t, runs.Load(), 0)
}

func TestAnAnswerToAQuestionOutlastsAnApprovalThatComesAfterIt(t *testing.T) {
	var asked atomic.Int32
	interview := simple("interview", func(_ context.Context, call *tool.Call) (string, error) {
		if call.Answer == nil {
			asked.Add(1)
			return "", &tool.Suspension{Prompt: "Name?", Payload: []byte(`1`)}
		}
		return string(call.Payload) + call.Answer.Text(), nil
	})
	h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("interview", nil)), say("done")), Tools: []tool.Tool{interview}})
	question := h.ask("go").Pending[0]
	h = h.restart(func(o *heddle.Options) { o.Policy = tool.Always(tool.Confirm) })
	approval := h.answer(question, tool.TextAnswer("Ann")).Pending[0]
	expect.Equal(t, approval.Kind, tool.WaitApproval)
	ended(t, h.answer(approval, approve), heddle.StopCompleted, "")
	expect.Equal(t, h.results()[0].Text(), "1Ann")
	expect.Equal(t, asked.Load(), 1)
}

func TestRejectingTheRepeatOfAnInterruptedCallLeavesItsOutcomeUnknown(t *testing.T) {
	g := newGate()
	sync := g.tool("sync")
	sync.Idempotent = true
	h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("sync", nil)), say("done")), Tools: []tool.Tool{sync}})
	h.send(heddle.Text("go"))
	g.reached(t)
	h.kill()
	h = h.restart(func(o *heddle.Options) { o.Policy = tool.Always(tool.Confirm) })
	h.answer(h.resume().Pending[0], tool.Answer{Decision: tool.Reject})
	expect.Contains(t, h.results()[0].Text(), "rejected", "outcome is unknown")
}
