package heddle_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
)

func brokenRequired() plugin.Plugin {
	return plugin.Plugin{Name: "scanner", Required: true, Start: func(context.Context, *plugin.Host) error { return errors.New("no licence") }}
}

// withoutItsScanner returns an agent whose required plugin has failed, and that has a prompt and a job from before.
func withoutItsScanner(t *testing.T) (*harness, *heddletest.Model) {
	m := heddletest.Always(say("hello"))
	h := start(t, heddle.Options{Model: m, Dispatcher: idleDispatcher{}})
	h.send(heddle.Text("stored earlier"))
	expect.Value(h.agent.Schedule().Add(h.ctx, schedule.Spec{SessionID: "s", Text: "scheduled", Delay: schedule.Duration(time.Second)}))(t)
	h = h.restart(func(o *heddle.Options) { o.Dispatcher, o.Plugins = nil, []plugin.Plugin{brokenRequired()} })
	expect.NoError(t, h.agent.Recover(h.ctx))
	time.Sleep(time.Minute)
	return h, m
}

func TestNothingGoesOnWithoutARequiredPluginUntilItIsMended(t *testing.T) {
	mended := plugin.Plugin{Name: "scanner", Required: true}
	for name, mend := range map[string]func(*harness) error{
		"registered again": func(h *harness) error { return h.agent.Plugins().Register(h.ctx, mended) },
		"unregistered":     func(h *harness) error { return h.agent.Plugins().Unregister(h.ctx, "scanner") },
		"reloaded": func(h *harness) error {
			h.opts.Plugins = []plugin.Plugin{mended}
			return h.agent.Reload(h.ctx, h.opts)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h, m := withoutItsScanner(t)
				for _, err := range []error{h.agent.Ready(h.ctx), h.agent.CheckHealth(h.ctx), errorOf(h.session.Prompt(h.ctx, heddle.Text("new")))} {
					if !errors.Is(err, plugin.ErrNotReady) || !errors.Is(err, &heddle.Error{Code: heddle.CodeHook}) {
						t.Fatalf("got %v", err)
					}
					expect.Contains(t, err.Error(), "scanner", "no licence")
				}
				expect.Equal(t, len(m.Requests()), 0)
				expect.Contains(t, h.events(heddle.EventRunParked)[0].Delay.Message, "no licence")

				expect.NoError(t, mend(h))
				expect.NoError(t, h.agent.CheckHealth(h.ctx))
				time.Sleep(5 * time.Minute)
				expect.Equal(t, len(h.events(heddle.EventReply)), 2)
				expect.Contains(t, toJSON(t, h.messages()), "stored earlier", "scheduled")
			})
		})
	}
}

func TestARunThatIsStoppedWithoutARequiredPluginTakesNoPromptUnchecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, _ := withoutItsScanner(t)
		expect.NoError(t, h.session.Stop(h.ctx))
		ended(t, h.resume(), heddle.StopCancelled, heddle.CodeCancelled)
		expect.Equal(t, len(h.messages()), 0)
	})
}

func TestARequiredPluginThatFailsToRegisterParksARunAtItsNextStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, m := newGate(), heddletest.NewModel(reply(call("slow", nil)), say("done"))
		opts := heddle.Options{Model: m}
		opts.Tools = append(opts.Tools, g.tool("slow"))
		h := start(t, opts)
		run := h.send(heddle.Text("go"))
		g.reached(t)
		expect.Contains(t, h.agent.Plugins().Register(h.ctx, brokenRequired()).Error(), "no licence")
		g.open()
		time.Sleep(time.Minute)
		expect.Equal(t, len(m.Requests()), 1)
		expect.NoError(t, h.agent.Plugins().Unregister(h.ctx, "scanner"))
		expect.Equal(t, h.wait(run).Text, "done")
		expect.Equal(t, h.results()[0].Text(), "through")
	})
}

func TestRequiredPluginsMayPromptAsTheyStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		prompting := func(name string) plugin.Plugin {
			return plugin.Plugin{Name: name, Required: true, Start: func(ctx context.Context, host *plugin.Host) error {
				return errorOf(host.Prompt(ctx, plugin.Prompt{SessionID: "s", Text: name + " " + secret}))
			}}
		}
		h := start(t, heddle.Options{Model: heddletest.Always(say("hello"))})
		guard := masking()
		guard.Start = func(context.Context, *plugin.Host) error { time.Sleep(time.Second); return nil }
		h = h.restart(func(o *heddle.Options) { o.Plugins = []plugin.Plugin{prompting("first"), prompting("second"), guard} })
		expect.NoError(t, h.agent.Ready(h.ctx))
		expect.Contains(t, h.export(), "first ***", "second ***")
	})
}

func TestAProfileCannotWeakenTheAgentsGuardrails(t *testing.T) {
	for _, c := range []struct {
		profile heddle.Profile
		says    string
	}{
		{heddle.Profile{WithoutPlugins: []string{"scanner"}}, `"scanner" is required`},
		{heddle.Profile{Plugins: []plugin.Plugin{{Name: "scanner"}}}, `"scanner" is required`},
		{heddle.Profile{Plugins: []plugin.Plugin{masking()}}, "only the agent's own plugins can handle store.before"},
	} {
		h := start(t, heddle.Options{
			Model: heddletest.Always(say("hello")), Plugins: []plugin.Plugin{{Name: "scanner", Required: true}},
			Resolve: func(context.Context, map[string]string) (heddle.Profile, error) { return c.profile, nil },
		})
		result := h.ask("hi")
		ended(t, result, heddle.StopFailed, heddle.CodeHook)
		expect.Contains(t, result.Error.Message, c.says)
	}
}
