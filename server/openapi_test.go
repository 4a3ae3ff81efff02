package server_test

import (
	"context"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/server"
)

type openAPI struct {
	Version    string `json:"openapi"`
	Paths      map[string]map[string]operation
	Components struct{ Schemas json.RawMessage }
}

type operation struct {
	ID          string `json:"operationId"`
	RequestBody content
	Responses   map[string]content
}

type content struct {
	Content map[string]struct{ Schema json.RawMessage }
}

// validate uses another validator than the server does.
func (d openAPI) validate(t *testing.T, c content, media, text string) {
	t.Helper()
	described, found := c.Content[media]
	if !found {
		t.Fatalf("the document has no %q for %s", media, text)
	}
	whole := `{"allOf":[` + string(described.Schema) + `],"$defs":` + string(d.Components.Schemas) + `}`
	schema := parse[*jsonschema.Schema](t, strings.ReplaceAll(whole, "#/components/schemas/", "#/$defs/"))
	resolved, err := schema.Resolve(nil)
	expect.NoError(t, err)
	values := []string{text}
	switch media {
	case api.MediaLines:
		values[0] = strconv.Quote(text)
	case api.MediaEvents:
		values = nil
		for _, e := range parseEvents(text) {
			if e.name != api.StreamEnd {
				values = append(values, e.data)
			}
		}
	}
	for _, value := range values {
		if err := resolved.Validate(parse[any](t, value)); err != nil {
			t.Errorf("%s does not match the document: %v", value, err)
		}
	}
}

type sentEvent struct{ id, name, data string }

func parseEvents(text string) (events []sentEvent) {
	for _, found := range regexp.MustCompile(`(?m)^(?:id: (.*)\n)?event: (.*)\ndata: (.*)\n\n`).FindAllStringSubmatch(text, -1) {
		events = append(events, sentEvent{found[1], found[2], found[3]})
	}
	return events
}

func echoPlugin() plugin.Plugin {
	type words struct {
		Text string `json:"text"`
	}
	echo := plugin.NewAction("echo", "Repeat.", func(_ context.Context, in words) (words, error) { return in, nil })
	return plugin.Plugin{Name: "echoes", Actions: []plugin.Action{echo}}
}

