// Package engine runs one session at a time, for whoever holds its lease.
//
// [Engine.Work] takes the session's runs in order, and each run takes steps. Four
// parts do a step's work, and each owns its state:
//
//   - the writer folds events and commits them to the journal;
//   - the builder makes a request that fits the budget;
//   - the sender streams the model's reply;
//   - the runner runs the reply's tool calls.
//
// Input arrives through the mailbox. All of them run on the caller's goroutine,
// and share no memory with other sessions but the [Engine]. A background call has
// a runner and a goroutine of its own, and takes turns with them. What outlives a
// call of Work is the [Host]'s business.
package engine

import (
	"context"
	"log/slog"
	"time"

	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// Options is the part of an agent's configuration that never changes. Fields
// without a comment are those of heddle.Options, with the defaults filled in.
type Options struct {
	AgentID    string
	AppVersion string
	Store      journal.Store
	Logger     *slog.Logger

	SetupSession   func(context.Context, HookSession, *SessionSetup) error
	PrepareSession func(context.Context, HookSession) error
	ObserveRun     func(ctx context.Context, session, run string, resumed bool, caller event.Trace) (_ context.Context, done func(journal.Phase, *event.Outcome))

	// Dispatched reports that a queue hands out the work, so that no other process stands by for it.
	Dispatched bool

	// ErrClosed is the cause with which closing cancels a step's context.
	// Users' code sees it, so it has the public error type.
	ErrClosed error
}

// Limits converts from heddle.Limits.
type Limits struct {
	Steps, Tokens                                           int
	RunTimeout, ToolTimeout, WaitTimeout                    time.Duration
	ParallelCalls, QueuedPrompts, ResultBytes, IdleSessions int
	OutageWait, HandOffWait                                 time.Duration
	Workers, Handoffs                                       int
}

// Engine is what all of an agent's sessions share.
type Engine struct {
	Options
	Lifetime *Lifetime
	Settings *Settings
	Inboxes  *event.Inboxes
	// Registry, Plugins and Outbox are set by the agent, before the first call of Work.
	Registry *plugin.Registry
	Plugins  pluginhost.Control
	Outbox   Outbox

	probes *probes
	// offered fires when this process has offered an external call to workers.
	offered beacon
}

// New returns an engine with its first configuration, instruction and env. The error is about the tools.
func New(opts Options, config Config, instruction string, env map[string]string) (*Engine, error) {
	e := &Engine{Options: opts, Lifetime: newLifetime(opts.ErrClosed), Inboxes: event.NewInboxes(opts.Store), probes: newProbes(opts.Store, opts.AgentID)}
	compiled, err := e.Compile(config)
	e.Settings = newSettings(compiled, instruction, env)
	return e, err
}

// ID returns the store's name for one of the agent's sessions.
func (e *Engine) ID(session string) journal.ID { return journal.ID{Agent: e.AgentID, Session: session} }

// Indexes reports whether the store keeps what background calls and claims need.
func (e *Engine) Indexes() bool {
	_, ok := e.Store.(journal.Indexer)
	return ok
}

// Host is what the process keeps of a session between two calls of [Engine.Work].
type Host interface {
	// Prepare runs the application's hooks before a run starts or resumes, and after a
	// reload. It returns the session's setup, which may be nil only if there is an error.
	Prepare(ctx context.Context, state *State) (*Setup, error)
	// Profile returns what the last Prepare resolved, or nil. Its plugins run until the next, or the end of Work.
	Profile() *Profile
	// Hold keeps the setup and the profile of the last Prepare in use until release, whatever a later one does.
	Hold() (release func())
	// Model returns the session's own model, or else the agent's, which may be nil.
	Model(agents model.Model) model.Model
	// AskParents returns the strictest answer that the session's ancestors give about a call. Caller is as in [event.Created].
	AskParents(ctx context.Context, parent journal.ID, caller string, call *tool.Call) (tool.Permission, error)
	Publisher
}

// Publisher passes a session's progress to its readers.
type Publisher interface {
	// Commit calls store and, if that succeeds, keeps the events for readers.
	Commit(events []*event.Event, store func() error) error
	// StoreFailed reports that commits fail and are being tried again or, with nil, that one has succeeded.
	StoreFailed(err error)
	// StartDraft begins an attempt at the reply that will follow event number after.
	StartDraft(run string, after int64)
	// ExtendDraft adds text or reasoning to the attempt.
	ExtendDraft(text string, reasoning bool)
}
