package heddle_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/provider/anthropic"
	"github.com/heddle/heddle/provider/gemini"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/subagent"
	"github.com/heddle/heddle/window"
)

type resolver = func(context.Context, map[string]string) (heddle.Profile, error)

func byTenant(profile func(tenant string) heddle.Profile) resolver {
	return func(_ context.Context, meta map[string]string) (heddle.Profile, error) {
		return profile(meta["tenant"]), nil
	}
}

func resolving(profile heddle.Profile) resolver {
	return byTenant(func(string) heddle.Profile { return profile })
}

// as returns a harness for a new session of the tenant.
func (h *harness) as(tenant string) *harness {
	h.t.Helper()
	other := *h
	other.session = expect.Value(h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{Meta: map[string]string{"tenant": tenant}}))(h.t)
	return &other
}

func answering(name, text string) tool.Tool {
	return simple(name, func(context.Context, *tool.Call) (string, error) { return text, nil })
}

// callsEachTime is a model that calls a tool after each prompt, and then repeats the result.
func callsEachTime(name string, arguments any) *heddletest.Model {
	return heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if result := req.Messages[len(req.Messages)-1].Parts[0].Result; result != nil {
			return say(result.Content[0].Text)(ctx, req)
		}
		return reply(call(name, arguments))(ctx, req)
	})
}

func lastRequest(m *heddletest.Model) *model.Request { return m.Requests()[len(m.Requests())-1] }

func toolsIn(req *model.Request) (names []string) {
	for _, t := range req.Tools {
		if !strings.HasPrefix(t.Name, "context_") {
			names = append(names, t.Name)
		}
	}
	return names
}

func TestAProfileLiesOverTheAgentForItsTenantAlone(t *testing.T) {
	env := simple("env", func(_ context.Context, c *tool.Call) (string, error) {
		return c.Env["SHARED"] + " " + c.Env["OWN"], nil
	})
	agents, acmes := callsEachTime("env", nil), callsEachTime("env", nil)
	var seen []string
	h := start(t, heddle.Options{
		Model: agents, Instruction: "the agent's", Env: map[string]string{"SHARED": "shared", "OWN": "operator"},
		Tools:   []tool.Tool{env, answering("admin_reset", ""), answering("admin_wipe", "")},
		Plugins: []plugin.Plugin{{Name: "extra", Tools: []tool.Tool{answering("extra", "")}}},
		ModelMiddleware: []model.Middleware{func(next model.StreamFunc) model.StreamFunc {
			return func(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
				seen = append(seen, req.SessionID+" "+req.Meta["tenant"])
				return next(ctx, req)
			}
		}},
		Resolve: byTenant(func(tenant string) heddle.Profile {
			if tenant != "acme" {
				return heddle.Profile{}
			}
			return heddle.Profile{
				Model: acmes, Instruction: "acme's", Env: map[string]string{"OWN": "acme"},
				Tools: []tool.Tool{answering("crm", "")}, WithoutTools: []string{"admin_*"}, WithoutPlugins: []string{"extra"},
			}
		}),
	})
	acme := h.as("acme")
	expect.Equal(t, acme.complete("hi").Text, "shared acme")
	expect.Equal(t, lastRequest(acmes).System, "acme's")
	expect.Equal(t, toolsIn(lastRequest(acmes)), []string{"crm", "env"})
	expect.Equal(t, lastRequest(acmes).Env, map[string]string{"OWN": "acme"})
	expect.Equal(t, seen, slices.Repeat([]string{acme.session.ID() + " acme"}, 2))

	expect.Equal(t, h.complete("hi").Text, "shared operator")
	expect.Equal(t, lastRequest(agents).System, "the agent's")
	expect.Equal(t, toolsIn(lastRequest(agents)), []string{"admin_reset", "admin_wipe", "env", "extra"})
}

