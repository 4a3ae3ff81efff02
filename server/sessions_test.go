package server_test

import (
	"context"
	"slices"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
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
	contains(t, f.want(200, "GET", "/openapi.json", "").body, `{"oneOf":[{"type":"string"},{"$ref":"#/components/schemas/Tool"}]}`)
}
