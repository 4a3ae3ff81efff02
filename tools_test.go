package heddle_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

func TestUnusableOptionsFailTogetherAtConstruction(t *testing.T) {
	type loop struct{ Next *loop }
	_, err := heddle.New(heddle.Options{
		Tools: []tool.Tool{
			{Name: "twin"}, {Name: "twin"}, {Name: "has space"}, {Name: "schema", Parameters: []byte(`[]`)},
			tool.New("recursive", "", func(context.Context, *tool.Call, loop) (string, error) { return "", nil }),
		},
		Slots:  []state.Declaration{state.NewSlot(state.KeyCallID, state.Sum[int]())},
		Limits: heddle.Limits{Steps: -1},
	})
	expect.Equal(t, errors.Is(err, heddle.ErrInvalid), true)
	expect.Contains(t, err.Error(), `two tools are named "twin"`, `"has space"`, `"schema"`, `"recursive"`, "tool/call-id", "negative")
	_, err = heddle.New(heddle.Options{Tools: []tool.Tool{{Name: "context_read"}}})
	expect.Contains(t, err.Error(), "the runtime has a tool of that name")
}

func TestWhateverGoesWrongWithACallBecomesItsResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged bytes.Buffer
		never := make(chan struct{})
		defer close(never)
		failing := func(name string, fail func(ctx context.Context, call *tool.Call) error) tool.Tool {
			return simple(name, func(ctx context.Context, call *tool.Call) (string, error) {
				call.Write(state.Put("written", name))
				return "", fail(ctx, call)
			})
		}
		stubborn := failing("stubborn", func(context.Context, *tool.Call) error { <-never; return nil })
		stubborn.Timeout = time.Second
		cases := []struct {
			call model.Part
			want string
		}{
			{call("nope", nil), `Unknown tool "nope". The tools are: `},
			{call("typed", `{"title": "Du`), `not valid JSON`},
			{call("typed", `["Dune"]`), "must be a JSON object"},
			{call("typed", strings.Repeat(`{"a":`, 201)+"1"+strings.Repeat("}", 201)), "200 levels"},
			{call("typed", `{"title": 7}`), "title"},
			{call("errs", nil), "no luck"},
			{call("panics", nil), "panicked: boom"},
			{call("exits", nil), "exited"},
			{call("pins", nil), "belongs to the framework"},
			{call("stubborn", nil), "timed out. Its outcome is unknown"},
		}
		var calls []model.Part
		for _, c := range cases {
			calls = append(calls, c.call)
		}
		h := start(t, heddle.Options{
			Model: heddletest.NewModel(reply(calls...), say("carried on")), Logger: slog.New(slog.NewTextHandler(&logged, nil)),
			Tools: []tool.Tool{
				tool.New("typed", "", func(context.Context, *tool.Call, Item) (string, error) { panic("it must not run") }),
				failing("errs", func(context.Context, *tool.Call) error { return errors.New("no luck") }),
				failing("panics", func(context.Context, *tool.Call) error { panic("boom") }),
				failing("exits", func(context.Context, *tool.Call) error { runtime.Goexit(); return nil }),
				failing("pins", func(_ context.Context, call *tool.Call) error {
					call.Write(state.Put(state.KeyConversationID, "other"))
					return nil
				}),
				stubborn,
			},
		})
		expect.Equal(t, h.complete("go").State.String(), "{}")
		for i, result := range h.results() {
			expect.Equal(t, result.IsError, true)
			expect.Contains(t, result.Text(), cases[i].want)
			expect.Equal(t, strings.Contains(result.Text(), "goroutine"), false)
		}
		expect.Contains(t, logged.String(), "goroutine")
	})
}

func TestTextIsCleanedAndLongResultsAreCut(t *testing.T) {
	echo := tool.New("echo", "", func(_ context.Context, _ *tool.Call, in struct{ Times int }) (string, error) {
		return strings.Repeat("a\x00\xff", in.Times), nil
	})
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(reply(call("echo", `{"Times":1}`), call("echo", `{"Times":0}`), call("echo", `{"Times":9}`)), say("ok\x00")),
		Tools: []tool.Tool{echo}, Limits: heddle.Limits{ResultBytes: 4},
	})
	expect.Equal(t, h.complete("hi\xff").Text, "ok\uFFFD")
	expect.Equal(t, h.messages()[0].Text(), "hi\uFFFD")
	results := h.results()
	expect.Equal(t, results[0].Text(), "a\uFFFD\uFFFD")
	expect.Equal(t, *results[1], model.ToolResult{CallID: results[1].CallID, Name: "echo"})
	expect.Equal(t, results[2].Text(), "a\uFFFD\uFFFDa\n[The result was cut at 4 bytes.]")
}

func TestARecurringCallIDStaysUniqueAndKeysDiffer(t *testing.T) {
	same := model.Part{Kind: model.KindCall, Call: &model.ToolCall{ID: "call_0", Name: "key"}}
	key := simple("key", func(_ context.Context, call *tool.Call) (string, error) { return call.Key, nil })
	h := start(t, heddle.Options{Model: heddletest.NewModel(reply(same, same), reply(same), say("done")), Tools: []tool.Tool{key}})
	h.complete("the scripted model refuses a repeated id")
	keys := map[string]bool{}
	for _, result := range h.results() {
		keys[result.Text()] = true
	}
	expect.Equal(t, len(keys), 3)
	expect.Equal(t, h.results()[0].CallID, "call_0")
}

