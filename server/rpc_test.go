package server_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/tracectx"
	"github.com/heddle/heddle/server"
)

// peer speaks JSON-RPC by hand.
type peer struct {
	t *testing.T
	*net.TCPConn
	lines *bufio.Reader
}

func request(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params)
}

var auth = request(0, "auth", `{"token":"`+token+`"}`)

func (f *fixture) peer(addr string, lines ...string) peer {
	conn := f.dial(addr)
	p := peer{f.t, conn, bufio.NewReader(conn)}
	p.send(lines...)
	return p
}

func (p peer) send(lines ...string) {
	p.t.Helper()
	_, err := io.WriteString(p, strings.Join(lines, ""))
	expect.NoError(p.t, err)
}

// until returns the next line that holds text.
func (p peer) until(text string) string {
	p.t.Helper()
	for {
		line, err := p.lines.ReadString('\n')
		if err != nil {
			p.t.Fatalf("no line held %q: %v", text, err)
		}
		if strings.Contains(line, text) {
			return line
		}
	}
}

func (p peer) refused(id string, number int, code heddle.Code) {
	p.t.Helper()
	line := p.until(`"error"`)
	got := parse[api.Message[api.None]](p.t, line)
	if string(got.ID) != id || got.Error.Code != number || got.Error.Data.Code != code || got.Error.Message == "" {
		p.t.Errorf("got %s, want id %s, %d and %s", line, id, number, code)
	}
}

func (p peer) ended() {
	p.t.Helper()
	if line, err := p.lines.ReadString('\n'); !errors.Is(err, io.EOF) {
		p.t.Errorf("got %q and %v, want the end", line, err)
	}
}

func TestRPCRefusalsThatEndTheConnection(t *testing.T) {
	f := guarded(t, server.Options{MaxRequestBytes: 1000, ReadTimeout: 2 * time.Second})
	addr, change := f.listen(f.server.ServeRPC), request(2, "sessions.delete", `{"session_id":"s1"}`)
	cases := []struct {
		sent, id string
		number   int
		code     heddle.Code
	}{
		{change, "2", -32000, "unauthorized"},
		{request(1, "auth", `{}`) + change, "1", -32000, "unauthorized"},
		{request(1, "auth", `{"token":"wrong"}`) + auth + change, "1", -32000, "unauthorized"},
		{request(1, "auth", `{"token":"`+strings.Repeat("x", 9000)+`"}`), "null", -32000, "unauthorized"},
		{"POST / HTTP/1.1\r\n\r\n" + auth + change, "null", -32700, "malformed_json"},
		{auth + strings.Repeat(" ", 1<<20) + change + change, "null", -32600, "too_large"},
		{auth + strings.TrimSpace(change), "null", -32000, "request_timeout"},
		{"", "null", -32000, "request_timeout"},
	}
	var peers []peer
	for _, c := range cases {
		peers = append(peers, f.peer(addr, c.sent))
	}
	for i, c := range cases {
		peers[i].refused(c.id, c.number, c.code)
		peers[i].ended()
	}
}

func TestRPCRefusalsThatKeepTheConnection(t *testing.T) {
	f := guarded(t, server.Options{})
	p := f.peer(f.listen(f.server.ServeRPC), auth)
	for _, c := range []struct {
		sent, id string
		number   int
		code     heddle.Code
	}{
		{"\r\n{\n", "null", -32700, "malformed_json"},
		{"[]\n", "null", -32600, "invalid"},
		{"7\n", "null", -32600, "invalid"},
		{`{"id":"a","method":"sessions.list"}` + "\n", `"a"`, -32600, "invalid"},
		{request(1, "sessions.list", `"text"`), "1", -32600, "invalid"},
		{request(2, "plugins.run_action", `{"plugin":"a","action":"b","payload":`+nested(200)+`}`), "null", -32600, "too_deep"},
		{request(3, "sessions.burn", `{}`), "3", -32601, "unknown_operation"},
		{request(4, "sessions.get", `["s1"]`), "4", -32602, "invalid"},
		{request(5, "session.prompt", `{"input":"a"}`), "5", -32602, "invalid"},
		{request(6, "env.set", `{}`), "6", -32602, "invalid"},
		{request(7, "env.set", `{"env":null}`), "7", -32602, "invalid"},
		{request(8, "sessions.create", `{"id":"a\nb"}`), "8", -32602, "invalid"},
		{request(9, "sessions.create", `{"id":"s1"}`), "9", -32000, "exists"},
		{request(10, "session.events", `{"session_id":".."}`), "10", -32000, "not_found"},
		{auth, "0", -32602, "invalid"},
	} {
		p.send(c.sent)
		p.refused(c.id, c.number, c.code)
	}
	p.send("[" + strings.TrimSpace(request(11, "env.list", "{}")) + `,{"jsonrpc":"2.0","id":12,"method":"agent.get"}]` + "\r\n")
	expect.Contains(t, p.until(`"id":11`), `["KEPT"]`, `"id":12`, `"default"`)
	p.send("[7," + strings.TrimSpace(request(13, "agent.get", "[]")) + "]\n")
	expect.Contains(t, p.until(`"id":13`), `"id":null,"error":{"code":-32600`, `"id":13,"result"`)
}

