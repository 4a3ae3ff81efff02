package heddle_test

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
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/tool"
)

// ledger returns a plugin whose actions send who ran them, and under which key.
func ledger(runs chan<- string) plugin.Plugin {
	note := func(ctx context.Context, _ struct{}) (string, error) {
		by := "host"
		if call := plugin.CallFrom(ctx); call != nil {
			by = call.SessionID
		}
		runs <- by + ":" + plugin.Key(ctx)
		return "noted", nil
	}
	pay, reset := plugin.NewAction("pay", "", note), plugin.NewAction("reset", "", note)
	pay.Policy = tool.Always(tool.Confirm)
	reset.HostOnly, reset.ReadOnly = true, true
	return plugin.Plugin{Name: "ledger", Actions: []plugin.Action{pay, reset}}
}

func TestAnActionsPolicyAndHostOnlyBindTheModelAlone(t *testing.T) {
	runs := make(chan string, 8)
	m := heddletest.NewModel(heddletest.Reply(
		heddletest.Call("plugin_call", `{"plugin":"ledger","action":"pay"}`),
		heddletest.Call("plugin_call", `{"plugin":"ledger","action":"reset"}`),
		heddletest.Call("plugin_read", `{"plugin":"ledger","action":"reset"}`),
	), heddletest.Say("done"))
	agent := plugintest.Agent(t, heddle.Options{Model: m, Plugins: []plugin.Plugin{ledger(runs)}})
	session := plugintest.Session(t, agent)
	pending := plugintest.Run(t, session, "go").Pending
	if len(pending) != 1 || len(runs) != 0 {
		t.Fatalf("%d actions ran, and the waits are %+v", len(runs), pending)
	}
	run, err := session.Answer(t.Context(), pending[0].ID, tool.Answer{Decision: tool.Approve})
	expect.NoError(t, err)
	plugintest.Wait(t, run)
	if told := plugintest.Last(m.Requests()[1]); strings.Count(told, "has [pay]") != 2 || <-runs != "s1:"+pending[0].Key {
		t.Fatalf("the model was told %q", told)
	}
	for _, action := range []string{"pay", "reset"} {
		if _, err := agent.Plugins().RunAction(t.Context(), "ledger", action, nil); err != nil || <-runs != "host:" {
			t.Fatalf("%s: %v", action, err)
		}
	}
}

func TestAPluginReachesItsAgentAndMayPromptAsItStarts(t *testing.T) {
	started := make(chan *heddle.Run, 1)
	plugintest.Agent(t, heddle.Options{Model: heddletest.NewModel(heddletest.Say("hello")), Plugins: []plugin.Plugin{{
		Name: "greeter",
		Start: func(ctx context.Context, host *plugin.Host) error {
			session := plugintest.Session(t, heddle.AgentFrom(ctx))
			id, err := host.Prompt(ctx, plugin.Prompt{SessionID: session.ID(), Text: "hi"})
			run, lookErr := session.Run(ctx, id)
			started <- run
			return errors.Join(err, lookErr)
		},
	}}})
	if result := plugintest.Wait(t, <-started); result.Text != "hello" || heddle.AgentFrom(t.Context()) != nil {
		t.Fatalf("got %+v", result)
	}
}

func TestJobsPromptSessionsAndRunActionsAcrossARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs, m := make(chan string, 8), heddletest.Always(heddletest.Say("ok"))
		opts := heddle.Options{Store: journal.NewMemory(), Model: m, Plugins: []plugin.Plugin{ledger(runs)}}
		agent := plugintest.Agent(t, opts)
		plugintest.Session(t, agent)
		for _, bad := range []schedule.Spec{
			{SessionID: "absent", Text: "hi", Cron: "@daily"},
			{Plugin: "ledger", Action: "pay", Payload: json.RawMessage(`{"what":1}`), Cron: "@daily"},
		} {
			if _, err := agent.Schedule().Add(t.Context(), bad); !errors.Is(err, heddle.ErrInvalid) {
				t.Errorf("%+v: got %v", bad, err)
			}
		}
		for _, spec := range []schedule.Spec{
			{SessionID: plugintest.SessionID, Text: "report", Cron: "@hourly"},
			{Plugin: "ledger", Action: "pay", At: time.Now().Add(3 * time.Hour)},
		} {
			_, err := agent.Schedule().Add(t.Context(), spec)
			expect.NoError(t, err)
		}
		time.Sleep(150 * time.Minute)
		expect.NoError(t, agent.Close(t.Context()))
		time.Sleep(5 * time.Hour)
		plugintest.Agent(t, opts)
		time.Sleep(time.Minute)
		// Two prompts came on time, and one for all that were missed.
		if prompts := len(m.Requests()); prompts != 3 || len(runs) != 1 || <-runs == "host:" {
			t.Fatalf("there were %d prompts, or the action did not run once with a key", prompts)
		}
	})
}

func TestAPointThatAToolRunsHasTheHandlersOfItsStep(t *testing.T) {
	version := plugin.NewResolver[struct{}, string]("version")
	answering := func(answer string) plugin.Plugin {
		return plugin.Plugin{Name: "p", Hooks: []plugin.Hook{
			version.Handle(func(context.Context, struct{}) (string, error) { return answer, nil }),
		}}
	}
	var h *harness
	upgrade := simple("upgrade", func(ctx context.Context, _ *tool.Call) (string, error) {
		if err := h.agent.Plugins().Register(ctx, answering("new")); err != nil {
			return "", err
		}
		return version.Run(ctx, h.agent.Plugins(), struct{}{})
	})
	h = start(t, heddle.Options{
		Model: heddletest.NewModel(reply(call("upgrade", nil)), reply(call("upgrade", nil)), say("done")),
		Tools: []tool.Tool{upgrade}, Plugins: []plugin.Plugin{answering("old")},
	})
	h.complete("go")
	expect.Equal(t, []string{h.results()[0].Text(), h.results()[1].Text()}, []string{"old", "new"})
}

func TestAClosedAgentRefusesWithOneError(t *testing.T) {
	h := start(t, heddle.Options{})
	expect.NoError(t, h.agent.Close(h.ctx))
	_, err := h.agent.Schedule().Add(h.ctx, schedule.Spec{})
	expect.Equal(t, errors.Is(err, heddle.ErrClosed), true)
	expect.Equal(t, errors.Is(h.agent.Plugins().Register(h.ctx, plugin.Plugin{Name: "p"}), heddle.ErrClosed), true)
}
