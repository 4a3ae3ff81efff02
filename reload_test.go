package heddle_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// edition returns options whose every part shows the label. The tool "which" tells its own, and the env's.
func edition(label string, m model.Model) heddle.Options {
	return heddle.Options{
		Model: m, Instruction: "instruction-" + label, Env: map[string]string{"EDITION": label},
		Sections: window.Sections{Memory: window.Section{Slots: []window.Slot{{Name: "notes", Content: "memory-" + label}}}},
		Tools: []tool.Tool{{Name: "which", Description: "tool-" + label, Run: func(_ context.Context, c *tool.Call) (tool.Result, error) {
			return tool.Text(label + " " + c.Env["EDITION"]), nil
		}}},
		Plugins: []plugin.Plugin{{Name: "p", System: func(context.Context, window.Scope) (string, error) { return "plugin-" + label, nil }}},
	}
}

func expectEdition(t *testing.T, req *model.Request, label string) {
	t.Helper()
	texts := []string{req.System, req.Messages[0].Parts[0].Text, "env-" + req.Env["EDITION"]}
	for _, offered := range req.Tools {
		texts = append(texts, offered.Description)
	}
	shown := strings.Join(texts, "\n")
	for _, part := range []string{"instruction-", "plugin-", "memory-", "env-", "tool-"} {
		if !strings.Contains(shown, part+label) || strings.Count(shown, part) != 1 {
			t.Errorf("the request does not have %s%s alone: %s", part, label, shown)
		}
	}
}

func (h *harness) reloadActions() (kinds []string) {
	for _, e := range h.events(heddle.EventAction) {
		kinds = append(kinds, strings.Join(append([]string{string(e.Action.Kind)}, e.Action.Names...), " "))
	}
	return kinds
}

func TestReloadAppliesAtTheNextStep(t *testing.T) {
	var h *harness
	after := heddletest.NewModel(reply(call("which", nil)), say("done"), say("fresh"))
	before := heddletest.NewModel(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		return expect.Value(reply(call("which", nil))(ctx, req))(t), h.agent.Reload(ctx, edition("new", after))
	})
	h = start(t, edition("old", before))
	expect.Equal(t, h.complete("go").Text, "done")
	expectEdition(t, before.Requests()[0], "old")
	expectEdition(t, after.Requests()[0], "new")
	expect.Equal(t, h.results()[0].Text(), "old old", "the call of the step in flight")
	expect.Equal(t, h.results()[1].Text(), "new new", "the call of the next step")
	expect.Equal(t, h.reloadActions(), []string{"config", "instruction", "env EDITION", "plugins p"})

	h.session = expect.Value(h.agent.Sessions().Open(h.ctx, "later"))(t)
	h.complete("go")
	expect.Equal(t, len(h.reloadActions()), 0, "the actions of a new session")
}

func TestNoStepSeesHalfOfAReload(t *testing.T) {
	m := heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		expectEdition(t, req, req.Env["EDITION"])
		if len(req.Messages) > 60 {
			return say("done")(ctx, req)
		}
		return reply(call("which", map[string]int{"n": len(req.Messages)}))(ctx, req)
	})
	h := start(t, edition("a", m))
	var runs sync.WaitGroup
	for i := range 4 {
		session := expect.Value(h.agent.Sessions().Open(h.ctx, fmt.Sprint(i)))(t)
		run := expect.Value(session.Prompt(h.ctx, heddle.Text("go")))(t)
		runs.Go(func() {
			if result, err := run.Wait(h.ctx); err != nil || result.Text != "done" {
				t.Errorf("a run ended with %+v, %v", result, err)
			}
		})
	}
	for i := range 200 {
		expect.NoError(t, h.agent.Reload(h.ctx, edition(string(rune('a'+i%2)), m)))
	}
	runs.Wait()
	expect.Equal(t, len(m.Requests()), 4*31, "the requests")
}