func TestARevokedToolIsGoneWhenARunResumes(t *testing.T) {
	for name, revoked := range map[string]heddle.Profile{"dropped": {}, "withheld": {WithoutTools: []string{"refund"}}} {
		t.Run(name, func(t *testing.T) {
			refund := answering("refund", "refunded")
			refund.Policy = tool.Always(tool.Confirm)
			var current atomic.Pointer[heddle.Profile]
			current.Store(&heddle.Profile{Tools: []tool.Tool{refund}})
			m := callsEachTime("refund", nil)
			opts := heddle.Options{Model: m, Resolve: byTenant(func(string) heddle.Profile { return *current.Load() })}
			if revoked.WithoutTools != nil {
				opts.AppVersion, opts.Tools = "1", []tool.Tool{refund} // the call is not left to another process
			}
			h := start(t, opts)
			approve := tool.Answer{Decision: tool.Approve}
			expect.Equal(t, h.answer(h.ask("one").Pending[0], approve).Text, "refunded")
			waiting := h.ask("two")
			current.Store(&revoked)
			expect.Contains(t, h.answer(waiting.Pending[0], approve).Text, `Unknown tool "refund"`)
			expect.Equal(t, toolsIn(lastRequest(m)), nil)
		})
	}
}

func TestAResolvedModelNeverGetsTheOperatorsKey(t *testing.T) {
	server := apitest.NewFunc(func(*apitest.Request) apitest.Reply { return apitest.Text("done") })
	defer server.Close()
	t.Setenv("KEY", "process-key")
	for _, m := range []model.Model{
		openai.New(openai.Options{Model: "m", BaseURL: server.URL, APIKeyEnv: "KEY"}),
		anthropic.New(anthropic.Options{Model: "m", BaseURL: server.URL, APIKeyEnv: "KEY"}),
		gemini.New(gemini.Options{Model: "m", BaseURL: server.URL, APIKeyEnv: "KEY"}),
	} {
		profiles := map[string]heddle.Profile{
			"paid": {Model: m, Env: map[string]string{"KEY": "paid-key"}}, "keyless": {Model: m},
			"hosted": {Env: map[string]string{"KEY": "hosted-key"}},
		}
		h := start(t, heddle.Options{
			Model: m, Env: map[string]string{"KEY": "agent-key"}, Resolve: byTenant(func(tenant string) heddle.Profile { return profiles[tenant] }),
		})
		for tenant, want := range map[string]string{"paid": "paid-key", "keyless": "", "hosted": "agent-key"} {
			h.as(tenant).complete("hi")
			header := server.Requests()[len(server.Requests())-1].Header
			key := strings.TrimPrefix(header.Get("Authorization"), "Bearer ") + header.Get("X-Api-Key") + header.Get("X-Goog-Api-Key")
			expect.Equal(t, key, want, m.Name(), tenant)
		}
	}
}

func TestAResolvedModelWritesItsTenantsSummaries(t *testing.T) {
	operators, own := heddletest.NewModel(), heddletest.Always(say("short"))
	h := start(t, heddle.Options{
		Budget: window.Budget{InputTokens: 4000, SummaryModel: operators}, Resolve: resolving(heddle.Profile{Model: own}),
	})
	for range 6 {
		h.complete(strings.Repeat("many words ", 400))
	}
	if len(own.Requests()) == 6 || len(operators.Requests()) > 0 {
		t.Fatalf("the tenant's model got %d requests, and the operator's %d", len(own.Requests()), len(operators.Requests()))
	}
	for _, req := range own.Requests() {
		expect.Equal(t, req.EnvOnly, true)
	}
}

func TestAProfileSetsTheLimitsOfItsRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := simple("slow", func(ctx context.Context, _ *tool.Call) (string, error) {
			select {
			case <-time.After(time.Minute):
			case <-ctx.Done():
			}
			return "done", ctx.Err()
		})
		limits := map[string]heddle.Limits{
			"longer": {RunTimeout: time.Hour}, "shorter": {RunTimeout: time.Second}, "one step": {RunTimeout: time.Hour, Steps: 1}, "wrong": {Workers: 1},
		}
		h := start(t, heddle.Options{
			Model: callsEachTime("slow", nil), Tools: []tool.Tool{slow}, Limits: heddle.Limits{RunTimeout: 30 * time.Second},
			Resolve: byTenant(func(tenant string) heddle.Profile { return heddle.Profile{Limits: limits[tenant]} }),
		})
		h.as("longer").complete("go")
		for tenant, want := range map[string]string{"": "of 30s", "shorter": "of 1s", "one step": "limit of 1 steps", "wrong": "only the limits of a run"} {
			expect.Contains(t, h.as(tenant).ask("go").Error.Message, want)
		}
	})
}

