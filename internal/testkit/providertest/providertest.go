// Package providertest holds what the tests of all providers need: a way to
// collect a stream, short forms of messages, and the recorded replies.
package providertest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/model"
)

// Outcome is all that a stream yielded.
type Outcome struct {
	Wire *model.Wire
	// Text and Reasoning join the deltas since the last reset.
	Text, Reasoning string
	Resets          int
	Reply           *model.Reply
	Err             error
}

// Collect runs a request to its end.
func Collect(ctx context.Context, m model.Model, req *model.Request) (o Outcome) {
	var text, reasoning strings.Builder
	for chunk, err := range m.Stream(ctx, req) {
		switch {
		case o.Reply != nil || o.Err != nil:
			panic("the stream went on after its end")
		case chunk.Wire != nil:
			o.Wire = chunk.Wire
		case chunk.Reset:
			o.Resets++
			text.Reset()
			reasoning.Reset()
		}
		text.WriteString(chunk.Text)
		reasoning.WriteString(chunk.Reasoning)
		o.Reply, o.Err = chunk.Reply, err
	}
	o.Text, o.Reasoning = text.String(), reasoning.String()
	return o
}

// Succeed is [Collect] for a request that must get a reply.
func Succeed(t testing.TB, m model.Model, req *model.Request) Outcome {
	t.Helper()
	o := Collect(t.Context(), m, req)
	if o.Reply == nil {
		t.Fatalf("no reply: %v", o.Err)
	}
	return o
}

// Fail is [Collect] for a request that must fail in the given way, with each of the phrases.
func Fail(t testing.TB, m model.Model, req *model.Request, want model.Failure, phrases ...string) model.Error {
	t.Helper()
	err := Collect(t.Context(), m, req).Err
	failure, ok := errors.AsType[*model.Error](err)
	if !ok || failure.Failure != want {
		t.Fatalf("error = %#v, want a failure of class %s", err, want)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("error %q lacks %q", err, phrase)
		}
	}
	return *failure
}

// Message returns the reply as the next message of a conversation.
func (o Outcome) Message() *model.Message { return Assistant(o.Reply.Parts...) }

// Hello returns the smallest request.
func Hello() *model.Request { return &model.Request{Messages: []*model.Message{User("hello")}} }

// User returns a user's message.
func User(text string, more ...model.Part) *model.Message {
	return &model.Message{Role: model.RoleUser, Parts: append([]model.Part{model.TextPart(text)}, more...)}
}

// Assistant returns a reply.
func Assistant(parts ...model.Part) *model.Message {
	return &model.Message{Role: model.RoleAssistant, Parts: parts}
}

// Call returns a part that calls a tool.
func Call(id, name, arguments string) model.Part {
	return model.Part{Kind: model.KindCall, Call: &model.ToolCall{ID: id, Name: name, Arguments: arguments}}
}

// Results answers each of a reply's calls with the same content.
func Results(reply *model.Message, content ...model.Part) *model.Message {
	results := &model.Message{Role: model.RoleTool}
	for call := range reply.Calls() {
		result := &model.ToolResult{CallID: call.ID, Name: call.Name, Content: content}
		results.Parts = append(results.Parts, model.Part{Kind: model.KindResult, Result: result})
	}
	return results
}

// Serving returns a client that answers every request with body, without a network.
func Serving(body string) *http.Client { return &http.Client{Transport: canned(body)} }

type canned string

func (c canned) RoundTrip(r *http.Request) (*http.Response, error) {
	header := http.Header{"Content-Type": {"text/event-stream"}}
	body := io.NopCloser(strings.NewReader(string(c)))
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: body, Request: r}, r.Body.Close()
}

// Restored returns a request as another process would read it from a journal:
// equal in value, with no pointer or memo in common.
func Restored(t testing.TB, req *model.Request) *model.Request {
	t.Helper()
	stored := *req
	stored.Memo = nil
	data, err := json.Marshal(stored)
	restored := new(model.Request)
	if err := errors.Join(err, json.Unmarshal(data, restored)); err != nil {
		t.Fatal(err)
	}
	if req.OutputSchema == nil {
		restored.OutputSchema = nil // It came back as "null".
	}
	return restored
}

// Events returns a stream with one event for each piece of data.
func Events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// Server starts a server that is closed with the test, which fails if the server refused a request.
func Server(t testing.TB, replies ...apitest.Reply) *apitest.Server {
	server := apitest.New(replies...)
	t.Cleanup(func() {
		server.Close()
		if err := server.Err(); err != nil {
			t.Error(err)
		}
	})
	return server
}

// Body returns the body that m sends for req. The model need not be reachable.
func Body(t testing.TB, m model.Model, req *model.Request) string {
	t.Helper()
	for chunk, err := range m.Stream(t.Context(), req) {
		if err != nil {
			t.Fatal(err)
		}
		if chunk.Wire != nil {
			body, digest, err := m.(model.Replayer).Replay(*chunk.Wire, req)
			if err != nil || digest != chunk.Wire.Digest || !json.Valid(body) {
				t.Fatalf("the replay has digest %s, not %s (error %v): %s", digest, chunk.Wire.Digest, err, body)
			}
			return string(body)
		}
	}
	t.Fatal("the stream did not describe its request")
	return ""
}

// Contains checks that text has each fragment, and none of those that start with "!".
func Contains(t testing.TB, text string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if fragment, absent := strings.CutPrefix(fragment, "!"); strings.Contains(text, fragment) == absent {
			t.Errorf("has %s = %t in\n%s", fragment, absent, text)
		}
	}
}
