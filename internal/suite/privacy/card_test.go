package privacy_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/redact"
)

// cardStart is enough of card to be a leak, and is what a cut would leave.
const card, cardStart = "4000 0566 5566 5556", "4000 0566 5566"

// durableWays names each way by which plantCards brings in a card number. The name stands just before the number.
var durableWays = []string{
	"workflow arguments", "workflow state", "workflow result", "step value", "step write", "step error", "long error", "early signal", "signal",
	"approval", "rejection", "question", "payload", "answer", "background result", "background write", "background failure",
	"claimed result", "claimed write", "late answer", "long answer",
}

func planted(way string) string { return way + ": " + card }

func plantedJSON(way string) json.RawMessage { return fmt.Appendf(nil, `{"a":%q}`, planted(way)) }

// straddling returns a text that, if it is cut to a length, ends with cardStart.
func straddling(way string, length int) string {
	return strings.Repeat("x", length-len(way+": "+cardStart)) + planted(way)
}

// order is a durable tool that takes each kind of step and wait.
func order(ctx context.Context, call *tool.Call) (tool.Result, error) {
	step := func(name string, fn func() (string, error)) func() error {
		return func() error {
			_, err := tool.Step(ctx, call, name, func(context.Context, string) (string, error) { return fn() })
			return err
		}
	}
	signal := func() error { return errorOf(tool.Await[json.RawMessage](ctx, call, "paid", 0)) }
	for _, next := range []func() error{
		step("value", func() (string, error) {
			call.Write(state.Put("a", planted("step write")))
			return planted("step value"), nil
		}),
		step("error", func() (string, error) { return "", errors.New(planted("step error")) }),
		step("long", func() (string, error) { return "", errors.New(straddling("long error", 4<<10)) }),
		signal, signal,
		func() error { return errorOf(tool.Approval(ctx, call, "approve", planted("approval"), 0)) },
		func() error {
			return errorOf(tool.Ask(ctx, call, "ask", tool.Suspension{Prompt: planted("question"), Payload: plantedJSON("payload")}, 0))
		},
	} {
		err := next()
		if _, recorded := errors.AsType[*tool.StepError](err); err != nil && !recorded {
			return tool.Result{}, err
		}
	}
	return tool.Text(planted("workflow result")), nil
}

func errorOf[T any](_ T, err error) error { return err }

// plantCards takes each way in that durable calls have. It returns the session, and what was read back, by where it was.
func plantCards(ctx context.Context, t *testing.T, d deployment, plugins ...plugin.Plugin) (*heddle.Session, map[string]string) {
	var notices sync.Map
	note := func(_ context.Context, n plugin.Notice) error {
		text, err := json.Marshal(n)
		notices.Store(n.ID, string(text))
		return err
	}
	m := heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if len(req.Messages) > 1 {
			return heddletest.Say("done")(ctx, req)
		}
		return heddletest.Reply(heddletest.Call("fetch", nil), heddletest.Call("fail", nil), heddletest.Call("outside", nil))(ctx, req)
	})
	agent := d.start(heddle.Options{
		Model:   m,
		Plugins: append(plugins, plugin.Plugin{Name: "ear", Hooks: []plugin.Hook{plugin.NoticeWaitStarted.Handle(note), plugin.NoticeRunEnded.Handle(note)}}),
		Tools: []tool.Tool{
			{Name: "order", Durable: true, Run: order}, {Name: "outside", Background: true}, {Name: "slow", Idempotent: true},
			{Name: "fetch", Background: true, Run: func(_ context.Context, call *tool.Call) (tool.Result, error) {
				call.Write(state.Put("b", planted("background write")))
				return tool.Text(planted("background result")), nil
			}},
			{Name: "fail", Background: true, Run: func(context.Context, *tool.Call) (tool.Result, error) {
				return tool.Result{}, errors.New(planted("background failure"))
			}},
		},
	})
	session := expect.Value(agent.Sessions().Open(ctx, "s"))(t)
	wait := func(run *heddle.Run, err error) heddle.Result {
		t.Helper()
		return expect.Value(expect.Value(run, err)(t).Wait(ctx))(t)
	}
	claim := func(name string, lease time.Duration) heddle.ClaimedCall {
		t.Helper()
		return expect.Value(agent.Claim(ctx, heddle.ClaimOptions{Tools: []string{name}, Lease: lease, Wait: time.Hour}))(t)[0]
	}

	expect.NoError(t, session.Signal(ctx, heddle.Signal{Name: "paid", Value: plantedJSON("early signal")}))
	initial := expect.Value(state.New(map[string]any{"c": planted("workflow state")}))(t)
	wait(session.Call(ctx, heddle.Workflow{Tool: "order", Arguments: plantedJSON("workflow arguments"), State: initial}))
	expect.NoError(t, session.Signal(ctx, heddle.Signal{Name: "paid", Value: plantedJSON("signal")}))
	result := wait(session.Resume(ctx))
	result = wait(session.Answer(ctx, result.Pending[0].ID, tool.Answer{Decision: tool.Reject, Error: planted("rejection")}))
	wait(session.Answer(ctx, result.Pending[0].ID, tool.TextAnswer(planted("answer"))))

	wait(session.Call(ctx, heddle.Workflow{Tool: "slow"}))
	for _, late := range []string{planted("late answer"), straddling("long answer", 1000)} {
		lost := claim("slow", time.Microsecond)
		answer := tool.TextAnswer(late)
		answer.Claim = lost.Claim
		expect.Equal(t, errors.Is(errorOf(session.Answer(ctx, lost.ID, answer)), heddle.ErrAnswered), true, "the answer came too late")
	}
	held := claim("slow", time.Hour)
	wait(session.Answer(ctx, held.ID, tool.Answer{Claim: held.Claim, Result: json.RawMessage(`{}`)}))

	wait(session.Prompt(ctx, heddle.Text("go")))
	held = claim("outside", time.Hour)
	expect.Value(session.Answer(ctx, held.ID, tool.Answer{
		Claim: held.Claim, Result: plantedJSON("claimed result"), Writes: []state.Write{state.Put("d", planted("claimed write"))},
	}))(t)

	seen := map[string]string{}
	expect.Eventually(t, "the results to reach the model, and the notices their plugin", func() bool {
		clear(seen)
		for _, req := range m.Requests() {
			seen["the requests"] += string(expect.Value(json.Marshal(req.Messages))(t))
		}
		for _, text := range notices.Range {
			seen["the notices"] += text.(string)
		}
		info := expect.Value(session.Info(ctx))(t)
		return len(info.Background) == 0 && info.Phase == heddle.PhaseTerminal && strings.Contains(seen["the notices"], "workflow result")
	})
	for e, err := range session.Timeline(ctx, 0) {
		seen["the events"] += string(expect.Value(json.Marshal(expect.Value(e, err)(t)))(t))
	}
	seen["the export"], seen["the store"] = export(ctx, t, session), string(d.read())
	return session, seen
}

