package tool_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

type arguments struct {
	Path  string `json:"path" jsonschema:"where to look"`
	Limit int    `json:"limit,omitzero"`
}

func returning[In any](out any, err error) tool.Tool {
	return tool.New("t", "", func(context.Context, *tool.Call, In) (any, error) { return out, err })
}

func TestSchemaComesFromTheStruct(t *testing.T) {
	var schema struct {
		Type       string
		Required   []string
		Properties map[string]struct{ Type, Description string }
	}
	if err := json.Unmarshal(returning[arguments](nil, nil).Parameters, &schema); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(schema); got != "{object [path] map[limit:{integer } path:{string where to look}]}" {
		t.Errorf("got %s", got)
	}
}

func TestWhatAFunctionReturnsBecomesAResult(t *testing.T) {
	own := tool.Result{IsError: true, Raw: json.RawMessage(`1`)}
	for _, c := range []struct {
		out  any
		want tool.Result
	}{{`say "hi"`, tool.Text(`say "hi"`)}, {own, own}, {arguments{Path: "<a>"}, tool.Text(`{"path":"<a>"}`)}} {
		got, err := returning[arguments](c.out, nil).Run(t.Context(), &tool.Call{Arguments: json.RawMessage(`{}`)})
		if err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%v: got %+v, %v", c.out, got, err)
		}
	}
}

func TestFailuresOfACall(t *testing.T) {
	run := func(candidate tool.Tool, text string) error {
		_, err := candidate.Run(t.Context(), &tool.Call{Arguments: json.RawMessage(text)})
		return err
	}
	suspension := &tool.Suspension{Prompt: "Which?"}
	if err := run(returning[arguments]("", suspension), `{}`); !errors.Is(err, suspension) {
		t.Errorf("a suspension became %v", err)
	}
	if err := run(returning[arguments]("", suspension), `{"path":1}`); !strings.Contains(fmt.Sprint(err), "invalid arguments") {
		t.Errorf("bad arguments gave %v", err)
	}
	if err := run(returning[arguments](math.NaN(), nil), `{}`); !strings.Contains(fmt.Sprint(err), "the tool ran") {
		t.Errorf("a bad result gave %v", err)
	}
}

func TestCheck(t *testing.T) {
	for name, usable := range map[string]bool{
		"fs.read-file": true, strings.Repeat("读", 128): true,
		"": false, "a b": false, "a\n": false, "\xff": false, strings.Repeat("a", 129): false,
	} {
		if err := (tool.Tool{Name: name}).Check(); (err == nil) != usable {
			t.Errorf("%q: got %v", name, err)
		}
	}
	type tree struct{ Children []tree }
	for kind, unusable := range map[string]tool.Tool{
		"string": returning[string](nil, nil), "recursive": returning[tree](nil, nil), "channel": returning[struct{ C chan int }](nil, nil),
	} {
		if err := unusable.Check(); !strings.HasPrefix(fmt.Sprint(err), `tool "t": `) {
			t.Errorf("%s arguments: got %v", kind, err)
		}
	}
}

func TestCallCollectsConcurrentWrites(t *testing.T) {
	var call tool.Call
	var group sync.WaitGroup
	count := state.NewSlot("count", state.Sum[int]())
	for range 50 {
		group.Go(func() { count.Write(&call, 1) })
	}
	group.Wait()
	clear(call.Writes())
	if got := count.Get(state.Apply(call.State, [][]state.Write{call.Writes()}, []state.Declaration{count}).State); got != 50 {
		t.Errorf("got %d", got)
	}
}

func TestStrictestPolicyWins(t *testing.T) {
	allow, confirm, deny := tool.Always(tool.Allow), tool.Always(tool.Confirm), tool.Always(tool.Deny)
	broken := func(context.Context, *tool.Call) (tool.Permission, error) { return tool.Allow, errors.New("down") }
	for i, c := range []struct {
		policies []tool.Policy
		want     tool.Permission
		fails    bool
	}{
		{nil, tool.Allow, false},
		{[]tool.Policy{confirm, nil, allow}, tool.Confirm, false},
		{[]tool.Policy{confirm, deny, allow}, tool.Deny, false},
		{[]tool.Policy{allow, broken}, tool.Deny, true},
		{[]tool.Policy{tool.Always("")}, tool.Deny, true},
	} {
		if got, err := tool.Strictest(c.policies...)(t.Context(), &tool.Call{}); got != c.want || (err != nil) != c.fails {
			t.Errorf("case %d: got %s, %v", i, got, err)
		}
	}
}

func TestAnswerText(t *testing.T) {
	for want, answer := range map[string]tool.Answer{
		`"a" <b>`: tool.TextAnswer(`"a" <b>`), `{"n":1}`: {Result: json.RawMessage(`{"n":1}`)}, "": {},
	} {
		if got := answer.Text(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARawMessageArgumentTakesAnyJSON(t *testing.T) {
	type input struct {
		Filter json.RawMessage `json:"filter"`
	}
	find := tool.New("find", "", func(_ context.Context, _ *tool.Call, in input) (string, error) { return string(in.Filter), nil })
	if !strings.Contains(string(find.Parameters), `"filter":true`) {
		t.Errorf("the schema is %s", find.Parameters)
	}
}
