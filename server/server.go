// Package server serves an agent over HTTP and JSON-RPC.
//
// Both transports have the same operations, token and error codes. A [Server]
// is an [http.Handler], so a host can mount it in a server of its own, under a
// prefix with [http.StripPrefix]. Package client is the other end, and
// docs/server.md is the reference.
package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/server/internal/service"
)

// Options configures a [Server]. It needs Token or DisableAuth.
type Options struct {
	// Token is the bearer token. Whoever has it may do anything with the agent.
	Token string
	// DisableAuth accepts any token or none, for a host that checks callers itself.
	DisableAuth bool
	// Hosts lists the names, without ports, that a request's Host may have beside
	// localhost and the address that it came in on. "*" allows any.
	Hosts []string
	// CORSOrigins lists the other origins, such as "https://app.example.com",
	// whose pages may call the server. "*" allows any.
	CORSOrigins []string

	// MaxRequestBytes limits a request's body and a JSON-RPC line. The default is 32 MiB.
	MaxRequestBytes int64
	// ReadTimeout limits the time to send one request. The default is 30 seconds.
	ReadTimeout time.Duration
	// WriteTimeout drops a reader that takes nothing for so long. The default is 30 seconds.
	WriteTimeout time.Duration
	// Heartbeat is the time between signs of life on a stream. The default is 10 seconds.
	Heartbeat time.Duration

	// Metrics answers GET /metrics, for callers who have the token. Without it, that is not found.
	Metrics http.Handler
	// LogRefusals makes the agent's logger get a warning for each request that is answered with an error.
	LogRefusals bool

	// Reload serves POST /v1/reload, usually through [heddle.Agent.Reload]. The caller is
	// told an error's text only if it is a [*heddle.Error]. Without it, the route is not found.
	Reload func(ctx context.Context) error

	// Replayers encode the requests of steps that used a provider other than the
	// session's present one. See [heddle.Session.Explain].
	Replayers []model.Replayer
}

// Server serves one agent, which stays the caller's to recover and to close.
type Server struct {
	agent      *heddle.Agent
	opts       Options
	log        *slog.Logger
	operations []service.Operation
	routes     []route
	document   *document
	methods    map[string]method
	readiness  readiness
}

// New checks the options and returns a server. It opens no port.
func New(agent *heddle.Agent, opts Options) (*Server, error) {
	if err := opts.complete(); err != nil {
		return nil, err
	}
	s := &Server{
		agent: agent, opts: opts, log: agent.Logger(),
		operations: append(service.Operations(agent, opts.Replayers), service.Reload(opts.Reload)), document: newDocument(),
	}
	s.addProbes()
	s.handle(http.MethodGet, "/openapi.json", s.serveDocument)
	s.addOperations()
	s.addAGUI()
	s.addMethods()
	return s, nil
}

// Check reports what [New] would refuse, before there is an agent.
func (o Options) Check() error { return o.complete() }

func (o *Options) complete() (err error) {
	switch {
	case (o.Token == "") != o.DisableAuth:
		return errors.New("a server needs either a token or DisableAuth")
	case len(o.Token) > maxTokenBytes || strings.ContainsFunc(o.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return fmt.Errorf("a token has at most %d printable ASCII characters, and no spaces", maxTokenBytes)
	case o.MaxRequestBytes < 0 || o.ReadTimeout < 0 || o.WriteTimeout < 0 || o.Heartbeat < 0:
		return errors.New("a server's limits cannot be negative")
	}
	o.MaxRequestBytes = cmp.Or(o.MaxRequestBytes, 32<<20)
	o.ReadTimeout = cmp.Or(o.ReadTimeout, 30*time.Second)
	o.WriteTimeout = cmp.Or(o.WriteTimeout, 30*time.Second)
	o.Heartbeat = cmp.Or(o.Heartbeat, 10*time.Second)
	if o.Hosts, err = normalHosts(o.Hosts); err != nil {
		return err
	}
	o.CORSOrigins, err = normalOrigins(o.CORSOrigins)
	return err
}

const (
	maxTokenBytes = 1024
	// finishGrace is how long calls in flight may go on once serving ends, and
	// then how long they have to say that they were cut off.
	finishGrace = 2 * time.Second
)

// Serve answers HTTP on the listener until ctx ends, and then closes it and
// returns nil. Calls that are still open two seconds later end with
// [heddle.CodeClosed]. To let the steps in flight finish, close the agent first.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	calls, cutOff := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cutOff(heddle.ErrClosed)
	web := &http.Server{
		Handler: s, ReadHeaderTimeout: s.opts.ReadTimeout, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return calls },
		ErrorLog:    slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	defer web.Close()
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	defer time.AfterFunc(finishGrace, func() { cutOff(heddle.ErrClosed) }).Stop()
	finish, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*finishGrace)
	defer cancel()
	_ = web.Shutdown(finish) // Close deals with those that remain
	<-failed
	return nil
}

// acceptsToken compares digests, so that its time tells neither the token's bytes nor its length.
func (s *Server) acceptsToken(token string) bool {
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(s.opts.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 || s.opts.DisableAuth
}

// problem describes the error with which a call ended. One that was not
// foreseen goes to the log only, since it may name paths and servers.
func (s *Server) problem(ctx context.Context, err error) api.Problem {
	p := api.ProblemOf(err)
	switch {
	case p.Code != api.CodeInternal && p.Code != heddle.CodeStore:
	case errors.Is(context.Cause(ctx), heddle.ErrClosed):
		p = api.ProblemOf(api.Errorf(heddle.CodeClosed, "the server is shutting down"))
	case ctx.Err() != nil:
		p = api.ProblemOf(api.Errorf(api.CodeAborted, "the request was cancelled"))
	default:
		s.log.ErrorContext(ctx, "a request failed", "error", err)
		p.Detail = "the server failed: its log has the cause"
		if p.Code == heddle.CodeStore { // the cause may name the database's host and user
			p.Detail = "the store failed, so try again later: the server's log has the cause"
		}
	}
	return p
}
