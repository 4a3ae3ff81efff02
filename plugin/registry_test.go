package plugin_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

func startAfter(d time.Duration) func(context.Context, *plugin.Host) error {
	return func(ctx context.Context, _ *plugin.Host) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func TestPluginsStartInTheBackgroundAndFailAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		fails, stops := counted("fails", "lost")
		fails.Start = func(context.Context, *plugin.Host) error { return errBoom }
		r := starting(t, pluginhost.Agent{},
			plugin.Plugin{Name: "slow", Start: startAfter(time.Minute)},
			fails,
			plugin.Plugin{Name: "panics", Start: func(context.Context, *plugin.Host) error { panic("oops") }},
			plugin.Plugin{Name: "quick", Start: startAfter(time.Second)},
		)
		expect.Equal(t, status(t, r, "slow").State, plugin.StateStarting)
		hurried, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		is(t, r.Ready(hurried), context.DeadlineExceeded)

		expect.NoError(t, r.Ready(t.Context()))
		expect.Equal(t, r.Snapshots(), []plugin.Snapshot{
			{Name: "slow", State: plugin.StateReady, RegisteredAt: began, UpdatedAt: began.Add(time.Minute)},
			{Name: "fails", State: plugin.StateError, LastError: `plugin "fails": start: boom`, RegisteredAt: began, UpdatedAt: began},
			{Name: "panics", State: plugin.StateError, LastError: `plugin "panics": start: panic: oops`, RegisteredAt: began, UpdatedAt: began},
			{Name: "quick", State: plugin.StateReady, RegisteredAt: began, UpdatedAt: began.Add(time.Second)},
		})
		view := r.Acquire()
		expect.Equal(t, view.Names(), []string{"slow", "quick"})
		expect.Equal(t, len(view.Tools("")), 0)
		view.Release()
		expect.NoError(t, r.Close(t.Context()))
		expect.Equal(t, stops.Load(), 0)
	})
}

func TestLookups(t *testing.T) {
	r := ready(t, plugin.Plugin{
		Name: "shop", Description: "Sells.", Tools: tools("buy"), Actions: []plugin.Action{greet},
		Hooks: []plugin.Hook{appends("a"), appends("b")},
	})
	expect.Equal(t, []bool{r.Has("shop"), r.Has("bank")}, []bool{true, false})
	p, err := r.Get("shop")
	expect.NoError(t, err)
	expect.Equal(t, p.Description, "Sells.")
	p.Tools[0].Name = "changed"
	info := r.List()[0]
	expect.Equal(t, fmt.Sprintln(info.Name, info.State, info.Tools, info.Actions[0].Name, info.Points), "shop ready [buy] greet [text]\n")
	_, err = json.Marshal(info)
	expect.NoError(t, err)

	_, err = r.Get("bank")
	is(t, err, plugin.ErrUnknownPlugin)
	_, err = r.Status("bank")
	is(t, err, plugin.ErrUnknownPlugin)
	_, err = r.Availability(t.Context(), "bank")
	is(t, err, plugin.ErrUnknownPlugin)
	is(t, r.Unregister(t.Context(), "bank"), plugin.ErrUnknownPlugin)
}

func TestAvailability(t *testing.T) {
	offline := plugin.Availability{Reasons: []string{"no token"}}
	r := ready(t,
		plugin.Plugin{Name: "plain"},
		plugin.Plugin{Name: "offline", Availability: func(context.Context) plugin.Availability { return offline }},
		plugin.Plugin{Name: "panics", Availability: func(context.Context) plugin.Availability { panic("oops") }},
		plugin.Plugin{Name: "fails", Start: func(context.Context, *plugin.Host) error { return errBoom }},
	)
	for name, want := range map[string]plugin.Availability{
		"plain":   {Available: true},
		"offline": offline,
		"panics":  {Reasons: []string{`plugin "panics": availability: panic: oops`}},
		"fails":   {Reasons: []string{`plugin "fails": start: boom`}},
	} {
		got, err := r.Availability(t.Context(), name)
		expect.NoError(t, err)
		expect.Equal(t, got, want)
	}
}

