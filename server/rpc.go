package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"net"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/creachadair/jrpc2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/tracectx"
	"github.com/heddle/heddle/server/internal/service"
)

// method is an operation as JSON-RPC has it.
type method struct {
	service.Operation
	params shape
}

func (s *Server) addMethods() {
	registry := newRegistry()
	s.methods = map[string]method{}
	for _, op := range append([]service.Operation{cancelOperation()}, s.operations...) {
		s.methods[op.Name] = method{op, shapeIn(registry, op.In)}
	}
	download := s.methods[api.Export.Name]
	download.Call = nil
	s.methods[api.MethodDownload] = download
}

func cancelOperation() service.Operation {
	return service.Operation{
		Route: api.Route{Name: api.MethodCancel}, In: reflect.TypeFor[api.Request](),
		Call: func(ctx context.Context, in any) (any, error) {
			jrpc2.ServerFromContext(ctx).CancelRequest(string(in.(*api.Request).ID))
			return api.None{}, nil
		},
	}
}

// ServeRPC answers JSON-RPC 2.0, one message a line, on the listener. It ends
// as [Server.Serve] does.
func (s *Server) ServeRPC(ctx context.Context, listener net.Listener) error {
	var connections sync.WaitGroup
	defer connections.Wait()
	serving, stop := context.WithCancel(ctx)
	defer stop()
	defer listener.Close()
	context.AfterFunc(serving, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		var passing interface{ Temporary() bool }
		switch {
		case err == nil:
			connections.Go(func() { s.serveConnection(serving, conn) })
		case ctx.Err() != nil:
			return nil
		case errors.As(err, &passing) && passing.Temporary(): // such as too many open files
			s.log.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		default:
			return err
		}
	}
}

func (s *Server) serveConnection(serving context.Context, conn net.Conn) {
	calls, cutOff := context.WithCancelCause(context.WithoutCancel(serving))
	defer cutOff(nil)
	lines := newLineChannel(serving, conn, &s.opts, func() { cutOff(nil) })
	logTo := func(s *Server) {
		lines.refused = func(method string, p api.Problem) {
			s.logRefusal(calls, strings.TrimSpace("JSON-RPC "+method), conn.RemoteAddr().String(), p)
		}
	}
	logTo(s)
	defer lines.Close()
	defer context.AfterFunc(serving, func() {
		lines.interrupt()
		time.AfterFunc(finishGrace, func() { cutOff(heddle.ErrClosed) })
		time.AfterFunc(2*finishGrace, func() { _ = lines.Close() })
	})()
	c, err := s.authenticate(calls, lines)
	if err != nil {
		return
	}
	logTo(c.Server)
	// Streams and waits stay open, so calls must not queue behind each other.
	opts := &jrpc2.ServerOptions{Concurrency: math.MaxInt32, DisableBuiltin: true, NewContext: func() context.Context { return calls }}
	_ = jrpc2.NewServer(c, opts).Start(lines).Wait() // however a connection ends, it is the client's affair
}

// authenticate reads the first call by itself, so that those sent right behind it find the token checked.
func (s *Server) authenticate(ctx context.Context, lines *lineChannel) (caller, error) {
	line, err := lines.first()
	if err == nil {
		err = refuseBadJSON(line, 1)
	}
	if err != nil {
		lines.refuseAll(nil, err)
		return caller{}, err
	}
	var call api.Message[api.Auth]
	if jsonx.Unmarshal(line, &call) != nil || call.Method != api.MethodAuth {
		lines.refuseAll(call.ID, errNoAuth)
		return caller{}, errNoAuth
	}
	named, noAgent := s.group.serverOf(cmp.Or(call.Params.Agent, s.agent.ID()))
	access, err := cmp.Or(named, s).identifyToken(ctx, call.Params.Token, lines.conn.RemoteAddr().String())
	switch err = cmp.Or(err, noAgent); {
	case err != nil:
		lines.refuseAll(call.ID, s.problem(ctx, err).Err())
	case call.ID != nil:
		err = lines.send(api.Message[api.None]{Version: api.Version, ID: call.ID, Result: json.RawMessage("{}")})
	}
	return caller{named, lines, access}, err
}

var errNoAuth = api.Errorf(api.CodeUnauthorized, `the first call must be "auth", with the params {"token": TOKEN}`)

// caller carries out the calls of one connection.
type caller struct {
	*Server
	lines  *lineChannel
	access *service.Access
}

// Assign takes every method, so that an unknown one gets a code too.
func (c caller) Assign(context.Context, string) jrpc2.Handler { return c.answer }

