package heddle_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

func actions(h *harness) (list []string) {
	for _, e := range h.events(heddle.EventAction) {
		list = append(list, strings.Join(append([]string{string(e.Action.Kind)}, e.Action.Names...), " "))
	}
	return list
}

func TestEnvStartsFromTheOptionUnderTheFile(t *testing.T) {
	dir := t.TempDir()
	expect.NoError(t, os.WriteFile(filepath.Join(dir, ".env"), []byte("HEDDLE_BOTH=file\nHEDDLE_FILE=1\n"), 0o600))
	agent := start(t, heddle.Options{Path: dir, Env: map[string]string{"HEDDLE_BOTH": "option", "HEDDLE_OPTION": "1"}}).agent
	clear(agent.Env())
	expect.Equal(t, agent.Env(), map[string]string{"HEDDLE_BOTH": "file", "HEDDLE_FILE": "1", "HEDDLE_OPTION": "1"})
	expect.NoError(t, agent.PatchEnv(map[string]*string{"HEDDLE_FILE": nil, "HEDDLE_OPTION": new("2")}))
	expect.Equal(t, agent.Env(), map[string]string{"HEDDLE_BOTH": "file", "HEDDLE_OPTION": "2"})
	expect.NoError(t, agent.SetEnv(map[string]string{"HEDDLE_ONLY": "x"}))
	expect.Equal(t, agent.Env(), map[string]string{"HEDDLE_ONLY": "x"})
	expect.Equal(t, os.Getenv("HEDDLE_ONLY")+os.Getenv("HEDDLE_BOTH"), "")

	err := agent.PatchEnv(map[string]*string{"HEDDLE_ONLY": nil, "KEY=hunter2": new("")})
	expect.Equal(t, errors.Is(err, heddle.ErrInvalid) && !strings.Contains(err.Error(), "hunter2"), true)
	expect.Equal(t, len(agent.Env()), 1)
}

func TestTheAgentExposesItsConfigLoggerAndPluginContext(t *testing.T) {
	logger, settings := slog.New(slog.DiscardHandler), memorySettings{"": []byte(`{"theme":"dark"}`)}
	h := start(t, heddle.Options{ID: "shop", Path: t.TempDir(), Config: []byte(`{"region":"eu"}`), Logger: logger, PluginSettings: settings})
	host := h.agent.PluginHost()
	expect.Equal(t, []string{h.agent.ID(), string(h.agent.Config()), host.AgentID, host.Path}, []string{"shop", `{"region":"eu"}`, "shop", h.opts.Path})
	expect.Equal(t, h.agent.Logger() == logger, true)
	var loaded map[string]string
	expect.NoError(t, host.LoadSettings(h.ctx, &loaded))
	expect.Equal(t, loaded["theme"], "dark")
}

type memorySettings map[string]json.RawMessage

func (s memorySettings) Load(_ context.Context, name string) (json.RawMessage, error) {
	return s[name], nil
}

func (s memorySettings) Save(_ context.Context, name string, value json.RawMessage) error {
	s[name] = value
	return nil
}

