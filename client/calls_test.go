package client_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/server"
	"github.com/heddle/heddle/server/auth"
	"github.com/heddle/heddle/tool"
)

func durableTools() heddle.Options {
	sum := tool.Tool{Name: "sum", Durable: true, Run: func(ctx context.Context, call *tool.Call) (tool.Result, error) {
		first, err := tool.Await[string](ctx, call, "a/b", time.Hour)
		if err != nil {
			return tool.Result{}, err
		}
		second, err := tool.Await[string](ctx, call, "a/b", time.Hour)
		return tool.Text(first + second), err
	}}
	return heddle.Options{Tools: []tool.Tool{sum, {Name: "print"}, {Name: "scan", Background: true}}}
}

func TestAWorkflowAndItsSignalsArriveOnceThoughRepliesAreLost(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		ctx := within(t)
		l := newLink(t, scheme, durableTools(), client.Options{})
		l.with(func() { l.trap = `"run_id"` })
		run := expect.Value(l.session.Call(ctx, heddle.Workflow{Tool: "sum"}))(t)
		expect.Equal(t, expect.Value(run.Wait(ctx))(t).Pending[0].Kind, tool.WaitSignal)
		for _, value := range []string{`"one"`, `"two"`} {
			l.with(func() { l.trap = map[string]string{"http": "204", "tcp": `"result":{}`}[scheme] })
			expect.NoError(t, l.session.Signal(ctx, heddle.Signal{Name: "a/b", Value: json.RawMessage(value)}))
		}
		expect.Equal(t, expect.Value(run.Wait(ctx))(t).Text, "onetwo")
		info := expect.Value(l.session.Info(ctx))(t)
		expect.Equal(t, info.Phase == heddle.PhaseTerminal && info.RunID == run.ID(), true, "that no second run follows")
		is(t, l.session.Signal(ctx, heddle.Signal{}), heddle.ErrInvalid)
		is(t, l.session.Signal(ctx, heddle.Signal{Name: "n", Value: json.RawMessage("{")}), heddle.ErrInvalid)
	})
}

func TestAWorkerNeedsOnlyItsKey(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		ctx := within(t)
		agent, _ := newAgent(t, durableTools())
		addr, _ := serve(t, agent, scheme, server.Options{Keys: []auth.Key{{Name: "printer", Token: "key", Role: auth.Worker}}})
		worker := expect.Value(client.Dial(ctx, scheme+"://"+addr, client.Options{Token: "key"}))(t)
		defer worker.Close()
		run := expect.Value(expect.Value(agent.Sessions().Open(ctx, "a/b"))(t).Prompt(ctx, heddle.Text(`call print {"pages":2}`)))(t)

		call := expect.Value(worker.Claim(ctx, heddle.ClaimOptions{Tools: []string{"print"}, Lease: time.Hour, Wait: time.Hour}))(t)[0]
		expect.Equal(t, string(call.Arguments), `{"pages":2}`)
		session := worker.SessionOf(call)
		expect.Equal(t, expect.Value(session.Renew(ctx, call.Claim, 2*time.Hour))(t).After(call.LeaseExpiresAt), true, "that the claim lasts longer")
		is(t, errOf(session.Info(ctx)), client.ErrForbidden)
		expect.Value(session.Answer(ctx, call.ID, tool.Answer{Result: json.RawMessage(`"printed"`), Claim: call.Claim}))(t)
		expect.Equal(t, expect.Value(run.Wait(ctx))(t).Text, "got printed")
		is(t, errOf(session.Renew(ctx, call.Claim, time.Hour)), heddle.ErrAnswered)
	})
}

func TestBackgroundCallsAreCancelledAndWaitsRejected(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		ctx := within(t)
		session := newLink(t, scheme, durableTools(), client.Options{}).session
		ask := func(prompt heddle.Prompt) heddle.Result {
			return expect.Value(expect.Value(session.Prompt(ctx, prompt))(t).Wait(ctx))(t)
		}
		ask(heddle.Text("call scan {}"))
		expect.Equal(t, ask(heddle.Text("call print {}")).Phase, heddle.PhaseWaiting)
		expect.Equal(t, ask(heddle.Prompt{Text: "never mind", RejectWaits: true}).Text, "never mind")

		is(t, session.CancelBackground(ctx, "bg_2"), heddle.ErrNotFound)
		expect.NoError(t, session.CancelBackground(ctx, expect.Value(session.Info(ctx))(t).Background[0].ID))
		expect.Eventually(t, "the call is cancelled", func() bool { return expect.Value(session.Info(ctx))(t).BackgroundCalls == 0 })
	})
}

func TestDeltasAreWithdrawnThoughABackgroundEventCameLast(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		ctx := within(t)
		l := newLink(t, scheme, durableTools(), client.Options{})
		expect.Value(expect.Value(l.session.Prompt(ctx, heddle.Text("call scan {}")))(t).Wait(ctx))(t)
		expect.Value(l.session.Prompt(ctx, heddle.Text("first hold last")))(t)
		for e, err := range l.session.Events(ctx, 0) {
			expect.NoError(t, err)
			switch {
			case e.Text == "first ":
				expect.NoError(t, l.session.CancelBackground(ctx, "bg_1"))
			case e.Type == heddle.EventCallEnded && e.Background != "":
				l.cut()
			case e.Type == heddle.EventReset:
				return
			}
		}
	})
}
