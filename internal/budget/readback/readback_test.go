package readback

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

const session = "mine"

var errStore = errors.New("no such session")

func historyOf(items ...Item) History {
	return func(_ context.Context, sessionID string, from int) iter.Seq2[Item, error] {
		return func(yield func(Item, error) bool) {
			if sessionID != session {
				yield(Item{}, errStore)
				return
			}
			for i := from; i < len(items); i++ {
				if !yield(Item{i, items[i].Message, items[i].Raw}, nil) {
					return
				}
			}
		}
	}
}

func message(role model.Role, parts ...model.Part) Item {
	return Item{Message: &model.Message{Role: role, Parts: parts}}
}

func user(text string) Item { return message(model.RoleUser, model.TextPart(text)) }

func call(name, arguments string) model.Part {
	return model.Part{Kind: model.KindCall, Call: &model.ToolCall{Name: name, Arguments: arguments}}
}

func result(name, text string) model.Part {
	return model.Part{Kind: model.KindResult, Result: &model.ToolResult{Name: name, Content: []model.Part{model.TextPart(text)}}}
}

// run calls a tool as a model would, through JSON.
func run[Out any](history History, name string, arguments any) (out Out, err error) {
	data, err := json.Marshal(arguments)
	if err != nil {
		return out, err
	}
	for _, candidate := range Tools(history) {
		if candidate.Name == name {
			result, err := candidate.Run(context.Background(), &tool.Call{SessionID: session, Arguments: data})
			if err != nil {
				return out, err
			}
			return out, json.Unmarshal([]byte(result.Content[0].Text), &out)
		}
	}
	return out, errors.New("no such tool")
}

func TestToolsAreIdempotentAndKeepToTheCallsSession(t *testing.T) {
	for _, candidate := range Tools(historyOf(user("x"))) {
		if err := candidate.Check(); err != nil || !candidate.Idempotent {
			t.Errorf("%s: idempotent is %v, error %v", candidate.Name, candidate.Idempotent, err)
		}
		other := &tool.Call{SessionID: "other", Arguments: json.RawMessage(`{"ref":"message:0","query":"x"}`)}
		if _, err := candidate.Run(t.Context(), other); !errors.Is(err, errStore) {
			t.Errorf("%s: got %v", candidate.Name, err)
		}
	}
}

func TestPagesJoinToTheExactText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, limit := rapid.String().Draw(t, "text"), rapid.IntRange(1, 9).Draw(t, "limit")
		history := historyOf(user(text), message(model.RoleTool, result("a", "other"), result("b", text)))
		for _, ref := range []string{MessageRef(0), ResultRef(1, 1)} {
			var joined strings.Builder
			for p := (page{HasMore: true}); p.HasMore; {
				var err error
				if p, err = run[page](history, ReadName, readArguments{Ref: ref, Offset: p.NextOffset, Limit: limit}); err != nil {
					t.Fatal(err)
				}
				if size := len([]rune(p.Content)); size > limit || p.HasMore && size < limit {
					t.Fatalf("a page has %d characters", size)
				}
				joined.WriteString(p.Content)
			}
			if joined.String() != text {
				t.Fatalf("%s reads back as %q", ref, joined.String())
			}
		}
	})
}

func TestPageSizeHasADefaultAndACap(t *testing.T) {
	for limit, want := range map[int]int{0: 4000, 8000: 8000, 1 << 30: 8000} {
		p, err := run[page](historyOf(user(strings.Repeat("好", 9000))), ReadName, readArguments{Ref: "message:0", Limit: limit})
		if err != nil || p.Content != strings.Repeat("好", want) || p.NextOffset != want || !p.HasMore || p.TotalChars != 9000 {
			t.Errorf("limit %d: got %d bytes, next offset %d, error %v", limit, len(p.Content), p.NextOffset, err)
		}
	}
}

func TestReadShowsCallsResultsAndRawForms(t *testing.T) {
	failed := result("shot", "blurred")
	failed.Result.IsError, failed.Result.Content = true, append(failed.Result.Content, model.ImagePart("image/png", nil))
	batch := message(model.RoleTool, result("fetch", "one"), failed)
	batch.Raw = []json.RawMessage{json.RawMessage(`{"n": 1}`)}
	history := historyOf(message(model.RoleAssistant, model.TextPart("Looking."), call("fetch", `{"q": "a\nb"}`), call("shot", `{}`)), batch)
	for in, want := range map[readArguments]page{
		{Ref: "message:0"}:                         {Role: "assistant", Representation: "text", Content: "Looking.\n[call fetch] {\"q\": \"a\\nb\"}\n[call shot] {}"},
		{Ref: "message:1"}:                         {Role: "tool", Representation: "text", Images: 1, Content: "[result:1:0 fetch] one\n[result:1:1 shot] blurred"},
		{Ref: "result:1:0"}:                        {Role: "tool", Tool: "fetch", Representation: "text", Content: "one"},
		{Ref: "result:1:0", Representation: "raw"}: {Role: "tool", Tool: "fetch", Representation: "raw", Content: `{"n": 1}`},
		{Ref: "result:1:1", Representation: "raw"}: {Role: "tool", Tool: "shot", Representation: "text", IsError: true, Images: 1, Content: "blurred"},
	} {
		want.Ref, want.TotalChars, want.NextOffset = in.Ref, len(want.Content), len(want.Content)
		if got, err := run[page](history, ReadName, in); err != nil || got != want {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	}
}

func TestBadArgumentsAreErrors(t *testing.T) {
	history := historyOf(user("hi"), message(model.RoleTool, result("a", "x")))
	for in, want := range map[any]string{
		readArguments{Ref: "message:-1"}:                       "not a ref",
		readArguments{Ref: "result:1"}:                         "not a ref",
		readArguments{Ref: "message:99999999999999999999"}:     "not a ref",
		readArguments{Ref: "message:2"}:                        "no such message",
		readArguments{Ref: "result:0:0"}:                       "no such result",
		readArguments{Ref: "result:1:1"}:                       "no such result",
		readArguments{Ref: "message:0", Offset: 3}:             "has 2 characters",
		readArguments{Ref: "message:0", Offset: -1}:            "negative",
		readArguments{Ref: "message:0", Representation: "xml"}: "use text or raw",
		searchArguments{Query: " "}:                            "empty",
		searchArguments{Query: "x", After: -1}:                 "negative",
	} {
		name := ReadName
		if _, searches := in.(searchArguments); searches {
			name = SearchName
		}
		if _, err := run[any](history, name, in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", in, err, want)
		}
	}
}
