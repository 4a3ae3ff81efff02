package goal_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/store/sqlite"
	"github.com/heddle/heddle/toolkit/goal"
)

var working = plugintest.Costing(100, heddletest.Say("working"))

func reports(status string) heddletest.Turn {
	return plugintest.Costing(100, heddletest.Reply(heddletest.Call("goal_report", map[string]string{"status": status, "summary": "so it is"})))
}

type fixture struct {
	goal.Control
	t       *testing.T
	agent   *heddle.Agent
	session *heddle.Session
}

func open(t *testing.T, store journal.Store, m model.Model, plugins ...plugin.Plugin) fixture {
	if plugins == nil {
		plugins = []plugin.Plugin{goal.New(goal.Limits{})}
	}
	agent := plugintest.Agent(t, heddle.Options{Store: store, Model: m, Plugins: plugins})
	return fixture{goal.Of(agent.Plugins(), plugintest.SessionID), t, agent, plugintest.Session(t, agent)}
}

func (f fixture) set(limits goal.Limits) {
	f.t.Helper()
	_, err := f.Set(f.t.Context(), "paint the fence", limits)
	expect.NoError(f.t, err)
}

func (f fixture) resume(limits goal.Limits) {
	f.t.Helper()
	_, err := f.Resume(f.t.Context(), limits)
	expect.NoError(f.t, err)
}

// reaches waits for the goal to stand so, with its session idle.
func (f fixture) reaches(state goal.State, rounds, tokens int) (g goal.Goal) {
	f.t.Helper()
	tooltest.Await(f.t, fmt.Sprintf("a goal that is %s after %d rounds and %d tokens", state, rounds, tokens), func() bool {
		var err error
		g, err = f.Status(f.t.Context())
		expect.NoError(f.t, err)
		return g.State == state && g.Rounds == rounds && g.Tokens == tokens
	})
	plugintest.AwaitIdle(f.t, f.session)
	return g
}

// prompted checks the session's prompts, of which a round's is its number.
func (f fixture) prompted(want string) {
	f.t.Helper()
	var got []string
	for message, err := range f.session.Messages(f.t.Context(), 0) {
		expect.NoError(f.t, err)
		if message.Role == model.RoleUser {
			got = append(got, strings.Fields(strings.TrimPrefix(message.Text(), "[Goal, round "))[0])
		}
	}
	if strings.Join(got, " ") != want {
		f.t.Fatalf("the prompts are %q, want %q", got, want)
	}
}

func TestRoundsGoOnUntilTheModelReports(t *testing.T) {
	m := heddletest.NewModel(working, reports("blocked"), working, working, reports("nearly"), reports("complete"), working, working)
	f := open(t, nil, m)
	f.set(goal.Limits{})
	if g := f.reaches(goal.Blocked, 2, 300); g.String() != "paint the fence\nblocked, round 2 of 20, 300 tokens\nso it is" {
		t.Fatalf("got %q", g)
	}
	f.resume(goal.Limits{})
	f.reaches(goal.Complete, 4, 700)
	plugintest.Run(t, f.session, "thanks")
	f.reaches(goal.Complete, 4, 700)
	f.prompted("1 2 3 4 thanks")
	if first, last := m.Requests()[0].Snapshot, m.Requests()[7].Snapshot; !strings.Contains(first, "paint the fence") || last != "" {
		t.Fatalf("the first snapshot is %q, and the last %q", first, last)
	}
}

func TestLimits(t *testing.T) {
	f := open(t, nil, heddletest.Always(working), goal.New(goal.Limits{MaxRounds: 2}))
	f.set(goal.Limits{})
	f.reaches(goal.LimitReached, 2, 200)
	if _, err := f.Resume(t.Context(), goal.Limits{}); !errors.Is(err, goal.ErrLimit) {
		t.Fatalf("resuming at the limit: %v", err)
	}
	f.resume(goal.Limits{MaxRounds: 50, MaxTokens: 350})
	if g := f.reaches(goal.LimitReached, 4, 400); !strings.Contains(g.Reason, "350 tokens") {
		t.Fatalf("the reason is %q", g.Reason)
	}
	f.prompted("1 2 3 4")
}

