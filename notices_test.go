package heddle_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/tool"
)

// listener keeps each attempt at a notice, and answers it with respond, if that is set.
type listener struct {
	respond func(ctx context.Context, attempt int) error

	mu      sync.Mutex
	notices []plugin.Notice
	times   []time.Time
}

func (l *listener) plugin(name string) plugin.Plugin {
	handle := func(ctx context.Context, notice plugin.Notice) error {
		l.mu.Lock()
		l.notices, l.times = append(l.notices, notice), append(l.times, time.Now())
		attempt := len(l.notices)
		l.mu.Unlock()
		if l.respond == nil {
			return nil
		}
		return l.respond(ctx, attempt)
	}
	return plugin.Plugin{Name: name, Hooks: []plugin.Hook{
		plugin.NoticeWaitStarted.Handle(handle), plugin.NoticeWaitExpired.Handle(handle), plugin.NoticeRunEnded.Handle(handle),
	}}
}

func (l *listener) heard() []plugin.Notice {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.notices)
}

func (l *listener) options() heddle.Options {
	return heddle.Options{Model: heddletest.Always(say("done")), Plugins: []plugin.Plugin{l.plugin("ear")}}
}

func refusingListener() *listener {
	return &listener{respond: func(context.Context, int) error { return errors.New("down") }}
}

// undelivered counts the notices in the store.
func (h *harness) undelivered() int {
	h.t.Helper()
	return len(expect.Value(h.opts.Store.Items(h.t.Context(), journal.ItemQuery{Agent: "default", Space: "notices"}))(h.t))
}

func TestPluginsAreToldOfWaitsExpiriesAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pay := simple("pay", func(context.Context, *tool.Call) (string, error) { return "paid", nil })
		pay.Policy = tool.Always(tool.Confirm)
		ear := &listener{}
		opts := ear.options()
		opts.Model = heddletest.NewModel(reply(call("pay", `{}`)), reply(call("pay", `{"n":2}`)), say("gave up"))
		opts.Tools, opts.Limits.WaitTimeout = []tool.Tool{pay}, time.Minute
		h := start(t, opts)
		h.session = expect.Value(h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{ID: "order", Meta: map[string]string{"user": "ada"}}))(t)

		first := h.ask("pay").Pending[0]
		waiting := h.answer(first, tool.Answer{Decision: tool.Reject, Error: "nobody answered in time"})
		synctest.Wait()
		expect.Equal(t, len(ear.heard()), 2, "notices before any time has passed")
		time.Sleep(2 * time.Minute)

		got := ear.heard()
		slices.SortFunc(got, func(a, b plugin.Notice) int { return int(a.Seq - b.Seq) })
		events := h.events(heddle.EventCallWaiting, heddle.EventAnswered, heddle.EventRunEnded)
		events = slices.Delete(events, 1, 2) // a rejection is no expiry
		expect.Equal(t, len(got), len(events))
		ids := map[string]bool{}
		for i, want := range []plugin.Notice{
			{Type: plugin.NoticeWaitStarted, Pending: &first},
			{Type: plugin.NoticeWaitStarted, Pending: &waiting.Pending[0]},
			{Type: plugin.NoticeWaitExpired, Pending: &waiting.Pending[0]},
			{Type: plugin.NoticeRunEnded, Result: &plugin.RunResult{StopReason: "completed", Text: "gave up", Steps: 3, Usage: events[3].Result.Usage}},
		} {
			want.ID, want.Seq, want.At = got[i].ID, events[i].Seq, events[i].At
			want.AgentID, want.SessionID, want.RunID, want.Meta = "default", "order", waiting.RunID, map[string]string{"user": "ada"}
			expect.Equal(t, toJSON(t, got[i]), toJSON(t, want))
			ids[got[i].ID] = true
		}
		expect.Equal(t, len(ids), 4, "distinct ids")
		expect.Equal(t, h.undelivered(), 0)
	})
}

func TestANoticeSaysWhyARunFailed(t *testing.T) {
	ear := &listener{}
	opts := ear.options()
	opts.Model = heddletest.Always(heddletest.Fail(errors.New("no model today")))
	h := start(t, opts)
	result := h.ask("hello")
	expect.NoError(t, h.agent.Close(h.ctx)) // which delivers what is due
	got := ear.heard()[0].Result
	expect.Equal(t, got.StopReason, "failed")
	expect.Equal(t, got.Error, plugin.RunError{Code: string(result.Error.Code), Message: result.Error.Message})
}

func TestOnlyThePluginThatFailedIsToldAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		steady, flaky := &listener{}, &listener{respond: func(_ context.Context, attempt int) error {
			switch attempt {
			case 1:
				return errors.New("down")
			case 2:
				panic("worse")
			case 3:
				return heddle.TryLater(errors.New("busy"), 5*time.Minute)
			}
			return nil
		}}
		opts := steady.options()
		opts.Plugins = append(opts.Plugins, flaky.plugin("flaky"))
		h := start(t, opts)
		h.complete("hello")
		synctest.Wait()
		expect.Equal(t, len(expect.Value(h.agent.Schedule().List(h.ctx, schedule.Query{}))(t)), 0, "scheduled jobs")
		time.Sleep(7 * time.Minute)

		once := steady.heard()
		expect.Equal(t, toJSON(t, flaky.heard()), toJSON(t, slices.Repeat(once, 4)))
		expect.Equal(t, len(once), 1)
		expect.Equal(t, flaky.times[3].Sub(flaky.times[2]), 5*time.Minute)
		expect.Equal(t, h.undelivered(), 0)
	})
}

