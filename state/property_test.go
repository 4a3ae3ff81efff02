package state_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/heddle/heddle/state"
)

var (
	list   = state.NewSlot("list", state.Append[int]()).WithInitial([]int{-1})
	set    = state.NewSlot("set", state.Union[int]())
	total  = state.NewSlot("total", state.Sum[int]())
	object = state.NewSlot("object", state.Merge[int]())
	// digits depends on the order of its writes, and refuses 0.
	digits = state.NewSlot("digits", state.Func(func(current, written int) (int, error) {
		if written == 0 {
			return 0, errors.New("zero")
		}
		return (current*10 + written) % 1e9, nil
	}))
	slots = []state.Declaration{list, set, total, object, digits}
)

type intents []state.Write

func (i *intents) Write(write state.Write) { *i = append(*i, write) }

// action is one write of a call. Its value depends on what the call reads.
type action struct{ Kind, N int }

var batches = rapid.SliceOfN(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) action {
	return action{rapid.IntRange(0, 6).Draw(t, "kind"), rapid.IntRange(0, 9).Draw(t, "n")}
}), 0, 5), 1, 6)

func runCall(view state.State, actions []action) (writes intents) {
	for _, a := range actions {
		seen := a.N + total.Get(view) + len(list.Get(view))
		switch a.Kind {
		case 0:
			list.Write(&writes, []int{seen})
		case 1:
			set.Write(&writes, []int{a.N})
		case 2:
			total.Write(&writes, a.N)
		case 3:
			object.Write(&writes, map[string]int{string(rune('a' + a.N%3)): seen})
		case 4:
			digits.Write(&writes, a.N)
		case 5:
			writes.Write(state.Put("plain", seen))
		default:
			writes.Write(state.Delete([]string{"plain", "list"}[a.N%2]))
		}
	}
	return writes
}

// Calls run in any order on one state, and whatever has finished may be
// applied at any time, yet the batch ends as if folded one call after another.
func TestOutcomeIsTheSameForEveryOrderOfCompletion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var before state.State
		for _, batch := range rapid.SliceOfN(batches, 1, 3).Draw(t, "batches") {
			var order []int
			var inOrder [][]state.Write
			want := before
			for i, actions := range batch {
				order, inOrder = append(order, i), append(inOrder, runCall(before, actions))
				want = state.Apply(want, inOrder[i:], slots).State
			}
			first := state.Apply(before, inOrder, slots)

			var got state.Outcome
			finished := make([][]state.Write, len(batch))
			for _, i := range rapid.Permutation(order).Draw(t, "completion") {
				finished[i] = runCall(before, batch[i])
				got = state.Apply(before, finished, slots)
			}
			if !got.State.Equal(want) || !reflect.DeepEqual(got, first) {
				t.Fatalf("got %+v\nwant %+v\nwith the state %s", got, first, want)
			}
			before = got.State
		}
	})
}

func TestStoredChangesReplayWithoutTheReducers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var live, replayed state.State
		for _, batch := range rapid.SliceOfN(batches, 1, 3).Draw(t, "batches") {
			var writes [][]state.Write
			for _, actions := range batch {
				writes = append(writes, runCall(live, actions))
			}
			outcome := state.Apply(live, writes, slots)
			var changes []state.Change
			stored, err := json.Marshal(outcome.Changes)
			if err = errors.Join(err, json.Unmarshal(stored, &changes)); err != nil {
				t.Fatal(err)
			}
			live = outcome.State
			if replayed, err = replayed.Replay(changes); err != nil || !replayed.Equal(live) {
				t.Fatalf("got %s, %v, want %s", replayed, err, live)
			}
		}
	})
}

// A long value keeps its writes beside it. It must read as one that is rewritten after each.
func TestLongValuesReadAsIfRewrittenAtOnce(t *testing.T) {
	long := `"` + strings.Repeat("x", 5000) + `"`
	starts := []string{`[` + long + `,1,1]`, `{"long":` + long + `,"a":{"x":0}}`}
	operands := []string{`null`, `1`, `[]`, `[1,2,2]`, `[[1]]`, `{}`, `{"a":1}`, `{"a":{"y":1},"é":null}`, `{"a":{"x":2}}`, long}
	rapid.Check(t, func(t *rapid.T) {
		kept, _ := state.New(map[string]any{"k": json.RawMessage(rapid.SampledFrom(starts).Draw(t, "start"))})
		rewritten := kept
		for range rapid.IntRange(1, 4).Draw(t, "operations") {
			op := rapid.SampledFrom([]state.Op{state.OpAppend, state.OpUnion, state.OpMerge, "merge2"}).Draw(t, "op")
			for _, operand := range rapid.SliceOfN(rapid.SampledFrom(operands), 1, 6).Draw(t, "operands") {
				change := []state.Change{{Key: "k", Op: op, Value: json.RawMessage(operand)}}
				before, text := kept, kept.String()
				var keptErr, rewrittenErr error
				kept, keptErr = kept.Replay(change)
				rewritten, rewrittenErr = rewritten.Replay(change)
				if err := json.Unmarshal([]byte(rewritten.String()), &rewritten); err != nil {
					t.Fatal(err)
				}
				if (keptErr == nil) != (rewrittenErr == nil) || !kept.Equal(rewritten) || before.String() != text {
					t.Fatalf("got %s, %v\nwant %s, %v", kept, keptErr, rewritten, rewrittenErr)
				}
			}
		}
	})
}
