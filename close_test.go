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
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// soon fails unless do returns within half a minute of a bubble's clock. It
// then calls rescue, which must make do return.
func soon(t *testing.T, rescue, do func()) {
	t.Helper()
	late := time.AfterFunc(30*time.Second, rescue)
	if do(); !late.Stop() {
		t.Fatal("it hung")
	}
}

func TestCloseDoesNotWaitForAPluginThatARunWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate()
		slow := plugin.Plugin{Name: "slow", Start: func(ctx context.Context, _ *plugin.Host) error { return g.pass(ctx) }}
		h := start(t, heddle.Options{Model: heddletest.Always(say("ok")), Plugins: []plugin.Plugin{slow}})
		h.send(heddle.Text("go"))
		idle, err := h.agent.Sessions().Open(h.ctx, "idle")
		expect.NoError(t, err)
		go func() { _ = idle.Compact(h.ctx) }()
		synctest.Wait()
		soon(t, g.open, func() { expect.NoError(t, h.agent.Close(h.ctx)) })
		g.open()
		expect.Equal(t, h.restart().resume().Text, "ok")
	})
}

func TestCloseReleasesAToolThatWaitsForAnotherSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h *harness
		g := newGate()
		delegate := simple("delegate", func(ctx context.Context, _ *tool.Call) (string, error) {
			other, err := h.agent.Sessions().Open(ctx, "other")
			if err != nil {
				return "", err
			}
			run, err := other.Prompt(ctx, heddle.Text("slow"))
			if err == nil {
				_, err = run.Wait(ctx)
			}
			return "", err
		})
		callNamed := func(ctx context.Context, req *model.Request) (*model.Reply, error) {
			return reply(call(req.Messages[0].Text(), nil))(ctx, req)
		}
		h = start(t, heddle.Options{Model: heddletest.Always(callNamed), Tools: []tool.Tool{delegate, g.tool("slow")}})
		h.send(heddle.Text("delegate"))
		g.reached(t)
		time.AfterFunc(time.Second, g.open)
		soon(t, func() {}, func() { _ = h.agent.Close(h.ctx) })
		expect.Contains(t, h.results()[0].Text(), "the agent is closed")
	})
}

func TestCloseLeavesBehindAModelThatIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate()
		defer g.open()
		h := start(t, heddle.Options{Model: heddletest.Always(func(ctx context.Context, _ *model.Request) (*model.Reply, error) {
			return nil, errors.Join(g.pass(context.WithoutCancel(ctx)), ctx.Err())
		})})
		run := h.send(heddle.Text("go"))
		g.reached(t)
		ctx, cancel := context.WithTimeout(h.ctx, time.Second)
		defer cancel()
		soon(t, g.open, func() { expect.Equal(t, errors.Is(h.agent.Close(ctx), context.DeadlineExceeded), true) })
		_, err := run.Wait(h.ctx)
		expect.Equal(t, errors.Is(err, heddle.ErrClosed), true)
	})
}

func TestASecondCloseCanHurryTheFirst(t *testing.T) {
	g := newGate()
	h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("slow", nil))), Tools: []tool.Tool{g.tool("slow")}})
	h.send(heddle.Text("go"))
	g.reached(t)
	first := make(chan error)
	go func() { first <- h.agent.Close(h.ctx) }()
	expect.Eventually(t, "the agent is closing", func() bool { return errors.Is(h.agent.Ready(h.ctx), heddle.ErrClosed) })
	h.kill()
	expect.Equal(t, errors.Is(<-first, context.Canceled), true)
}

func TestAHookThatWaitsOnItsContextDoesNotOutlastAStop(t *testing.T) {
	for name, hook := range map[string]func(*gate) plugin.Hook{
		"input": func(g *gate) plugin.Hook {
			return plugin.RunInput.Handle(func(ctx context.Context, in plugin.Input) (plugin.Input, error) { return in, g.pass(ctx) })
		},
		"result": func(g *gate) plugin.Hook {
			return plugin.ToolResult.Handle(func(ctx context.Context, out plugin.Outcome) (plugin.Outcome, error) { return out, g.pass(ctx) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := newGate()
				h := start(t, heddle.Options{
					Model: heddletest.NewModel(reply(call("put", intent{Key: "k", Value: 1}))), Tools: []tool.Tool{put},
					Plugins: []plugin.Plugin{{Name: "moderator", Hooks: []plugin.Hook{hook(g)}}},
				})
				run := h.send(heddle.Text("go"))
				g.reached(t)
				expect.NoError(t, run.Stop(h.ctx))
				soon(t, g.open, func() { ended(t, h.wait(run), heddle.StopCancelled, heddle.CodeCancelled) })
				expect.Equal(t, len(h.events(heddle.EventDiscarded, heddle.EventInput)), 1)
			})
		})
	}
}

func TestAPromptStoppedWhilePluginsStartNeverPassesTheirHooks(t *testing.T) {
	redact := plugin.RunInput.Handle(func(_ context.Context, in plugin.Input) (plugin.Input, error) {
		in.Parts = []model.Part{model.TextPart("redacted")}
		return in, nil
	})
	for startup, want := range map[time.Duration][]string{time.Second: {"redacted"}, time.Hour: nil} {
		synctest.Test(t, func(t *testing.T) {
			g := newGate()
			defer time.AfterFunc(startup, g.open).Stop()
			h := start(t, heddle.Options{Model: heddletest.NewModel(), Plugins: []plugin.Plugin{{
				Name: "redactor", Hooks: []plugin.Hook{redact},
				Start: func(ctx context.Context, _ *plugin.Host) error { return g.pass(ctx) },
			}}})
			run := h.send(heddle.Text("a secret"))
			expect.NoError(t, run.Stop(h.ctx))
			ended(t, h.wait(run), heddle.StopCancelled, heddle.CodeCancelled)
			var kept []string
			for _, message := range h.messages() {
				kept = append(kept, message.Text())
			}
			expect.Equal(t, kept, want)
			expect.Equal(t, len(h.events(heddle.EventDiscarded)), 1-len(want))
		})
	}
}

func TestAPromptIsAnsweredThoughTheProcessThatQueuedItHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate()
		m := heddletest.NewModel(reply(call("slow", nil)), say("first"), say("second"))
		h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{g.tool("slow")}})
		h.send(heddle.Text("one"))
		g.reached(t)
		visitor := start(t, h.opts)
		queued := visitor.send(heddle.Prompt{Text: "two", FollowUp: true})
		expect.NoError(t, visitor.agent.Close(h.ctx))
		g.open()
		run, err := h.session.Run(h.ctx, queued.ID())
		expect.NoError(t, err)
		expect.Equal(t, h.wait(run).Text, "second")
	})
}