func TestEmptyLinesMayPrecedeTheToken(t *testing.T) {
	f := serve(t, heddle.Options{}, server.Options{})
	expect.Contains(t, f.peer(f.listen(f.server.ServeRPC), "\r\n\n", auth).until(`"id"`), `"result":{}`)
}

func TestRPCCallsShareAConnection(t *testing.T) {
	gate := make(chan struct{})
	f := serve(t, heddle.Options{Model: gated(gate, "hello")}, server.Options{Heartbeat: 10 * time.Millisecond})
	f.want(201, "POST", "/v1/sessions", `{"id":"s1"}`)
	p := f.peer(f.listen(f.server.ServeRPC), auth, request(1, "session.events", `{"session_id":"s1","after":1}`),
		request(2, "session.prompt", `{"session_id":"s1","input":"hi","wait":true}`))
	expect.Contains(t, p.until(`"method":"event"`), `"request":1`, `"seq":2`)
	p.until(`"method":"heartbeat"`)
	p.send(`{"jsonrpc":"2.0","method":"cancel","params":{"request":1}}` + "\n")
	p.refused("1", -32000, "request_cancelled")

	expect.NoError(t, p.CloseWrite())
	p.until(`"method":"heartbeat"`)
	close(gate)
	expect.Contains(t, p.until(`"id":2`), `"text":"hello"`)
	p.ended()
}

func TestEndOfServingAnswersOpenCalls(t *testing.T) {
	t.Parallel()
	f := serve(t, heddle.Options{}, server.Options{})
	f.want(201, "POST", "/v1/sessions", `{"id":"s1"}`)
	ending, end := context.WithCancel(t.Context())
	defer end()
	until := func(serve func(context.Context, net.Listener) error) string {
		return f.listen(func(_ context.Context, l net.Listener) error { return serve(ending, l) })
	}
	addr := until(f.server.ServeRPC)
	idle, rpc, web := f.peer(addr, auth), f.peer(addr, followRPC), f.peer(until(f.server.Serve), followHTTP)
	idle.until(`"result"`)
	rpc.until("session_created")
	web.until("session_created")
	end()
	idle.ended()
	rpc.refused("1", -32000, "closed")
	rpc.ended()
	web.until("event: error")
	expect.Contains(t, web.until("data:"), `"code":"closed"`)
}

func TestRPCDownloadsAnExportInWholeLines(t *testing.T) {
	f := serve(t, heddle.Options{}, server.Options{})
	f.want(201, "POST", "/v1/sessions", `{"id":"s"}`)
	for range 3 {
		f.want(200, "POST", "/v1/sessions/s/prompt", `{"input":"`+strings.Repeat("語", 5000)+`","wait":true}`)
	}
	p := f.peer(f.listen(f.server.ServeRPC), auth, request(1, api.MethodDownload, `{"session_id":"none"}`))
	p.refused("1", -32000, heddle.CodeNotFound)
	p.send(request(2, api.MethodDownload, `{"session_id":"s"}`))
	var excerpts []string
	for {
		message := parse[api.Message[api.Excerpt]](t, p.until("\n"))
		if message.Method == "" {
			expect.Equal(t, string(message.Result), "{}")
			break
		}
		if message.Method == api.MethodLines {
			expect.Equal(t, string(message.Params.ID), "2")
			expect.Equal(t, strings.HasSuffix(string(message.Params.Lines), "\n"), true, "whether it ends a line")
			excerpts = append(excerpts, string(message.Params.Lines))
		}
	}
	expect.Equal(t, len(excerpts) >= 3, true, "whether it came in parts")
	expect.Equal(t, strings.Join(excerpts, ""), f.want(200, "GET", "/v1/sessions/s/export", "").body)
}

func TestRPCParamsMayCarryATrace(t *testing.T) {
	var callers []string
	f := serve(t, heddle.Options{TraceOf: func(ctx context.Context) heddle.Trace {
		parent, state := tracectx.From(ctx)
		callers = append(callers, parent+" "+state)
		return heddle.Trace{}
	}}, server.Options{})
	const meta = `"_meta":{"traceparent":"00-p","tracestate":"a=b","other":1}`
	p := f.peer(f.listen(f.server.ServeRPC), auth, request(1, api.SendPrompt.Name, `{"session_id":"s",`+meta+`,"inptu":"hi"}`))
	p.refused("1", -32602, heddle.CodeInvalid)
	p.send(request(2, "sessions.list", `{"_meta":7}`))
	p.refused("2", -32602, heddle.CodeInvalid)
	p.send(request(3, "sessions.list", `{`+meta+`}`))
	expect.Contains(t, p.until(`"id":3`), `"items"`)

	f.want(201, "POST", "/v1/sessions", `{"id":"s"}`)
	p.send(request(4, api.SendPrompt.Name, `{"session_id":"s",`+meta+`,"input":"cut \ud83d","wait":true}`))
	expect.Contains(t, p.until(`"id":4`), `"completed"`)
	expect.Equal(t, callers, []string{"00-p a=b"})
}
