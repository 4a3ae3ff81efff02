package heddle

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/live"
	"github.com/heddle/heddle/internal/outbox"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/internal/text/dotenv"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
)

// Agent makes sessions and owns their background work. It opens no port, and is
// safe for concurrent use.
type Agent struct {
	engine   *engine.Engine
	live     *live.Sessions
	store    journal.Store
	host     *plugin.Host
	schedule *scheduler.Scheduler
	outbox   *outbox.Outbox
	adopted  adopted

	config         json.RawMessage
	traceOf        func(ctx context.Context) Trace
	releaseSession func(ctx context.Context, sessionID string) error

	// given holds the options of New or of the last Reload, which holds reloading.
	reloading sync.Mutex
	given     Options
	// stopRetention ends the work that applies the retention in given.
	stopRetention func()

	closeOnce sync.Once
	closeErr  error
}

// New checks the options and returns an agent, whose plugins and schedule start
// in the background.
func New(opts Options) (*Agent, error) {
	opts = opts.withDefaults()
	a := &Agent{store: opts.Store, config: opts.Config, releaseSession: opts.ReleaseSession, traceOf: opts.TraceOf}
	var optionsErr, toolsErr error
	opts, optionsErr = opts.accept()
	a.given = opts
	a.engine, toolsErr = engine.New(a.engineOptions(opts), opts.engineConfig(), opts.Instruction, opts.Env)
	if err := errors.Join(jsonx.ErrMaxDepth, optionsErr, toolsErr); err != nil {
		return nil, errorf(CodeInvalid, "%w", err)
	}
	var dispatch live.Dispatch
	if opts.Dispatcher != nil {
		dispatch = opts.Dispatcher.DispatchSession
	}
	a.live = live.New(a.engine, dispatch)
	if err := a.startServices(opts); err != nil {
		return nil, errorf(CodeInvalid, "%w", err)
	}
	a.retain(opts.Retention)
	return a, nil
}

// accept checks the options, and returns them with Env, OutputSchema and Specialists in their final form.
func (o Options) accept() (Options, error) {
	var envErr, schemaErr, specialistsErr error
	o.Env, envErr = initialEnv(o)
	o.OutputSchema, schemaErr = outputSchema(o.OutputSchema)
	o.Specialists, specialistsErr = o.acceptSpecialists()
	return o, errors.Join(o.check(), envErr, schemaErr, specialistsErr)
}

func initialEnv(opts Options) (map[string]string, error) {
	env := map[string]string{}
	maps.Copy(env, opts.Env)
	if opts.Path != "" {
		file, err := dotenv.Load(filepath.Join(opts.Path, ".env"))
		if err != nil {
			return nil, err
		}
		maps.Copy(env, file)
	}
	return env, checkEnv(env)
}

// ID returns the agent's id.
func (a *Agent) ID() string { return a.engine.AgentID }

// Config returns a copy of [Options.Config].
func (a *Agent) Config() json.RawMessage { return slices.Clone(a.config) }

// Logger returns the agent's logger.
func (a *Agent) Logger() *slog.Logger { return a.engine.Logger }

// Sessions returns the agent's sessions.
func (a *Agent) Sessions() *Sessions { return &Sessions{a} }

// Plugins returns the agent's plugin registry.
func (a *Agent) Plugins() *plugin.Registry { return a.engine.Registry }

// PluginHost returns the agent as its plugins see it, with data and settings of its own.
func (a *Agent) PluginHost() *plugin.Host { return a.host }

// Schedule returns the agent's scheduled jobs.
func (a *Agent) Schedule() *Schedule { return &Schedule{a, a.schedule, a.outbox} }

// Ready waits until each of the first plugins has started or failed. Runs wait
// for that by themselves. If a required plugin is not ready, the error has [CodeHook].
func (a *Agent) Ready(ctx context.Context) error {
	if a.isClosing() {
		return ErrClosed
	}
	if err := a.engine.Plugins.Ready(ctx); err != nil {
		return err
	}
	return a.checkRequired()
}

func (a *Agent) checkRequired() error {
	view := a.engine.Plugins.Acquire()
	defer view.Release()
	if err := view.Missing(); err != nil {
		return errorf(CodeHook, "%w", err)
	}
	return nil
}

// Recover resumes, in the background, every run and erasure that an earlier process left
// unfinished, and watches the waits that expire. A server calls it once at start.
func (a *Agent) Recover(ctx context.Context) error {
	for head, err := range a.heads(ctx, journal.Query{Unfinished: true}) {
		if err == nil && event.CheckFormat(head.Format) == nil {
			err = a.live.Wake(ctx, head.ID.Session)
		}
		if err != nil {
			return err
		}
	}
	return a.ResumeErasures(ctx)
}

// Adopt lets child's sessions have this agent's as their [SessionOptions.Parent].
// Each of their calls is then also judged as if the parent had made it: by this
// agent's policy, its plugins' guards and the policy of its tool of the same name.
// If the parent session was not given that tool, the call is denied.
//
// Adopt is not stored, so every process calls it. A child that is resumed without
// it waits a minute for it at each call, and the call is then denied. If another agent
// with this one's id has adopted child, the error is [ErrInvalid] until that has closed.
func (a *Agent) Adopt(child *Agent) error {
	if err := a.live.Adopt(child.live); err != nil {
		return errorf(CodeInvalid, "%w", err)
	}
	a.adopted.add(child)
	return nil
}

// Close lets the steps in flight finish, tears down the sessions' setups, and stops the
// schedule and the plugins. If ctx ends first, it cancels those steps and returns ctx's
// error; a step that ignores this is left behind 15 seconds later. Unfinished runs stay
// in the store, to be resumed. Close may be called again, also to hurry a call in progress.
func (a *Agent) Close(ctx context.Context) error {
	lifetime := a.engine.Lifetime
	defer context.AfterFunc(ctx, lifetime.Cancel)()
	a.closeOnce.Do(func() {
		lifetime.Close()
		defer lifetime.Cancel()
		patience, giveUp := context.WithCancel(ctx)
		defer giveUp()
		defer context.AfterFunc(lifetime.Context, giveUp)()

		scheduleErr := a.schedule.Close(patience)
		cutShort := lifetime.Drain(ctx)
		a.live.Close()
		a.outbox.Close(patience)
		a.closeErr = errors.Join(cutShort, scheduleErr, a.engine.Plugins.Close(patience))
	})
	return a.closeErr
}

// Closing returns a channel that is closed when [Agent.Close] is first called.
func (a *Agent) Closing() <-chan struct{} { return a.engine.Lifetime.Closing() }

func (a *Agent) isClosing() bool { return a.engine.Lifetime.IsClosing() }
