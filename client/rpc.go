package client

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/text/jsonx"
)

// rpcTransport gives each open call a connection of its own, so that a slow
// reader of one stream holds up no other, and cancels a call by closing it.
type rpcTransport struct {
	address string
	// agent is empty for the server's first.
	agent string
	opts  Options

	mu     sync.Mutex
	idle   map[*rpcConn]bool
	closed bool
}

type rpcConn struct {
	net.Conn
	token        string
	stallTimeout time.Duration
	lines        *bufio.Reader
	// watched gets the error of the read that watches an idle connection.
	watched chan error
}

func (t *rpcTransport) call(ctx context.Context, route api.Route, params, result any) error {
	data, err := t.exchange(ctx, route, params, func(*api.Event) error { return nil })
	if err != nil {
		return err
	}
	return decode(data, result)
}

func (t *rpcTransport) stream(ctx context.Context, route api.Route, params any, receive func(*api.Event) error) error {
	_, err := t.exchange(ctx, route, params, receive)
	return err
}

func (t *rpcTransport) exchange(ctx context.Context, route api.Route, params any, receive func(*api.Event) error) (json.RawMessage, error) {
	conn, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	result, reusable, err := conn.exchange(ctx, route.Name, params, receive)
	if reusable {
		t.keep(conn)
	}
	return result, err
}

func (t *rpcTransport) connect(ctx context.Context) (*rpcConn, error) {
	token, err := t.opts.token()
	if err != nil {
		return nil, err
	}
	for conn := t.take(); conn != nil; conn = t.take() {
		_ = conn.SetReadDeadline(time.Unix(1, 0)) // this ends the watch
		if errors.Is(<-conn.watched, os.ErrDeadlineExceeded) && conn.token == token {
			return conn, nil
		}
		conn.abort()
	}
	socket, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", t.address)
	if err != nil {
		return nil, &lostError{cause: err, unsent: true}
	}
	conn := &rpcConn{Conn: socket, token: token, stallTimeout: t.opts.StallTimeout, watched: make(chan error, 1)}
	conn.lines = bufio.NewReader(conn)
	_, reusable, err := conn.exchange(ctx, api.MethodAuth, api.Auth{Token: token, Agent: t.agent}, func(*api.Event) error { return nil })
	if err == nil && reusable {
		return conn, nil
	}
	conn.abort()
	if lost, is := errors.AsType[*lostError](err); is {
		lost.unsent = true
	}
	return nil, cmp.Or[error](err, &lostError{cause: ctx.Err(), unsent: true})
}

func (t *rpcTransport) take() *rpcConn {
	t.mu.Lock()
	defer t.mu.Unlock()
	for conn := range t.idle {
		delete(t.idle, conn)
		return conn
	}
	return nil
}

// keep saves a connection for a later call, and watches for the server to close it meanwhile.
func (t *rpcTransport) keep(conn *rpcConn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || len(t.idle) == maxIdle {
		conn.abort()
		return
	}
	t.idle[conn] = true
	_ = conn.SetReadDeadline(time.Now().Add(idleTimeout))
	go func() {
		_, err := conn.Conn.Read(make([]byte, 1))
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.idle[conn] {
			delete(t.idle, conn)
			conn.abort()
		}
		conn.watched <- err
	}()
}

func (t *rpcTransport) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	for conn := range t.idle {
		conn.abort()
	}
}

// exchange makes one call. It closes the connection unless that can take another.
func (c *rpcConn) exchange(ctx context.Context, method string, params any, receive func(*api.Event) error) (_ json.RawMessage, reusable bool, err error) {
	stop := context.AfterFunc(ctx, c.abort)
	defer func() {
		if reusable = stop() && reusable; !reusable {
			c.abort()
		}
	}()
	request, err := jsonx.Marshal(api.Message[any]{Version: api.Version, ID: json.RawMessage("1"), Method: method, Params: params})
	if err != nil {
		return nil, true, unencodable(err)
	}
	if _, err := c.Write(append(request, '\n')); err != nil {
		return nil, false, &lostError{cause: err}
	}
	for {
		line, err := c.lines.ReadBytes('\n')
		if err != nil {
			return nil, false, &lostError{cause: err}
		}
		var message api.Message[api.Notice]
		switch err = decode(line, &message); {
		case err != nil:
		case message.Error != nil:
			problem := message.Error.Data
			problem.Code, problem.Detail = cmp.Or(problem.Code, heddle.CodeInvalid), message.Error.Message
			// Without an id, the server may be about to close the connection.
			return nil, string(message.ID) != "null" && problem.Code != heddle.CodeClosed, problem.Err()
		case message.Method == "":
			return message.Result, true, nil
		case message.Method == api.MethodEvent:
			err = receive(&message.Params.Event)
		default:
			err = receive(nil)
		}
		if err != nil {
			return nil, false, err
		}
	}
}

// Read gives up on a server that has been silent for too long.
func (c *rpcConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.stallTimeout)) // on a closed connection the read fails too
	return c.Conn.Read(p)
}

// abort resets the connection, since after a plain close the server would go on with its calls.
func (c *rpcConn) abort() {
	if tcp, is := c.Conn.(*net.TCPConn); is {
		_ = tcp.SetLinger(0)
	}
	_ = c.Close()
}
