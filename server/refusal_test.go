package server_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/server"
)

// guarded has a session and a variable, and requires that the test leaves everything as it was.
func guarded(t *testing.T, opts server.Options) *fixture {
	f := serve(t, heddle.Options{Env: map[string]string{"KEPT": "1"}}, opts)
	session, err := f.agent.Sessions().Open(t.Context(), "s1")
	expect.NoError(t, err)
	everything := func() string {
		var export strings.Builder
		page, err := f.agent.Sessions().List(context.Background(), heddle.ListOptions{})
		expect.NoError(t, errors.Join(err, session.Export(context.Background(), &export)))
		return fmt.Sprint(page, export.String(), f.agent.Env(), f.agent.Instruction())
	}
	before := everything()
	t.Cleanup(func() {
		if after := everything(); after != before {
			t.Errorf("refused requests changed\n%s\nto\n%s", before, after)
		}
	})
	return f
}

func (r reply) isProblem(t *testing.T, status int, code heddle.Code, cause string) {
	t.Helper()
	p := parse[api.Problem](t, r.body)
	if r.status != status || p.Status != status || p.Code != code || p.Title == "" || r.header.Get("Content-Type") != api.MediaProblem {
		t.Errorf("got %d %s, want %d %s", r.status, r.body, status, code)
	}
	expect.Contains(t, p.Detail, cause)
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestEveryOperationIsGuarded(t *testing.T) {
	f := guarded(t, server.Options{MaxRequestBytes: 1000})
	for path, methods := range parse[openAPI](t, f.want(200, "GET", "/openapi.json", "").body).Paths {
		if path == "/healthz" || path == "/readyz" {
			continue
		}
		path = strings.NewReplacer("{id}", "s1", "{n}", "0", "{last}", "1").Replace(path)
		for method := range methods {
			try := func(body string, headers ...string) reply {
				return f.send(f.request(strings.ToUpper(method), path, body, headers...))
			}
			try("{}", "Authorization", "").isProblem(t, 401, "unauthorized", "Bearer")
			try("{}", "Authorization", "Bearer "+token+"x").isProblem(t, 401, "unauthorized", "wrong")
			try("{}", "Authorization", "Basic "+token).isProblem(t, 401, "unauthorized", "Bearer")
			try("{}", "Host", "other.test").isProblem(t, 403, "forbidden_host", "other.test")
			try("{}", "Origin", "http://other.test").isProblem(t, 403, "forbidden_origin", "other.test")
			try("{}", "Origin", "null").isProblem(t, 403, "forbidden_origin", "null")
			try("{}", "Content-Type", "text/plain").isProblem(t, 415, "unsupported_media_type", "text/plain")
			try("{}", "Content-Type", "").isProblem(t, 415, "unsupported_media_type", "Content-Type")
			try(strings.Repeat(" ", 999)+"{}").isProblem(t, 413, "too_large", "1000")
			if path != "/v1/import" {
				try(`{"a":`).isProblem(t, 400, "malformed_json", "EOF")
				try(nested(201)).isProblem(t, 400, "too_deep", "200")
			}
		}
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	f := guarded(t, server.Options{})
	const prompt = "POST /v1/sessions/s1/prompt"
	for _, c := range []struct {
		route, body string
		status      int
		code        heddle.Code
		cause       string
	}{
		{prompt, `{"input":"a"} {}`, 400, "malformed_json", "more follows"},
		{prompt, "{\"input\":\"\xff\"}", 400, "malformed_json", "UTF-8"},
		{prompt, " ", 400, "malformed_json", "EOF"},
		{prompt, ``, 400, "invalid", "empty"},
		{prompt, `null`, 400, "invalid", "object"},
		{prompt, `{"input":5}`, 400, "invalid", "input: expected string"},
		{prompt, `{"imput":"a"}`, 400, "invalid", "imput"},
		{prompt, `{"input":"a","Wait":true}`, 400, "invalid", "Wait"},
		{prompt, `{"input":"a","state":[]}`, 400, "invalid", "state"},
		{prompt, `{"input":"a","response_schema":{"type":7}}`, 400, "invalid", "schema"},
		{prompt, `{"images":[{"media_type":"image/png","data":"?"}]}`, 400, "invalid", "images[0].data"},
		{"POST /v1/sessions/s1/fork", `{"steps":1e30}`, 400, "invalid", "steps"},
		{"POST /v1/sessions/s1/answers/x", `{"writes":"a"}`, 400, "invalid", "writes"},
		{"POST /v1/sessions/s1/answers/x", `{"decision":"approve"}`, 404, "not_found", `"x"`},
		{"PUT /v1/sessions/s1/context", `{}`, 400, "invalid", "contributions"},
		{"PUT /v1/sessions/s1/context", `{"contributions":[null]}`, 400, "invalid", "contributions[0]"},
		{"PUT /v1/env", ``, 400, "malformed_json", "body"},
		{"PUT /v1/env", `null`, 400, "invalid", "object"},
		{"PUT /v1/env", `{"A":1}`, 400, "invalid", "A: expected string"},
		{"PUT /v1/instruction", `{"Text":"a"}`, 400, "invalid", "Text"},
		{"PUT /v1/instruction", `{"text":null}`, 400, "invalid", "text"},
		{"PUT /v1/sessions/s1/context", `{"contributions":[{"key":"a","text":"b","Required":false}]}`, 400, "invalid", "Required"},
		{"PUT /v1/instruction", `{}`, 400, "invalid", "text"},
		{"POST /v1/schedule", `{"session_id":"s1","input":"a","delay":"soon"}`, 400, "invalid", "delay"},
		{"POST /v1/plugins/a/actions/b", `{}`, 404, "unknown_plugin", `"a"`},
		{"POST /v1/sessions", `{"id":"a\u0000b"}`, 400, "invalid", "printable"},
		{"POST /v1/sessions", `{"id":"` + strings.Repeat("x", 129) + `"}`, 400, "invalid", "128"},
		{"POST /v1/sessions", `{"id":""}`, 400, "invalid", "id: expected length >= 1"},
		{"POST /v1/sessions/s1/fork", `{"id":""}`, 400, "invalid", "id: expected length >= 1"},
		{"POST /v1/sessions", `{"tools":[7]}`, 400, "invalid", "tools.0: a tool is a name or"},
		{"POST /v1/sessions", `{"tools":[null]}`, 400, "invalid", "tools.0: a tool is a name or"},
		{"POST /v1/sessions", `{"tools":[{"name":"a","schema":{}}]}`, 400, "invalid", "tools.0.schema"},
		{"POST /v1/sessions", `{"tools":[{}]}`, 400, "invalid", "name"},
		{"GET /v1/sessions/s1/events?after=2", ``, 400, "invalid", "its last is 1"},
		{"GET /v1/sessions/%00", ``, 400, "invalid", "printable"},
		{"GET /v1/sessions/%ff/events", ``, 400, "invalid", "printable"},
		{"DELETE /v1/sessions/%2e%2e", ``, 404, "not_found", `".."`},
		{"DELETE /v1/sessions/x%2F..%2Fs1", ``, 404, "not_found", `"x/../s1"`},
		{"DELETE /v1/sessions/x/../s1", ``, 404, "unknown_operation", "no route"},
		{"DELETE /v1/sessions/", ``, 404, "unknown_operation", "no route"},
		{"GET /v1/sessions/s2/events", ``, 404, "not_found", "s2"},
		{"GET /v1/sessions/s1/runs/%00", ``, 404, "not_found", "run"},
		{"GET /v1/sessions/s1/events?after=-1", ``, 400, "invalid", "after"},
		{"GET /v1/sessions/s1/steps/first", ``, 400, "invalid", "step"},
		{"GET /v1/sessions/s1/steps/-1", ``, 404, "not_found", "step"},
		{"GET /v1/sessions/s1/messages?cursor=x", ``, 400, "invalid", "cursor"},
		{"GET /v1/sessions?limit=99999999999999999999", ``, 400, "invalid", "limit"},
		{"GET /v1/sessions?text=%zz", ``, 400, "invalid", "query"},
		{"GET /v1/schedule?state=asleep", ``, 400, "invalid", "asleep"},
		{"GET /v2/sessions", ``, 404, "unknown_operation", "/v2/sessions"},
		{"PUT /v1/sessions", `{}`, 405, "method_not_allowed", "POST, GET"},
		{"POST /healthz", ``, 405, "method_not_allowed", "GET"},
	} {
		method, path, _ := strings.Cut(c.route, " ")
		t.Run(c.route, func(t *testing.T) { f.send(f.request(method, path, c.body)).isProblem(t, c.status, c.code, c.cause) })
	}
}

// raw sends a request's head and some of its body, and only then reads.
func (f *fixture) raw(head, body string) reply {
	f.t.Helper()
	conn := f.dial(f.addr)
	_, err := io.WriteString(conn, "POST /v1/sessions/s1/prompt HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"+head+"\r\n\r\n"+body)
	expect.NoError(f.t, err)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	expect.NoError(f.t, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	expect.NoError(f.t, err)
	return reply{resp.StatusCode, resp.Header, string(data), resp.Close}
}

const authorized = "Authorization: Bearer " + token + "\r\n"

func TestOversizedBodyIsRefusedHoweverItIsSent(t *testing.T) {
	f := guarded(t, server.Options{ReadTimeout: patience})
	body := `{"input":"` + strings.Repeat("x", 32<<20) + `"}`
	length := fmt.Sprint("Content-Length: ", len(body))
	f.raw(authorized+length, body).isProblem(t, 413, "too_large", "33554432")
	f.raw(authorized+length, "").isProblem(t, 413, "too_large", "33554432")
	f.raw(authorized+"Expect: 100-continue\r\n"+length, "").isProblem(t, 413, "too_large", "33554432")
	f.raw(authorized+"Transfer-Encoding: chunked", fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(body), body)).isProblem(t, 413, "too_large", "33554432")
	f.raw(length, "").isProblem(t, 401, "unauthorized", "Bearer")
}

func TestSlowBodyIsRefused(t *testing.T) {
	f := guarded(t, server.Options{ReadTimeout: time.Second})
	f.raw(authorized+"Content-Length: 100", `{"input":"a"}`).isProblem(t, 408, "request_timeout", "1s")
}

func TestOnlyARefusalWithItsBodyUnreadEndsTheConnection(t *testing.T) {
	f := guarded(t, server.Options{})
	for head, want := range map[string]bool{authorized: false, "": true} {
		if got := f.raw(head+"Content-Length: 2", "{}"); got.closing != want {
			t.Errorf("status %d closes the connection: %v", got.status, got.closing)
		}
	}
}

func TestLimitsAreExactAndCanBeRaised(t *testing.T) {
	body := `{"text":"` + strings.Repeat("x", 989) + `"}`
	serve(t, heddle.Options{}, server.Options{MaxRequestBytes: 1000}).want(204, "PUT", "/v1/instruction", body)
	serve(t, heddle.Options{}, server.Options{}).want(404, "POST", "/v1/plugins/a/actions/b", nested(200))
}

func TestNullStandsForAnAbsentField(t *testing.T) {
	f := serve(t, heddle.Options{}, server.Options{})
	f.want(201, "POST", "/v1/sessions", `{"id":"s1","meta":null,"tools":null,"instruction":null}`)
	body := `{"input":"a","state":null,"response_schema":null,"images":null,"idempotency_key":null,"wait":true}`
	expect.Contains(t, f.want(200, "POST", "/v1/sessions/s1/prompt", body, "Content-Type", "Application/JSON; charset=UTF-8").body, `"completed"`)
}

func TestABodyMayStartWithAByteOrderMark(t *testing.T) {
	f := serve(t, heddle.Options{}, server.Options{})
	expect.Contains(t, f.want(201, "POST", "/v1/sessions", "\ufeff"+`{"id":"s1"}`).body, `"id":"s1"`)
}

func TestAllowedHostsAndOrigins(t *testing.T) {
	f := serve(t, heddle.Options{}, server.Options{Hosts: []string{"Agent.test"}, CORSOrigins: []string{"https://App.test:443/"}})
	for _, host := range []string{"agent.test:8080", "AGENT.test.", "localhost", "[::1]:5314"} {
		f.want(200, "GET", "/v1/sessions", "", "Host", host, "Origin", "https://"+host)
	}
	for _, host := range []string{"sub.agent.test", "localhost.other.test", "192.0.2.1"} {
		f.want(403, "GET", "/openapi.json", "", "Host", host)
		f.want(200, "GET", "/healthz", "", "Host", host, "Authorization", "")
	}
	f.want(403, "GET", "/v1/sessions", "", "Origin", "http://127.0.0.1:1")
	preflight := []string{"Authorization", "", "Access-Control-Request-Method", "PATCH", "Origin"}
	allowed := f.want(204, "OPTIONS", "/v1/env", "", append(preflight, "https://app.test")...).header
	expect.Contains(t, fmt.Sprint(allowed), "Allow-Origin:[https://app.test]", "PATCH", "Authorization")
	if denied := f.want(403, "OPTIONS", "/v1/env", "", append(preflight, "http://app.test")...); strings.Contains(fmt.Sprint(denied.header), "Access-Control") {
		t.Errorf("a foreign origin got %v", denied.header)
	}
	expect.Contains(t, fmt.Sprint(f.want(401, "GET", "/v1/env", "", "Origin", "https://app.test", "Authorization", "").header), "Allow-Origin")
}

func TestMountedUnderAPrefixWithTheHostsOwnAuth(t *testing.T) {
	f := serve(t, heddle.Options{}, server.Options{})
	if _, err := server.New(f.agent, server.Options{}); err == nil {
		t.Error("a server started with no token, and without DisableAuth")
	}
	handler, err := server.New(f.agent, server.Options{DisableAuth: true})
	expect.NoError(t, err)
	mux := http.NewServeMux()
	mux.Handle("/agent/", http.StripPrefix("/agent", handler))
	host := httptest.NewServer(mux)
	defer host.Close()
	f.url = host.URL + "/agent"
	for id, segment := range map[string]string{"a/b%": "a%2Fb%25", "..": "%2E%2E", "/": "%2F", ".": "-?session_id=."} {
		f.want(201, "POST", "/v1/sessions", `{"id":"`+id+`"}`, "Authorization", "")
		expect.Contains(t, f.want(200, "GET", "/v1/sessions/"+segment, "").body, `"id":"`+id+`"`)
	}
	expect.Contains(t, f.want(200, "GET", "/openapi.json", "").body, `"servers":[{"url":"."}]`)
}

type brokenStore struct{ journal.Store }

func (brokenStore) List(context.Context, journal.Query) ([]journal.Head, string, error) {
	return nil, "", errors.New("cannot read /private/path")
}

func TestTheCauseOfAStoreFailureStaysInTheLog(t *testing.T) {
	got := serve(t, heddle.Options{Store: brokenStore{journal.NewMemory()}}, server.Options{}).want(503, "GET", "/v1/sessions", "")
	if got.isProblem(t, 503, "store_failed", "log"); strings.Contains(got.body, "private") {
		t.Errorf("the cause reached the caller: %s", got.body)
	}
}

// garbledStore returns events that cannot be read.
type garbledStore struct{ journal.Store }

func (garbledStore) Read(context.Context, journal.ID, int64, int) ([]journal.Record, error) {
	return []journal.Record{{Seq: 1, Data: []byte("garbled")}}, nil
}

func TestUnforeseenErrorStaysInTheLog(t *testing.T) {
	f := serve(t, heddle.Options{Store: garbledStore{journal.NewMemory()}}, server.Options{})
	expect.Value(f.agent.Sessions().Create(t.Context(), heddle.SessionOptions{ID: "s"}))(t)
	got := f.want(500, "GET", "/v1/sessions/s/timeline", "")
	if got.isProblem(t, 500, "internal", "log"); strings.Contains(got.body, "damaged") {
		t.Errorf("the cause reached the caller: %s", got.body)
	}
}
