package server_test

import (
	"context"
	"slices"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/server"
	"github.com/heddle/heddle/tool"
)

func TestASessionsToolsAreNamedOrDeclared(t *testing.T) {
	offered := make(chan []string, 1)
	listTools := heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		var names []string
		for _, t := range req.Tools {
			if len(t.Name) == 1 { // and so not the runtime's own
				names = append(names, t.Name)
			}
		}
		offered <- slices.Sorted(slices.Values(names))
		return heddletest.Say("done")(ctx, req)
	})
	idle := func(context.Context, *tool.Call, struct{}) (string, error) { return "", nil }
	f := serve(t, heddle.Options{Model: listTools, Tools: []tool.Tool{tool.New("a", "A.", idle), tool.New("b", "B.", idle)}}, server.Options{})
	const declared = `{"name":"x","description":"X.","parameters":{"type":"object"}}`
	for body, want := range map[string][]string{
		`{}`:                               {"a", "b"},
		`{"tools":[]}`:                     nil,
		`{"tools":["b"]}`:                  {"b"},
		`{"tools":[` + declared + `]}`:     {"a", "b", "x"},
		`{"tools":["a",` + declared + `]}`: {"a", "x"},
		`{"tools":[` + declared + `],"external_tools":[{"name":"y"}]}`: {"a", "b", "x", "y"},
	} {
		id := parse[heddle.SessionInfo](t, f.want(201, "POST", "/v1/sessions", body).body).ID
		f.want(200, "POST", "/v1/sessions/"+id+"/prompt", `{"input":"hi","wait":true}`)
		if got := <-offered; !slices.Equal(got, want) {
			t.Errorf("%s gives the tools %v, want %v", body, got, want)
		}
	}
	expect.Contains(t, f.want(400, "POST", "/v1/sessions", `{"tools":["file.read"]}`).body, `no tool \"read_file\"`)
	expect.Contains(t, f.want(200, "GET", "/openapi.json", "").body, `{"oneOf":[{"type":"string"},{"$ref":"#/components/schemas/Tool"}]}`)
}

func TestWritesAreAnObjectOrAList(t *testing.T) {
	for writes, want := range map[string]string{
		`null`:               `{"old":1}`,
		`{"a":1,"old":null}`: `{"a":1,"old":null}`,
		`[{"key":"a","value":1},{"key":"old","delete":true},{"key":"a","value":2}]`: `{"a":2}`,
	} {
		script := heddletest.NewModel(heddletest.Reply(heddletest.Call("look", `{}`)), heddletest.Say("seen"))
		f := serve(t, heddle.Options{Model: script}, server.Options{})
		f.want(201, "POST", "/v1/sessions", `{"id":"s","tools":[{"name":"look"}]}`)
		waiting := parse[heddle.Result](t, f.want(200, "POST", "/v1/sessions/s/prompt", `{"input":"hi","state":{"old":1},"wait":true}`).body)
		answer := "/v1/sessions/s/answers/" + waiting.Pending[0].ID
		for _, wrong := range []string{`7`, `[{"key":"a"}]`, `[{"key":"a","val":1}]`} {
			f.want(400, "POST", answer, `{"result":"r","writes":`+wrong+`}`)
		}
		expect.Contains(t, f.want(200, "POST", answer, `{"result":"r","wait":true,"writes":`+writes+`}`).body, `"state":`+want)
	}
}

func TestHalfASurrogatePairIsReplaced(t *testing.T) {
	f := serve(t, heddle.Options{}, server.Options{})
	f.want(201, "POST", "/v1/sessions", `{"id":"s"}`)
	result := f.want(200, "POST", "/v1/sessions/s/prompt", `{"input":"cut \ud83d","state":{"a":"b\ud83d"},"wait":true}`)
	expect.Contains(t, result.body, "\"a\":\"b\ufffd\"")
	expect.Contains(t, f.want(200, "GET", "/v1/sessions/s/messages", "").body, "cut \ufffd")
}

func TestTheEnvTakesAMergePatch(t *testing.T) {
	f := serve(t, heddle.Options{}, server.Options{})
	f.want(204, "PATCH", "/v1/env", `{"A":"1"}`, "Content-Type", "application/merge-patch+json")
	f.want(415, "PUT", "/v1/env", `{}`, "Content-Type", "application/merge-patch+json")
	expect.Contains(t, f.want(200, "GET", "/v1/env", "").body, `["A"]`)
}