func TestTheUsersPromptsComeFirst(t *testing.T) {
	gate := plugintest.NewGate()
	f := open(t, nil, heddletest.Always(gate.Before(working)))
	f.set(goal.Limits{MaxRounds: 2})
	gate.Await(t)
	for _, prompt := range []heddle.Prompt{{Text: "first", FollowUp: true}, {Text: "steer"}, {Text: "second", FollowUp: true}} {
		_, err := f.session.Prompt(t.Context(), prompt)
		expect.NoError(t, err)
	}
	gate.Open()
	f.reaches(goal.LimitReached, 2, 500)
	f.prompted("1 steer first second 2")
}

func TestAStopOrAFailurePauses(t *testing.T) {
	gate := plugintest.NewGate()
	f := open(t, nil, heddletest.NewModel(gate.Before(working), heddletest.Fail(errors.New("no credit")), working))
	f.set(goal.Limits{MaxRounds: 3})
	gate.Await(t)
	expect.NoError(t, f.session.Stop(t.Context()))
	if g := f.reaches(goal.Paused, 1, 0); g.Reason != "a run was stopped" {
		t.Fatalf("the reason is %q", g.Reason)
	}
	f.resume(goal.Limits{})
	if g := f.reaches(goal.Paused, 2, 0); !strings.Contains(g.Reason, "no credit") {
		t.Fatalf("the reason is %q", g.Reason)
	}
	f.resume(goal.Limits{})
	f.reaches(goal.LimitReached, 3, 100)
}

func TestPauseAndClearLetTheRoundFinish(t *testing.T) {
	first, second := plugintest.NewGate(), plugintest.NewGate()
	f := open(t, nil, heddletest.NewModel(first.Before(working), working, second.Before(working)))
	f.set(goal.Limits{})
	first.Await(t)
	_, err := f.Pause(t.Context())
	expect.NoError(t, err)
	first.Open()
	f.reaches(goal.Paused, 1, 100)
	plugintest.Run(t, f.session, "aside")
	f.resume(goal.Limits{})
	second.Await(t)
	expect.NoError(t, f.Clear(t.Context()))
	second.Open()
	plugintest.AwaitIdle(t, f.session)
	if _, err := f.Status(t.Context()); !errors.Is(err, goal.ErrNone) {
		t.Fatalf("after Clear: %v", err)
	}
	expect.NoError(t, f.agent.Close(t.Context())) // so that every hook has run
	f.prompted("1 aside 2")
}

func TestAReportOnAnEarlierGoalIsRefused(t *testing.T) {
	gate := plugintest.NewGate()
	f := open(t, nil, heddletest.NewModel(gate.Before(reports("complete")), working, working))
	f.set(goal.Limits{})
	gate.Await(t)
	_, err := f.Set(t.Context(), "mow the lawn", goal.Limits{MaxRounds: 1})
	expect.NoError(t, err)
	gate.Open()
	f.reaches(goal.LimitReached, 1, 300)
}

func TestTheModelCannotLiftItsLimits(t *testing.T) {
	other := plugin.Plugin{Name: "other", Actions: []plugin.Action{
		plugin.NewAction("ping", "", func(context.Context, struct{}) (string, error) { return "pong", nil }),
	}}
	m := heddletest.NewModel(plugintest.Costing(100, heddletest.Reply(
		heddletest.Call("plugin_call", `{"plugin":"goal","action":"resume","payload":{"session_id":"s1","max_rounds":99}}`),
		heddletest.Call("plugin_read", `{}`),
	)), working)
	f := open(t, nil, m, goal.New(goal.Limits{}), other)
	f.set(goal.Limits{MaxRounds: 1})
	f.reaches(goal.LimitReached, 1, 200)
	if told := plugintest.Last(m.Requests()[1]); !strings.Contains(told, `unknown plugin "goal"`) || strings.Contains(told, "max_rounds") {
		t.Fatalf("the model was told %s", told)
	}
}