func TestANoticeIsGivenUpAfterThreeDays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		ear := refusingListener()
		opts := ear.options()
		opts.Logger = slog.New(slog.NewTextHandler(&log, nil))
		h := start(t, opts)
		h.complete("hello")
		time.Sleep(time.Hour)
		h.kill()
		if attempts := len(ear.heard()); attempts < 15 || attempts > 45 {
			t.Errorf("the first hour had %d attempts", attempts)
		}
		time.Sleep(70 * time.Hour)
		h = h.restart()
		time.Sleep(time.Hour + time.Minute)
		h.kill()

		attempts := len(ear.heard())
		expect.Equal(t, ear.times[attempts-1].Sub(ear.times[0]).Round(time.Second), 72*time.Hour)
		expect.Equal(t, h.undelivered(), 0)
		expect.Contains(t, log.String(), "notice was given up", ear.notices[0].ID, "down")
	})
}

func TestANoticeOutlivesItsProcess(t *testing.T) {
	for name, before := range map[string]*listener{
		"refused":   refusingListener(),
		"cut short": {respond: func(ctx context.Context, _ int) error { <-ctx.Done(); return ctx.Err() }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, opts := t.TempDir(), before.options()
			opts.Store = openSQLite(t, dir)
			h := start(t, opts)
			h.complete("hello")
			expect.Eventually(t, "the first attempt", func() bool { return len(before.heard()) > 0 })
			h.kill()

			after := &listener{}
			opts = after.options()
			opts.Store = openSQLite(t, dir)
			h = start(t, opts)
			expect.Eventually(t, "the delivery", func() bool { return h.undelivered() == 0 })
			expect.Equal(t, toJSON(t, after.heard()[0]), toJSON(t, before.heard()[0]))
		})
	}
}

func TestANoticeWaitsForAPluginThatCouldNotStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ear := &listener{}
		opts := ear.options()
		opts.Plugins[0].Start = func(context.Context, *plugin.Host) error { return errors.New("no token") }
		h := start(t, opts)
		h.complete("hello")
		time.Sleep(time.Minute)
		expect.Equal(t, len(ear.heard()), 0)

		expect.NoError(t, h.agent.Plugins().Register(h.ctx, ear.plugin("ear")))
		time.Sleep(time.Minute)
		expect.Equal(t, len(ear.heard()), 1)
	})
}

func TestAHandlerThatHangsDoesNotHoldUpRunsOrClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ear := &listener{respond: func(ctx context.Context, _ int) error { <-ctx.Done(); return ctx.Err() }}
		h := start(t, ear.options())
		began := time.Now()
		for range 100 {
			h.complete("hello")
		}
		expect.NoError(t, h.agent.Close(context.Background()))
		expect.Equal(t, time.Since(began), 5*time.Second)
		expect.Equal(t, h.undelivered(), 100)
	})
}

func TestAnArchivedSessionsNoticeIsStillDelivered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ear := refusingListener()
		h := start(t, ear.options())
		h.complete("hello")
		synctest.Wait()
		expect.NoError(t, h.agent.Sessions().Archive(h.ctx, "s"))
		next := &listener{}
		expect.NoError(t, h.agent.Plugins().Register(h.ctx, next.plugin("ear")))
		time.Sleep(time.Minute)
		expect.Equal(t, toJSON(t, next.heard()), toJSON(t, ear.heard()))
	})
}

func TestNoticesGoWithTheirSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ear := refusingListener()
		h := start(t, ear.options())
		h.complete("hello")
		synctest.Wait()
		expect.Equal(t, h.undelivered(), 1)
		expect.NoError(t, h.agent.Sessions().Delete(h.ctx, "s"))
		expect.Equal(t, h.undelivered(), 0)
		time.Sleep(time.Minute)
		expect.Equal(t, len(ear.heard()), 1)
	})
}

func TestNothingIsStoredForANoticeThatNobodyHandles(t *testing.T) {
	never := plugin.NoticeWaitStarted.Handle(func(context.Context, plugin.Notice) error { return nil })
	h := start(t, heddle.Options{Model: heddletest.Always(say("done")), Plugins: []plugin.Plugin{{Name: "ear", Hooks: []plugin.Hook{never}}}})
	h.complete("hello")
	expect.Equal(t, h.undelivered(), 0)
}

func TestHooksForNoticesThatCannotComeAreRefused(t *testing.T) {
	handle := func(context.Context, plugin.Notice) error { return nil }
	for want, c := range map[string]struct {
		store journal.Store
		hook  plugin.Hook
	}{
		"journal.Indexer":                {struct{ journal.Store }{journal.NewMemory()}, plugin.NoticeRunEnded.Handle(handle)},
		`no notice of type "run.began"`:  {nil, plugin.NoticeType("run.began").Handle(handle)},
		"needs a named point and a func": {nil, plugin.NoticeRunEnded.Handle(nil)},
	} {
		_, err := heddle.New(heddle.Options{Store: c.store, Plugins: []plugin.Plugin{{Name: "ear", Hooks: []plugin.Hook{c.hook}}}})
		if !errors.Is(err, heddle.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestANoticeCannotBeRunByName(t *testing.T) {
	ear := &listener{}
	h := start(t, ear.options())
	if err := h.agent.Plugins().Effect(h.ctx, "notice:run.ended", []byte(`{}`)); !errors.Is(err, plugin.ErrUnknownPoint) || len(ear.heard()) > 0 {
		t.Errorf("got %v, and the notices %v", err, ear.heard())
	}
}
