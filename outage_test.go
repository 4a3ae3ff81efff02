package heddle_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// flaky is a provider that can be down. It counts the requests that it gets meanwhile.
type flaky struct {
	down    atomic.Bool
	mu      sync.Mutex
	refused []time.Time
}

func (f *flaky) model(turn heddletest.Turn) *heddletest.Model {
	return heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if !f.down.Load() {
			return turn(ctx, req)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.refused = append(f.refused, time.Now())
		return nil, &model.Error{Failure: model.FailureUnavailable, Status: 503, Message: "down"}
	})
}

func (f *flaky) takeRefused() (times []time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	times, f.refused = f.refused, nil
	return times
}

func newOutage() *flaky {
	f := &flaky{}
	f.down.Store(true)
	return f
}

var outlasting = heddle.Limits{OutageWait: 5 * time.Minute}

func (h *harness) result(run *heddle.Run) heddle.Result { return expect.Value(run.Result(h.ctx))(h.t) }

func TestARunAndThePromptsBehindItOutlastAnOutageAndARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider, asked := newOutage(), 0
		m := provider.model(say("done"))
		h := start(t, heddle.Options{Model: m, Limits: outlasting, Sources: []window.Source{
			func(context.Context, window.Scope) ([]window.Contribution, error) {
				asked++
				return []window.Contribution{{Key: "count", Text: fmt.Sprint("asked ", asked), Trusted: true}}, nil
			},
		}})
		first, second := h.send(heddle.Text("one")), h.send(heddle.Prompt{Text: "two", FollowUp: true})
		time.Sleep(time.Minute)
		synctest.Wait()
		parked := h.result(first)
		expect.Equal(t, parked.Phase, heddle.PhaseActive)
		expect.Equal(t, parked.Parked.Code, "model_unavailable")
		expect.Equal(t, expect.Value(h.session.Info(h.ctx))(t).ParkedUntil, parked.Parked.Until)
		expect.NoError(t, expect.Value(h.opts.Store.Acquire(h.ctx, sessionS))(t).Release()) // nobody holds it
		if n := len(provider.takeRefused()); n < 4 || n > 20 {
			t.Fatalf("%d attempts in a minute are no backoff", n)
		}

		h = h.restart()
		expect.NoError(t, h.agent.Recover(h.ctx))
		provider.down.Store(false)
		for _, run := range []*heddle.Run{first, second} {
			result := h.wait(expect.Value(h.session.Run(h.ctx, run.ID()))(t))
			ended(t, result, heddle.StopCompleted, "")
			expect.Equal(t, result.Steps, 1)
		}
		answered := m.Requests()[len(m.Requests())-2]
		expect.Contains(t, answered.Snapshot, "asked 1")
		expect.Equal(t, answered.SnapshotTrusted, true)
		expect.Equal(t, asked, 2)
		expect.Equal(t, h.events(heddle.EventRunParked)[1].Delay.Attempt, 2)
	})
}

func TestParkedSessionsShareOneProbeAcrossProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newOutage()
		opts := heddle.Options{Model: provider.model(say("done")), Limits: outlasting, Store: journal.NewMemory()}
		nodes := []*harness{start(t, opts), start(t, opts)}
		var runs []*heddle.Run
		for i := range 1000 {
			h := nodes[i%2]
			h.session = expect.Value(h.agent.Sessions().Open(h.ctx, fmt.Sprint(i)))(t)
			runs = append(runs, h.send(heddle.Text("go")))
		}
		synctest.Wait()
		expect.Equal(t, len(provider.takeRefused()), 1000)

		time.Sleep(2 * time.Minute)
		probes := provider.takeRefused()
		expect.Equal(t, len(probes) > 10, true, "whether it keeps probing")
		for i := 1; i < len(probes); i++ {
			if gap := probes[i].Sub(probes[i-1]); gap < time.Second {
				t.Fatalf("two probes came %s apart", gap)
			}
		}
		provider.down.Store(false)
		time.Sleep(time.Minute)
		for _, run := range runs {
			ended(t, nodes[0].result(run), heddle.StopCompleted, "")
		}
	})
}

func TestAnOutageThatOutlastsTheWaitFailsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider, began := newOutage(), time.Now()
		h := start(t, heddle.Options{Model: provider.model(say("done")), Limits: heddle.Limits{OutageWait: time.Minute}})
		var runs []*heddle.Run
		for i := range 100 {
			h.session = expect.Value(h.agent.Sessions().Open(h.ctx, fmt.Sprint(i)))(t)
			runs = append(runs, h.send(heddle.Text("go")))
		}
		ended(t, h.wait(runs[0]), heddle.StopFailed, "model_unavailable")
		expect.Equal(t, time.Since(began) >= time.Minute, true, "whether it waited")
		for _, run := range runs {
			ended(t, h.wait(run), heddle.StopFailed, "model_unavailable")
		}
		expect.Equal(t, len(provider.takeRefused()) < 140, true, "whether they gave up without a request each")
	})
}