func export(ctx context.Context, t *testing.T, session *heddle.Session) string {
	var text strings.Builder
	expect.NoError(t, session.Export(ctx, &text))
	return text.String()
}

func redactingCards(t *testing.T) plugin.Plugin {
	return expect.Value(redact.New(redact.Options{Cards: true}))(t)
}

func TestACardGetsInThroughNoDurableCall(t *testing.T) {
	onEachStore(t, func(ctx context.Context, t *testing.T, d deployment) {
		_, seen := plantCards(ctx, t, d, redactingCards(t))
		for _, way := range durableWays {
			expect.Contains(t, seen["the export"], way+": [card]")
		}
		for where, text := range seen {
			expect.Equal(t, holds([]byte(text), cardStart), false, "the number is in", where)
		}
	})
}

// This also shows that each way does bring a number in, and that the search finds one.
func TestAnImportRedactsWhatDurableCallsStored(t *testing.T) {
	ctx := t.Context()
	source, seen := plantCards(ctx, t, onSQLite(t))
	for where, text := range seen {
		expect.Equal(t, holds([]byte(text), cardStart), true, "the number is in", where)
	}
	d := onSQLite(t)
	agent := d.start(heddle.Options{Plugins: []plugin.Plugin{redactingCards(t)}})
	copied := export(ctx, t, expect.Value(agent.Sessions().Import(ctx, strings.NewReader(export(ctx, t, source)), ""))(t))
	for _, way := range durableWays {
		if !strings.HasPrefix(way, "long") { // whose numbers were stored cut, and so are no card's
			expect.Contains(t, copied, way+": [card]")
		}
	}
	expect.Equal(t, holds(d.read(), card), false, "the number is in the store")
}

func TestACardInTheNameOfAStepWaitOrSignalIsRefused(t *testing.T) {
	ctx, d := t.Context(), onSQLite(t)
	agent := d.start(heddle.Options{Plugins: []plugin.Plugin{redactingCards(t)}, Tools: []tool.Tool{
		{Name: "step", Durable: true, Run: func(ctx context.Context, call *tool.Call) (tool.Result, error) {
			return tool.Step(ctx, call, card, func(context.Context, string) (tool.Result, error) { return tool.Text("ran"), nil })
		}},
		{Name: "wait", Durable: true, Run: func(ctx context.Context, call *tool.Call) (tool.Result, error) {
			return tool.Await[tool.Result](ctx, call, card, 0)
		}},
	}})
	session := expect.Value(agent.Sessions().Open(ctx, "s"))(t)
	for _, name := range []string{"step", "wait"} {
		_, err := expect.Value(session.Call(ctx, heddle.Workflow{Tool: name}))(t).Wait(ctx)
		expect.Contains(t, fmt.Sprint(err), "holds a card number")
	}
	for what, err := range map[string]error{
		"a signal's name":  session.Signal(ctx, heddle.Signal{Name: card}),
		"a signal's key":   session.Signal(ctx, heddle.Signal{Name: "n", IdempotencyKey: card}),
		"its sender":       session.Signal(ctx, heddle.Signal{Name: "n", By: card}),
		"a workflow's key": errorOf(session.Call(ctx, heddle.Workflow{Tool: "wait", IdempotencyKey: card})),
	} {
		expect.Equal(t, errors.Is(err, heddle.ErrBlocked), true, what, "is blocked")
	}
	expect.Equal(t, holds(d.read(), cardStart), false, "the number is in the store")
}

// Some providers of identity number their users, and one in ten such numbers has a card's check digit.
func TestAUserWhoseIDLooksLikeACardCanSign(t *testing.T) {
	const user = "4000056655665556"
	agent := onSQLite(t).start(heddle.Options{Plugins: []plugin.Plugin{redactingCards(t)}})
	session := expect.Value(agent.Sessions().Create(t.Context(), heddle.SessionOptions{Meta: map[string]string{"user": user}}))(t)
	expect.NoError(t, session.Signal(t.Context(), heddle.Signal{Name: "n", By: user}))
}