func TestCallsRunInParallelUpToTheLimitAndInOrderOnOneResource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		timed := func(name string) tool.Tool {
			return simple(name, func(context.Context, *tool.Call) (string, error) {
				defer time.Sleep(time.Second)
				return time.Since(began).String(), nil
			})
		}
		file, serial := timed("file"), timed("serial")
		file.Resource, serial.Serial = func(arguments json.RawMessage) string { return string(arguments) }, true
		a, b := call("file", `{"path":"a"}`), call("file", `{"path":"b"}`)
		calls := slices.Concat([]model.Part{a, b, a, call("serial", nil)}, slices.Repeat([]model.Part{call("plain", nil)}, 9))
		h := start(t, heddle.Options{Model: heddletest.NewModel(reply(calls...), say("done")), Tools: []tool.Tool{file, serial, timed("plain")}})
		h.complete("go")
		var starts []string
		for _, result := range h.results() {
			starts = append(starts, result.Text())
		}
		expect.Equal(t, strings.Join(starts, " "), "0s 0s 1s 2s 3s 3s 3s 3s 3s 3s 3s 3s 4s")
	})
}

func TestOnlyIdempotentToolsAreRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := state.NewSlot("attempts", state.Sum[int]())
		flaky := func(name string, failures int, idempotent bool) tool.Tool {
			tried := 0
			flaky := simple(name, func(_ context.Context, call *tool.Call) (string, error) {
				attempts.Write(call, 1)
				if tried++; tried <= failures {
					return "", fmt.Errorf("attempt %d: %w", tried, tool.ErrTransient)
				}
				return "ok", nil
			})
			flaky.Idempotent = idempotent
			return flaky
		}
		h := start(t, heddle.Options{
			Model: heddletest.NewModel(reply(call("a", nil), call("b", nil), call("c", nil)), say("done")),
			Tools: []tool.Tool{flaky("a", 2, true), flaky("b", 3, true), flaky("c", 1, false)}, Slots: []state.Declaration{attempts},
		})
		expect.Equal(t, attempts.Get(h.complete("go").State), 1)
		for i, want := range []string{"ok", "attempt 3", "attempt 1"} {
			expect.Contains(t, h.results()[i].Text(), want)
		}
	})
}

func TestMiddlewareWrapsFirstOutermostAndWritesLikeATool(t *testing.T) {
	trail := state.NewSlot("trail", state.Append[string]())
	aroundTool := func(name string) tool.Middleware {
		return func(next tool.Handler) tool.Handler {
			return func(ctx context.Context, call *tool.Call) (tool.Result, error) {
				trail.Write(call, []string{name})
				return next(ctx, call)
			}
		}
	}
	aroundModel := func(name string) model.Middleware {
		return func(next model.StreamFunc) model.StreamFunc {
			return func(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
				changed := *req
				changed.System += name
				return next(ctx, &changed)
			}
		}
	}
	m := heddletest.NewModel(reply(call("noop", nil)), say("done"))
	h := start(t, heddle.Options{
		Model: m, Slots: []state.Declaration{trail},
		Tools:          []tool.Tool{simple("noop", func(context.Context, *tool.Call) (string, error) { return "", nil })},
		ToolMiddleware: []tool.Middleware{aroundTool("1"), aroundTool("2")}, ModelMiddleware: []model.Middleware{aroundModel("a"), aroundModel("b")},
	})
	expect.Equal(t, trail.Get(h.complete("go").State), []string{"1", "2"})
	expect.Equal(t, m.Requests()[1].System, "ab")
}

func TestTheGuardWarnsAtTheThirdFailureAndStopsAtTheFourth(t *testing.T) {
	calls := 0
	shaky := simple("shaky", func(context.Context, *tool.Call) (string, error) {
		if calls++; calls == 3 {
			return "a success resets the count", nil
		}
		return "", errors.New("no")
	})
	step := 0
	respelled := heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		step++
		return reply(call("shaky", []string{`{"a":1,"b":2}`, `{ "b": 2, "a": 1 }`}[step%2]), call("nope", map[string]int{"step": step}))(ctx, req)
	})
	h := start(t, heddle.Options{Model: respelled, Tools: []tool.Tool{shaky}})
	result := h.ask("go")
	ended(t, result, heddle.StopByGuard, heddle.CodeGuard)
	expect.Equal(t, calls, 7)
	for i, stored := range h.results() {
		expect.Equal(t, strings.Contains(stored.Text(), "Warning"), i == 10)
	}
	expect.Equal(t, strings.Contains(toJSON(t, h.events()), "tool-guard"), false)

	h = h.restart(func(o *heddle.Options) { o.DisableGuard, o.Limits.Steps = true, 6 })
	ended(t, h.ask("go"), heddle.StopLimitReached, heddle.CodeStepLimit)
}

func TestAWriteThroughAnUndeclaredSlotFailsItsCall(t *testing.T) {
	for slot, refused := range map[*state.Slot[int]]bool{
		new(state.NewSlot("n", state.Sum[int]())):                              true,
		new(state.NewSlot("n", state.Replace[int]()).WithScope(state.Session)): true,
		new(state.NewSlot("n", state.Replace[int]())):                          false,
	} {
		count := simple("count", func(_ context.Context, call *tool.Call) (string, error) {
			slot.Write(call, 1)
			return "counted", nil
		})
		h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("count", nil)), say("done")), Tools: []tool.Tool{count}})
		_, written := h.complete("go").State.Lookup("n")
		expect.Equal(t, written, !refused)
		expect.Equal(t, strings.Contains(h.results()[0].Text(), `the slot "n" is not declared`), refused)
	}
}

func TestAutoIsNoToolsName(t *testing.T) {
	m := heddletest.Always(say("done"))
	start(t, heddle.Options{Model: m, ToolChoice: "auto"}).complete("go")
	expect.Equal(t, m.Requests()[0].ToolChoice, model.ToolChoiceAuto)
}