func TestBadPluginsAreRefusedBeforeTheyStart(t *testing.T) {
	slot := state.NewSlot("cart", state.Append[string]())
	first := plugin.Plugin{Name: "first", Tools: tools("buy"), Slots: []state.Declaration{slot}, Hooks: []plugin.Hook{appends("a"), measures}}
	config := pluginhost.Agent{CheckTools: func(_ string, all []tool.Tool) error {
		if strings.Contains(toolNames(all), "shell") {
			return errors.New("the agent has shell")
		}
		return nil
	}}
	actions := func(all ...plugin.Action) plugin.Plugin { return plugin.Plugin{Name: "p", Actions: all} }
	hook := func(h plugin.Hook) plugin.Plugin { return plugin.Plugin{Name: "p", Hooks: []plugin.Hook{h}} }
	pass := func(context.Context, int) error { return nil }
	for want, bad := range map[string]plugin.Plugin{
		`plugin "": a name`:                    {},
		`plugin "a/b": a name`:                 {Name: "a/b"},
		`already offered by plugin "first"`:    {Name: "p", Tools: tools("buy")},
		`"plugin_call" is reserved`:            {Name: "p", Tools: tools("plugin_call")},
		`tool "a b"`:                           {Name: "p", Tools: tools("a b")},
		"the agent has shell":                  {Name: "p", Tools: tools("shell")},
		`already declared by plugin "first"`:   {Name: "p", Slots: []state.Declaration{slot}},
		"a slot is nil":                        {Name: "p", Slots: []state.Declaration{nil}},
		"two actions":                          actions(greet, greet),
		"no function":                          actions(plugin.Action{Name: "a"}),
		"invalid schema":                       actions(plugin.Action{Name: "a", Run: greet.Run, Schema: []byte(`{"pattern":"("}`)}),
		"must be a struct":                     actions(plugin.NewAction("a", "", func(context.Context, int) (int, error) { return 0, nil })),
		"a hook needs":                         hook(text.Handle(nil)),
		`already resolved by plugin "first"`:   hook(measures),
		"pipeline of string, not the guard of": hook(plugin.NewGuard[int]("text").Handle(pass)),
		"guard of *tool.Call, not the guard":   hook(plugin.NewGuard[int]("tool.call").Handle(pass)),
	} {
		t.Run(want, func(t *testing.T) {
			bad.Start = func(context.Context, *plugin.Host) error { t.Error("it started"); return nil }
			_, err := attach(config, first, bad)
			says(t, err, want)
			r := starting(t, config, first)
			says(t, r.Register(t.Context(), bad), want)
			expect.Equal(t, len(r.List()), 1)
		})
	}
	_, err := attach(config, first, first)
	says(t, err, "two plugins")
}

func TestRemovedPluginStopsOnceAfterItsLastView(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, stops := counted("p", "old")
		var life context.Context
		p.Start = func(ctx context.Context, _ *plugin.Host) error { life = ctx; return nil }
		r := ready(t, p)
		first, again := r.Acquire(), r.Acquire()
		expect.Equal(t, first == again, true)
		expect.NoError(t, r.Register(t.Context(), plugin.Plugin{Name: "q", Tools: tools("new")}))
		second := r.Acquire()
		expect.NoError(t, r.Unregister(t.Context(), "p"))
		expect.Equal(t, []string{toolNames(first.Tools("")), toolNames(second.Tools("")), currentTools(r)}, []string{"old", "old new", "new"})

		for _, view := range []pluginhost.View{first, second, again} {
			synctest.Wait()
			expect.Equal(t, stops.Load(), 0)
			expect.NoError(t, life.Err())
			view.Release()
		}
		synctest.Wait()
		expect.Equal(t, stops.Load(), 1)
		is(t, life.Err(), context.Canceled)
		expect.NoError(t, r.Close(t.Context()))
		expect.Equal(t, stops.Load(), 1)
	})
}