func (c caller) answer(ctx context.Context, req *jrpc2.Request) (any, error) {
	out, err := safely.Get(c.log, "a JSON-RPC call", func() (any, error) { return c.call(ctx, req) })
	var data json.RawMessage
	if err == nil {
		data, err = jsonx.Marshal(out)
	}
	if err != nil {
		failure := failureOf(c.problem(ctx, err))
		c.lines.refused(req.Method(), failure.Data)
		return nil, (&jrpc2.Error{Code: jrpc2.Code(failure.Code), Message: failure.Message}).WithData(failure.Data)
	}
	return data, nil
}

func (c caller) call(ctx context.Context, req *jrpc2.Request) (any, error) {
	if req.Method() == api.MethodAuth {
		return nil, api.Errorf(heddle.CodeInvalid, "the connection is already authenticated")
	}
	m, known := c.methods[req.Method()]
	if !known {
		return nil, api.Errorf(api.CodeUnknownOperation, "there is no method %.100q", req.Method())
	}
	if err := c.access.Allow(m.Name); err != nil {
		return nil, err
	}
	m.Operation = c.access.Bind(m.Operation)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	params, sent := reflect.New(m.In).Interface(), req.ParamString()
	if sent == "[]" { // which is how many libraries send none
		sent = ""
	}
	ctx, data := takeTrace(ctx, []byte(sent))
	if err := m.params.decode(data, params); err != nil {
		return nil, err
	}
	if claim, is := params.(*api.ClaimParams); is {
		return c.claim(ctx, req, m, claim)
	}
	if m.Call != nil {
		return m.Call(ctx, params)
	}
	if req.IsNotification() {
		return nil, nil // events would have no call to name
	}
	request := api.Request{ID: json.RawMessage(req.ID())}
	if m.Download != nil {
		return api.None{}, m.Download(ctx, params, &excerptWriter{lines: c.lines, request: request})
	}
	events, err := m.Follow(ctx, params)
	if err != nil {
		return nil, err
	}
	return api.None{}, c.notify(request, events)
}

// claim takes no call for a caller who may not get it. A worker that has died looks like one
// that has only stopped sending, so unlike other calls, a claim that waits ends with the input.
func (c caller) claim(ctx context.Context, req *jrpc2.Request, m method, params *api.ClaimParams) (any, error) {
	if req.IsNotification() {
		return nil, api.Errorf(heddle.CodeInvalid, "a claim needs an id, or nobody would get its calls")
	}
	if !params.Waits() {
		return m.Call(ctx, params)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.lines.reading, cancel)()
	out, err := m.Call(ctx, params)
	switch {
	case err == nil || c.lines.reading.Err() == nil:
		return out, err
	case c.lines.serving.Err() != nil:
		return nil, api.Errorf(heddle.CodeClosed, "the server is shutting down")
	default:
		return nil, api.Errorf(api.CodeAborted, "a claim waits only while the connection is open in both directions")
	}
}

// takeTrace moves the caller's trace headers from the params' member "_meta", where
// MCP has them too, to the context. Params that it cannot read are left to be refused.
func takeTrace(ctx context.Context, params []byte) (context.Context, []byte) {
	var split struct {
		Meta *struct {
			Parent string `json:"traceparent"`
			State  string `json:"tracestate"`
		} `json:"_meta"`
		Rest jsontext.Value `json:",embed"` //nolint:staticcheck // the option is newer than the linter
	}
	if jsonx.Unmarshal(params, &split) != nil || split.Meta == nil {
		return ctx, params
	}
	return tracectx.With(ctx, split.Meta.Parent, split.Meta.State), split.Rest
}

func (c caller) notify(request api.Request, events service.Events) error {
	for e, err := range events {
		if err == nil {
			notice := api.Notice{Request: request, Event: api.EventOf(e)}
			err = c.lines.send(api.Message[api.Notice]{Version: api.Version, Method: api.MethodEvent, Params: notice})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// codeRefused is the number of the errors for which JSON-RPC has none.
const codeRefused jrpc2.Code = -32000

func failureOf(p api.Problem) *api.Failure {
	code := codeRefused
	switch p.Code {
	case api.CodeMalformed:
		code = jrpc2.ParseError
	case api.CodeTooDeep, api.CodeTooLarge:
		code = jrpc2.InvalidRequest
	case api.CodeUnknownOperation:
		code = jrpc2.MethodNotFound
	case heddle.CodeInvalid:
		code = jrpc2.InvalidParams
	case api.CodeInternal:
		code = jrpc2.InternalError
	}
	return &api.Failure{Code: int(code), Message: p.Detail, Data: p}
}
