package privacy_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/tool"
)

// busyTools are those whose calls are left open, each in its own way. A session is named for its user and its tool.
var busyTools = []string{"running", "sleeping", "timer", "awaiting", "offered", "claimed"}

// workshop is an agent whose calls never end by themselves, and whose notices are never delivered.
type workshop struct {
	// running has the sessions whose call of that name is at work.
	running sync.Map
}

func (w *workshop) options() heddle.Options {
	sleep := func(ctx context.Context, call *tool.Call) (tool.Result, error) {
		if _, err := tool.Step(ctx, call, "note", func(context.Context, string) (string, error) { return "I am " + call.Meta["user"], nil }); err != nil {
			return tool.Result{}, err
		}
		return tool.Result{}, tool.Sleep(ctx, call, "nap", time.Hour)
	}
	return heddle.Options{
		Model: heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
			if len(req.Messages) > 1 {
				return heddletest.Say("done")(ctx, req)
			}
			name, text, _ := strings.Cut(req.Messages[0].Text(), ": ")
			return heddletest.Reply(heddletest.Call(name, map[string]string{"text": text}))(ctx, req)
		}),
		Tools: []tool.Tool{
			{Name: "running", Background: true, Timeout: time.Hour, Run: func(ctx context.Context, call *tool.Call) (tool.Result, error) {
				w.running.Store(call.SessionID, true)
				defer w.running.Delete(call.SessionID)
				<-ctx.Done()
				return tool.Result{}, ctx.Err()
			}},
			{Name: "sleeping", Background: true, Durable: true, Run: sleep},
			{Name: "timer", Durable: true, Run: sleep},
			{Name: "awaiting", Durable: true, Run: func(ctx context.Context, call *tool.Call) (tool.Result, error) {
				_, err := tool.Await[string](ctx, call, "never", 0)
				return tool.Result{}, err
			}},
			{Name: "offered", Background: true}, {Name: "claimed"},
		},
		Plugins: []plugin.Plugin{{Name: "unreachable", Actions: []plugin.Action{
			plugin.NewAction("remind", "", func(context.Context, map[string]string) (string, error) { return "", nil }),
		}, Hooks: []plugin.Hook{
			plugin.NoticeRunEnded.Handle(func(context.Context, plugin.Notice) error { return heddle.TryLater(nil, 30*time.Second) }),
			plugin.NoticeWaitStarted.Handle(func(context.Context, plugin.Notice) error { return heddle.TryLater(nil, 30*time.Second) }),
		}}},
	}
}

func (w *workshop) isRunning(user string) bool {
	_, running := w.running.Load(user + "-running")
	return running
}

// occupy gives a user a session for each of the busy tools, and returns the claim on one of the calls.
func (w *workshop) occupy(ctx context.Context, t *testing.T, agent *heddle.Agent, user string) heddle.ClaimedCall {
	for _, name := range busyTools {
		session := expect.Value(agent.Sessions().Create(ctx, heddle.SessionOptions{ID: user + "-" + name, Meta: map[string]string{"user": user}}))(t)
		expect.NoError(t, session.Signal(ctx, heddle.Signal{Name: "unwanted", Value: json.RawMessage(`"I am ` + user + `"`), IdempotencyKey: user}))
		expect.Value(session.Prompt(ctx, heddle.Text(name+": I am "+user)))(t)
		expect.Eventually(t, "the call of "+name, func() bool {
			return len(expect.Value(session.Info(ctx))(t).Pending) > 0 || name == "running" && w.isRunning(user)
		})
	}
	return expect.Value(agent.Claim(ctx, heddle.ClaimOptions{Tools: []string{"claimed"}, Lease: time.Hour, Wait: time.Minute}))(t)[0]
}

