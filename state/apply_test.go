package state_test

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/state"
)

func put(key, text string) state.Write { return state.Write{Key: key, Value: json.RawMessage(text)} }

// apply gives each write a call of its own.
func apply(s state.State, slot state.Declaration, writes ...state.Write) state.Outcome {
	return state.Apply(s, slices.Collect(slices.Chunk(writes, 1)), []state.Declaration{slot})
}

func TestBuiltinReducers(t *testing.T) {
	for _, c := range []struct{ reducer, initial, writes, want, failure string }{
		{reducer: "append", writes: `[1,null] 1 [[2]] {"a":1} []`, want: `[1,null,1,[2],{"a":1}]`},
		{reducer: "append", initial: `["first"]`, writes: `["x"]`, want: `["first","x"]`},
		{reducer: "union", initial: `[1]`, writes: `[2,1.0,2] {"a":1,"b":2} [{"b":2,"a":1}] "1"`, want: `[1,2,{"a":1,"b":2},"1"]`},
		{reducer: "sum", initial: `10`, writes: `1 -3 0.5`, want: `8.5`},
		{reducer: "sum", writes: `9223372036854775807 2`, want: `9223372036854775809`},
		{reducer: "merge", initial: `{"a":{"x":1},"b":1,"c":1}`, writes: `{"a":{"y":2}} {"b":null}`, want: `{"a":{"y":2},"b":null,"c":1}`},
		{reducer: "sum", writes: `1 "2"`, want: `1`, failure: "the written value is not a number"},
		{reducer: "sum", writes: `1e308 1e308`, want: `1e+308`, failure: "too large"},
		{reducer: "merge", writes: `{} [1]`, want: `{}`, failure: "the written value is not an object"},
		{reducer: "append", initial: `7`, writes: `1`, failure: "its value is not a list"},
	} {
		reducer, err := state.Builtin(c.reducer)
		if err != nil {
			t.Fatal(err)
		}
		slot := state.NewSlot("k", reducer)
		if c.initial != "" {
			slot = slot.WithInitial(json.RawMessage(c.initial))
		}
		var writes []state.Write
		for text := range strings.FieldsSeq(c.writes) {
			writes = append(writes, put("k", text))
		}
		outcome := apply(state.State{}, slot, writes...)
		got, _ := outcome.State.Lookup("k")
		failed := len(outcome.Failures) > 0
		if string(got) != c.want || outcome.Conflicts != nil || failed != (c.failure != "") || failed && !strings.Contains(outcome.Failures[0].Message, c.failure) {
			t.Errorf("%+v: got %+v", c, outcome)
		}
	}
	if _, err := state.Builtin("set"); err == nil {
		t.Error("set is not a reducer")
	}
}

func TestConflictsAreUnreducedKeysWithSeveralWriters(t *testing.T) {
	slots := []state.Declaration{state.NewSlot("replaced", state.Replace[int]()), state.NewSlot("summed", state.Sum[int]())}
	outcome := state.Apply(state.State{}, [][]state.Write{
		{put("twice", "1"), put("twice", "2"), put("replaced", "1"), put("equal", "1"), put("summed", "1"), put("deleted", "1")},
		nil,
		{put("replaced", "2"), put("equal", "1"), put("summed", "1"), state.Delete("deleted")},
		{put("equal", "1"), put("null", "null")},
	}, slots)
	expect(t, outcome.State, `{"equal":1,"null":null,"replaced":2,"summed":2,"twice":2}`)
	if want := []string{"deleted", "equal", "replaced"}; !slices.Equal(outcome.Conflicts, want) {
		t.Errorf("the conflicts are %v, want %v", outcome.Conflicts, want)
	}
}

func TestReducerRunsFromTheInitialValueFirstAndAfterADelete(t *testing.T) {
	digits := state.NewSlot("n", state.Func(func(current, written int) (int, error) { return current*10 + written, nil })).WithInitial(7)
	first := apply(state.State{}, digits, put("n", "1"), put("n", "2")).State
	expect(t, first, `{"n":712}`)
	expect(t, apply(first, digits, state.Delete("n"), put("n", "3")).State, `{"n":73}`)
}

func TestFailingReducerLosesOnlyItsCallsWrites(t *testing.T) {
	for want, reduce := range map[string]func(_, _ float64) (float64, error){
		"refused":         func(_, _ float64) (float64, error) { return 0, errors.New("refused") },
		"panicked: crash": func(_, _ float64) (float64, error) { panic("crash") },
		"NaN":             func(_, _ float64) (float64, error) { return math.NaN(), nil },
	} {
		outcome := state.Apply(state.State{}, [][]state.Write{
			{put("a", "1")}, {put("a", "2"), put("k", "1"), put("b", "2")}, {put("c", "3")},
		}, []state.Declaration{state.NewSlot("k", state.Func(reduce))})
		expect(t, outcome.State, `{"a":1,"c":3}`)
		if f := outcome.Failures; len(f) != 1 || f[0].Call != 1 || f[0].Key != "k" || !strings.Contains(f[0].Message, want) || outcome.Conflicts != nil {
			t.Errorf("%s: got %+v", want, outcome)
		}
	}
}

func TestGuardSlotMergesTwoLevelsAndIsNotShown(t *testing.T) {
	if slots := state.FrameworkSlots(); len(slots) != 1 || slots[0].Name() != "tool-guard/state" {
		t.Fatalf("the slots are %v", slots)
	}
	writes := [][]state.Write{{put(state.KeyToolGuard, `{"read":{"a":1,"b":1}}`)}, {put(state.KeyToolGuard, `{"read":{"b":2},"run":{"c":1}}`)}}
	outcome := state.Apply(state.State{}, writes, nil)
	expect(t, outcome.State, `{"tool-guard/state":{"read":{"a":1,"b":2},"run":{"c":1}}}`)
	expect(t, outcome.State.Shown(), `{}`)

	own := state.Apply(state.State{}, writes, []state.Declaration{state.NewSlot(state.KeyToolGuard, state.Replace[any]())})
	expect(t, own.State, `{"tool-guard/state":{"read":{"b":2},"run":{"c":1}}}`)
	if outcome.Conflicts != nil || own.Conflicts == nil {
		t.Errorf("the conflicts are %v, and %v with the user's slot", outcome.Conflicts, own.Conflicts)
	}
}

func TestReplayRefusesAnUnknownOperation(t *testing.T) {
	after, err := parse(t, `{"a":1}`).Replay([]state.Change{{Key: "a", Op: state.OpDelete}, {Key: "b", Op: "divide", Value: json.RawMessage("2")}})
	if err == nil {
		t.Error("got no error")
	}
	expect(t, after, `{"a":1}`)
}