func TestOnlyFailuresThatPassParkARun(t *testing.T) {
	for failure, code := range map[model.Failure]heddle.Code{model.FailureAuth: "model_auth", model.FailureQuota: "model_quota"} {
		h := start(t, heddle.Options{Model: heddletest.Always(heddletest.Fail(&model.Error{Failure: failure})), Limits: outlasting})
		ended(t, h.ask("go"), heddle.StopFailed, code)
	}
	h := start(t, heddle.Options{Model: newOutage().model(nil)})
	ended(t, h.ask("without a wait"), heddle.StopFailed, "model_unavailable")
}

func TestAParkedRunObeysRetryAfterAndCanBeStoppedOrHurried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limited := heddletest.Fail(&model.Error{Failure: model.FailureRateLimit, RetryAfter: 2 * time.Minute})
		m := heddletest.NewModel(limited, limited, say("done"))
		h := start(t, heddle.Options{Model: m, Limits: outlasting})
		run := h.send(heddle.Text("go"))
		time.Sleep(time.Minute)
		expect.Equal(t, len(m.Requests()), 1)
		expect.NoError(t, run.Stop(h.ctx))
		ended(t, h.wait(run), heddle.StopCancelled, heddle.CodeCancelled)

		run = h.send(heddle.Text("again"))
		synctest.Wait()
		began := time.Now()
		ended(t, h.wait(expect.Value(run.Retry(h.ctx))(t)), heddle.StopCompleted, "")
		expect.Equal(t, time.Since(began), 0)
	})
}

func TestRunningOutOfDescriptorsPassesWithoutASetting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		exhausted := &model.Error{Failure: model.FailureUnavailable, Err: os.NewSyscallError("socket", syscall.EMFILE)}
		start(t, heddle.Options{Model: heddletest.NewModel(heddletest.Fail(exhausted), say("done"))}).complete("go")
	})
}

func TestAProvidersRetriesAreEventsAndAProbeIsOneRequest(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if requests.Add(1) <= 4 {
			http.Error(w, `{"error":{"message":"overloaded"}}`, http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, `{"choices":[{"message":{"role":"assistant","content":"hello"},"finish_reason":"stop"}]}`)
	}))
	t.Cleanup(server.Close)
	m := openai.New(openai.Options{Model: "m", BaseURL: server.URL, HTTPClient: server.Client(), MaxRetries: 2, RetryDelay: time.Millisecond})
	h := start(t, heddle.Options{Model: m, Limits: outlasting})
	run := h.send(heddle.Text("go"))
	var seen []string
	for e, err := range run.Events(h.ctx) {
		if expect.NoError(t, err); e.Delay != nil {
			expect.Contains(t, e.Delay.Message, "overloaded")
			seen = append(seen, fmt.Sprint(e.Type, " ", e.Delay.Attempt))
		}
		if e.Type == heddle.EventRunParked {
			expect.NoError(t, errorOf(run.Retry(h.ctx)))
		}
	}
	expect.Equal(t, seen, []string{"retrying 1", "retrying 2", "run_parked 1", "run_parked 2"})
	expect.Equal(t, h.wait(run).Text, "hello")
}

func TestAnOutageIsNotAFailedSummary(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &flaky{}
		m := provider.model(say("A real summary."))
		h := start(t, heddle.Options{Model: m, Budget: window.Budget{InputTokens: 20_000}})
		for range 4 {
			h.complete(strings.Repeat("a long story ", 800))
		}
		provider.down.Store(true)
		for range 3 {
			expect.Contains(t, h.session.Compact(h.ctx).Error(), "down")
		}
		provider.down.Store(false)
		expect.NoError(t, h.session.Compact(h.ctx))
		expect.Contains(t, h.events(heddle.EventCompactionCompleted)[0].Relief.Summary, "A real summary.")
	})
}

