package server_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/server"
)

// These follow the session s1 from its start.
var (
	followHTTP = "GET /v1/sessions/s1/events HTTP/1.0\r\nHost: localhost\r\n" + authorized + "\r\n"
	followRPC  = auth + request(1, "session.events", `{"session_id":"s1"}`)
)

func TestLeavingStopsNoRunAndLastEventIDResumes(t *testing.T) {
	gate := make(chan struct{})
	f := serve(t, heddle.Options{Model: gated(gate, "hello")}, server.Options{Heartbeat: 10 * time.Millisecond})
	f.want(201, "POST", "/v1/sessions", `{"id":"s1"}`)
	const prompt = `{"input":"hi","wait":true}`
	waiter := f.peer(f.addr, "POST /v1/sessions/s1/prompt HTTP/1.0\r\nHost: localhost\r\nContent-Type: application/json\r\n"+
		authorized+"Content-Length: "+strconv.Itoa(len(prompt))+"\r\n\r\n"+prompt)
	reader := f.peer(f.addr, followHTTP)
	reader.until("id: 3")
	reader.until(": heartbeat")
	reader.until(": heartbeat")
	expect.NoError(t, errors.Join(waiter.Close(), reader.Close()))

	reader = f.peer(f.addr, strings.Replace(followHTTP, "events HTTP/1.0\r\n", "events?after=1 HTTP/1.0\r\nLast-Event-ID: 3\r\n", 1))
	reader.until(": heartbeat")
	close(gate)
	var ids []string
	for line := ""; !strings.Contains(line, `"stop_reason":"completed"`); {
		if line = reader.until(": "); strings.HasPrefix(line, "id: ") {
			ids = append(ids, strings.TrimSpace(line[4:]))
		}
	}
	var want []string
	for seq := int64(4); seq <= parse[heddle.SessionInfo](t, f.want(200, "GET", "/v1/sessions/s1", "").body).Seq; seq++ {
		want = append(want, strconv.FormatInt(seq, 10))
	}
	if !slices.Equal(ids, want) {
		t.Errorf("got the ids %v, want %v", ids, want)
	}
}

func TestStreamAndWaitOutliveTheTimeouts(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	gate := make(chan struct{})
	f := serve(t, heddle.Options{Model: gated(gate, "hello")}, server.Options{ReadTimeout: timeout, WriteTimeout: timeout})
	f.want(201, "POST", "/v1/sessions", `{"id":"s1"}`)
	web, rpc := f.peer(f.addr, followHTTP), f.peer(f.listen(f.server.ServeRPC), followRPC)
	time.AfterFunc(timeout*3/2, func() { close(gate) })
	expect.Contains(t, f.want(200, "POST", "/v1/sessions/s1/prompt", `{"input":"hi","wait":true}`).body, "hello")
	web.until("run_ended")
	rpc.until("run_ended")
}

// narrowListener has small buffers, and reports when the server closes a connection.
type narrowListener struct {
	net.Listener
	closed func()
}

type narrowConn struct {
	net.Conn
	closed func()
}

func (l narrowListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return narrowConn{conn, l.closed}, conn.(*net.TCPConn).SetWriteBuffer(4096)
}

func (c narrowConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func TestStalledReaderSlowsNobodyAndIsDropped(t *testing.T) {
	for _, transport := range []string{"http", "rpc"} {
		// stall has one reader stop reading, and requires that runs and another reader get through.
		stall := func(t *testing.T, timeout time.Duration) (dropped chan struct{}) {
			f := serve(t, heddle.Options{}, server.Options{})
			f.want(201, "POST", "/v1/sessions", `{"id":"s1"}`)
			narrow, err := server.New(f.agent, server.Options{Token: token, WriteTimeout: timeout})
			expect.NoError(t, err)
			serve, follow := narrow.Serve, followHTTP
			if transport == "rpc" {
				serve, follow = narrow.ServeRPC, followRPC
			}
			dropped = make(chan struct{})
			stalled := f.peer(f.listen(func(ctx context.Context, l net.Listener) error {
				return serve(ctx, narrowListener{l, sync.OnceFunc(func() { close(dropped) })})
			}))
			expect.NoError(t, stalled.SetReadBuffer(4096))
			stalled.send(follow)
			stalled.until("session_created")
			other := f.peer(f.addr, followHTTP)
			for range 3 {
				f.want(200, "POST", "/v1/sessions/s1/prompt", `{"input":"hi","wait":true,"state":{"big":"`+strings.Repeat("x", 256<<10)+`"}}`)
				other.until(`"type":"run_ended"`)
			}
			return dropped
		}
		t.Run(transport+" while it is kept", func(t *testing.T) {
			select {
			case <-stall(t, time.Hour):
				t.Error("the reader was dropped early")
			default:
			}
		})
		t.Run(transport+" until it is dropped", func(t *testing.T) {
			select {
			case <-stall(t, 500*time.Millisecond):
			case <-time.After(patience):
				t.Error("the reader was kept")
			}
		})
	}
}

type slowWriters struct{ journal.Store }

func (s slowWriters) Acquire(ctx context.Context, id journal.ID) (journal.Writer, error) {
	time.Sleep(50 * time.Millisecond)
	return s.Store.Acquire(ctx, id)
}

func TestPushedContextHoldsUpNoArchiveOrDelete(t *testing.T) {
	f := serve(t, heddle.Options{Store: slowWriters{journal.NewMemory()}}, server.Options{})
	const pushed = `{"contributions":[{"key":"a","text":"b"}]}`
	f.want(201, "POST", "/v1/sessions", `{"id":"s1"}`)
	f.want(204, "PUT", "/v1/sessions/s1/context", pushed)
	f.want(200, "POST", "/v1/sessions/s1/archive", "")
	f.want(200, "POST", "/v1/sessions/s1/unarchive", "")
	f.want(204, "PUT", "/v1/sessions/s1/context", pushed)
	f.want(204, "DELETE", "/v1/sessions/s1", "")
}
