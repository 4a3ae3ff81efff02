package state_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/state"
)

func parse(t *testing.T, text string) state.State {
	t.Helper()
	var s state.State
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func expect(t *testing.T, s state.State, want string) {
	t.Helper()
	if s.String() != want {
		t.Errorf("the state is %s, want %s", s, want)
	}
}

func TestSettingReturnsANewState(t *testing.T) {
	var empty state.State
	one, _ := empty.Set("a", 1)
	many, _ := one.SetMany(map[string]any{"a": 2, "b/c": nil})
	named := many.WithConversationID("s1")
	expect(t, empty, `{}`)
	expect(t, one, `{"a":1}`)
	expect(t, many, `{"a":2,"b/c":null}`)
	if many.ConversationID() != "" || named.ConversationID() != "s1" {
		t.Errorf("the ids are %q and %q", many.ConversationID(), named.ConversationID())
	}
}

func TestGetFallsBackWhenAbsentOrOfAnotherType(t *testing.T) {
	s := parse(t, `{"n":9007199254740993,"text":"x","nothing":null}`)
	for key, want := range map[string]int64{"n": 9007199254740993, "text": -1, "absent": -1} {
		if got := state.Get(s, key, int64(-1)); got != want {
			t.Errorf("%s is %d, want %d", key, got, want)
		}
	}
	if raw, present := s.Lookup("nothing"); !present || string(raw) != "null" {
		t.Errorf("null is %s, present %v", raw, present)
	}
	if _, present := s.Lookup("absent"); present {
		t.Error("an absent key is present")
	}
}

func TestNoReaderCanChangeWhatAnotherSees(t *testing.T) {
	source := []int{1}
	s, _ := state.New(map[string]any{"list": source})
	slot := state.NewSlot("list", state.Append[int]()).WithInitial(source)
	source[0] = 2
	slot.Get(s)[0], slot.Get(state.State{})[0] = 3, 3
	raw, _ := s.Lookup("list")
	clear(raw)
	for _, raw := range s.All() {
		clear(raw)
	}
	expect(t, s, `{"list":[1]}`)
	if got := slot.Get(state.State{}); got[0] != 1 {
		t.Errorf("the initial value became %v", got)
	}
}

func TestValuesMustBeJSON(t *testing.T) {
	before := parse(t, `{"a":1}`)
	for key, value := range map[string]any{
		"nan": math.NaN(), "func": func() {}, "broken": json.RawMessage(`{`), "\xff": 1,
		"deep": json.RawMessage(strings.Repeat("[", 201) + strings.Repeat("]", 201)),
	} {
		after, err := before.SetMany(map[string]any{"a": 2, key: value})
		if err == nil || !strings.Contains(err.Error(), strings.ToValidUTF8(key, `\xff`)) || state.Put(key, value).Check() == nil {
			t.Errorf("%q: got %v", key, err)
		}
		expect(t, after, `{"a":1}`)
	}
	if err := json.Unmarshal([]byte(`[1]`), &before); err == nil {
		t.Error("a list was taken for a state")
	}
}

func TestEqualIgnoresSpelling(t *testing.T) {
	s := parse(t, `{"a":{"x":1,"y":"<"}}`)
	if !s.Equal(parse(t, `{"a": {"y":"\u003c", "x":1.0}}`)) || s.Equal(parse(t, `{"a":{"x":2,"y":"<"}}`)) {
		t.Error("Equal does not go by value")
	}
}

func TestFrameworkKeysAreReadableButNotShownSavedComparedOrWritten(t *testing.T) {
	if keys := state.FrameworkKeys(); !slices.Equal(keys, []string{"conversation-id", "tool/call-id"}) {
		t.Fatalf("the keys are %v", keys)
	}
	plain := parse(t, `{"a":1}`)
	for _, key := range state.FrameworkKeys() {
		pinned, _ := plain.Set(key, "id")
		saved, _ := json.Marshal(pinned)
		_, shown := pinned.Shown().Lookup(key)
		if state.Get(pinned, key, "") != "id" || shown || string(saved) != `{"a":1}` || !pinned.Equal(plain) {
			t.Errorf("%s: shown is %v, saved as %s", key, shown, saved)
		}
		outcome := state.Apply(pinned, [][]state.Write{{state.Put(key, "other")}, {state.Delete(key)}}, nil)
		if len(outcome.Failures) != 2 || state.Get(outcome.State, key, "") != "id" || state.Delete(key).Check() == nil {
			t.Errorf("%s could be written: %+v", key, outcome)
		}
	}
}

func TestSlotsLastOneRunByDefault(t *testing.T) {
	slot := state.NewSlot("n", state.Sum[int]())
	if lasting := slot.WithScope(state.Session); lasting.Scope() != state.Session || slot.Scope() != state.Run {
		t.Errorf("the scopes are %s and %s", slot.Scope(), lasting.Scope())
	}
}
