package heddle_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
)

// bellPlugin has the action bell.ring.
func bellPlugin(ring func(context.Context) error) []plugin.Plugin {
	action := plugin.NewAction("ring", "Ring.", func(ctx context.Context, _ struct{}) (bool, error) { return true, ring(ctx) })
	return []plugin.Plugin{{Name: "bell", Actions: []plugin.Action{action}}}
}

func counting(rings *atomic.Int64) []plugin.Plugin {
	return bellPlugin(func(context.Context) error { rings.Add(1); return nil })
}

var ringSoon = schedule.Spec{ID: "job", Plugin: "bell", Action: "ring", Delay: schedule.Duration(time.Minute)}

func jobAfter(t *testing.T, agent *heddle.Agent, pause time.Duration) schedule.Job {
	t.Helper()
	time.Sleep(pause)
	synctest.Wait()
	return expect.Value(agent.Schedule().Get(t.Context(), "job"))(t)
}

func TestAScheduledPromptOutlastsAStoreFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &unsteadyStore{Store: journal.NewMemory()}
		h := start(t, heddle.Options{Model: heddletest.Always(say("done")), Store: store})
		expect.Value(h.agent.Schedule().Add(h.ctx, schedule.Spec{ID: "job", SessionID: "s", Text: "go", Delay: schedule.Duration(time.Minute)}))(t)
		store.broken.Store(true)
		store.unreadable.Store(true)
		job := jobAfter(t, h.agent, 2*time.Hour)
		expect.Equal(t, job.State, schedule.Pending)
		expect.Contains(t, job.LastError, errDiskGone.Error())
		store.broken.Store(false)
		store.unreadable.Store(false)
		job = jobAfter(t, h.agent, time.Minute)
		expect.Equal(t, job.State, schedule.Succeeded)
		expect.Equal(t, job.LastError, "")
		expect.Equal(t, expect.Value(h.session.Info(t.Context()))(t).Steps, 1)
	})
}

func TestAnActionCanAskForLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := map[string]int{}
		h := start(t, heddle.Options{Limits: heddle.Limits{OutageWait: 3 * time.Minute}, Plugins: bellPlugin(func(ctx context.Context) error {
			keys[plugin.Key(ctx)]++
			return heddle.TryLater(errors.New("busy"), time.Minute)
		})})
		expect.Value(h.agent.Schedule().Add(h.ctx, ringSoon))(t)
		expect.Equal(t, jobAfter(t, h.agent, 3*time.Minute).State, schedule.Pending)
		expect.Equal(t, jobAfter(t, h.agent, time.Minute).State, schedule.Failed)
		expect.Equal(t, len(keys), 1)
		for _, attempts := range keys {
			expect.Equal(t, attempts, 4)
		}
	})
}

func TestAFiringIsLeftToAProcessThatCanDoIt(t *testing.T) {
	for name, test := range map[string]struct {
		version   string
		hasAction bool
		alone     schedule.State
	}{"older": {"1.9", true, schedule.Succeeded}, "without the action": {"1.10", false, schedule.Failed}} {
		for _, rolledBack := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				var right, wrong atomic.Int64
				able := heddle.Options{AppVersion: "1.10", Store: journal.NewMemory(), Plugins: counting(&right)}
				first := expect.Value(heddle.New(able))(t)
				expect.Value(first.Schedule().Add(t.Context(), ringSoon))(t)
				expect.NoError(t, first.Close(t.Context()))
				opts := heddle.Options{AppVersion: test.version, Store: able.Store}
				if test.hasAction {
					opts.Plugins = counting(&wrong)
				}
				other := start(t, opts).agent
				expect.Equal(t, jobAfter(t, other, 5*time.Minute).State, schedule.Pending, name)
				if rolledBack {
					expect.Equal(t, jobAfter(t, other, 2*time.Minute).State, test.alone, name)
					return
				}
				second := expect.Value(heddle.New(able))(t)
				defer second.Close(t.Context())
				expect.Equal(t, jobAfter(t, other, time.Second).State, schedule.Succeeded, name)
				expect.Equal(t, [2]int64{right.Load(), wrong.Load()}, [2]int64{1, 0}, name)
			})
		}
	}
}

func TestACronJobKeepsOneFiringQueuedBehindAParkedRun(t *testing.T) {
	for end, want := range map[string]int64{"kept": 2, "cancelled": 1, "deleted": 1} {
		synctest.Test(t, func(t *testing.T) {
			var requests atomic.Int64
			back := time.Now().Add(10*time.Minute + 10*time.Second)
			h := start(t, heddle.Options{Model: heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
				if time.Now().Before(back) {
					return nil, heddle.TryLater(nil, time.Until(back))
				}
				requests.Add(1)
				return say("done")(ctx, req)
			})})
			h.send(heddle.Text("go"))
			jobs := h.agent.Schedule()
			expect.Value(jobs.Add(h.ctx, schedule.Spec{ID: "job", SessionID: "s", Text: "tick", Cron: "@every 1m"}))(t)
			expect.Equal(t, jobAfter(t, h.agent, 10*time.Minute).Firings, 10)
			switch end {
			case "cancelled":
				expect.Value(jobs.Cancel(t.Context(), "job"))(t)
			case "deleted":
				expect.NoError(t, jobs.Delete(t.Context(), "job"))
			}
			time.Sleep(30 * time.Second)
			expect.Equal(t, requests.Load(), want, end)
			var runs int64
			for e, err := range h.session.Timeline(t.Context(), 0) {
				expect.NoError(t, err)
				if e.Type == heddle.EventRunEnded {
					runs++
				}
			}
			expect.Equal(t, runs, want, end)
			expect.Equal(t, expect.Value(h.session.Idle(t.Context()))(t), true, end)
		})
	}
}