func TestReplacementStartsBeforeTheOldOneGoes(t *testing.T) {
	old, oldStops := counted("p", "v1")
	var changes []string
	r := starting(t, pluginhost.Agent{OnChange: func(name string) { changes = append(changes, name) }}, old, plugin.Plugin{Name: "q", Tools: tools("last")})
	expect.NoError(t, r.Ready(t.Context()))

	next, nextStops := counted("p", "v2")
	next.Start = func(context.Context, *plugin.Host) error { return errBoom }
	is(t, r.Register(t.Context(), next), errBoom)
	expect.Equal(t, status(t, r, "p").State, plugin.StateReady)
	expect.Equal(t, len(changes), 0)

	next.Start = func(context.Context, *plugin.Host) error {
		expect.Equal(t, currentTools(r), "v1 last")
		expect.Equal(t, oldStops.Load(), 0)
		return nil
	}
	expect.NoError(t, r.Register(t.Context(), next))
	expect.Equal(t, currentTools(r), "v2 last")
	expect.Equal(t, oldStops.Load(), 1)

	expect.NoError(t, r.Unregister(t.Context(), "p"))
	expect.Equal(t, nextStops.Load(), 1)
	expect.Equal(t, changes, []string{"p", "p"})
}

func TestFailedPluginIsListedAndCanBeRegisteredAgain(t *testing.T) {
	r := ready(t)
	p := plugin.Plugin{Name: "p", Tools: tools("t"), Start: func(context.Context, *plugin.Host) error { return errBoom }}
	is(t, r.Register(t.Context(), p), errBoom)
	expect.Equal(t, status(t, r, "p").State, plugin.StateError)
	p.Start = nil
	expect.NoError(t, r.Register(t.Context(), p))
	expect.Equal(t, status(t, r, "p").LastError, "")
	expect.Equal(t, currentTools(r), "t")
}

func TestStartThatIsOvertakenIsCancelledAndStopped(t *testing.T) {
	for name, overtake := range map[string]func(registry, context.CancelFunc) error{
		"unregister": func(r registry, _ context.CancelFunc) error { return r.Unregister(context.Background(), "p") },
		"replace": func(r registry, _ context.CancelFunc) error {
			return r.Register(context.Background(), plugin.Plugin{Name: "p"})
		},
		"close":   func(r registry, _ context.CancelFunc) error { return r.Close(context.Background()) },
		"context": func(_ registry, cancel context.CancelFunc) error { cancel(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := ready(t)
				p, stops := counted("p", "late")
				p.Start = func(ctx context.Context, _ *plugin.Host) error { <-ctx.Done(); return nil }
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				result := make(chan error, 1)
				go func() { result <- r.Register(ctx, p) }()
				synctest.Wait()
				expect.NoError(t, overtake(r, cancel))
				expect.Equal(t, <-result != nil, true)
				synctest.Wait()
				expect.Equal(t, stops.Load(), 1)
				expect.Equal(t, currentTools(r), "")
			})
		})
	}
}

func TestStartsContextOutlivesRegister(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var life context.Context
		ctx, cancel := context.WithCancel(t.Context())
		expect.NoError(t, ready(t).Register(ctx, plugin.Plugin{Name: "p", Start: func(ctx context.Context, _ *plugin.Host) error { life = ctx; return nil }}))
		cancel()
		synctest.Wait()
		expect.NoError(t, life.Err())
	})
}

func TestCloseWaitsForViewsUntilItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, stops := counted("p")
		r := ready(t, p, plugin.Plugin{Name: "q", Stop: func(context.Context) error { panic("oops") }})
		time.AfterFunc(time.Minute, r.Acquire().Release)
		began := time.Now()
		says(t, r.Close(t.Context()), `plugin "q": stop: panic: oops`)
		expect.Equal(t, time.Since(began), time.Minute)
		expect.Equal(t, stops.Load(), 1)
		is(t, r.Register(t.Context(), p), errClosed)
		is(t, r.Guard(t.Context(), "any", nil), errClosed)

		p, stops = counted("p")
		r = ready(t, p, plugin.Plugin{Name: "q", Stop: func(ctx context.Context) error { <-ctx.Done(); return nil }})
		held := r.Acquire()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began = time.Now()
		is(t, r.Close(ctx), context.DeadlineExceeded)
		expect.Equal(t, time.Since(began), time.Second)
		expect.Equal(t, stops.Load(), 1)
		held.Release()
		expect.NoError(t, r.Close(t.Context()))
		expect.Equal(t, stops.Load(), 1)
	})
}

func TestViewGathersWhatPluginsOffer(t *testing.T) {
	system := func(text string) func(context.Context, window.Scope) (string, error) {
		return func(_ context.Context, scope window.Scope) (string, error) {
			if scope.Step > 0 {
				panic("oops")
			}
			return text, nil
		}
	}
	r := ready(t,
		plugin.Plugin{Name: "a", System: system("One.\n"), Slots: []state.Declaration{state.NewSlot("n", state.Sum[int]())}},
		plugin.Plugin{Name: "b", System: system(""), Source: func(_ context.Context, scope window.Scope) ([]window.Contribution, error) {
			return []window.Contribution{{Key: scope.SessionID[:2]}}, nil
		}},
		plugin.Plugin{Name: "c", System: system("Two.")},
	)
	view := acquire(t, r)
	expect.Equal(t, view.Slots()[0].Name(), "n")
	got, err := view.System(t.Context(), window.Scope{})
	expect.NoError(t, err)
	expect.Equal(t, got, "One.\n\nTwo.")
	_, err = view.System(t.Context(), window.Scope{Step: 1})
	says(t, err, `plugin "a": system text: panic`)
	expect.Equal(t, status(t, r, "a").LastError, err.Error())

	contributions, err := view.Sources()[0](t.Context(), window.Scope{SessionID: "s1"})
	expect.NoError(t, err)
	expect.Equal(t, contributions, []window.Contribution{{Key: "s1"}})
	_, err = view.Sources()[0](t.Context(), window.Scope{})
	says(t, err, `plugin "b": source: panic`)
}

// Each plugin function here calls the registry, which would deadlock under its lock.
func TestConcurrentChangesNeverStopAPluginInUse(t *testing.T) {
	var starts, stops atomic.Int32
	r := ready(t)
	probe := plugin.NewEffect[int]("probe")
	fresh := func(name string) plugin.Plugin {
		var stopped atomic.Bool
		return plugin.Plugin{
			Name: name,
			Start: func(_ context.Context, host *plugin.Host) error {
				starts.Add(1)
				_ = host.SetTools(tools(name))
				return nil
			},
			Stop: func(context.Context) error {
				r.Has(name)
				stops.Add(1)
				expect.Equal(t, stopped.Swap(true), false)
				return nil
			},
			Hooks: []plugin.Hook{probe.Handle(func(context.Context, int) error {
				r.Has(name)
				expect.Equal(t, stopped.Load(), false)
				return nil
			})},
		}
	}
	var workers sync.WaitGroup
	for worker := range 8 {
		workers.Go(func() {
			for i := range 200 {
				name := fmt.Sprint("p", (worker+i)%3)
				view := r.Acquire()
				if i%4 == 0 {
					_ = r.Unregister(t.Context(), name)
				} else {
					_ = r.Register(t.Context(), fresh(name))
				}
				expect.Equal(t, probe.Run(view.Bind(t.Context()), r.Registry, 0), nil)
				view.Release()
			}
		})
	}
	workers.Wait()
	expect.NoError(t, r.Close(t.Context()))
	expect.Equal(t, []int32{starts.Load(), stops.Load()}, []int32{1200, 1200})
}