func TestTryLaterKeepsAnApprovalWhereverItIsReturned(t *testing.T) {
	type hook func(*heddle.Options, func() error)
	withPlugin := func(o *heddle.Options, h plugin.Hook) {
		o.Plugins = []plugin.Plugin{{Name: "p", Hooks: []plugin.Hook{h}}}
	}
	for name, install := range map[string]hook{
		"PrepareSession": func(o *heddle.Options, fail func() error) {
			o.PrepareSession = func(context.Context, *heddle.Session) error { return fail() }
		},
		"a source": func(o *heddle.Options, fail func() error) {
			o.Sources = []window.Source{func(context.Context, window.Scope) ([]window.Contribution, error) { return nil, fail() }}
		},
		"a policy": func(o *heddle.Options, fail func() error) {
			o.Policy = func(context.Context, *tool.Call) (tool.Permission, error) { return tool.Allow, fail() }
		},
		"model middleware": func(o *heddle.Options, fail func() error) {
			o.ModelMiddleware = []model.Middleware{func(next model.StreamFunc) model.StreamFunc {
				return func(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
					if err := fail(); err != nil {
						return func(yield func(model.Chunk, error) bool) { yield(model.Chunk{}, err) }
					}
					return next(ctx, req)
				}
			}}
		},
		"tool middleware": func(o *heddle.Options, fail func() error) {
			o.ToolMiddleware = []tool.Middleware{func(next tool.Handler) tool.Handler {
				return func(ctx context.Context, call *tool.Call) (tool.Result, error) {
					if err := fail(); err != nil {
						return tool.Result{}, err
					}
					return next(ctx, call)
				}
			}}
		},
		"a hook on input": func(o *heddle.Options, fail func() error) {
			withPlugin(o, plugin.RunInput.Handle(func(_ context.Context, in plugin.Input) (plugin.Input, error) { return in, fail() }))
		},
		"a hook on the last reply": func(o *heddle.Options, fail func() error) {
			withPlugin(o, plugin.Continue.Handle(func(_ context.Context, c plugin.Continuation) (plugin.Continuation, error) { return c, fail() }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var failures atomic.Int32
				done := &effects{byKey: map[string]int{}}
				opts := heddle.Options{
					Model: heddletest.NewModel(reply(call("refund", nil)), say("refunded")),
					Tools: []tool.Tool{done.tool("refund", false, tool.Always(tool.Confirm))},
				}
				install(&opts, func() error {
					if failures.Add(-1) >= 0 {
						return heddle.TryLater(errors.New("the database is restarting"), 0)
					}
					return nil
				})
				h := start(t, opts)
				pending := h.ask("refund me").Pending[0]
				h.send(heddle.Text("please"))
				failures.Store(3)
				ended(t, h.answer(pending, approve), heddle.StopCompleted, "")
				expect.Equal(t, slices.Collect(maps.Values(done.byKey)), []int{1})
				expect.Equal(t, h.results()[0].IsError, false)
				expect.Equal(t, len(h.events(heddle.EventInput)), 2)
				parked := h.events(heddle.EventRunParked)
				expect.Equal(t, len(parked), 3)
				expect.Contains(t, parked[2].Delay.Message, "the database is restarting")
			})
		})
	}
}

func TestTryLaterNeverRepeatsAnEffectAndEndsAtTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs := map[string]int{}
		busy := func(name string, idempotent bool) tool.Tool {
			made := simple(name, func(context.Context, *tool.Call) (string, error) {
				runs[name]++
				return "", heddle.TryLater(errors.New("busy"), 25*time.Second)
			})
			made.Idempotent = idempotent
			return made
		}
		h := start(t, heddle.Options{
			Model: heddletest.NewModel(reply(call("pay", nil)), reply(call("read", nil)), say("done")),
			Tools: []tool.Tool{busy("pay", false), busy("read", true)}, Limits: heddle.Limits{OutageWait: time.Minute},
		})
		h.complete("go")
		expect.Equal(t, runs, map[string]int{"pay": 1, "read": 4})
		expect.Equal(t, []string{h.results()[0].Text(), h.results()[1].Text()}, []string{"busy", "busy"})
	})
}

func TestAFailedRunIsRetriedWithNoNewMessageAndNoRepeatedEffect(t *testing.T) {
	done := &effects{byKey: map[string]int{}}
	m := heddletest.NewModel(reply(call("pay", nil)), heddletest.Fail(&model.Error{Failure: model.FailureAuth}), say("paid"), say("more"))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{done.tool("pay", false, nil)}, Slots: counter, Store: openSQLite(t, t.TempDir())})
	first := h.send(heddle.Text("pay"))
	failed := h.wait(first)
	ended(t, failed, heddle.StopFailed, "model_auth")

	h = h.restart()
	run := expect.Value(expect.Value(h.session.Run(h.ctx, first.ID()))(t).Retry(h.ctx))(t)
	var types []heddle.EventType
	for e, err := range run.Events(h.ctx) {
		if expect.NoError(t, err); e.Seq != 0 {
			types = append(types, e.Type)
		}
	}
	expect.Equal(t, types, []heddle.EventType{heddle.EventRunRetried, heddle.EventStep, heddle.EventReply, heddle.EventRunEnded})
	result := h.wait(expect.Value(h.session.Run(h.ctx, first.ID()))(t))
	ended(t, result, heddle.StopCompleted, "")
	expect.Equal(t, toJSON(t, result.State), toJSON(t, failed.State))
	expect.Equal(t, m.Requests()[2].Messages, m.Requests()[1].Messages)
	expect.Equal(t, slices.Collect(maps.Values(done.byKey)), []int{1})

	expect.Contains(t, errorOf(run.Retry(h.ctx)).Error(), "since it did not fail")
	h.complete("more")
	expect.Contains(t, errorOf(run.Retry(h.ctx)).Error(), "a later run follows it")
}

