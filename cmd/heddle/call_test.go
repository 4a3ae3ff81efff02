package main

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/store/sqlite"
	"github.com/heddle/heddle/tool"
)

func TestCallRunsAToolOnceWithNoModel(t *testing.T) {
	f := newFixture(t, apitest.New(), effectTools(t))
	f.Write("arguments.json", "\ufeff{\"name\": \"a\"}\r\n")
	for _, arguments := range []string{`{"name":"a"}`, "arguments.json", "-"} {
		out := f.Pipe(`{"name":"a"}`, "call", "effect", arguments, "-s", "s", "--idempotency-key", "k").Expect(0)
		expect.Equal(t, out.Stdout, "did a\n")
	}
	expect.Equal(t, strings.Count(f.Read("effects"), "\n"), 1)
	f.Run("sessions", "show", "s").Expect(0, "> workflow effect a", "← effect: did a")
	f.Run("call", "file.read", `{"path":"absent"}`).Expect(1, "absent")
}

func TestAWorkflowIsApprovedWithNoKey(t *testing.T) {
	f := newFixture(t, apitest.New(), "")
	f.Write("agent.yaml", "model: {provider: openai, name: m, api_key_env: UNSET_KEY}\ntools: {builtin: [file.write]}")
	waiting := resultOf(f.Run("call", "write_file", `{"path":"a","content":"b"}`, "-s", "s", "--json").Expect(3))
	f.Run("resume", "-s", "s", "--approve", waiting.Pending[0].ID).Expect(0)
	expect.Equal(t, f.Read("a"), "b")
}

func TestAMistakeInACallOrAJobCreatesNoSession(t *testing.T) {
	f := newFixture(t, apitest.New(), effectTools(t))
	for command, want := range map[string]string{
		"call":                             "needs a tool's name",
		"call efect":                       `no tool "efect"`,
		"call effect [1]":                  "not a JSON object",
		"call read_file {}":                "invalid arguments",
		"schedule add --cron @daily":       "needs --input or --tool",
		"schedule add --tool effect":       "exactly one of",
		"schedule add --tool x --delay 1h": `no tool "x"`,
		"schedule cancel absent":           "absent",
		"sessions signal s paid yes":       "not JSON",
	} {
		f.Run(strings.Fields(command)...).Expect(2, want)
	}
	f.Run("sessions", "list").Expect(0, "No sessions")
}

func TestServeRunsTheWorkflowsOfTheFileAndOfTheCommand(t *testing.T) {
	f := newFixture(t, apitest.New(), effectTools(t)+"schedule: [{id: tick, session: a, tool: effect, arguments: {name: declared}, cron: '@every 1s'}]")
	f.Run("schedule", "add", "--id", "once", "-s", "b", "--tool", "effect", "--arguments", `{"name":"added"}`, "--at", "2020-01-02T15:04:05Z").Expect(0, "once")
	f.Run("schedule", "list").Expect(0, "pending", `call effect {"name":"added"}`)
	f.Write("effects", "")
	server := f.Start("serve", "--http", "127.0.0.1:0")
	tooltest.Await(t, "both workflows", func() bool {
		effects := f.Read("effects")
		return strings.Contains(effects, "declared") && strings.Contains(effects, "added")
	})
	server.Kill()
	f.Run("schedule", "cancel", "config:tick").Expect(0)
	f.Run("schedule", "delete", "once").Expect(0)
	jobs := bintest.JSON[api.Page[schedule.Job]](f.Run("schedule", "list", "--json").Expect(0)).Items
	if len(jobs) != 1 || jobs[0].State != schedule.Cancelled {
		t.Fatalf("the jobs are %+v", jobs)
	}
}

func TestAProgramsDurableCallIsShownAndSignalled(t *testing.T) {
	f := newFixture(t, apitest.New(), "session: {path: shared.db}")
	order := tool.New("order", "", func(ctx context.Context, call *tool.Call, _ struct{}) (receipt string, err error) {
		if _, err = tool.Step(ctx, call, "charge", func(context.Context, string) (int, error) { return 42, nil }); err == nil {
			err = tool.Sleep(ctx, call, "settle", time.Millisecond)
		}
		if err == nil {
			_, _ = tool.Approval(ctx, call, "extra", "More?", time.Millisecond)
			receipt, err = tool.Await[string](ctx, call, "paid", 0)
		}
		return receipt, err
	})
	order.Durable = true
	store := expect.Value(sqlite.Open(t.Context(), filepath.Join(f.Dir, "shared.db"), sqlite.Options{}))(t)
	t.Cleanup(func() { store.Close() })
	agent := plugintest.Agent(t, heddle.Options{ID: "assistant", Store: store, Tools: []tool.Tool{order}})
	session := expect.Value(agent.Sessions().Open(t.Context(), "s"))(t)
	expect.Value(session.Call(t.Context(), heddle.Workflow{Tool: "order"}))(t)
	tooltest.Await(t, "the wait for the signal", func() bool {
		info := expect.Value(session.Info(t.Context()))(t)
		return info.Phase == heddle.PhaseWaiting && info.Pending[0].Kind == tool.WaitSignal
	})
	f.Run("sessions", "show", "s").Expect(0, "order, step charge: 42", "order sleeps until", "order wakes", "order: the wait expired",
		"order waits for the signal paid", "heddle sessions signal s paid JSON")
	f.Run("sessions", "signal", "s", "other").Expect(0, "nothing waits")
	f.Pipe(`"receipt 7"`, "sessions", "signal", "s", "paid", "-").Expect(0, "for the call that waits")
	expect.Equal(t, plugintest.Wait(t, expect.Value(session.Resume(t.Context()))(t)).Text, "receipt 7")
	f.Run("sessions", "show", "s").Expect(0, `signal paid: "receipt 7"`)
}

func TestRejectWaitsGoesOnWithTheNewPrompt(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Calling("write_file", `{"path":"a","content":"b"}`), apitest.Text("left alone")), effectTools(t))
	f.Run("run", "-s", "s", "write it").Expect(3)
	f.Run("run", "-s", "s", "--reject-waits", "never mind").Expect(0, "the user sent a new message instead", "left alone")
	expect.Equal(t, f.lastRequest().Last().Text, "never mind")
}
