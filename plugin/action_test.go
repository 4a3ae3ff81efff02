package plugin_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

type greeting struct {
	Name  string          `json:"name" jsonschema:"whom to greet"`
	At    time.Time       `json:"at,omitzero"`
	Extra json.RawMessage `json:"extra,omitzero"`
}

var (
	greet  = plugin.NewAction("greet", "Say hello.", func(_ context.Context, in greeting) (string, error) { return "Hello, " + in.Name, nil })
	whoami = plugin.NewAction("whoami", "", func(ctx context.Context, _ struct{}) ([]string, error) {
		if call := plugin.CallFrom(ctx); call != nil {
			return []string{plugin.Key(ctx), call.SessionID}, nil
		}
		return []string{plugin.Key(ctx)}, nil
	})
)

func readOnly(action plugin.Action, policy tool.Policy) plugin.Action {
	action.ReadOnly, action.Policy = true, policy
	return action
}

func acting(actions ...plugin.Action) plugin.Plugin {
	return plugin.Plugin{Name: "p", Description: "Greets.", Actions: actions}
}

func TestRunAction(t *testing.T) {
	raw := func(name, out string) plugin.Action {
		return plugin.Action{Name: name, Run: func(context.Context, json.RawMessage) (json.RawMessage, error) { return []byte(out), nil }}
	}
	panics := plugin.NewAction("panics", "", func(context.Context, struct{}) (int, error) { panic("oops") })
	r, ctx := ready(t, acting(greet, whoami, panics, raw("silent", ""), raw("garbled", "{"))), plugin.WithKey(t.Context(), "k1")
	for _, c := range []struct{ action, payload, want string }{
		{"greet", `{"name":"Ada","extra":{"any":[1]}}`, `"Hello, Ada"`},
		{"whoami", ``, `["k1"]`},
		{"whoami", ` null`, `["k1"]`},
		{"silent", `{"any":1}`, `null`},
	} {
		expect.NoError(t, r.CheckAction("p", c.action, []byte(c.payload)))
		out, err := r.RunAction(ctx, "p", c.action, []byte(c.payload))
		expect.NoError(t, err)
		expect.Equal(t, string(out), c.want)
	}
	_, err := r.RunAction(ctx, "p", "panics", nil)
	says(t, err, `plugin "p": action panics: panic: oops`)
	_, err = r.RunAction(ctx, "p", "garbled", nil)
	says(t, err, "not JSON")
}

func TestBadRequestsForActions(t *testing.T) {
	r := ready(t, acting(greet))
	for _, c := range []struct {
		plugin, action, payload string
		want                    error
		names                   string
	}{
		{"q", "greet", `{}`, plugin.ErrUnknownPlugin, `"q"`},
		{"p", "wave", `{}`, plugin.ErrUnknownAction, "[greet]"},
		{"p", "greet", ``, plugin.ErrPayload, "name"},
		{"p", "greet", `{"name":1}`, plugin.ErrPayload, "name"},
		{"p", "greet", `{"name":"a","age":1}`, plugin.ErrPayload, "age"},
		{"p", "greet", `{"name":"a","name":"b"}`, plugin.ErrPayload, "duplicate"},
		{"p", "greet", `{"name":"a","at":"noon"}`, plugin.ErrPayload, "noon"},
		{"p", "greet", `[]`, plugin.ErrPayload, "object"},
		{"p", "greet", `{"name"`, plugin.ErrPayload, "EOF"},
	} {
		_, runErr := r.RunAction(t.Context(), c.plugin, c.action, []byte(c.payload))
		for _, err := range []error{runErr, r.CheckAction(c.plugin, c.action, []byte(c.payload))} {
			is(t, err, c.want)
			says(t, err, c.names)
		}
	}
}

func TestRunActionWaitsForItsPluginToStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow, broken := acting(whoami), acting(whoami)
		slow.Start = startAfter(time.Minute)
		broken.Name, broken.Start = "broken", func(context.Context, *plugin.Host) error { return errBoom }
		r := starting(t, pluginhost.Agent{}, slow, broken)
		_, err := r.RunAction(t.Context(), "p", "whoami", nil)
		expect.NoError(t, err)
		_, err = r.RunAction(t.Context(), "broken", "whoami", nil)
		is(t, err, plugin.ErrNotReady)
		says(t, err, "boom")
	})
}

func callOf(t tool.Tool, arguments string) *tool.Call {
	return &tool.Call{Name: t.Name, Arguments: []byte(arguments), Key: "k1", SessionID: "s1"}
}

func TestModelReachesTheActionsOfItsView(t *testing.T) {
	r := ready(t, acting(greet, readOnly(whoami, nil)))
	view := acquire(t, r)
	expect.NoError(t, r.Unregister(t.Context(), "p"))
	expect.Equal(t, []string{toolNames(view.Tools("")), currentTools(r)}, []string{"plugin_read plugin_call", ""})
	read, call := view.Tools("")[0], view.Tools("")[1]
	expect.Equal(t, []bool{read.Idempotent, call.Idempotent, json.Valid(read.Parameters), json.Valid(call.Parameters)}, []bool{true, false, true, true})
	expect.Equal(t, strings.HasSuffix(read.Description, "- p: greet, whoami (read-only). Greets."), true)

	for _, c := range []struct {
		tool            tool.Tool
		arguments, want string
	}{
		{read, `{}`, `[{"plugin":"p","description":"Greets.","available":true,"actions":[{"name":"greet"`},
		{read, `{"plugin":"p"}`, "whom to greet"},
		{read, `{"plugin":"p","action":"whoami"}`, `["k1","s1"]`},
		{read, `{"plugin":"p","action":"greet","payload":{"name":"Ada"}}`, "error: action \"greet\" is not read-only"},
		{read, `{"plugin":"q"}`, `error: unknown plugin "q"`},
		{call, `{"plugin":"p","action":"greet","payload":{"name":"Ada"}}`, "ok: Hello, Ada"},
		{call, `{"plugin":"p","action":"greet"}`, "invalid payload"},
		{call, `{"plugin":"p","action":""}`, "error: unknown action"},
	} {
		var got string
		if result, err := c.tool.Run(t.Context(), callOf(c.tool, c.arguments)); err != nil {
			got = "error: " + err.Error()
		} else {
			got = "ok: " + result.Content[0].Text
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s %s gave %s, want %s", c.tool.Name, c.arguments, got, c.want)
		}
	}
}

func TestActionPolicyAppliesToTheModelOnly(t *testing.T) {
	panics := func(context.Context, *tool.Call) (tool.Permission, error) { panic("oops") }
	r := ready(t, acting(readOnly(greet, tool.Always(tool.Confirm)), readOnly(whoami, panics)))
	const hello = `{"plugin":"p","action":"greet","payload":{"name":"Ada"}}`
	for _, door := range acquire(t, r).Tools("") {
		for arguments, want := range map[string]tool.Permission{
			hello:                              tool.Confirm,
			`{"plugin":"p","action":"whoami"}`: tool.Deny,
			`{"plugin":"p","action":"greet"}`:  tool.Allow, // to fail on its payload
			`{"plugin":"p"}`:                   tool.Allow,
		} {
			got, _ := door.Policy(t.Context(), callOf(door, arguments))
			expect.Equal(t, got, want)
		}
		expect.Equal(t, door.Preview(t.Context(), callOf(door, hello)), `p.greet {"name":"Ada"}`)
	}
	_, err := r.RunAction(t.Context(), "p", "whoami", nil)
	expect.NoError(t, err)
}
