// Package client uses an agent that package server, or heddle serve, serves.
//
// Its [Agent], [Sessions], [Session] and [Run] have most methods of their
// namesakes in package heddle, with the same types and the same errors. They
// work alike over HTTP and JSON-RPC.
//
// A lost connection or a restart of the server costs only time. Streams go on
// with no gap or repeat in their stored events, and every prompt carries an
// idempotency key, so that sending it again starts no second run. A call that
// is not safe to repeat, such as a plugin's action, is sent again only if it
// never left.
package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/oauth2"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
)

// Errors to compare with, beside those of packages heddle, plugin and schedule.
var (
	ErrUnauthorized = &heddle.Error{Code: api.CodeUnauthorized, Message: "the token is wrong"}
	// ErrForbidden means that the caller is known, and may not do this.
	ErrForbidden = &heddle.Error{Code: api.CodeForbidden, Message: "this is not open to the caller"}
	// ErrRateLimited means that a user has sent too many prompts, or has too many streams open.
	ErrRateLimited = &heddle.Error{Code: api.CodeRateLimited, Message: "the user's limit is reached"}
	// ErrConnection means that no answer came. The call may have taken effect.
	ErrConnection = errors.New("no answer from the server")
)

// Options configures a connection.
type Options struct {
	Token string
	// TokenSource takes the place of Token, for tokens that expire. Streams and waits then go on
	// under the next one. It is asked before each call, so it should cache, as [oauth2.ReuseTokenSource] does.
	TokenSource oauth2.TokenSource
	// HTTPClient serves http and https addresses. Its Timeout would cut streams and waits short.
	HTTPClient *http.Client
	// RetryFor is how long a call goes on trying once it has lost the server. The
	// default is one minute. If it is negative, nothing is tried twice.
	RetryFor time.Duration
	// StallTimeout is the silence after which a stream reconnects. It must be well
	// above the server's heartbeat. The default is 45 seconds.
	StallTimeout time.Duration
}

// Agent is a remote agent. It is safe for concurrent use.
type Agent struct {
	id        string
	opts      Options
	transport transport
	open      context.Context
	close     context.CancelFunc
}

// Dial connects to an address such as "http://127.0.0.1:5314",
// "https://example.com/agent" or, for JSON-RPC, "tcp://127.0.0.1:15314". With
// "/agents/ID" at its end, an address means that one of a server's agents. Dial
// tries once, so that a wrong address or token shows at once.
func Dial(ctx context.Context, address string, opts Options) (*Agent, error) {
	opts.RetryFor = cmp.Or(opts.RetryFor, time.Minute)
	opts.StallTimeout = cmp.Or(opts.StallTimeout, 45*time.Second)
	a := &Agent{opts: opts}
	switch u, err := url.Parse(address); {
	case opts.StallTimeout < 0:
		return nil, api.Errorf(heddle.CodeInvalid, "the stall timeout cannot be negative")
	case err == nil && u.Host != "" && u.RawQuery+u.Fragment == "" && (u.Scheme == "http" || u.Scheme == "https"):
		a.transport = newHTTPTransport(address, opts)
	case err == nil && u.Port() != "" && u.Scheme == "tcp":
		a.transport = &rpcTransport{address: u.Host, agent: agentIn(u), opts: opts, idle: map[*rpcConn]bool{}}
	default:
		return nil, api.Errorf(heddle.CodeInvalid, "the address %q is not http://HOST, https://HOST or tcp://HOST:PORT", address)
	}
	var described api.Agent
	if err := a.transport.call(ctx, api.Route(api.GetAgent), api.None{}, &described); err != nil {
		a.transport.close()
		return nil, fmt.Errorf("cannot use the agent at %s: %w", address, cmp.Or(ctx.Err(), err))
	}
	a.id = described.ID
	a.open, a.close = context.WithCancel(context.Background())
	return a, nil
}

// agentIn returns the id of the agent that a JSON-RPC address names, or "".
func agentIn(address *url.URL) string {
	if id, named := strings.CutPrefix(address.Path, api.AgentsPrefix); named {
		return strings.TrimSuffix(id, "/")
	}
	return ""
}

// Close ends the connections. Calls that are open, and later ones, return
// [heddle.ErrClosed]. The remote agent and its runs go on.
func (a *Agent) Close() error {
	a.close()
	a.transport.close()
	return nil
}

// ID returns the agent's id.
func (a *Agent) ID() string { return a.id }

// Models is [heddle.Agent.Models].
func (a *Agent) Models(ctx context.Context) ([]string, error) {
	described, err := call(ctx, a, api.GetAgent, api.None{})
	return described.Models, err
}

// ServedAgents lists the ids of all agents on this one's server, the default one first.
func (a *Agent) ServedAgents(ctx context.Context) (ids []string, err error) {
	page, err := call(ctx, a, api.ListAgents, api.None{})
	for _, agent := range page.Items {
		ids = append(ids, agent.ID)
	}
	return ids, err
}

