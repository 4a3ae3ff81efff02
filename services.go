package heddle

import (
	"context"

	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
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

// startServices connects the plugin registry and the schedule to the agent.
func (a *Agent) startServices() (err error) {
	// A plugin may prompt a session as it starts, before the fields are set.
	wired := make(chan struct{})
	defer close(wired)
	a.registry, a.host, a.plugins, err = plugin.Attach(pluginhost.Agent{
		ID: a.opts.ID, Path: a.opts.Path, Logger: a.log, Store: a.store, Settings: a.opts.PluginSettings,
		Env: a.Env, ErrClosed: ErrClosed,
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
		CheckTools: a.tools.checkPluginTools,
		OnChange:   func(name string) { a.config.change(ActionPlugins, func(*settings) []string { return []string{name} }) },
	}, a.opts.Plugins)
	if err != nil {
		return err
	}
	config := scheduler.Config{
		AgentID: a.opts.ID, Store: a.store, Logger: a.log,
		Ready: a.plugins.Ready, Check: a.checkJob, Run: a.runJob,
	}
	if a.opts.Dispatcher != nil {
		config.Dispatch = a.opts.Dispatcher.DispatchJob
	}
	a.schedule = scheduler.New(config)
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

func (a *Agent) checkJob(ctx context.Context, spec schedule.Spec) error {
	if spec.SessionID == "" {
		return a.plugins.CheckAction(spec.Plugin, spec.Action, spec.Payload)
	}
	_, err := a.Sessions().Get(ctx, spec.SessionID)
	return err
}

func (a *Agent) runJob(ctx context.Context, spec schedule.Spec, key string) (err error) {
	if spec.SessionID == "" {
		_, err = a.registry.RunAction(plugin.WithKey(ctx, key), spec.Plugin, spec.Action, spec.Payload)
	} else {
		_, err = a.promptFor(ctx, pluginhost.Prompt{SessionID: spec.SessionID, Text: spec.Text, FollowUp: true, IdempotencyKey: key})
	}
	return err
}