func TestARunWithoutItsProfileStoresNoPromptAndAsksNoModel(t *testing.T) {
	broken := plugin.Plugin{Name: "guard", Start: func(context.Context, *plugin.Host) error { return errors.New("no licence") }}
	for want, resolve := range map[string]resolver{
		"no such tenant": func(context.Context, map[string]string) (heddle.Profile, error) {
			return heddle.Profile{}, errors.New("no such tenant")
		},
		"panic":                   byTenant(func(string) heddle.Profile { panic("oops") }),
		"no licence":              resolving(heddle.Profile{Plugins: []plugin.Plugin{broken}, PoolKey: "1"}),
		`two tools are named "a"`: resolving(heddle.Profile{Tools: []tool.Tool{answering("a", ""), answering("a", "")}}),
		"can handle": resolving(heddle.Profile{Plugins: []plugin.Plugin{{Name: "told", Hooks: []plugin.Hook{
			plugin.NoticeRunEnded.Handle(func(context.Context, plugin.Notice) error { return nil }),
		}}}}),
		"can only end a name": resolving(heddle.Profile{WithoutTools: []string{"*_delete"}}),
	} {
		m := heddletest.NewModel()
		h := start(t, heddle.Options{Model: m, Resolve: resolve})
		result := h.ask("unchecked")
		ended(t, result, heddle.StopFailed, heddle.CodeHook)
		expect.Contains(t, result.Error.Message, "Resolve: ", want)
		expect.Equal(t, len(m.Requests())+len(h.messages()), 0)
	}
}

func TestAResolverCanAskForLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := 0
		h := start(t, heddle.Options{Resolve: func(context.Context, map[string]string) (heddle.Profile, error) {
			if asked++; asked < 3 {
				return heddle.Profile{}, heddle.TryLater(errors.New("the directory is down"), time.Second)
			}
			return heddle.Profile{Model: heddletest.Always(say("done"))}, nil
		}})
		h.complete("hi")
		expect.Equal(t, len(h.messages()), 2)
	})
}

// lifecycles makes plugins, and counts their starts and stops.
type lifecycles struct{ starts, stops atomic.Int32 }

func (c *lifecycles) plugin() plugin.Plugin {
	return plugin.Plugin{
		Name:  "lifecycles",
		Start: func(context.Context, *plugin.Host) error { c.starts.Add(1); return nil },
		Stop:  func(context.Context) error { c.stops.Add(1); return nil },
	}
}

func (c *lifecycles) want(t *testing.T, starts, stops int32) {
	t.Helper()
	synctest.Wait()
	expect.Equal(t, [2]int32{c.starts.Load(), c.stops.Load()}, [2]int32{starts, stops}, "starts and stops")
}

func TestPluginsArePooledByTenantAndStopWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var plugins lifecycles
		key, token, hold := "1", "a", newGate()
		h := start(t, heddle.Options{
			Model: callsEachTime("hold", nil), Tools: []tool.Tool{hold.tool("hold")},
			Resolve: byTenant(func(string) heddle.Profile {
				return heddle.Profile{Plugins: []plugin.Plugin{plugins.plugin()}, Env: map[string]string{"TOKEN": token}, PoolKey: key, PoolIdle: time.Minute}
			}),
		})
		var runs []*heddle.Run
		for _, tenant := range []string{"acme", "acme", "acme", "globex"} {
			runs = append(runs, h.as(tenant).send(heddle.Text("go")))
		}
		time.Sleep(90 * time.Second) // in use, so not idle
		plugins.want(t, 2, 0)
		hold.open()
		for _, run := range runs {
			h.wait(run)
		}
		time.Sleep(40 * time.Second)
		acme := h.as("acme")
		acme.complete("again")
		time.Sleep(40 * time.Second)
		plugins.want(t, 2, 1)

		token = "b"
		acme.complete("with another token")
		plugins.want(t, 3, 1)
		key = ""
		acme.complete("unpooled")
		plugins.want(t, 4, 2)
		expect.NoError(t, h.agent.Close(h.ctx))
		plugins.want(t, 4, 4)
	})
}

