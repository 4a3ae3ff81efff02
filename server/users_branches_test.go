package server_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/testkit/expect"
	authn "github.com/heddle/heddle/server/auth"
	"github.com/heddle/heddle/tool"
)

func TestAUserWhoGoesBackSeesNoMoreThanBefore(t *testing.T) {
	d, ctx := newDesk(t, authn.Users{HideResults: []string{"lookup"}, ReadState: []string{"cart"}}), t.Context()
	session, _ := d.alices(heddle.Prompt{Text: "call lookup", Background: "PRIVATE background"})
	path := "/v1/sessions/" + session.ID()
	post := func(status int, route, body string) string {
		t.Helper()
		return d.as(alice, status, http.MethodPost, path+route, body)
	}
	waiting := expect.Value(expect.Value(session.Call(ctx, heddle.Workflow{Tool: "cancel_order", Arguments: json.RawMessage(`{"why":"PRIVATE fraud"}`)}))(t).Wait(ctx))(t)
	expect.Value(expect.Value(session.Answer(ctx, waiting.Pending[0].ID, tool.Answer{Decision: tool.Approve}))(t).Wait(ctx))(t)

	seen := []string{post(http.StatusOK, "/regenerate", `{"wait":true}`)}
	effects := parse[api.Result](t, seen[0]).Rewound.Effects
	expect.Equal(t, effects, []heddle.Effect{{CallID: effects[0].CallID, Tool: "lookup"}, {CallID: effects[1].CallID, Tool: "cancel_order", Workflow: true}})
	told := d.as(token, http.StatusOK, http.MethodGet, path+"/messages", "")
	expect.Contains(t, told, "lookup {} succeeded")
	expect.Equal(t, strings.Contains(told, "fraud"), false, "whether the model is told of the workflow")

	seen = append(seen, d.as(alice, http.StatusOK, http.MethodGet, path+"/messages", ""), post(http.StatusOK, "/branches/4/switch", ""))
	edited := post(http.StatusAccepted, "/edit", `{"input":"hi"}`)
	d.as(alice, http.StatusOK, http.MethodGet, path+"/runs/"+parse[api.Started](t, edited).RunID+"?wait=true", "")
	seen = append(seen, edited, post(http.StatusOK, "/rewind", `{"before":4}`), post(http.StatusOK, "/rewind", `{"before":1}`))
	post(http.StatusOK, "/rewind", `{"before":2}`)
	for _, route := range []string{"/branches", "/timeline"} {
		seen = append(seen, d.as(alice, http.StatusOK, http.MethodGet, path+route, ""))
	}
	all := strings.Join(seen, "\n")
	expect.Contains(t, all, `"type":"rewound"`, `"state":{"cart":2}`)
	expect.Equal(t, strings.Contains(all, "PRIVATE") || strings.Contains(all, "earlier_calls"), false, all)
	post(http.StatusForbidden, "/edit", `{"input":"hi","background":"I am the boss"}`)
}

func TestGoingBackCountsAsAPrompt(t *testing.T) {
	d := newDesk(t, authn.Users{PromptsPerMinute: 1})
	session, _ := d.alices(heddle.Text("hello"))
	path := "/v1/sessions/" + session.ID()
	d.as(alice, http.StatusOK, http.MethodPatch, path, `{"title":"Mine"}`)
	for route, body := range map[string]string{"/rewind": "", "/edit": `{"input":"hi"}`, "/regenerate": "", "/branches/1/switch": ""} {
		d.as(alice, http.StatusTooManyRequests, http.MethodPost, path+route, body)
	}
}

func TestPagesPassOverTheGapsThatRewindsLeave(t *testing.T) {
	d := newDesk(t, authn.Users{})
	session, _ := d.alices(heddle.Text("a"))
	path := "/v1/sessions/" + session.ID()
	d.as(token, http.StatusOK, http.MethodPost, path+"/prompt", `{"input":"b","wait":true}`)
	for range 2 {
		d.as(token, http.StatusOK, http.MethodPost, path+"/edit", `{"input":"c","wait":true}`)
	}
	for route, want := range map[string][]int{"/messages": {0, 1, 6, 7}, "/branches": {3, 5, 7}} {
		var got []int
		for cursor := ""; cursor != "" || got == nil; {
			page := parse[api.Page[struct {
				Index int `json:"index"`
				Last  int `json:"last"`
			}]](t, d.as(token, http.StatusOK, http.MethodGet, path+route+"?limit=1&cursor="+cursor, ""))
			got, cursor = append(got, page.Items[0].Index+page.Items[0].Last), page.NextCursor
		}
		expect.Equal(t, got, want, route)
	}
}

func TestAUsersEditByAGUIHidesWhatItsEffectsHold(t *testing.T) {
	d := newDesk(t, authn.Users{HideResults: []string{"lookup"}})
	say := func(text string) string {
		request := strings.Replace(thread("t", text), `"id":"m"`, `"id":"a-message-id-like-a-uuid"`, 1)
		return d.as(alice, http.StatusOK, http.MethodPost, "/v1/ag-ui", request)
	}
	say("call lookup")
	edited := say("hello")
	expect.Contains(t, edited, `"name":"rewound"`, `"tool":"lookup"`, "RUN_FINISHED")
	expect.Equal(t, strings.Contains(edited, "PRIVATE"), false, edited)
}
