package server_test

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/server"
	"github.com/heddle/heddle/server/internal/service"
	"github.com/heddle/heddle/store/sqlite"
)

func TestEveryRouteThatNeedsTheStoreSaysWhenItFails(t *testing.T) {
	store := expect.Value(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "heddle.db"), sqlite.Options{}))(t)
	var notes plugin.Data[int]
	keeper := plugin.Plugin{
		Name: "keeper",
		Start: func(_ context.Context, host *plugin.Host) error {
			notes = plugin.NewData[int](host, "notes")
			return nil
		},
		Actions: []plugin.Action{plugin.NewAction("note", "", func(ctx context.Context, _ struct{}) (int, error) { return 1, notes.Put(ctx, "n", 1) })},
	}
	f := serve(t, heddle.Options{Store: store, Plugins: []plugin.Plugin{keeper}}, server.Options{})
	expect.NoError(t, f.agent.Ready(t.Context()))
	f.want(201, "POST", "/v1/sessions", `{"id":"s"}`)
	run := parse[api.Result](t, f.want(200, "POST", "/v1/sessions/s/prompt", `{"input":"hi","wait":true}`).body).RunID
	export := f.want(200, "GET", "/v1/sessions/s/export", "").body
	expect.NoError(t, store.Close())

	bodies := map[string]string{
		api.SendPrompt.Name: `{"input":"hi"}`, api.SendAnswer.Name: `{"decision":"approve"}`, api.SetContext.Name: `{"contributions":[]}`,
		api.AddJob.Name: `{"plugin":"keeper","action":"note","payload":{},"delay":"1h"}`, api.RunAction.Name: `{}`,
		api.CallTool.Name: `{"tool":"look"}`, api.Claim.Name: `{"tools":["look"]}`, api.Renew.Name: `{"session_id":"s","claim":"w.1"}`,
		api.Rename.Name: `{"title":"Hi"}`, api.Edit.Name: `{"input":"hi"}`, api.HandOff.Name: `{"to":"default"}`, api.ImportHistory.Name: `{"format":"openai","messages":[]}`,
		"agui": `{"threadId":"s","runId":"r","messages":[{"id":"u","role":"user","content":"hi"}]}`,
	}
	routes := []api.Route{{Name: "agui", Method: "POST", Path: "/v1/ag-ui"}}
	for _, op := range service.Operations(f.agent, nil) {
		switch area, _, _ := strings.Cut(op.Name, "."); area {
		case "sessions", "session", "archive", "run", "schedule", "calls", "background", "branches":
			routes = append(routes, op.Route)
		}
	}
	fill := strings.NewReplacer("{id}", "s", "{run}", run, "{pending}", "w", "{n}", "0", "{last}", "1", "{job}", "j", "{handle}", "bg_1", "{name}", "keeper", "{action}", "note")
	for _, route := range append(routes, api.Route(api.RunAction)) {
		req := f.request(route.Method, fill.Replace(route.Path), bodies[route.Name])
		if route.Name == api.Import.Name {
			req = f.request(route.Method, route.Path+"?id=copy", export, "Content-Type", api.MediaLines)
		}
		got := f.send(req)
		var problem api.Problem
		if json.Unmarshal([]byte(got.body), &problem) != nil || got.status != 503 || problem.Code != heddle.CodeStore ||
			got.header.Get("Retry-After") == "" || strings.Contains(problem.Detail, "closed") {
			t.Errorf("%s: got %d %v %s", route.Name, got.status, got.header, got.body)
		}
	}
}

func TestRetryNeedsARun(t *testing.T) {
	f := serve(t, heddle.Options{}, server.Options{})
	f.want(201, "POST", "/v1/sessions", `{"id":"s"}`)
	f.want(404, "POST", "/v1/sessions/s/retry", "")
	f.want(404, "POST", "/v1/sessions/s/retry", `{"run_id":"none"}`)
}
