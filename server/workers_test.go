package server_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/testkit/expect"
	authn "github.com/heddle/heddle/server/auth"
)

// startCall declares the external tool "print" with further members, and has the model call it.
func (d desk) startCall(id, members string) (*heddle.Session, api.Result) {
	d.t.Helper()
	d.as(token, 201, "POST", "/v1/sessions", fmt.Sprintf(`{"id":%q,"tools":[{"name":"print"%s}]}`, id, members))
	result := parse[api.Result](d.t, d.as(token, 200, "POST", "/v1/sessions/"+id+"/prompt", `{"input":"call print","wait":true}`))
	return expect.Value(d.agent.Sessions().Get(d.t.Context(), id))(d.t), result
}

// claim asks, as a worker, for calls of "print".
func (d desk) claim(members string) []heddle.ClaimedCall {
	d.t.Helper()
	return parse[api.Claims](d.t, d.as(workerKey, 200, "POST", "/v1/calls/claim", `{"tools":["print"]`+members+"}")).Items
}

func (d desk) answerClaim(status int, call heddle.ClaimedCall, result string) string {
	d.t.Helper()
	return d.as(workerKey, status, "POST", "/v1/sessions/"+call.SessionID+"/answers/"+call.ID, fmt.Sprintf(`{"claim":%q,"result":%q}`, call.Claim, result))
}

func (d desk) renew(status int, call heddle.ClaimedCall, seconds float64) string {
	d.t.Helper()
	return d.as(workerKey, status, "POST", "/v1/calls/renew", fmt.Sprintf(`{"session_id":%q,"claim":%q,"lease_seconds":%v}`, call.SessionID, call.Claim, seconds))
}

func TestACallWhoseWorkerDiesDoesNotRunTwice(t *testing.T) {
	d := newDesk(t, authn.Users{})
	session, waiting := d.startCall("s", `,"permission":"confirm"`)
	expect.Equal(t, len(d.claim("")), 0, "the calls before the approval")
	d.as(workerKey, 400, "POST", "/v1/sessions/s/answers/"+waiting.Pending[0].ID, `{"decision":"approve","claim":"`+waiting.Pending[0].ID+`.1"}`)
	d.as(token, 202, "POST", "/v1/sessions/s/answers/"+waiting.Pending[0].ID, `{"decision":"approve"}`)
	call := d.claim(`,"wait_seconds":60,"lease_seconds":0.01`)[0]

	expect.Equal(t, d.awaitEvent(session, heddle.EventCallEnded).Call.OutcomeUnknown, true, "that the outcome is unknown")
	expect.Equal(t, d.awaitEvent(session, heddle.EventRunEnded).Result.StopReason, heddle.StopCompleted)
	expect.Equal(t, len(d.claim("")), 0, "the calls for the next worker")

	expect.Contains(t, d.renew(409, call, 60), "already_answered")
	expect.Contains(t, d.answerClaim(409, call, "printed after all"), "already_answered")
	expect.Contains(t, d.awaitEvent(session, heddle.EventDiscarded).Text, call.Claim, "printed after all")
	if history := d.as(token, 200, "GET", "/v1/sessions/s/messages", ""); strings.Contains(history, "printed after all") {
		t.Errorf("the late answer is in the history: %s", history)
	}
}

func TestAnIdempotentCallGoesToTheNextWorker(t *testing.T) {
	d := newDesk(t, authn.Users{})
	session, _ := d.startCall("s", `,"idempotent":true`)
	first := d.claim(`,"lease_seconds":0.01`)[0]
	second := d.claim(`,"wait_seconds":60,"lease_seconds":600`)[0]
	expect.Equal(t, fmt.Sprint(second.Attempt, second.Key, second.Idempotent), fmt.Sprint(2, first.Key, true))

	d.renew(409, first, 60)
	d.answerClaim(409, first, "from the first")
	expect.Contains(t, d.awaitEvent(session, heddle.EventDiscarded).Text, "from the first")
	renewed := parse[api.Renewed](t, d.renew(200, second, 7200))
	expect.Equal(t, renewed.LeaseExpiresAt.Sub(second.LeaseExpiresAt) > time.Hour, true, "that the claim lasts longer")
	d.answerClaim(202, second, "from the second")
	expect.Equal(t, d.awaitEvent(session, heddle.EventCallEnded).Call.Result.Text(), "from the second")
	expect.Equal(t, d.awaitEvent(session, heddle.EventAnswered).Answer.By, "billing")
	d.answerClaim(409, second, "from the second")
}

func TestACallThatNobodyClaimsTimesOut(t *testing.T) {
	d := newDesk(t, authn.Users{})
	d.as(token, 201, "POST", "/v1/sessions", `{"id":"s","external_tools":[{"name":"print","timeout_seconds":1}]}`)
	d.as(token, 202, "POST", "/v1/sessions/s/calls", `{"tool":"print"}`)
	session := expect.Value(d.agent.Sessions().Get(t.Context(), "s"))(t)
	expect.Equal(t, d.awaitEvent(session, heddle.EventRunEnded).Result.Error.Code, heddle.CodeToolFailed)
	expect.Equal(t, d.awaitEvent(session, heddle.EventCallEnded).Call.OutcomeUnknown, false, "that the outcome is unknown")
	expect.Equal(t, len(d.claim("")), 0, "the calls that are left")
}

