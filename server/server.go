// Package server serves one agent or several over HTTP and JSON-RPC.
//
// Both transports have the same operations, token and error codes. A [Server]
// is an [http.Handler], so a host can mount it in a server of its own, under a
// prefix with [http.StripPrefix]. Package client is the other end, and
// docs/server.md is the reference.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/server/auth"
	"github.com/heddle/heddle/server/internal/service"
)

// Options configures a [Server]. It needs Token, Keys or Authenticate, or else DisableAuth.
type Options struct {
	// Token is the operator's bearer token. Whoever has it may do anything with the agent.
	Token string
	// Keys are further tokens, each with a name and a role.
	Keys []auth.Key
	// Authenticate says who sent a request that has neither the token nor a key. [auth.JWT] makes one.
	// For JSON-RPC it is called once a connection, on a request with only the header Authorization.
	// An error refuses the caller, who is told its text only if it is a [*heddle.Error].
	Authenticate func(*http.Request) (auth.Principal, error)
	// Users says what is open to the users that Authenticate names, and their limits.
	Users auth.Users
	// UsersOf takes the place of Users for the agents whose ids it has. The limits
	// stay those of Users, since a user's are counted over all agents.
	UsersOf map[string]auth.Users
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

	// Metrics answers GET /metrics, for operators and readers. Without it, that is not found.
	Metrics http.Handler
	// LogRefusals makes the agent's logger get a warning for each request that is answered with an error.
	LogRefusals bool

	// Reload serves POST /v1/reload of every agent, usually through [heddle.Agent.Reload]. The caller is
	// told an error's text only if it is a [*heddle.Error]. Without it, the route is not found.
	Reload func(ctx context.Context) error

	// Replayers encode the requests of steps that used a provider other than the
	// session's present one. See [heddle.Session.Explain].
	Replayers []model.Replayer
}

// Server serves agents, which stay the caller's to recover and to close.
type Server struct {
	// group has a Server for each agent. This one has the routes of agent, and passes on the requests for others.
	group      *group
	agent      *heddle.Agent
	opts       Options
	log        *slog.Logger
	gate       *service.Gate
	operations []service.Operation
	routes     []route
	document   *document
	methods    map[string]method
}

// New checks the options and returns a server. It opens no port.
func New(agent *heddle.Agent, opts Options) (*Server, error) {
	return NewGroup([]*heddle.Agent{agent}, opts)
}

// newServer returns the server of one of the group's agents.
func newServer(g *group, agent *heddle.Agent, opts Options) *Server {
	users, own := opts.UsersOf[agent.ID()]
	if !own {
		users = opts.Users
	}
	s := &Server{
		group: g, agent: agent, opts: opts, log: agent.Logger(), gate: service.NewGate(agent, users, g.limits), document: newDocument(),
		operations: append(service.Operations(agent, opts.Replayers), service.Reload(opts.Reload), service.ListAgents(g.agents)),
	}
	s.addProbes()
	s.handleOpen(http.MethodGet, "/openapi.json", s.serveDocument)
	s.addOperations()
	s.addAGUI()
	s.addMethods()
	return s
}

// Check reports what [New] would refuse, before there is an agent.
func (o Options) Check() error { return o.complete() }

func (o *Options) complete() (err error) {
	if err := o.checkCallers(); err != nil {
		return err
	}
	if o.MaxRequestBytes < 0 || min(o.ReadTimeout, o.WriteTimeout, o.Heartbeat) < 0 || min(o.Users.PromptsPerMinute, o.Users.Streams) < 0 {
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

// finishGrace is how long calls in flight may go on once serving ends, and
// then how long they have to say that they were cut off.
const finishGrace = 2 * time.Second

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
