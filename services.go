package heddle

import (
	"context"
	"encoding/json"
	"time"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

type agentKey struct{}

// AgentFrom returns a plugin's agent, given the context of the plugin's Start, or
// else nil. It is for what a [plugin.Host] does not offer, such as reading sessions.
// Start must not wait for a run or for [Agent.Ready], since those wait for Start.
func AgentFrom(ctx context.Context) *Agent {
	if agent, ok := ctx.Value(agentKey{}).(func() *Agent); ok {
		return agent()
	}
	return nil
}

// engineConfig is the part of the options that a reload replaces.
func (o Options) engineConfig() engine.Config {
	first := engine.Config{
		Model: o.Model, Models: o.Models, ModelMiddleware: o.ModelMiddleware, ToolChoice: o.ToolChoice, OutputSchema: o.OutputSchema,
		Sections: o.Sections, Sources: o.Sources, Budget: o.Budget,
		Tools: o.Tools, ToolMiddleware: o.ToolMiddleware, Policy: o.Policy, StrictArguments: o.StrictArguments,
		DisableGuard: o.DisableGuard, Slots: o.Slots, Limits: engine.Limits(o.Limits),
		Workspace: o.Workspace, ErrTimeLimit: errTimeLimit(o.Limits.RunTimeout), Resolve: o.engineResolver(),
		Handoffs: engineHandoffs(o.Handoffs),
	}
	for _, specialist := range o.Specialists {
		first.Specialists = append(first.Specialists, specialist.over(first))
	}
	return first
}

func errTimeLimit(limit time.Duration) error {
	return errorf(CodeTimeLimit, "%w of %s", tool.ErrTimeLimit, limit)
}

// engineOptions gives the engine its part of the options, and hooks that take its own types.
func (a *Agent) engineOptions(o Options) engine.Options {
	own := engine.Options{
		AgentID: o.ID, AppVersion: o.AppVersion, Dispatched: o.Dispatcher != nil, Store: o.Store, Logger: o.Logger,
		ErrClosed: ErrClosed,
	}
	inHook := func(s engine.HookSession) *Session {
		return &Session{agent: a, id: a.engine.ID(s.ID), hook: &s}
	}
	if o.SetupSession != nil {
		own.SetupSession = func(ctx context.Context, s engine.HookSession, setup *engine.SessionSetup) error {
			return o.SetupSession(ctx, inHook(s), (*SessionSetup)(setup))
		}
	}
	if o.PrepareSession != nil {
		own.PrepareSession = func(ctx context.Context, s engine.HookSession) error { return o.PrepareSession(ctx, inHook(s)) }
	}
	if o.ObserveRun != nil {
		own.ObserveRun = func(ctx context.Context, session, run string, resumed bool, caller event.Trace) (context.Context, func(journal.Phase, *event.Outcome)) {
			ctx, done := o.ObserveRun(ctx, RunInfo{o.ID, session, run, resumed, Trace(caller)})
			return ctx, func(phase journal.Phase, outcome *event.Outcome) {
				done(resultOf(session, run, phaseOf(phase), outcome))
			}
		}
	}
	return own
}

// startServices connects the plugin registry and the schedule to the agent.
func (a *Agent) startServices(opts Options) (err error) {
	e := a.engine
	// A plugin may prompt a session as it starts, before the fields are set.
	wired := make(chan struct{})
	defer close(wired)
	_, indexes := a.store.(journal.Indexer)
	e.Registry, a.host, e.Plugins, err = plugin.Attach(pluginhost.Agent{
		ID: opts.ID, Path: opts.Path, Logger: e.Logger, Store: pluginStore{a.store}, Settings: opts.PluginSettings,
		Env: a.Env, ErrClosed: ErrClosed, KeepsNotices: indexes,
		Context: context.WithValue(context.Background(), agentKey{}, func() *Agent {
			<-wired
			return a
		}),
		Prompt: func(ctx context.Context, prompt pluginhost.Prompt) (string, error) {
			<-wired
			return a.promptFor(ctx, prompt)
		},
		Stop: func(ctx context.Context, id string) error {
			<-wired
			return a.session(id).Stop(ctx)
		},
		ScreenPayload: func(ctx context.Context, payload json.RawMessage) (json.RawMessage, error) {
			<-wired
			return a.screenPayload(ctx, payload)
		},
		CheckTools: func(agent string, tools []tool.Tool) error { return e.CheckPluginTools(e.Config(), agent, tools) },
		OnChange:   e.Settings.PluginChanged,
	}, opts.Plugins)
	if err != nil {
		return err
	}
	a.startSchedule(opts, wired)
	return nil
}

// promptFor only stores the prompt while the agent is closing, so that what a
// hook or a job sends in its last step is there for the next process.
func (a *Agent) promptFor(ctx context.Context, p pluginhost.Prompt) (string, error) {
	run, err := a.session(p.SessionID).prompt(ctx, Prompt{Text: p.Text, FollowUp: p.FollowUp, IdempotencyKey: p.IdempotencyKey})
	if err != nil {
		return "", err
	}
	return run.id, nil
}
