package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/server"
	authn "github.com/heddle/heddle/server/auth"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// The tokens of a desk's callers. A user's is NAME@TENANT, and may end in @EXPIRY.
const (
	alice, bob, otherAlice = "alice@acme", "bob@acme", "alice@globex"
	readerKey, workerKey   = "reader-key", "worker-key"
)

func authenticate(r *http.Request) (user authn.Principal, err error) {
	parts := strings.Split(authn.Bearer(r), "@")
	if len(parts) < 2 {
		return user, errors.New("PRIVATE: no such login")
	}
	user.Name, user.Tenant = parts[0], parts[1]
	if len(parts) > 2 {
		user.Expires, err = time.Parse(time.RFC3339Nano, parts[2])
	}
	return user, err
}

// obey is a model that fails at "fail", calls the tool at "call NAME ARGUMENTS", and otherwise says "done".
func obey(ctx context.Context, req *model.Request) (*model.Reply, error) {
	switch words := strings.SplitN(req.Messages[len(req.Messages)-1].Text(), " ", 3); words[0] {
	case "fail":
		return nil, errors.New("PRIVATE: the provider's own words")
	case "call":
		return heddletest.Reply(heddletest.Call(words[1], append(words, "{}")[2]))(ctx, req)
	default:
		return heddletest.Say("done")(ctx, req)
	}
}

// deskAgent has a tool for each kind of wait. All that users must not see holds "PRIVATE".
func deskAgent() heddle.Options {
	confirmed := func(name string) tool.Tool {
		return tool.Tool{
			Name: name, Policy: tool.Always(tool.Confirm),
			Run:     func(context.Context, *tool.Call) (tool.Result, error) { return tool.Text(name + " ran"), nil },
			Preview: func(context.Context, *tool.Call) string { return map[string]string{"refund": "PRIVATE preview"}[name] },
		}
	}
	ask := tool.Tool{Name: "ask", Run: func(_ context.Context, call *tool.Call) (tool.Result, error) {
		if call.Answer == nil {
			return tool.Result{}, &tool.Suspension{Prompt: "Which colour?"}
		}
		return tool.Text(call.Answer.Text()), nil
	}}
	lookup := tool.Tool{Name: "lookup", Run: func(_ context.Context, call *tool.Call) (tool.Result, error) {
		call.Write(state.Write{Key: "cart", Value: json.RawMessage("2")})
		call.Write(state.Write{Key: "margin", Value: json.RawMessage(`"PRIVATE margin"`)})
		return tool.Text("PRIVATE record"), nil
	}}
	order := tool.Tool{Name: "order", Durable: true, Run: func(ctx context.Context, call *tool.Call) (tool.Result, error) {
		if _, err := tool.Step(ctx, call, "PRIVATE step", func(context.Context, string) (string, error) { return "PRIVATE value", nil }); err != nil {
			return tool.Result{}, err
		}
		paid, err := tool.Await[string](ctx, call, "paid", time.Hour)
		return tool.Text("paid with " + strings.TrimPrefix(paid, "PRIVATE ")), err
	}}
	nap := tool.Tool{Name: "nap", Durable: true, Background: true, Run: func(ctx context.Context, call *tool.Call) (tool.Result, error) {
		return tool.Text("rested"), tool.Sleep(ctx, call, "PRIVATE timer", time.Hour)
	}}
	ping := plugin.NewAction("ping", "Answers.", func(context.Context, struct{}) (string, error) { return "pong", nil })
	return heddle.Options{
		Model: heddletest.Always(obey), Instruction: "PRIVATE instruction",
		Tools:   []tool.Tool{ask, lookup, order, nap, confirmed("cancel_order"), confirmed("refund"), {Name: "charge"}},
		Plugins: []plugin.Plugin{{Name: "PRIVATE-plugin", Actions: []plugin.Action{ping}}},
	}
}

func deskOptions(users authn.Users) server.Options {
	return server.Options{
		Authenticate: authenticate, Users: users,
		Keys:    []authn.Key{{Name: "dashboard", Token: readerKey, Role: authn.Reader}, {Name: "billing", Token: workerKey, Role: authn.Worker}},
		Metrics: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
		Reload:  func(context.Context) error { return nil },
	}
}

// desk is a server with users and keys.
type desk struct{ *fixture }

func newDesk(t *testing.T, users authn.Users) desk {
	return desk{serve(t, deskAgent(), deskOptions(users))}
}

// as sends a request with the token, which must get the status.
func (d desk) as(bearer string, status int, method, path, body string) string {
	d.t.Helper()
	return d.want(status, method, path, body, "Authorization", "Bearer "+bearer).body
}

// alices makes a session of Alice's, as the operator would, and runs the prompt in it until it ends or waits.
func (d desk) alices(prompt heddle.Prompt) (*heddle.Session, heddle.Result) {
	d.t.Helper()
	meta := map[string]string{"user": "alice", "tenant": "acme", "plan": "PRIVATE plan"}
	session := expect.Value(d.agent.Sessions().Create(d.t.Context(), heddle.SessionOptions{Meta: meta}))(d.t)
	result, err := expect.Value(session.Prompt(d.t.Context(), prompt))(d.t).Wait(d.t.Context())
	if result.Error == nil {
		expect.NoError(d.t, err)
	}
	return session, result
}

// awaitEvent returns the session's first event of the type, once there is one.
func (f *fixture) awaitEvent(session *heddle.Session, want heddle.EventType) heddle.Event {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	for e, err := range session.Events(ctx, 0) {
		if expect.NoError(f.t, err); e.Type == want {
			return e
		}
	}
	panic("a session's events have no end")
}

// thread is an AG-UI request with one message, and further members.
func thread(id, text string, more ...string) string {
	members := fmt.Sprintf(`"threadId":%q,"runId":%q,"messages":[{"id":"m","role":"user","content":%q}]`, id, text, text)
	return "{" + strings.Join(append([]string{members}, more...), ",") + "}"
}

func stateOf(t *testing.T, text string) (s state.State) {
	t.Helper()
	expect.NoError(t, json.Unmarshal([]byte(text), &s))
	return s
}
