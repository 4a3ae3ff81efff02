package server_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/testkit/expect"
	authn "github.com/heddle/heddle/server/auth"
)

func TestWorkflowsAndSignalsAreClosedUntilOpened(t *testing.T) {
	for _, c := range []struct {
		open            authn.Users
		path, body, key string // key is empty if the request is taken
	}{
		{authn.Users{Tools: []string{"*"}, Approve: []string{"*"}}, "/calls", `{"tool":"lookup"}`, "workflows"},
		{authn.Users{Workflows: []string{"order"}}, "/calls", `{"tool":"lookup"}`, "workflows"},
		{authn.Users{Workflows: []string{"lookup"}}, "/calls", `{"tool":"lookup","state":{"margin":1}}`, "state"},
		{authn.Users{Workflows: []string{"lookup"}}, "/calls", `{"tool":"lookup"}`, ""},
		{authn.Users{}, "/signals/paid", `{"value":"card"}`, "signals"},
		{authn.Users{Signals: []string{"ui.*"}}, "/signals/paid", `{"value":"card"}`, "signals"},
		{authn.Users{Signals: []string{"ui.*"}}, "/signals/-?name=paid", `{"value":"card"}`, "signals"},
		{authn.Users{}, "/prompt", `{"input":"never mind","reject_waits":true}`, ""},
	} {
		d := newDesk(t, c.open)
		session, _ := d.alices(heddle.Text("call order"))
		path, before := "/v1/sessions/"+session.ID()+c.path, d.footprint(session)
		if c.key == "" {
			d.as(alice, 202, "POST", path, c.body)
			continue
		}
		expect.Contains(t, d.as(alice, 403, "POST", path, c.body), "auth.users."+c.key)
		expect.Equal(t, d.footprint(session), before, c.path, c.body)
	}
}

func TestAUserRunsAWorkflowThatIsOpen(t *testing.T) {
	d := newDesk(t, authn.Users{Workflows: []string{"order", "lookup"}, Signals: []string{"paid"}, HideResults: []string{"lookup"}})
	d.as(alice, 201, "POST", "/v1/sessions", `{"id":"s"}`)
	waiting := parse[api.Result](t, d.as(alice, 200, "POST", "/v1/sessions/s/calls", `{"tool":"order","arguments":{"item":"tea"},"wait":true}`))
	expect.Equal(t, waiting.Workflow+" "+waiting.Pending[0].Name, "order paid")
	d.as(alice, 204, "POST", "/v1/sessions/s/signals/paid", `{"value":"card","by":"the bank"}`)
	expect.Contains(t, d.as(alice, 200, "GET", "/v1/sessions/s/runs/"+waiting.RunID+"?wait=true", ""), `"text":"paid with card"`)

	seen := d.as(alice, 200, "POST", "/v1/sessions/s/calls", `{"tool":"lookup","wait":true}`) + d.as(alice, 200, "GET", "/v1/sessions/s/timeline", "")
	expect.Contains(t, seen, `"type":"called"`, `"item":"tea"`, `"type":"signal"`, `"by":"alice"`)
	if strings.Contains(seen, "PRIVATE") || strings.Contains(seen, "the bank") {
		t.Errorf("the user saw %s", seen)
	}
}

func TestAUsersStreamLastsThroughAWorkersCall(t *testing.T) {
	d := newDesk(t, authn.Users{})
	session, waiting := d.alices(heddle.Text("call charge"))
	before := d.footprint(session)
	body := fmt.Sprintf(`{"threadId":%q,"runId":"r","messages":[{"id":"m","role":"tool","toolCallId":%q,"content":"paid"}]}`, session.ID(), waiting.Pending[0].CallID)
	stream, err := http.DefaultClient.Do(d.request("POST", aguiPath, body, "Authorization", "Bearer "+alice))
	expect.NoError(t, err)
	defer stream.Body.Close()
	expect.Equal(t, d.footprint(session), before, "the session after a result that is a worker's to give")

	call := parse[api.Claims](t, d.as(workerKey, 200, "POST", "/v1/calls/claim", `{"tools":["charge"],"lease_seconds":600}`)).Items[0]
	d.answerClaim(202, call, "declined")
	expect.Contains(t, string(expect.Value(io.ReadAll(stream.Body))(t)), "done", `"outcome":{"type":"success"}`)
	expect.Equal(t, d.awaitEvent(session, heddle.EventCallEnded).Call.Result.Text(), "declined")
}

func TestWhatAUserSeesOfDurableCalls(t *testing.T) {
	d := newDesk(t, authn.Users{HideResults: []string{"nap"}})
	session, _ := d.alices(heddle.Text("call nap"))
	base := "/v1/sessions/" + session.ID()
	var seen strings.Builder
	read := func(paths ...string) {
		for _, path := range paths {
			seen.WriteString(d.as(alice, 200, "GET", base+path, ""))
		}
	}
	settle := func(run string) {
		d.as(token, 200, "GET", base+"/runs/"+run+"?wait=true", "")
		read("", "/runs/"+run, "/runs/"+run+"/events")
	}
	start := func(body string) api.Result {
		waiting := parse[api.Result](t, d.as(token, 200, "POST", base+"/calls", body))
		settle(waiting.RunID)
		return waiting
	}

	timer := d.awaitEvent(session, heddle.EventCallWaiting).Pending
	read("", "/background")
	d.as(alice, 403, "POST", base+"/answers/"+timer.ID, `{"decision":"approve"}`)
	d.as(token, 202, "POST", base+"/answers/"+timer.ID, `{"decision":"approve"}`)
	expect.Eventually(t, "the model has the result", func() bool { return expect.Value(session.Idle(t.Context()))(t) })

	order := start(`{"tool":"order","arguments":{"note":"PRIVATE note"},"wait":true}`)
	d.as(token, 204, "POST", base+"/signals/paid", `{"value":"PRIVATE card"}`)
	settle(order.RunID)

	charge := start(`{"tool":"charge","arguments":{"note":"PRIVATE note"},"wait":true}`)
	call := parse[api.Claims](t, d.as(workerKey, 200, "POST", "/v1/calls/claim", `{"tools":["charge"],"lease_seconds":600}`)).Items[0]
	d.as(workerKey, 202, "POST", base+"/answers/"+call.ID, `{"claim":"`+call.Claim+`","error":"PRIVATE decline"}`)
	settle(charge.RunID)
	read("/timeline", "/messages")

	hidden := []string{"PRIVATE", "rested", "paid", "call_step_", "call_claimed", "lease", call.Claim, "billing"}
	expect.Contains(t, d.as(readerKey, 200, "GET", base+"/timeline", ""), hidden...)
	expect.Contains(t, seen.String(), `"background":"bg_1"`, `"background_calls":1`, `"detached":"bg_1"`, `"origin":"call"`,
		`"kind":"timer"`, `"kind":"signal"`, `"type":"called"`, `"workflow":"order"`, `"tool_failed"`)
	for _, text := range hidden {
		if at := strings.Index(seen.String(), text); at >= 0 {
			t.Errorf("the user saw %q: %.400s", text, seen.String()[max(at-200, 0):])
		}
	}
}