// Sessions returns the agent's sessions.
func (a *Agent) Sessions() *Sessions { return &Sessions{a} }

// EnvNames lists the agent's variables. A server never tells their values.
func (a *Agent) EnvNames(ctx context.Context) ([]string, error) {
	page, err := call(ctx, a, api.GetEnv, api.None{})
	return page.Items, err
}

// SetEnv is [heddle.Agent.SetEnv].
func (a *Agent) SetEnv(ctx context.Context, env map[string]string) error {
	return do(ctx, a, api.SetEnv, api.SetEnvParams{Env: env})
}

// PatchEnv is [heddle.Agent.PatchEnv].
func (a *Agent) PatchEnv(ctx context.Context, patch map[string]*string) error {
	return do(ctx, a, api.PatchEnv, api.PatchEnvParams{Env: patch})
}

// Instruction is [heddle.Agent.Instruction].
func (a *Agent) Instruction(ctx context.Context) (string, error) {
	instruction, err := call(ctx, a, api.GetInstruction, api.None{})
	return instruction.Text, err
}

// SetInstruction is [heddle.Agent.SetInstruction].
func (a *Agent) SetInstruction(ctx context.Context, text string) error {
	return do(ctx, a, api.SetInstruction, api.InstructionParams{Instruction: api.Instruction{Text: text}})
}

// Reload has the server apply its changed configuration. If that is wrong, the
// error is a [heddle.ErrInvalid] that names the cause, and the old one stays.
func (a *Agent) Reload(ctx context.Context) error { return do(ctx, a, api.Reload, api.None{}) }

// Erase is [heddle.Agent.Erase]. It needs the operator's token.
func (a *Agent) Erase(ctx context.Context, opts heddle.EraseOptions) (heddle.Erased, error) {
	for name, value := range opts.Meta {
		if !utf8.ValidString(name) || !utf8.ValidString(value) { // JSON would turn it into another owner's
			return heddle.Erased{}, api.Errorf(heddle.CodeInvalid, "meta %.140q must be UTF-8", name)
		}
	}
	return call(ctx, a, api.Erase, api.EraseParams{EraseOptions: api.EraseOptions(opts)})
}

// Plugins is a remote agent's plugins.
type Plugins struct{ agent *Agent }

// Plugins returns the agent's plugins.
func (a *Agent) Plugins() *Plugins { return &Plugins{a} }

// List is [plugin.Registry.List].
func (p *Plugins) List(ctx context.Context) ([]plugin.Info, error) {
	page, err := call(ctx, p.agent, api.ListPlugins, api.None{})
	return page.Items, err
}

// RunAction is [plugin.Registry.RunAction].
func (p *Plugins) RunAction(ctx context.Context, plugin, action string, payload json.RawMessage) (json.RawMessage, error) {
	if len(payload) == 0 {
		payload = nil
	}
	return call(ctx, p.agent, api.RunAction, api.ActionParams{Plugin: plugin, Action: action, Payload: payload})
}

// Schedule is a remote agent's scheduled jobs.
type Schedule struct{ agent *Agent }

// Schedule returns the agent's scheduled jobs.
func (a *Agent) Schedule() *Schedule { return &Schedule{a} }

// Add is [heddle.Schedule.Add].
func (s *Schedule) Add(ctx context.Context, spec schedule.Spec) (schedule.Job, error) {
	return call(ctx, s.agent, api.AddJob, api.AddJobParams{Spec: spec})
}

// Get is [heddle.Schedule.Get].
func (s *Schedule) Get(ctx context.Context, id string) (schedule.Job, error) {
	return call(ctx, s.agent, api.GetJob, api.Job{JobID: id})
}

// List is [heddle.Schedule.List].
func (s *Schedule) List(ctx context.Context, query schedule.Query) (jobs []schedule.Job, err error) {
	params := api.JobsParams{State: query.State, SessionID: query.SessionID, Paging: api.Paging{Cursor: query.After, Limit: query.Limit}}
	for {
		page, err := call(ctx, s.agent, api.ListJobs, params)
		if err != nil {
			return nil, err
		}
		if jobs = append(jobs, page.Items...); page.NextCursor == "" || len(jobs) == query.Limit {
			return jobs, nil
		}
		params.Cursor, params.Limit = page.NextCursor, max(query.Limit-len(jobs), 0)
	}
}

// Cancel is [heddle.Schedule.Cancel].
func (s *Schedule) Cancel(ctx context.Context, id string) (schedule.Job, error) {
	return call(ctx, s.agent, api.CancelJob, api.Job{JobID: id})
}

// Delete is [heddle.Schedule.Delete].
func (s *Schedule) Delete(ctx context.Context, id string) error {
	return do(ctx, s.agent, api.DeleteJob, api.Job{JobID: id})
}