func TestAProfilesPluginsJoinTheAgentsAndKeepTheirDataApart(t *testing.T) {
	t.Setenv("TOKEN", "the operator's")
	marking := func(name, mark string) plugin.Plugin {
		return plugin.Plugin{Name: name, Hooks: []plugin.Hook{plugin.ToolResult.Handle(func(_ context.Context, o plugin.Outcome) (plugin.Outcome, error) {
			o.Result = tool.Text(o.Result.Content[0].Text + " " + mark)
			return o, nil
		})}}
	}
	visits := state.NewSlot("visits", state.Sum[int]()).WithScope(state.Session)
	counter := func() plugin.Plugin {
		var host *plugin.Host
		count := simple("count", func(ctx context.Context, c *tool.Call) (string, error) {
			data := plugin.NewData[int](host, "calls")
			calls, _, _ := data.Get(ctx, "n")
			token, _ := host.LookupEnv("TOKEN")
			visits.Write(c, 1)
			return fmt.Sprintf("%d %d %q", calls, visits.Get(c.State), token), data.Put(ctx, "n", calls+1)
		})
		return plugin.Plugin{
			Name: "counter", Tools: []tool.Tool{count}, Slots: []state.Declaration{visits},
			Start: func(_ context.Context, h *plugin.Host) error { host = h; return nil },
		}
	}
	h := start(t, heddle.Options{
		Model: callsEachTime("count", nil), Plugins: []plugin.Plugin{marking("first", "agent"), marking("second", "replaced")},
		Resolve: byTenant(func(tenant string) heddle.Profile {
			return heddle.Profile{Plugins: []plugin.Plugin{counter(), marking("second", tenant)}}
		}),
	})
	acme := h.as("acme")
	expect.Equal(t, acme.complete("go").Text, `0 0 "" agent acme`)
	expect.Equal(t, acme.complete("go").Text, `1 1 "" agent acme`)
	expect.Equal(t, h.as("acme").complete("go").Text, `2 0 "" agent acme`)
	expect.Equal(t, h.as("globex").complete("go").Text, `0 0 "" agent globex`)
}

func TestOneTenantsOutageTakesNoTurnFromAnothers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		providers := map[string]*flaky{"unpaid": newOutage(), "paid": newOutage()}
		h := start(t, heddle.Options{Limits: outlasting, Resolve: byTenant(func(tenant string) heddle.Profile {
			return heddle.Profile{Model: providers[tenant].model(say("done"))}
		})})
		for range 50 {
			h.as("unpaid").send(heddle.Text("hi"))
		}
		run := h.as("paid").send(heddle.Text("hi"))
		synctest.Wait()
		outages := expect.Value(h.opts.Store.Items(h.ctx, journal.ItemQuery{Agent: "default", Space: "heddle/probes"}))(t)
		expect.Equal(t, len(outages), 2)

		providers["paid"].down.Store(false)
		time.Sleep(5 * time.Second)
		ended(t, h.result(run), heddle.StopCompleted, "")
	})
}

func TestSubagentsAndJobsKeepTheTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := journal.NewMemory()
		child := start(t, heddle.Options{ID: "child", Store: store, Resolve: byTenant(func(tenant string) heddle.Profile {
			return heddle.Profile{Model: callsEachTime("crm", nil), Tools: []tool.Tool{answering("crm", tenant+"'s records")}}
		})})
		guard := plugin.Plugin{Name: "guard", Hooks: []plugin.Hook{plugin.ToolCall.Handle(func(_ context.Context, c *tool.Call) error {
			if c.Name == "crm" {
				return errors.New("not for " + c.Env["NAME"])
			}
			return nil
		})}}
		profiles := map[string]heddle.Profile{
			"revoked": {WithoutTools: []string{"crm"}},
			"guarded": {Plugins: []plugin.Plugin{guard}, Env: map[string]string{"NAME": "Guarded Ltd"}},
		}
		h := start(t, heddle.Options{
			Store: store, Model: callsEachTime("helper", map[string]string{"task": "look"}),
			Plugins: []plugin.Plugin{subagent.New(subagent.Child{Name: "helper", Agent: child.agent})},
			Resolve: byTenant(func(tenant string) heddle.Profile { return profiles[tenant] }),
		})
		expect.Contains(t, h.as("revoked").complete("go").Text, `was not given the tool "crm"`)
		expect.Contains(t, h.as("guarded").complete("go").Text, "not for Guarded Ltd")

		acme := h.as("acme")
		expect.Value(h.agent.Schedule().Add(h.ctx, schedule.Spec{SessionID: acme.session.ID(), Text: "go", Delay: schedule.Duration(time.Minute)}))(t)
		time.Sleep(2 * time.Minute)
		expect.Equal(t, acme.results()[0].Content[0].Text, "acme's records")
	})
}
