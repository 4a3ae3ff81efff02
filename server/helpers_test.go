package server_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/server"
)

const (
	token = "test-token"
	// patience bounds waits that end at once unless something is broken.
	patience = time.Minute
)

// fixture is an agent that is served on loopback.
type fixture struct {
	t      *testing.T
	agent  *heddle.Agent
	server *server.Server
	// addr is the HTTP listener's, and url its root.
	addr, url string
}

// serve gives the agent a model that says hello if it has none.
func serve(t *testing.T, agentOpts heddle.Options, opts server.Options) *fixture {
	t.Helper()
	if agentOpts.Model == nil {
		agentOpts.Model = heddletest.Always(heddletest.Say("hello there"))
	}
	agentOpts.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	agent, err := heddle.New(agentOpts)
	expect.NoError(t, err)
	opts.Token = token
	f := &fixture{t: t, agent: agent}
	f.server, err = server.New(agent, opts)
	expect.NoError(t, err)
	f.addr = f.listen(f.server.Serve)
	f.url = "http://" + f.addr
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		expect.NoError(t, agent.Close(ctx))
	})
	return f
}

func (f *fixture) listen(serve func(context.Context, net.Listener) error) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(f.t, err)
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- serve(ctx, listener) }()
	f.t.Cleanup(func() {
		stop()
		expect.NoError(f.t, <-served)
	})
	return listener.Addr().String()
}

// reply is a response that has been read.
type reply struct {
	status  int
	header  http.Header
	body    string
	closing bool
}

// request has the token and, with a body, the JSON type. Headers come as name
// and value, and an empty value removes one.
func (f *fixture) request(method, path, body string, headers ...string) *http.Request {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	f.t.Cleanup(cancel)
	req, err := http.NewRequestWithContext(ctx, method, f.url+path, strings.NewReader(body))
	expect.NoError(f.t, err)
	req.Header.Set("Authorization", "Bearer "+token)
	if body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i < len(headers); i += 2 {
		switch name, value := headers[i], headers[i+1]; {
		case name == "Host":
			req.Host = value
		case value == "":
			req.Header.Del(name)
		default:
			req.Header.Set(name, value)
		}
	}
	return req
}

func (f *fixture) send(req *http.Request) reply {
	f.t.Helper()
	resp, err := http.DefaultClient.Do(req)
	expect.NoError(f.t, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	expect.NoError(f.t, err)
	return reply{resp.StatusCode, resp.Header, string(data), resp.Close}
}

// want sends a request that must get the status.
func (f *fixture) want(status int, method, path, body string, headers ...string) reply {
	f.t.Helper()
	got := f.send(f.request(method, path, body, headers...))
	if got.status != status {
		f.t.Fatalf("%s %s: got %d, want %d: %s", method, path, got.status, status, got.body)
	}
	return got
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.500s", err, text)
	}
	return value
}

func (f *fixture) dial(addr string) *net.TCPConn {
	f.t.Helper()
	conn, err := net.Dial("tcp", addr)
	expect.NoError(f.t, err)
	expect.NoError(f.t, conn.SetDeadline(time.Now().Add(patience)))
	f.t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

// gated says text once the gate is closed.
func gated(gate <-chan struct{}, text string) *heddletest.Model {
	return heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		select {
		case <-gate:
			return heddletest.Say(text)(ctx, req)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
}