func TestEraseEndsOpenCallsAndLeavesNoText(t *testing.T) {
	onEachStore(t, func(ctx context.Context, t *testing.T, d deployment) {
		var w workshop
		agent := d.start(w.options())
		claimed := w.occupy(ctx, t, agent, "zebulon")
		w.occupy(ctx, t, agent, "quentin")
		for _, user := range []string{"zebulon", "quentin"} {
			payload := fmt.Appendf(nil, `{"session_id":"%s-timer","text":"I am %[1]s"}`, user)
			expect.Value(agent.Schedule().Add(ctx, schedule.Spec{ID: user, Plugin: "unreachable", Action: "remind", Payload: payload, Cron: "@every 2400h"}))(t)
		}
		worker := expect.Value(agent.Sessions().Get(ctx, claimed.SessionID))(t)
		expect.Equal(t, holds(d.read(), "I am zebulon"), true, "the text is there at first")

		opts := w.options()
		opts.Plugins = append(opts.Plugins, plugin.Plugin{Name: "files", Hooks: []plugin.Hook{
			plugin.Erase.Handle(func(_ context.Context, e plugin.Erasure) (plugin.Erasure, error) {
				if !e.DryRun && w.isRunning("zebulon") {
					return e, errors.New("a call that could write a file still runs")
				}
				return e, nil
			}),
		}})
		admin, owner := d.start(opts), map[string]string{"user": "zebulon"}
		for _, dryRun := range []bool{true, false} {
			erased := expect.Value(admin.Erase(ctx, heddle.EraseOptions{Meta: owner, DryRun: dryRun}))(t)
			expect.Equal(t, len(erased.Sessions), len(busyTools))
			expect.Equal(t, erased.Jobs, []string{"zebulon"})
		}
		expect.Value(agent.Schedule().Get(ctx, "quentin"))(t)
		stored := d.read()
		expect.Equal(t, []bool{holds(stored, "I am zebulon"), holds(stored, "I am quentin")}, []bool{false, true}, "each user's text is there")
		expect.Equal(t, w.isRunning("quentin"), true, "the other user's call runs")

		_, renewal := worker.Renew(ctx, claimed.Claim, 0)
		_, answer := worker.Answer(ctx, claimed.ID, tool.Answer{Claim: claimed.Claim, Error: "I am zebulon"})
		expect.Equal(t, []bool{errors.Is(renewal, heddle.ErrNotFound), errors.Is(answer, heddle.ErrNotFound)}, []bool{true, true}, fmt.Sprint(renewal, answer))
		offers := expect.Value(agent.Claim(ctx, heddle.ClaimOptions{Tools: []string{"offered"}, Limit: 10}))(t)
		expect.Equal(t, len(offers) == 1 && offers[0].SessionID == "quentin-offered", true, fmt.Sprint(offers))
		expect.Equal(t, holds(d.read(), "I am zebulon"), false, "the worker has brought the text back")
		// A node that was at work on a session may put its id in the queue once more.
		expect.Eventually(t, "the ids to go", func() bool { return !holds(d.read(), "zebulon") })
	})
}

func TestRetentionSparesOpenCallsAndLeavesNoTextOfWhatItDeletes(t *testing.T) {
	onEachStore(t, func(ctx context.Context, t *testing.T, d deployment) {
		var w workshop
		opts := w.options()
		opts.Plugins = nil // a notice would spare a session by itself
		agent := d.start(opts)
		w.occupy(ctx, t, agent, "quentin")
		done := expect.Value(agent.Sessions().Create(ctx, heddle.SessionOptions{ID: "done"}))(t)
		expect.NoError(t, done.Signal(ctx, heddle.Signal{Name: "unwanted", Value: json.RawMessage(`"I am zebulon"`)}))
		expect.Value(done.Call(ctx, heddle.Workflow{Tool: "sleeping", Arguments: json.RawMessage(`{"text":"I am zebulon"}`)}))(t)
		expect.Eventually(t, "the timer", func() bool { return len(expect.Value(done.Info(ctx))(t).Pending) > 0 })
		expect.NoError(t, done.Stop(ctx))
		expect.Equal(t, holds(d.read(), "I am zebulon"), true, "the text is there at first")

		opts.Retention.DeleteAfter = time.Millisecond
		d.start(opts)
		expect.Eventually(t, "the text to go", func() bool { return !holds(d.read(), "zebulon") })
		var left []string
		for _, info := range expect.Value(agent.Sessions().List(ctx, heddle.ListOptions{}))(t).Items {
			left = append(left, strings.TrimPrefix(info.ID, "quentin-"))
		}
		expect.Equal(t, slices.Sorted(slices.Values(left)), slices.Sorted(slices.Values(busyTools)))
	})
}