func TestAStepKeepsItsViewAndTheNextSeesEveryChange(t *testing.T) {
	var logged bytes.Buffer
	var stops atomic.Int32
	g := newGate()
	look := simple("look", func(ctx context.Context, call *tool.Call) (string, error) {
		return fmt.Sprint("key of length ", len(call.Env["KEY"]), ", stops ", stops.Load()), g.pass(ctx)
	})
	look.Serial = true
	old := plugin.Plugin{
		Name: "old", Tools: []tool.Tool{simple("old_tool", func(context.Context, *tool.Call) (string, error) { return "still here", nil })},
		System: func(context.Context, window.Scope) (string, error) { return "old plugin", nil },
		Stop:   func(context.Context) error { stops.Add(1); return nil },
	}
	m := heddletest.NewModel(reply(call("look", nil), call("look", nil), call("old_tool", nil)), reply(call("old_tool", nil)), say("done"), say("new"))
	h := start(t, heddle.Options{
		Model: m, Instruction: "before", Env: map[string]string{"KEY": "secret-a"}, Tools: []tool.Tool{look}, Plugins: []plugin.Plugin{old},
		Logger: slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	run := h.send(heddle.Text("go"))
	g.reached(t)
	expect.NoError(t, h.agent.SetInstruction("after"))
	expect.NoError(t, h.agent.PatchEnv(map[string]*string{"KEY": new("secret-bb")}))
	h.send(heddle.Text("between"))
	expect.NoError(t, h.agent.Plugins().Unregister(h.ctx, "old"))
	g.open()
	h.wait(run)

	first, second := m.Requests()[0], m.Requests()[1]
	expect.Equal(t, []string{first.System, first.Env["KEY"], second.System, second.Env["KEY"]}, []string{"before\n\nold plugin", "secret-a", "after", "secret-bb"})
	for i, want := range []string{"length 8, stops 0", "length 8, stops 0", "still here", "Unknown tool"} {
		expect.Contains(t, h.results()[i].Text(), want)
	}
	expect.Equal(t, actions(h), []string{"instruction", "env KEY", "plugins old"})
	expect.Equal(t, h.events(heddle.EventAction, heddle.EventInput)[3].Message.Text(), "between")
	expect.Equal(t, len(second.Messages), 4) // no action among them
	expect.Eventually(t, "the plugin stops", func() bool { return stops.Load() == 1 })

	var export bytes.Buffer
	expect.NoError(t, h.session.Export(h.ctx, &export))
	var err error
	h.session, err = h.agent.Sessions().Open(h.ctx, "new")
	expect.NoError(t, err)
	h.complete("hello")
	expect.Equal(t, actions(h), nil)
	expect.Equal(t, m.Requests()[3].System, "after")
	expect.NoError(t, h.agent.Close(h.ctx))
	expect.Equal(t, stops.Load(), 1)
	expect.Equal(t, strings.Contains(export.String()+logged.String(), "secret"), false)
}

func TestAChangeNeitherStartsNorProlongsARun(t *testing.T) {
	var h *harness
	changing := func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		expect.NoError(t, h.agent.SetInstruction("changed in the last step"))
		return say("one")(ctx, req)
	}
	m := heddletest.NewModel(changing, say("two"))
	h = start(t, heddle.Options{Model: m})
	expect.Equal(t, h.complete("go").Steps, 1)
	expect.NoError(t, h.agent.SetEnv(map[string]string{"A": "1"}))
	expect.NoError(t, h.agent.SetEnv(map[string]string{"A": "1"})) // no change
	expect.Equal(t, actions(h), nil)
	h.complete("next")
	expect.Equal(t, actions(h), []string{"instruction", "env A"})
	expect.Equal(t, m.Requests()[1].System, "changed in the last step")
}

func TestASessionFarBehindOrMovedGetsOneActionPerKind(t *testing.T) {
	h := start(t, heddle.Options{Model: heddletest.Always(say("ok")), Instruction: "one"})
	for i := range 2000 {
		expect.NoError(t, h.agent.PatchEnv(map[string]*string{"N": new(strconv.Itoa(i))}))
	}
	h.complete("go")
	expect.Equal(t, actions(h), []string{"env N"})

	h = h.restart(func(o *heddle.Options) { o.Env = map[string]string{"N": "0"} })
	h.complete("nothing that shows has changed")
	h = h.restart(func(o *heddle.Options) { o.Instruction, o.Plugins = "two", []plugin.Plugin{{Name: "p"}} })
	h.complete("go")
	h.complete("go")
	expect.Equal(t, actions(h), []string{"env N", "instruction", "plugins p"})
}

type renamed struct {
	model.Model
	name string
}

func (m renamed) Name() string { return m.name }

func TestPrepareSessionSetsTheModelBeforeEachRunAndResumption(t *testing.T) {
	_, err := start(t, heddle.Options{}).session.Prompt(t.Context(), heddle.Text("go"))
	expect.Equal(t, errors.Is(err, &heddle.Error{Code: heddle.CodeNoModel}), true)

	script := heddletest.NewModel(reply(call("outside", nil)), say("done"))
	prepared := 0
	h := start(t, heddle.Options{Tools: []tool.Tool{{Name: "outside"}}, PrepareSession: func(_ context.Context, s *heddle.Session) error {
		switch prepared++; prepared {
		case 1:
			return errors.New("no quota")
		case 2:
		default:
			s.SetModel(renamed{script, fmt.Sprint("model-", prepared)})
		}
		return nil
	}})
	ended(t, h.ask("one"), heddle.StopFailed, heddle.CodeHook)
	ended(t, h.ask("two"), heddle.StopFailed, heddle.CodeNoModel)
	pending := h.ask("three").Pending[0]
	h = h.restart()
	expect.Equal(t, h.answer(pending, tool.TextAnswer("ok")).Text, "done")
	expect.Equal(t, actions(h), []string{"model model-4"})
	expect.Equal(t, len(h.events(heddle.EventInput)), 3)
}

func TestSetupSessionRunsOncePerLoadAndAModelOutlastsEviction(t *testing.T) {
	m := heddletest.Always(say("ok"))
	var loads []string
	h := start(t, heddle.Options{
		Limits: heddle.Limits{IdleSessions: 1}, Tools: []tool.Tool{{Name: "shared"}},
		SetupSession: func(_ context.Context, s *heddle.Session, setup *heddle.SessionSetup) error {
			loads = append(loads, s.ID())
			setup.Instruction, setup.Tools, setup.Budget.DisableReadBack = "for "+s.ID(), append(setup.Tools, tool.Tool{Name: "own"}), true
			setup.Sources = append(setup.Sources, func(context.Context, window.Scope) ([]window.Contribution, error) {
				return []window.Contribution{{Key: "k", Text: "own source"}}, nil
			})
			return nil
		},
	})
	h.session.SetModel(m)
	h.complete("one")
	h.complete("two")
	expect.Equal(t, loads, []string{"s"})
	req := m.Requests()[0]
	expect.Equal(t, []string{req.System, req.Tools[0].Name, req.Tools[1].Name}, []string{"for s", "own", "shared"})
	expect.Contains(t, req.Snapshot, "own source")

	other, err := h.agent.Sessions().Open(h.ctx, "other")
	expect.NoError(t, err)
	expect.Eventually(t, "the session is evicted and set up again", func() bool {
		_, err = other.Info(h.ctx)
		expect.NoError(t, err)
		h.complete("more")
		return len(loads) > 1
	})
}

func TestASessionWaitsForReadyAndAJobDoesNotBlockIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := heddletest.Always(say("ok"))
		h := start(t, heddle.Options{Model: m})
		_, err := h.agent.Schedule().Add(h.ctx, schedule.Spec{SessionID: "s", Text: "overdue", Delay: schedule.Duration(time.Second)})
		expect.NoError(t, err)
		h.kill()
		time.Sleep(time.Minute)

		g := newGate()
		slow := plugin.Plugin{Name: "slow", Start: func(ctx context.Context, host *plugin.Host) error {
			_, err := host.Prompt(ctx, plugin.Prompt{SessionID: "s", Text: "from the plugin"})
			return errors.Join(err, g.pass(ctx))
		}}
		broken := plugin.Plugin{Name: "broken", Start: func(context.Context, *plugin.Host) error { panic("boom") }}
		h = start(t, heddle.Options{Model: m, Store: h.opts.Store, Plugins: []plugin.Plugin{slow, broken}})
		synctest.Wait()
		expect.Equal(t, len(m.Requests()), 0)
		g.open()
		expect.NoError(t, h.agent.Ready(h.ctx))
		time.Sleep(5 * time.Second)
		expect.Equal(t, len(h.events(heddle.EventRunEnded)), 2)
		expect.Equal(t, h.messages()[2].Text(), "overdue")
	})
}

