// Package plugintest runs real agents for the tests of packages that extend them.
package plugintest

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/model"
)

// SessionID names the session that [Session] opens.
const SessionID = "s1"

// Agent returns an agent that is closed when the test ends.
func Agent(t testing.TB, opts heddle.Options) *heddle.Agent {
	t.Helper()
	agent, err := heddle.New(opts)
	expect.NoError(t, err)
	t.Cleanup(func() { Interrupt(agent) })
	return agent
}

// Interrupt closes an agent without waiting for the steps in flight.
func Interrupt(agent *heddle.Agent) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = agent.Close(ctx) // it reports that ctx has ended
}

// Session opens the session that most tests need.
func Session(t testing.TB, agent *heddle.Agent) *heddle.Session {
	t.Helper()
	session, err := agent.Sessions().Open(t.Context(), SessionID)
	expect.NoError(t, err)
	return session
}

// Start sends a prompt.
func Start(t testing.TB, session *heddle.Session, text string) *heddle.Run {
	t.Helper()
	run, err := session.Prompt(t.Context(), heddle.Text(text))
	expect.NoError(t, err)
	return run
}

// Wait returns how a run ends or waits, be it with an error.
func Wait(t testing.TB, run *heddle.Run) heddle.Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	result, err := run.Wait(ctx)
	if result.Error == nil {
		expect.NoError(t, err)
	}
	return result
}

// Run sends a prompt whose run must complete or wait.
func Run(t testing.TB, session *heddle.Session, text string) heddle.Result {
	t.Helper()
	result := Wait(t, Start(t, session, text))
	if result.Error != nil {
		t.Fatal(result.Error)
	}
	return result
}

// AwaitIdle waits until a session has nothing more to do.
func AwaitIdle(t testing.TB, session *heddle.Session) {
	t.Helper()
	tooltest.Await(t, "an idle session", func() bool {
		idle, err := session.Idle(t.Context())
		expect.NoError(t, err)
		return idle
	})
}

// Last returns the text of a request's last message, with that of its results.
func Last(req *model.Request) string {
	message := req.Messages[len(req.Messages)-1]
	texts := []string{message.Text()}
	for _, part := range message.Parts {
		if part.Result != nil {
			texts = append(texts, part.Result.Text())
		}
	}
	return strings.Join(texts, "")
}

// Costing makes a turn report that it used so many tokens, one of them for output.
func Costing(tokens int, turn heddletest.Turn) heddletest.Turn {
	return func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		reply, err := turn(ctx, req)
		if err == nil {
			reply.Usage = model.Usage{InputTokens: tokens - 1, OutputTokens: 1}
		}
		return reply, err
	}
}

// Gate holds up whoever passes it.
type Gate struct{ reached, open chan struct{} }

// NewGate returns a gate that is shut.
func NewGate() Gate { return Gate{make(chan struct{}, 1), make(chan struct{})} }

// Pass waits until the gate is open or ctx ends.
func (g Gate) Pass(ctx context.Context) error {
	select {
	case g.reached <- struct{}{}:
	default:
	}
	select {
	case <-g.open:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Before makes a turn pass the gate first.
func (g Gate) Before(turn heddletest.Turn) heddletest.Turn {
	return func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if err := g.Pass(ctx); err != nil {
			return nil, err
		}
		return turn(ctx, req)
	}
}

// Await waits until someone has reached the gate.
func (g Gate) Await(t testing.TB) {
	t.Helper()
	select {
	case <-g.reached:
	case <-time.After(time.Minute):
		t.Fatal("nobody reached the gate")
	}
}

// Open lets everyone through, from now on.
func (g Gate) Open() { close(g.open) }
