package server_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/server"
	authn "github.com/heddle/heddle/server/auth"
)

// bubbled calls a server without a socket, so that synctest's clock rules.
type bubbled struct {
	t      *testing.T
	server *server.Server
}

func newBubbled(t *testing.T, agentOpts heddle.Options, users authn.Users) bubbled {
	agent := expect.Value(heddle.New(agentOpts))(t)
	t.Cleanup(func() { expect.NoError(t, agent.Close(context.Background())) })
	opts := deskOptions(users)
	opts.Token = token
	b := bubbled{t, expect.Value(server.New(agent, opts))(t)}
	for _, user := range []string{alice, bob, token} {
		b.want(201, user, "POST", "/v1/sessions", `{"id":"s"}`)
	}
	return b
}

// start returns once the call has ended or is blocked.
func (b bubbled) start(ctx context.Context, bearer, method, path, body string) <-chan *httptest.ResponseRecorder {
	req := httptest.NewRequestWithContext(ctx, method, "http://localhost"+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+bearer)
	req.Header.Set("Content-Type", api.MediaJSON)
	ended := make(chan *httptest.ResponseRecorder, 1)
	go func() {
		w := httptest.NewRecorder()
		b.server.ServeHTTP(w, req)
		ended <- w
	}()
	synctest.Wait()
	return ended
}

func (b bubbled) want(status int, bearer, method, path, body string) *httptest.ResponseRecorder {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), time.Hour)
	defer cancel()
	w := <-b.start(ctx, bearer, method, path, body)
	expect.Equal(b.t, w.Code, status, path, w.Body.String())
	return w
}

func TestAUsersPromptsAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBubbled(t, deskAgent(), authn.Users{PromptsPerMinute: 3})
		const path, hi = "/v1/sessions/s/prompt", `{"input":"hi"}`
		b.want(202, alice, "POST", path, `{"input":"fail"}`)
		b.want(202, alice, "POST", "/v1/sessions/s/retry", "")
		b.want(200, alice, "POST", aguiPath, thread("s", "hi"))
		refused := b.want(429, alice, "POST", path, hi)
		expect.Equal(t, refused.Header().Get("Retry-After"), "20")
		expect.Contains(t, refused.Body.String(), `"code":"rate_limited"`, `"retry_after":20`)
		b.want(429, alice, "POST", aguiPath, thread("new", "hi"))
		b.want(404, alice, "GET", "/v1/sessions/new", "")
		b.want(202, bob, "POST", path, hi)
		for range 5 {
			b.want(202, token, "POST", path, hi)
		}
		for i := range 200 { // which makes the server forget those who are idle
			b.want(200, fmt.Sprint("user", i, "@acme"), "POST", aguiPath, `{"threadId":"t","runId":"r"}`)
		}
		time.Sleep(19 * time.Second)
		expect.Equal(t, b.want(429, alice, "POST", path, hi).Header().Get("Retry-After"), "1")
		time.Sleep(time.Second)
		b.want(202, alice, "POST", path, hi)
		b.want(429, alice, "POST", path, hi)
	})
}

// openCalls stay open while the model is silent.
var openCalls = []struct{ method, path, body string }{
	{"GET", "/v1/sessions/s/events", ""},
	{"POST", "/v1/sessions/s/prompt", `{"input":"hi","wait":true}`},
	{"POST", aguiPath, thread("s", "hello")},
}

func TestAUsersStreamsAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := make(chan struct{})
		defer close(gate)
		b := newBubbled(t, heddle.Options{Model: gated(gate, "late")}, authn.Users{Streams: 1})
		for _, open := range openCalls {
			ctx, hangUp := context.WithCancel(t.Context())
			first, others := b.start(ctx, alice, open.method, open.path, open.body), b.start(ctx, bob, open.method, open.path, open.body)
			for _, second := range openCalls {
				expect.Equal(t, b.want(429, alice, second.method, second.path, second.body).Header().Get("Retry-After"), "1")
			}
			b.want(200, alice, "GET", "/v1/sessions/s", "")
			expect.Equal(t, len(first)+len(others), 0, "the calls that have ended")
			hangUp()
			<-first
			<-others
		}
	})
}

func TestWhatIsOpenEndsWhenTheTokenExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := make(chan struct{})
		b := newBubbled(t, heddle.Options{Model: gated(gate, "late")}, authn.Users{Streams: 1})
		for _, open := range openCalls {
			expiry := time.Now().Add(15 * time.Second)
			brief := alice + "@" + expiry.Format(time.RFC3339Nano)
			ended := <-b.start(t.Context(), brief, open.method, open.path, open.body)
			expect.Equal(t, time.Until(expiry), 0, "the time left at the end of", open.path)
			expect.Contains(t, ended.Body.String(), `"unauthorized"`, "the token has expired")
			b.want(401, brief, "GET", "/v1/agent", "")
		}
		close(gate)
		expect.Contains(t, b.want(200, alice, "POST", "/v1/sessions/s/resume", `{"wait":true}`).Body.String(), `"completed"`)
	})
}

// pipeListener accepts one connection that needs no socket.
type pipeListener struct {
	net.Listener
	conns chan net.Conn
	close func()
}

func (l pipeListener) Close() error { l.close(); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestAConnectionIsLimitedAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBubbled(t, deskAgent(), authn.Users{Streams: 1})
		near, far := net.Pipe()
		defer near.Close()
		conns := make(chan net.Conn, 1)
		conns <- far
		go func() {
			_ = b.server.ServeRPC(t.Context(), pipeListener{conns: conns, close: sync.OnceFunc(func() { close(conns) })})
		}()
		p := peer{t: t, lines: bufio.NewReader(near)}
		send := func(id int, method, params string) {
			expect.Value(io.WriteString(near, request(id, method, params)))(t)
		}

		expiry := time.Now().Add(time.Minute)
		send(0, "auth", fmt.Sprintf(`{"token":"%s@%s"}`, alice, expiry.Format(time.RFC3339Nano)))
		p.until(`"result"`)
		send(1, "session.events", `{"session_id":"s"}`)
		p.until("session_created")
		send(2, "session.events", `{"session_id":"s"}`)
		expect.Contains(t, p.until(`"error"`), `"id":2`, `"rate_limited"`, `"retry_after":1`)
		p.refused("1", -32000, api.CodeUnauthorized)
		expect.Equal(t, time.Until(expiry), 0, "the time left")
		send(3, "agent.get", "{}")
		p.refused("3", -32000, api.CodeUnauthorized)
	})
}
