package heddle_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

type intent struct {
	Key   string `json:"key"`
	Value int    `json:"value"`
	// Delay is in seconds.
	Delay int  `json:"delay,omitzero"`
	Fail  bool `json:"fail,omitzero"`
}

// put writes its value, and returns the state that it saw.
var put = tool.New("put", "", func(_ context.Context, call *tool.Call, in intent) (string, error) {
	time.Sleep(time.Duration(in.Delay) * time.Second)
	if call.Write(state.Put(in.Key, in.Value)); in.Fail {
		return "", errors.New("failed")
	}
	return call.State.String(), nil
})

func TestStateAfterABatchIsTheSameForEveryOrderOfCompletion(t *testing.T) {
	list, _ := state.Builtin("append")
	digits := state.Func(func(current, written int) (int, error) { return current*10 + written, nil })
	slots := []state.Declaration{state.NewSlot("list", list), state.NewSlot("digits", digits).WithInitial(9), state.NewSlot("sum", state.Sum[int]())}
	rapid.Check(t, func(rt *rapid.T) {
		var calls []model.Part
		var writes [][]state.Write
		for _, delay := range rapid.Permutation([]int{1, 2, 3, 4, 5, 6}).Draw(rt, "order") {
			in := intent{
				Key:   rapid.SampledFrom([]string{"list", "digits", "sum", "plain"}).Draw(rt, "key"),
				Value: rapid.IntRange(0, 2).Draw(rt, "value"), Fail: rapid.IntRange(0, 5).Draw(rt, "fail") == 0, Delay: delay,
			}
			if calls = append(calls, call("put", in)); !in.Fail {
				writes = append(writes, []state.Write{state.Put(in.Key, in.Value)})
			}
		}
		var result heddle.Result
		synctest.Test(t, func(t *testing.T) {
			h := start(t, heddle.Options{Model: heddletest.NewModel(reply(calls...), say("done")), Tools: []tool.Tool{put}, Slots: slots})
			result = h.complete("go")
			for _, stored := range h.results() {
				expect.Equal(t, stored.IsError || stored.Text() == "{}", true) // each saw the state before the batch
			}
			expect.Equal(t, append([]string{}, h.events(heddle.EventMerged)[0].Conflicts...), result.Conflicts)
		})
		want := state.Apply(state.State{}, writes, slots)
		if !result.State.Equal(want.State) || !slices.Equal(result.Conflicts, want.Conflicts) {
			rt.Fatalf("got %v with conflicts %v, want %v with %v", result.State, result.Conflicts, want.State, want.Conflicts)
		}
	})
}

func TestStateLastsOneRunUnlessItsSlotHasSessionScope(t *testing.T) {
	both := reply(call("put", intent{Key: "run", Value: 1}), call("put", intent{Key: "session", Value: 1}))
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(both, say("one"), both, say("two")), Tools: []tool.Tool{put},
		Slots: []state.Declaration{state.NewSlot("run", state.Sum[int]()), state.NewSlot("session", state.Sum[int]()).WithScope(state.Session)},
	})
	initial, err := state.New(map[string]any{"run": 10, "user": "u1"})
	expect.NoError(t, err)
	expect.Equal(t, h.wait(h.send(heddle.Prompt{Text: "one", State: initial})).State.String(), `{"run":11,"session":1,"user":"u1"}`)
	expect.Equal(t, h.restart().complete("two").State.String(), `{"run":1,"session":2}`)
}

func TestAFailingReducerLosesOneCallsWritesAndKeepsItsResult(t *testing.T) {
	odd := state.Func(func(current, written int) (int, error) {
		if written%2 == 0 {
			panic("even")
		}
		return current + written, nil
	})
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(reply(call("put", intent{Key: "n", Value: 1}), call("put", intent{Key: "n", Value: 2})), say("done")),
		Tools: []tool.Tool{put}, Slots: []state.Declaration{state.NewSlot("n", odd)},
	})
	result := h.complete("go")
	expect.Equal(t, result.State.String(), `{"n":1}`)
	expect.Equal(t, result.Failures, []state.Failure{{Call: 1, Key: "n", Message: "the reducer panicked: even"}})
	expect.Equal(t, h.results()[1].IsError, false)

	info, err := h.restart(func(o *heddle.Options) { o.Slots = nil }).session.Info(h.ctx) // a fold needs no reducer
	expect.NoError(t, err)
	expect.Equal(t, info.State.String(), `{"n":1}`)
}

func TestToolsReadFrameworkKeysAndMetaButCannotChangeThem(t *testing.T) {
	look := simple("look", func(_ context.Context, call *tool.Call) (string, error) {
		defer clear(call.Meta)
		own := state.Get(call.State, state.KeyCallID, "") == call.ID
		return fmt.Sprint(call.State.ConversationID(), " ", own, " ", call.Meta["user"]), nil
	})
	h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("look", nil)), reply(call("look", nil)), say("done")), Tools: []tool.Tool{look}})
	var err error
	h.session, err = h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{ID: "mine", Meta: map[string]string{"user": "u1"}})
	expect.NoError(t, err)
	expect.Equal(t, h.complete("go").State.String(), "{}")
	expect.Equal(t, h.results()[1].Text(), "mine true u1")
	expect.Equal(t, strings.Contains(toJSON(t, h.events()), state.KeyConversationID), false)
}

func TestASessionSlotKeepsItsValueWhileItsPluginIsAway(t *testing.T) {
	slot := state.NewSlot("total", state.Sum[int]())
	tally := plugin.Plugin{Name: "tally", Slots: []state.Declaration{slot.WithScope(state.Session)}}
	add := reply(call("put", intent{Key: "total", Value: 1}))
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(add, say("1"), say("2"), say("3"), add, say("4"), say("5")), Tools: []tool.Tool{put}, Plugins: []plugin.Plugin{tally},
	})
	h.complete("one")
	expect.NoError(t, h.agent.Plugins().Unregister(h.ctx, "tally"))
	h.complete("two")
	h.complete("three")
	h = h.restart()
	expect.Equal(t, h.complete("four").State.String(), `{"total":2}`)
	h = h.restart(func(o *heddle.Options) { o.Slots = []state.Declaration{slot} }) // the agent's slot wins
	expect.Equal(t, h.complete("five").State.String(), `{}`)
}
