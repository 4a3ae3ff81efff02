package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/server"
)

// link is a client with a relay between it and its server.
type link struct {
	*relay
	agent   *heddle.Agent
	release func()
	stop    func()
	remote  *client.Agent
	session *client.Session
}

func newLink(t *testing.T, scheme string, agentOpts heddle.Options, opts client.Options) (l link) {
	l.agent, l.release = newAgent(t, agentOpts)
	var addr string
	addr, l.stop = serve(t, l.agent, scheme, server.Options{Heartbeat: 20 * time.Millisecond})
	l.relay = newRelay(t, addr)
	l.remote = dial(t, scheme, l.addr, opts)
	l.session = expect.Value(l.remote.Sessions().Open(within(t), "s1"))(t)
	return l
}

// interrupt follows a run, calls trouble in the middle of its reply, and
// requires each stored event exactly once and the text whole.
func (l link) interrupt(t *testing.T, trouble, recovered func()) {
	t.Helper()
	ctx := within(t)
	run := expect.Value(l.session.Prompt(ctx, heddle.Text("first hold last")))(t)
	var seen transcript
	for e, err := range run.Events(ctx) {
		expect.NoError(t, err)
		seen.add(e)
		if e.Type == heddle.EventReset {
			recovered()
		} else if e.Text == "first " && seen.resets == 0 {
			trouble()
		}
	}
	expect.Equal(t, seen.draft, "first hold last")
	expect.Equal(t, asJSON(t, seen.stored), asJSON(t, expect.Value(collect(l.session.Timeline(ctx, 1)))(t)))
	expect.Equal(t, expect.Value(run.Wait(ctx))(t).StopReason, heddle.StopCompleted)
}

func TestStreamSurvivesACutConnection(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		l := newLink(t, scheme, heddle.Options{}, client.Options{})
		l.interrupt(t, l.cut, l.release)
	})
}

func TestStreamSurvivesAConnectionThatFallsSilent(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		t.Parallel()
		l := newLink(t, scheme, heddle.Options{}, client.Options{StallTimeout: time.Second})
		l.interrupt(t, func() { l.with(func() { l.muted = len(l.conns) }) }, l.release)
	})
}

func TestStreamAndWaitSurviveARestart(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		opts := heddle.Options{Store: openStore(t)}
		l := newLink(t, scheme, opts, client.Options{})
		next, release := newAgent(t, opts)
		addr, _ := serve(t, next, scheme, server.Options{})
		waited := make(chan error, 1)
		l.interrupt(t, func() {
			ctx := within(t)
			run := expect.Value(l.session.Resume(ctx))(t)
			go func() { waited <- errOf(run.Wait(ctx)) }()
			now, cancel := context.WithCancel(ctx)
			cancel()
			is(t, l.agent.Close(now), context.Canceled)
			l.with(func() { l.target = addr })
			l.stop()
			expect.NoError(t, next.Recover(ctx))
		}, release)
		expect.NoError(t, <-waited)
	})
}

func TestEventsArriveOnceWhereverTheConnectionBreaks(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		ctx := within(t)
		l := newLink(t, scheme, heddle.Options{}, client.Options{})
		local := expect.Value(l.agent.Sessions().Get(ctx, "s1"))(t)
		var seen transcript
		runs := 0
		for e, err := range l.session.Events(ctx, 0) {
			expect.NoError(t, err)
			if seen.add(e); e.Seq != 0 {
				l.cut()
			}
			if e.Type == heddle.EventCreated || e.Type == heddle.EventRunEnded {
				if runs++; runs > 10 {
					break
				}
				expect.Value(local.Prompt(ctx, heddle.Text("a few words")))(t)
			}
		}
		expect.Equal(t, asJSON(t, seen.stored), asJSON(t, expect.Value(collect(local.Timeline(ctx, 0)))(t)))
	})
}

func TestPromptWhoseReplyIsLostRunsOnce(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		ctx := within(t)
		l := newLink(t, scheme, heddle.Options{}, client.Options{})
		l.with(func() { l.trap = `"run_id"` })
		run := expect.Value(l.session.Prompt(ctx, heddle.Prompt{Text: "once", FollowUp: true}))(t)
		l.with(func() { expect.Equal(t, l.trap, "") })
		expect.Equal(t, expect.Value(collect(run.Events(ctx)))(t)[0].Type, heddle.EventRunStarted)
		expect.Equal(t, expect.Value(l.session.Info(ctx))(t).Messages, 2)
	})
}

func TestActionWhoseReplyIsLostIsNotRepeated(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		var calls atomic.Int64
		pay := plugin.Action{Name: "pay", Run: func(context.Context, json.RawMessage) (json.RawMessage, error) {
			calls.Add(1)
			return json.RawMessage(`"paid"`), nil
		}}
		l := newLink(t, scheme, heddle.Options{Plugins: []plugin.Plugin{{Name: "bank", Actions: []plugin.Action{pay}}}}, client.Options{})
		expect.Equal(t, expect.Value(l.remote.Plugins().List(within(t)))(t)[0].Actions[0].Name, "pay")
		l.with(func() { l.trap = "paid" })
		is(t, errOf(l.remote.Plugins().RunAction(within(t), "bank", "pay", nil)), client.ErrConnection)
		expect.Equal(t, calls.Load(), 1)
	})
}

func TestRetriesEnd(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		ctx := within(t)
		l := newLink(t, scheme, heddle.Options{}, client.Options{RetryFor: 50 * time.Millisecond})
		expect.NoError(t, l.agent.Close(ctx))
		is(t, errOf(l.session.Prompt(ctx, heddle.Text("hi"))), heddle.ErrClosed)
		is(t, errOf(collect(l.session.Events(ctx, 0))), heddle.ErrClosed)
		l.stop()
		is(t, errOf(l.session.Info(ctx)), client.ErrConnection)
		is(t, errOf(collect(l.session.Events(ctx, 0))), client.ErrConnection)
	})
}

func TestCloseEndsStreamsButNotRuns(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		ctx := within(t)
		l := newLink(t, scheme, heddle.Options{}, client.Options{})
		run := expect.Value(l.session.Prompt(ctx, heddle.Text("hold")))(t)
		var last error
		for _, last = range run.Events(ctx) {
			expect.NoError(t, l.remote.Close())
		}
		is(t, last, heddle.ErrClosed)
		is(t, errOf(l.session.Info(ctx)), heddle.ErrClosed)
		l.release()
		local := expect.Value(expect.Value(l.agent.Sessions().Get(ctx, "s1"))(t).Run(ctx, run.ID()))(t)
		expect.Equal(t, expect.Value(local.Wait(ctx))(t).Text, "hold")
	})
}

func TestDialAndLimitsGiveClearErrors(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		ctx := within(t)
		agent, _ := newAgent(t, heddle.Options{ID: "shop"})
		addr, _ := serve(t, agent, scheme, server.Options{MaxRequestBytes: 1000})
		is(t, errOf(client.Dial(ctx, scheme+"://"+addr, client.Options{Token: "wrong"})), client.ErrUnauthorized)
		is(t, errOf(client.Dial(ctx, addr, client.Options{Token: token})), heddle.ErrInvalid)

		remote := dial(t, scheme, addr, client.Options{})
		expect.Equal(t, remote.ID(), "shop")
		err := remote.SetInstruction(ctx, strings.Repeat("x", 8<<20))
		if refusal, found := errors.AsType[*heddle.Error](err); !found || refusal.Code != "too_large" {
			t.Errorf("got %v", err)
		}
		expect.NoError(t, remote.SetInstruction(ctx, "small"))
	})
}
