package plugin_test

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

var (
	text     = plugin.NewPipeline[string]("text")
	length   = plugin.NewResolver[string, int]("length")
	measures = length.Handle(func(_ context.Context, s string) (int, error) {
		if s == "" {
			return 0, errBoom
		}
		return len(s), nil
	})
)

func appends(suffix string) plugin.Hook {
	return text.Handle(func(_ context.Context, s string) (string, error) { return s + suffix, nil })
}

func hooked(name string, hooks ...plugin.Hook) plugin.Plugin {
	return plugin.Plugin{Name: name, Hooks: hooks}
}

func TestPointsWithoutHandlers(t *testing.T) {
	r, ctx := ready(t), t.Context()
	out, err := r.Pipeline(ctx, "text", json.RawMessage(`{"a": 1}`))
	expect.NoError(t, err)
	expect.Equal(t, string(out), `{"a": 1}`)
	expect.NoError(t, r.Guard(ctx, "guard", nil))
	expect.NoError(t, r.Effect(ctx, "effect", nil))
	_, err = r.Resolve(ctx, "length", nil)
	is(t, err, plugin.ErrUnknownPoint)
	_, err = length.Run(ctx, r.Registry, "x")
	is(t, err, plugin.ErrUnknownPoint)

	bound, call := acquire(t, r).Bind(ctx), &tool.Call{}
	expect.Equal(t, testing.AllocsPerRun(10, func() {
		outcome, err := plugin.ToolResult.Run(bound, r.Registry, plugin.Outcome{Call: call})
		if err != nil || outcome.Call != call || plugin.ToolCall.Run(ctx, r.Registry, call) != nil || plugin.RunEnd.Run(bound, r.Registry, plugin.Ending{}) != nil {
			t.Error("a point without handlers did something")
		}
	}), 0)
}

func TestPipelineFeedsHandlersInOrderOnItsView(t *testing.T) {
	r, ctx := ready(t, hooked("p", appends("a"), appends("b")), hooked("q", appends("c"))), t.Context()
	view := acquire(t, r)
	out, err := r.Pipeline(ctx, "text", json.RawMessage(`"<"`))
	expect.NoError(t, err)
	expect.Equal(t, string(out), `"<abc"`)

	expect.NoError(t, r.Register(ctx, hooked("p",
		text.Handle(func(context.Context, string) (string, error) { return "", errBoom }),
		text.Handle(func(context.Context, string) (string, error) { t.Error("the chain went on"); return "", nil }),
	)))
	_, err = text.Run(ctx, r.Registry, "")
	is(t, err, errBoom)
	got, err := text.Run(view.Bind(ctx), r.Registry, "")
	expect.NoError(t, err)
	expect.Equal(t, got, "abc")
}

func TestGuardStopsAtARejectionAndEffectGoesOn(t *testing.T) {
	guard, effect := plugin.NewGuard[int]("guard"), plugin.NewEffect[int]("effect")
	var reached []int
	var hooks []plugin.Hook
	for _, handle := range []func(context.Context, int) error{
		func(_ context.Context, n int) error { return map[int]error{1: errBoom, 3: errBoom}[n] },
		func(_ context.Context, n int) error {
			if n >= 2 {
				panic("oops")
			}
			return nil
		},
		func(_ context.Context, n int) error { reached = append(reached, n); return nil },
	} {
		hooks = append(hooks, guard.Handle(handle), effect.Handle(handle))
	}
	r, ctx := ready(t, hooked("p", hooks...)), t.Context()
	expect.NoError(t, guard.Run(ctx, r.Registry, 0))
	is(t, r.Guard(ctx, "guard", json.RawMessage("1")), errBoom)
	says(t, guard.Run(ctx, r.Registry, 2), "panic: oops")
	expect.Equal(t, reached, []int{0})

	err := r.Effect(ctx, "effect", json.RawMessage("3"))
	is(t, err, errBoom)
	says(t, err, "panic: oops")
	expect.Equal(t, reached, []int{0, 3})
}

func TestResolver(t *testing.T) {
	r, ctx := ready(t, hooked("p", measures)), t.Context()
	expect.NoError(t, r.Register(ctx, hooked("p", measures))) // a replacement is no second handler
	out, err := r.Resolve(ctx, "length", json.RawMessage(`"four"`))
	expect.NoError(t, err)
	expect.Equal(t, string(out), "4")
	_, err = length.Run(ctx, r.Registry, "")
	is(t, err, errBoom)
}

func TestPointsRefuseTheWrongValueKindOrType(t *testing.T) {
	r, ctx := ready(t, hooked("p", appends("a"))), t.Context()
	for _, value := range []string{`1`, `"open`, `"a" "b"`} {
		_, err := r.Pipeline(ctx, "text", json.RawMessage(value))
		is(t, err, plugin.ErrPayload)
	}
	is(t, r.Guard(ctx, "text", json.RawMessage(`"a"`)), plugin.ErrUnknownPoint)
	_, err := plugin.NewPipeline[int]("text").Run(ctx, r.Registry, 1)
	is(t, err, plugin.ErrUnknownPoint)
}

func TestLoopPointsAreReachableByName(t *testing.T) {
	r := ready(t, hooked("p", plugin.RunInput.Handle(func(_ context.Context, in plugin.Input) (plugin.Input, error) {
		in.Parts = []model.Part{model.TextPart(in.SessionID)}
		return in, nil
	})))
	out, err := r.Pipeline(t.Context(), "run.input", json.RawMessage(`{"session_id":"s1"}`))
	expect.NoError(t, err)
	var got plugin.Input
	expect.NoError(t, json.Unmarshal(out, &got))
	expect.Equal(t, got.Parts, []model.Part{model.TextPart("s1")})
}

func TestAContextThatOutlivesItsViewRunsTheCurrentHandlers(t *testing.T) {
	r := ready(t, hooked("p", appends("old")))
	view := r.Acquire()
	ctx := view.Bind(t.Context())
	expect.NoError(t, r.Register(t.Context(), hooked("p", appends("new"))))
	view.Release()
	got, err := text.Run(ctx, r.Registry, "")
	expect.NoError(t, err)
	expect.Equal(t, got, "new")
}

func TestBackgroundWorkWaitsForGuardsThatAreStarting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := plugin.NewGuard[int]("guard")
		slow := hooked("slow", guard.Handle(func(context.Context, int) error { return errBoom }))
		slow.Start = startAfter(time.Minute)
		var background context.Context
		r := starting(t, pluginhost.Agent{}, slow, plugin.Plugin{Name: "quick", Start: func(ctx context.Context, _ *plugin.Host) error {
			background = ctx
			return nil
		}})
		synctest.Wait()
		is(t, guard.Run(background, r.Registry, 0), errBoom)
	})
}

func TestGuardIsNotSkippedWhileItsPluginStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := plugin.NewGuard[int]("guard")
		slow := hooked("slow", guard.Handle(func(context.Context, int) error { return errBoom }))
		slow.Start = startAfter(time.Minute)
		made := make(chan registry, 1)
		r := starting(t, pluginhost.Agent{}, slow, plugin.Plugin{Name: "eager", Start: func(ctx context.Context, _ *plugin.Host) error {
			_, err := text.Run(ctx, (<-made).Registry, "") // must not wait for itself
			return err
		}})
		made <- r
		is(t, guard.Run(t.Context(), r.Registry, 0), errBoom)
		expect.Equal(t, status(t, r, "eager").State, plugin.StateReady)
	})
}