func TestBadInput(t *testing.T) {
	f, ctx := open(t, nil, nil), t.Context()
	fails := func(want error) func(goal.Goal, error) {
		return func(_ goal.Goal, err error) {
			t.Helper()
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
	fails(plugin.ErrPayload)(f.Set(ctx, " ", goal.Limits{}))
	fails(plugin.ErrPayload)(f.Set(ctx, "x", goal.Limits{MaxTokens: -1}))
	fails(heddle.ErrNotFound)(goal.Of(f.agent.Plugins(), "absent").Set(ctx, "x", goal.Limits{}))
	fails(goal.ErrNone)(f.Pause(ctx))
	fails(goal.ErrNone)(f.Resume(ctx, goal.Limits{}))

	if g, err := f.Set(ctx, "x", goal.Limits{}); err != nil || g.State != goal.Paused || !strings.Contains(g.Reason, "no model") {
		t.Fatalf("without a model: %v, %v", g, err)
	}
	expect.NoError(t, f.agent.Sessions().Archive(ctx, plugintest.SessionID))
	fails(heddle.ErrArchived)(f.Resume(ctx, goal.Limits{}))
	expect.NoError(t, f.agent.Sessions().Delete(ctx, plugintest.SessionID))
	plugintest.Session(t, f.agent)
	fails(goal.ErrNone)(f.Status(ctx))
}

func TestARestartInMidRound(t *testing.T) {
	store, gate := journal.NewMemory(), plugintest.NewGate()
	f := open(t, store, heddletest.NewModel(working, gate.Before(working)))
	f.set(goal.Limits{MaxRounds: 3})
	gate.Await(t)
	plugintest.Interrupt(f.agent)

	f = open(t, store, heddletest.Always(working))
	expect.NoError(t, f.agent.Recover(t.Context()))
	f.reaches(goal.LimitReached, 3, 300)
	f.prompted("1 2 3")
}

func TestARoundThatEndsWhileTheAgentClosesIsFollowedAfterTheRestart(t *testing.T) {
	store, gate := journal.NewMemory(), plugintest.NewGate()
	first := open(t, store, heddletest.NewModel(gate.Before(working)))
	first.set(goal.Limits{MaxRounds: 3})
	gate.Await(t)
	closed := make(chan error)
	go func() { closed <- first.agent.Close(t.Context()) }()
	tooltest.Await(t, "the agent begins to close", func() bool { return first.agent.Ready(t.Context()) != nil })
	gate.Open()
	expect.NoError(t, <-closed)

	f := open(t, store, heddletest.Always(working))
	expect.NoError(t, f.agent.Recover(t.Context()))
	f.reaches(goal.LimitReached, 3, 300)
	f.prompted("1 2 3")
}

// The store is left as by a crash between a run's end and its hook. Several agents
// then start on it at once, each with a connection of its own.
func TestALostHookIsMadeUpForOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "heddle.db")
	connect := func() journal.Store {
		store, err := sqlite.Open(t.Context(), path, sqlite.Options{})
		expect.NoError(t, err)
		t.Cleanup(func() { store.Close() })
		return store
	}
	deaf := goal.New(goal.Limits{})
	deaf.Hooks = nil
	gate := plugintest.NewGate()
	f := open(t, connect(), heddletest.Always(gate.Before(working)), deaf)
	f.set(goal.Limits{MaxRounds: 8})
	gate.Await(t)
	expect.NoError(t, f.agent.Plugins().Unregister(t.Context(), "goal"))
	gate.Open()
	plugintest.AwaitIdle(t, f.session)
	expect.NoError(t, f.agent.Close(t.Context()))
	f.prompted("1")

	m, nodes := heddletest.Always(working), make([]fixture, 3)
	for i, store := range []journal.Store{connect(), connect(), connect()} {
		nodes[i] = open(t, store, m)
	}
	nodes[0].reaches(goal.LimitReached, 8, 800)
	nodes[0].prompted("1 2 3 4 5 6 7 8")
}

func TestRacingAgentsNeverDoubleARound(t *testing.T) {
	store, m := journal.NewMemory(), heddletest.Always(working)
	nodes := []fixture{open(t, store, m), open(t, store, m), open(t, store, m)}
	nodes[0].set(goal.Limits{MaxRounds: 40})
	var racing sync.WaitGroup
	for _, node := range nodes {
		racing.Go(func() { // resuming an active goal tries to start its next round
			for err := error(nil); err == nil; {
				_, err = node.Resume(t.Context(), goal.Limits{})
			}
		})
	}
	racing.Wait()
	nodes[0].reaches(goal.LimitReached, 40, 4000)
	if asked := m.Requests(); len(asked) != 40 || slices.ContainsFunc(asked, func(r *model.Request) bool { return r.Snapshot == "" }) {
		t.Fatalf("there were %d requests, or one came after the goal's end", len(asked))
	}
}