func TestNewRunsThatKeepFailingDoNotPutOffTheProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limited := heddletest.Fail(&model.Error{Failure: model.FailureRateLimit})
		h := start(t, heddle.Options{Limits: outlasting, Model: heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
			if req.NoRetries { // a probe
				return say("done")(ctx, req)
			}
			return limited(ctx, req)
		})})
		first := h.send(heddle.Text("go"))
		for i := range 120 {
			time.Sleep(time.Second)
			h.session = expect.Value(h.agent.Sessions().Open(h.ctx, fmt.Sprint(i)))(t)
			h.send(heddle.Text("go"))
		}
		ended(t, h.result(first), heddle.StopCompleted, "")
	})
}

func TestASummaryThatMeetsASilentProviderIsStillOwedAfterwards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, silent := newGate(), 3
		h := start(t, heddle.Options{
			Budget: window.Budget{InputTokens: 20_000, SummaryTimeout: 10 * time.Second}, Limits: outlasting, Tools: []tool.Tool{g.tool("slow")},
			Model: heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
				if asksForSummary(req) && silent > 0 {
					silent--
					<-ctx.Done()
					return nil, ctx.Err()
				}
				if req.Messages[len(req.Messages)-1].Text() == "work" {
					return reply(call("slow", nil))(ctx, req)
				}
				return say("A real summary.")(ctx, req)
			}),
		})
		for range 4 {
			h.complete(strings.Repeat("a long story ", 800))
		}
		run := h.send(heddle.Text("work"))
		g.reached(t)
		expect.NoError(t, h.session.Compact(h.ctx))
		g.open()
		ended(t, h.wait(run), heddle.StopCompleted, "")
		expect.Equal(t, len(h.events(heddle.EventRunParked)), 3)
		expect.Contains(t, h.events(heddle.EventCompactionCompleted)[0].Relief.Summary, "A real summary.")
	})
}

func TestATinyPauseMakesNoBusyLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, heddle.Options{
			Limits:         heddle.Limits{OutageWait: 10 * time.Second},
			PrepareSession: func(context.Context, *heddle.Session) error { return heddle.TryLater(errors.New("busy"), 5) },
		})
		ended(t, h.ask("go"), heddle.StopFailed, heddle.CodeHook)
		expect.Equal(t, len(h.events(heddle.EventRunParked)), 10)
	})
}

func TestAFailureThatTheProviderCallsPermanentParksNoRun(t *testing.T) {
	refuse := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Should-Retry", "false")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	plain, untrusted := httptest.NewServer(refuse), httptest.NewTLSServer(refuse)
	t.Cleanup(plain.Close)
	t.Cleanup(untrusted.Close)
	for _, url := range []string{plain.URL, untrusted.URL, "https://" + plain.Listener.Addr().String()} {
		h := start(t, heddle.Options{Model: openai.New(openai.Options{Model: "m", BaseURL: url}), Limits: outlasting})
		run := h.send(heddle.Text("go"))
		for e, err := range run.Events(h.ctx) {
			if expect.NoError(t, err); e.Delay != nil {
				t.Fatalf("%s: %s after %s", url, e.Type, e.Delay.Message)
			}
		}
		ended(t, h.wait(run), heddle.StopFailed, "model_unavailable")
	}
}

func TestParkedRunsKeepUpWithNewOnesWhileSomeRequestsAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var probes atomic.Int32
		provider := newOutage()
		h := start(t, heddle.Options{Limits: outlasting, Model: provider.model(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
			if req.NoRetries && probes.Add(1)%2 == 0 {
				return nil, &model.Error{Failure: model.FailureRateLimit}
			}
			return say("done")(ctx, req)
		})})
		send := func(session string) *heddle.Run {
			h.session = expect.Value(h.agent.Sessions().Open(h.ctx, session))(t)
			return h.send(heddle.Text("go"))
		}
		var parked []*heddle.Run
		for i := range 300 {
			parked = append(parked, send(fmt.Sprint("parked", i)))
		}
		time.Sleep(time.Minute)
		provider.down.Store(false)
		for i := range 600 { // two minutes, which have 60 planned probes
			time.Sleep(200 * time.Millisecond)
			send(fmt.Sprint("new", i))
		}
		left := slices.DeleteFunc(parked, func(run *heddle.Run) bool { return h.result(run).Phase != heddle.PhaseActive })
		if len(left) > 100 {
			t.Fatalf("%d of 300 runs are still parked", len(left))
		}
	})
}