func TestEveryRouteAnswersAsTheDocumentSays(t *testing.T) {
	f := serve(t, heddle.Options{
		Model:   heddletest.NewModel(heddletest.Reply(heddletest.Call("look", map[string]int{"at": 1})), heddletest.Say("seen"), heddletest.Say("again")),
		Plugins: []plugin.Plugin{echoPlugin()},
	}, server.Options{Reload: func(context.Context) error { return nil }})
	doc := parse[openAPI](t, f.want(200, "GET", "/openapi.json", "", "Authorization", "").body)
	if doc.Version != "3.1.0" {
		t.Errorf("the version is %q", doc.Version)
	}
	called := map[string]bool{api.Events.Name: true} // which never ends, and has the schema of run.events
	values := []string{"{id}", "s1", "{n}", "1", "{name}", "echoes", "{action}", "echo", "{job}", "j1"}
	call := func(status int, route, body string, parts ...string) string {
		t.Helper()
		method, target, _ := strings.Cut(route, " ")
		path, _, _ := strings.Cut(target, "?")
		op, media := doc.Paths[path][strings.ToLower(method)], api.MediaJSON
		if called[op.ID] = true; op.ID == api.Import.Name {
			media = api.MediaLines
		}
		if body != "" {
			doc.validate(t, op.RequestBody, media, body)
		}
		got := f.want(status, method, strings.NewReplacer(values...).Replace(target), body, "Content-Type", media)
		described, found := op.Responses[strconv.Itoa(status)]
		if status >= 400 {
			described, found = op.Responses["default"]
		}
		if !found {
			t.Fatalf("%s: the document has no status %d", route, status)
		}
		if got.body != "" || described.Content != nil {
			doc.validate(t, described, got.header.Get("Content-Type"), got.body)
		}
		expect.Contains(t, got.body, parts...)
		return got.body
	}

	call(200, "GET /healthz", "")
	call(200, "GET /readyz", "")
	call(204, "POST /v1/reload", "")
	call(200, "GET /v1/agent", "", `"default"`)
	call(200, "GET /v1/agents", "", `"default"`)
	call(201, "POST /v1/sessions", `{"id":"s1","meta":{"user":"u"},"instruction":"Be brief.","tools":[{"name":"look"}]}`, `"id":"s1"`)
	call(409, "POST /v1/sessions", `{"id":"s1"}`, `"code":"exists"`, `"type":"about:blank"`)
	call(204, "PUT /v1/sessions/{id}/context", `{"contributions":[{"key":"a","text":"open file"},{"key":"b","text":"B","required":false,"priority":0}]}`)
	waiting := parse[heddle.Result](t, call(200, "POST /v1/sessions/{id}/prompt",
		`{"input":"hi","state":{"n":[1,{"x":null}]},"images":[{"media_type":"image/heic","data":"AAAA"}],"wait":true}`,
		`"phase":"waiting"`, `"stop_reason":null`, `"error":null`))
	values = append(values, "{run}", waiting.RunID, "{pending}", waiting.Pending[0].ID)
	call(200, "GET /v1/sessions/{id}", "", `"tool":"look"`)
	call(409, "POST /v1/sessions/{id}/archive", "", `"code":"running"`)
	call(202, "POST /v1/sessions/{id}/answers/{pending}", `{"result":{"a":1},"writes":{"seen":true,"gone":null},"by":"me"}`, waiting.RunID)
	call(200, "GET /v1/sessions/{id}/runs/{run}?wait=true", "", `"text":"seen"`, `"conflicts":[]`, `"pending":[]`, `"error":null`)
	call(200, "GET /v1/sessions/{id}/runs/{run}/events", "", `"writes":[{"key":"gone","value":null},{"key":"seen","value":true}]`, "event: end")
	call(200, "GET /v1/sessions/{id}/timeline", "", `"required":true`, `"required":false,"priority":0`)
	call(200, "GET /v1/sessions/{id}/state", "", `"seen":true`)
	call(200, "GET /v1/sessions/{id}/messages?limit=3", "", `"next_cursor":"3"`)
	call(200, "GET /v1/sessions/{id}/messages?cursor=3", "", `"items":[{"index":3`, `"next_cursor":""`)
	call(200, "GET /v1/sessions/{id}/steps", "", `"index":1`)
	call(200, "GET /v1/sessions/{id}/steps/{n}", "", "open file")
	call(200, "POST /v1/sessions/{id}/prompt", `{"input":"more","wait":true}`, `"text":"again"`)
	call(200, "POST /v1/sessions/{id}/prompt", `{"input":"the script has ended","wait":true}`, `"stop_reason":"failed"`, `"error":{"code":`)
	call(200, "POST /v1/sessions/{id}/retry", `{"wait":true}`, `"stop_reason":"failed"`)
	call(202, "POST /v1/sessions/{id}/resume", "")
	call(204, "POST /v1/sessions/{id}/stop", "")
	call(204, "POST /v1/sessions/{id}/runs/{run}/stop", "")
	call(204, "POST /v1/sessions/{id}/compact", "")
	call(204, "POST /v1/sessions/{id}/handoff", `{"to":"default","reason":"r"}`)
	call(201, "POST /v1/sessions/{id}/fork", `{"id":"s2","steps":1}`, `"steps":1`)
	call(201, "POST /v1/import/history", `{"format":"ai-sdk","messages":[{"role":"assistant","content":"hi"}]}`, `"kind":"missing_prompt"`)
	call(201, "POST /v1/import?id=s3", call(200, "GET /v1/sessions/{id}/export", ""), `"id":"s3"`)
	call(200, "GET /v1/sessions?meta[user]=u&text=s2&phase=terminal", "", `"items":[{"id":"s2"`)
	call(200, "GET /v1/sessions?meta[user]=v", "", `"items":[]`)
	call(400, "GET /v1/sessions?meta.user=v", "", "meta[NAME]=VALUE")

	call(202, "POST /v1/sessions/{id}/calls", `{"tool":"look","arguments":{"at":2},"state":{"n":1},"idempotency_key":"k"}`, `"wf_`)
	claimed := parse[api.Claims](t, call(200, "POST /v1/calls/claim", `{"tools":["look"],"lease_seconds":600,"wait_seconds":60,"limit":2}`,
		`"session_id":"s1"`, `"kind":"external"`, `"arguments":{"at":2}`)).Items[0]
	call(200, "POST /v1/calls/claim", `{"tools":["look"]}`, `{"items":[]}`)
	call(200, "POST /v1/calls/renew", `{"session_id":"s1","claim":"`+claimed.Claim+`","lease_seconds":900.5}`, `"lease_expires_at"`)
	values = append([]string{"{pending}", claimed.ID, "{handle}", "bg_1"}, values...)
	call(200, "POST /v1/sessions/{id}/answers/{pending}", `{"result":{"a":2},"claim":"`+claimed.Claim+`","wait":true}`, `"output":{"a":2}`)
	call(204, "POST /v1/sessions/{id}/signals/{name}", `{"value":{"a":[1]},"idempotency_key":"k","by":"me"}`)
	call(200, "GET /v1/sessions/{id}/background", "", `"items":[]`)
	call(404, "POST /v1/sessions/{id}/background/{handle}/cancel", "", "bg_1")
	call(200, "GET /v1/sessions/{id}/timeline", "", `"called"`, `"call_claimed"`)

	values = append(values, "{last}", "3")
	call(200, "PATCH /v1/sessions/{id}", `{"title":"Looks"}`, `"title":"Looks"`)
	call(200, "POST /v1/sessions/{id}/rewind", `{"before":4}`, `"last":3`, `"workflow":true`)
	call(200, "POST /v1/sessions/{id}/branches/{last}/switch", "", `"effects":[]`)
	call(200, "POST /v1/sessions/{id}/regenerate", `{"index":3,"wait":true}`, `"rewound":{"last":2`)
	edited := parse[api.Started](t, call(202, "POST /v1/sessions/{id}/edit", `{"input":"hello"}`, `"rewound":{"last":-1`))
	f.want(200, "GET", "/v1/sessions/s1/runs/"+edited.RunID+"?wait=true", "")
	call(200, "GET /v1/sessions/{id}/branches", "", `"current":true`)
	call(200, "GET /v1/sessions/{id}/timeline", "", `"rewound"`, `"renamed"`)

	call(204, "PUT /v1/env", `{"A":"secret","B":"2"}`)
	call(204, "PATCH /v1/env", `{"B":null,"C":"3"}`)
	call(200, "GET /v1/env", "", `{"items":["A","C"],"next_cursor":""}`)
	call(204, "PUT /v1/instruction", `{"text":"New."}`)
	call(200, "GET /v1/instruction", "", "New.")
	call(200, "GET /v1/plugins", "", `"echo"`)
	call(200, "POST /v1/plugins/{name}/actions/{action}", `{"text":"x"}`, `{"text":"x"}`)
	call(201, "POST /v1/schedule", `{"id":"j1","session_id":"s1","input":"later","delay":"1h"}`, `"pending"`)
	call(200, "GET /v1/schedule?state=pending", "", `"j1"`)
	call(200, "GET /v1/schedule/{job}", "", `"later"`)
	call(200, "POST /v1/schedule/{job}/cancel", "", `"cancelled"`)
	call(204, "DELETE /v1/schedule/{job}", "")

	call(204, "PUT /v1/sessions/{id}/context", `{"contributions":[]}`)
	call(200, "POST /v1/sessions/{id}/archive", "", `"archived":true`)
	call(200, "GET /v1/archive", "", `"id":"s1"`)
	call(200, "POST /v1/sessions/{id}/unarchive", "", `"archived":false`)
	call(204, "DELETE /v1/sessions/{id}", "")
	f.want(200, "POST", "/v1/sessions/s2/archive", "")
	call(200, "DELETE /v1/archive", "", `{"removed":["s2"]}`)
	call(200, "POST /v1/erase", `{"meta":{"user":"u"}}`, `"session_id":"s3"`, `"kept":[]`)

	for path, methods := range doc.Paths {
		for method, op := range methods {
			if !called[op.ID] && path != "/v1/ag-ui" { // which has tests of its own
				t.Errorf("%s %s was not called", method, path)
			}
		}
	}
}