func TestCloseLetsTheStepFinishAndLeavesTheRunResumable(t *testing.T) {
	g := newGate()
	m := heddletest.NewModel(reply(call("slow", nil)), say("done"))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{g.tool("slow")}})
	run := h.send(heddle.Text("go"))
	g.reached(t)
	closed := make(chan error)
	go func() { closed <- h.agent.Close(h.ctx) }()
	expect.Eventually(t, "the agent is closing", func() bool { return errors.Is(h.agent.Ready(h.ctx), heddle.ErrClosed) })
	_, err := h.session.Prompt(h.ctx, heddle.Text("too late"))
	expect.Equal(t, errors.Is(err, heddle.ErrClosed), true)
	g.open()
	expect.NoError(t, <-closed)
	expect.NoError(t, h.agent.Close(h.ctx))
	expect.Equal(t, []string{h.results()[0].Text(), strconv.Itoa(len(m.Requests()))}, []string{"through", "1"})

	h = h.restart()
	expect.NoError(t, h.agent.Recover(h.ctx))
	run, err = h.session.Run(h.ctx, run.ID())
	expect.NoError(t, err)
	expect.Equal(t, h.wait(run).Text, "done")
}

func TestTheLoopFiresItsPoints(t *testing.T) {
	var runs atomic.Int32
	endings := make(chan plugin.Ending, 2)
	hooks := plugin.Plugin{Name: "hooks", Hooks: []plugin.Hook{
		plugin.RunInput.Handle(func(_ context.Context, in plugin.Input) (plugin.Input, error) {
			if in.Parts[0].Text == "forbidden" {
				return in, errors.New("not that")
			}
			in.Parts = []model.Part{model.TextPart("rewritten")}
			return in, nil
		}),
		plugin.ToolCall.Handle(func(_ context.Context, call *tool.Call) error {
			if call.Name == "pay" {
				return errors.New("not today")
			}
			return nil
		}),
		plugin.ToolResult.Handle(func(_ context.Context, out plugin.Outcome) (plugin.Outcome, error) {
			out.Result = tool.Text("redacted")
			return out, nil
		}),
		plugin.Continue.Handle(func(_ context.Context, c plugin.Continuation) (plugin.Continuation, error) {
			if c.Count == 0 {
				c.Prompt = "are you sure?"
			}
			return c, nil
		}),
		plugin.RunEnd.Handle(func(_ context.Context, e plugin.Ending) error { endings <- e; return nil }),
	}}
	h := start(t, heddle.Options{
		Model:   heddletest.NewModel(reply(call("pay", nil), call("read", nil)), say("maybe"), say("sure")),
		Plugins: []plugin.Plugin{hooks}, Tools: []tool.Tool{counted("pay", &runs, nil), counted("read", &runs, nil)},
	})
	ended(t, h.ask("forbidden"), heddle.StopFailed, heddle.CodeHook)
	expect.Equal(t, h.complete("go").Text, "sure")
	expect.Equal(t, []string{h.messages()[0].Text(), h.results()[1].Text(), string(h.messages()[4].Origin)}, []string{"rewritten", "redacted", "plugin"})
	expect.Contains(t, h.results()[0].Text(), "not today")
	expect.Equal(t, []string{(<-endings).StopReason, (<-endings).Text}, []string{"failed", "sure"})
}

func TestAnUnusableDepthSettingIsRefused(t *testing.T) {
	jsonx.ErrMaxDepth = errors.New("HEDDLE_MAX_JSON_DEPTH is no number")
	defer func() { jsonx.ErrMaxDepth = nil }()
	_, err := heddle.New(heddle.Options{})
	expect.Equal(t, errors.Is(err, jsonx.ErrMaxDepth), true)
}