func TestEachCallGoesToOneOfManyWorkers(t *testing.T) {
	d := newDesk(t, authn.Users{})
	const calls = 24
	for i := range calls {
		d.startCall(fmt.Sprint("s", i), "")
	}
	var workers sync.WaitGroup
	got := make(chan string, 8*calls)
	for range 8 {
		workers.Go(func() {
			for claimed := true; claimed; {
				claimed = false
				for _, call := range d.claim(`,"limit":2,"lease_seconds":600`) {
					got <- call.SessionID
					claimed = true
				}
			}
		})
	}
	workers.Wait()
	close(got)
	distinct, total := map[string]bool{}, 0
	for id := range got {
		distinct[id], total = true, total+1
	}
	expect.Equal(t, [2]int{total, len(distinct)}, [2]int{calls, calls}, "the claims, and the calls among them")
}

func TestAClaimThatWaitsEndsWithItsConnection(t *testing.T) {
	d := newDesk(t, authn.Users{})
	addr := d.listen(d.server.ServeRPC)
	const params = `{"tools":["print"],"wait_seconds":3600}`

	// To the server, a worker that closes its half is one that has died, but this one can still read.
	overRPC := d.peer(addr, auth, request(1, api.Claim.Name, params))
	expect.NoError(t, overRPC.CloseWrite())
	overRPC.refused("1", -32000, api.CodeAborted)
	overHTTP := d.peer(d.addr, "POST /v1/calls/claim HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n",
		fmt.Sprintf("Authorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", workerKey, len(params), params))
	expect.NoError(t, overHTTP.CloseWrite())
	overHTTP.until(string(api.CodeAborted))

	d.startCall("s", "")
	notifier := d.peer(addr, auth, `{"jsonrpc":"2.0","method":"calls.claim","params":{"tools":["print"]}}`+"\n", request(1, api.GetAgent.Name, "{}"))
	notifier.until(`"id":1`)
	expect.Equal(t, len(d.claim("")), 1, "the calls for a worker that is there")
}

func TestAClaimThatWaitsEndsWithTheDrain(t *testing.T) {
	d := newDesk(t, authn.Users{})
	const params = `{"tools":["print"],"wait_seconds":3600}`
	overRPC := d.peer(d.listen(d.server.ServeRPC), auth, request(1, api.Claim.Name, params), request(2, api.GetAgent.Name, "{}"))
	overRPC.until(`"id":2`)
	var overHTTP sync.WaitGroup
	overHTTP.Go(func() { expect.Contains(t, d.as(workerKey, 503, "POST", "/v1/calls/claim", params), `"closed"`) })
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	expect.NoError(t, d.agent.Close(ctx))
	overRPC.refused("1", -32000, heddle.CodeClosed)
	overHTTP.Wait()
}

func TestBadRequestsAboutCalls(t *testing.T) {
	d := newDesk(t, authn.Users{})
	d.as(token, 201, "POST", "/v1/sessions", `{"id":"s"}`)
	for _, c := range []struct{ path, body, detail string }{
		{"/v1/calls/claim", `{}`, "tools"},
		{"/v1/calls/claim", `{"tools":[]}`, "1 to 100 tools"},
		{"/v1/calls/claim", `{"tools":["a b"]}`, "no space"},
		{"/v1/calls/claim", `{"tools":["a"],"limit":101}`, "limit"},
		{"/v1/calls/claim", `{"tools":["a"],"lease_seconds":-1}`, "lease_seconds"},
		{"/v1/calls/claim", `{"tools":["a"],"wait_seconds":1e300}`, "wait_seconds"},
		{"/v1/calls/renew", `{"session_id":"s","claim":"mine"}`, "not a claim"},
		{"/v1/calls/renew", `{"claim":"w.1"}`, "session_id"},
		{"/v1/sessions/s/calls", `{"tool":"none"}`, "none"},
		{"/v1/sessions/s/calls", `{"tool":"ask","arguments":[]}`, "not a JSON object"},
		{"/v1/sessions/s/signals/" + strings.Repeat("n", 257), `{}`, "256"},
		{"/v1/sessions/s/signals/paid", `{"value":"` + strings.Repeat("x", 1<<20) + `"}`, "at most"},
		{"/v1/sessions/s/signals/paid", `{"amount":3}`, "amount"},
		{"/v1/sessions", `{"tools":[{"name":"a","permission":"ask"}]}`, "allow, confirm or deny"},
		{"/v1/sessions", `{"tools":[{"name":"a","timeout_seconds":-1}]}`, "timeout"},
	} {
		expect.Contains(t, d.as(token, 400, "POST", c.path, c.body), c.detail)
	}
	expect.Contains(t, d.as(token, 200, "GET", "/v1/sessions/s", ""), `"seq":1,`)
}