func TestAWrongReloadChangesNothing(t *testing.T) {
	var stopped atomic.Int32
	bystander := plugin.Plugin{Name: "bystander", Stop: func(context.Context) error { stopped.Add(1); return nil }}
	broken := plugin.Plugin{Name: "broken", Start: func(context.Context, *plugin.Host) error { return errors.New("no licence") }}
	m := heddletest.Always(say("ok"))
	h := start(t, edition("old", m))
	for cause, spoil := range map[string]func(*heddle.Options){
		"ID cannot change":                  func(o *heddle.Options) { o.ID = "other" },
		"Store cannot change":               func(o *heddle.Options) { o.Store = journal.NewMemory() },
		"Limits.IdleSessions cannot change": func(o *heddle.Options) { o.Limits.IdleSessions = 1 },
		"Limits.Workers cannot change":      func(o *heddle.Options) { o.Limits.Workers = 1 },
		"a limit is negative":               func(o *heddle.Options) { o.Limits.Steps = -1 },
		"not a usable env name":             func(o *heddle.Options) { o.Env[""] = "x" },
		"the runtime has a tool":            func(o *heddle.Options) { o.Tools[0].Name = "context_read" },
		`"which"`:                           func(o *heddle.Options) { o.Plugins[0].Tools = o.Tools },
		"two plugins are named":             func(o *heddle.Options) { o.Plugins = append(o.Plugins, o.Plugins...) },
		"no licence":                        func(o *heddle.Options) { o.Plugins = append(o.Plugins, bystander, broken) },
	} {
		opts := edition("new", m)
		spoil(&opts)
		if err := h.agent.Reload(h.ctx, opts); !errors.Is(err, heddle.ErrInvalid) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
	h.complete("go")
	expectEdition(t, m.Requests()[0], "old")
	expect.Equal(t, len(h.reloadActions()), 0, "the actions")
	expect.Equal(t, len(h.agent.Plugins().List()), 1, "the plugins")
	expect.Eventually(t, "the stop of the plugin that had started", func() bool { return stopped.Load() == 1 })
	expect.NoError(t, h.agent.Close(h.ctx))
	if err := h.agent.Reload(h.ctx, edition("new", m)); !errors.Is(err, heddle.ErrClosed) {
		t.Errorf("a closed agent gave %v", err)
	}
}

func TestReloadKeepsWhatWasSetWhileRunning(t *testing.T) {
	starts := map[string]int{}
	var mu sync.Mutex
	counted := func(name string) plugin.Plugin {
		return plugin.Plugin{Name: name, Start: func(context.Context, *plugin.Host) error {
			mu.Lock()
			defer mu.Unlock()
			starts[name]++
			return nil
		}}
	}
	moved := edition("", nil).Tools
	h := start(t, heddle.Options{
		Instruction: "given", Env: map[string]string{"SAME": "1", "CHANGED": "1", "GONE": "1"},
		Plugins: []plugin.Plugin{counted("kept"), counted("replaced"), {Name: "gone", Tools: moved}},
	})
	expect.NoError(t, h.agent.SetInstruction("set"))
	expect.NoError(t, h.agent.PatchEnv(map[string]*string{"SAME": new("set"), "CHANGED": new("set"), "OWN": new("set")}))
	expect.NoError(t, h.agent.Plugins().Register(h.ctx, counted("registered")))
	expect.NoError(t, h.agent.Reload(h.ctx, heddle.Options{
		Instruction: "given", Env: map[string]string{"SAME": "1", "CHANGED": "2"}, Tools: moved,
		Plugins: []plugin.Plugin{counted("kept"), counted("replaced"), counted("added")},
	}, "kept", "added"))
	expect.Equal(t, h.agent.Instruction(), "set")
	expect.Equal(t, h.agent.Env(), map[string]string{"SAME": "set", "CHANGED": "2", "OWN": "set"})
	expect.Equal(t, starts, map[string]int{"kept": 1, "replaced": 2, "registered": 1, "added": 1})
	expect.Equal(t, []bool{h.agent.Plugins().Has("registered"), h.agent.Plugins().Has("gone")}, []bool{true, false})
}

func TestAWaitGoesOnUnderTheNewPolicyAndLimits(t *testing.T) {
	m := heddletest.Always(reply(call("which", nil)))
	opts := edition("old", m)
	opts.Policy = tool.Always(tool.Confirm)
	h := start(t, opts)
	waiting := h.ask("go")
	opts = edition("new", m)
	opts.Limits.Steps = 2
	expect.NoError(t, h.agent.Reload(h.ctx, opts))
	result := h.answer(waiting.Pending[0], tool.Answer{Decision: tool.Approve})
	expect.Equal(t, result.StopReason, heddle.StopLimitReached)
	expect.Equal(t, len(h.results()), 2, "the calls")
	expect.Equal(t, h.results()[0].Text(), "new new")
}

func TestReloadSetsASessionUpAgain(t *testing.T) {
	var (
		h   *harness
		log []string
	)
	own := heddletest.NewModel(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		return expect.Value(reply(call("which", nil))(ctx, req))(t), h.agent.Reload(ctx, edition("new", nil))
	}, say("done"))
	opts := edition("old", nil)
	opts.SetupSession = func(_ context.Context, _ *heddle.Session, setup *heddle.SessionSetup) error {
		given := setup.Tools[0].Description
		log, setup.Teardown = append(log, "set up "+given), func() { log = append(log, "tear down "+given) }
		return nil
	}
	opts.PrepareSession = func(_ context.Context, session *heddle.Session) error {
		session.SetModel(own)
		return nil
	}
	h = start(t, opts)
	h.complete("go")
	expectEdition(t, own.Requests()[1], "new")
	expect.Equal(t, log, []string{"set up tool-old", "tear down tool-old", "set up tool-new"})
}
