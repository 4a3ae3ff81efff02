package config

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/memory"
	"github.com/heddle/heddle/toolkit/subagent"
	"github.com/heddle/heddle/window"
)

// OpenOptions configures [File.Open]. The zero value works.
type OpenOptions struct {
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// ReadOnly is for looking at and tidying sessions and memories. The agent
	// starts no plugin but redact, works on no run, fires no scheduled job and applies no retention.
	ReadOnly bool
	// ForErasure, with ReadOnly, adds what [heddle.Agent.Erase] must reach: the
	// memory plugin, and the sub-agents with theirs. The import of their sessions needs them too.
	ForErasure bool
	// Customize may change the final options, just before the agent is made.
	// It is not applied to sub-agents.
	Customize func(*heddle.Options) error
	// Instrument may add middleware to the agent and to each sub-agent, before Customize.
	Instrument func(*heddle.Options)

	withoutWebhooks bool
}

// Runtime is a running agent and what was opened for it.
//
// A session's checklist and goal need nothing more: see todo.From and goal.Of.
type Runtime struct {
	Agent *heddle.Agent
	Store journal.Store
	// Memory has the agent's index, and says which part of it a session uses.
	// It is nil unless the file enabled memory when it was opened.
	Memory *memory.Options

	parts  *parts
	source *source
}

// source is what a runtime was made from.
type source struct {
	opened OpenOptions
	// file and pluginSettings are those in force. The lock of the runtime's parts guards them.
	file           *File
	pluginSettings pluginSettings
}

// Open opens the store, creating it if need be, and starts the agent. A missing
// API key is no error until there is a prompt: see [File.CheckModel].
func (f *File) Open(ctx context.Context, o OpenOptions) (*Runtime, error) {
	storage, err := f.openStorage(ctx, f.Backend(), o.Logger)
	if err != nil {
		return nil, err
	}
	return f.start(ctx, storage, o)
}

// start makes the runtime, which releases the storage when it closes or fails to start.
func (f *File) start(ctx context.Context, storage *storage, o OpenOptions) (*Runtime, error) {
	settings := f.pluginSettings()
	options, parts, err := f.assemble(ctx, storage, o)
	if err != nil {
		return nil, err
	}
	if o.Customize != nil {
		err = o.Customize(&options)
	}
	r := &Runtime{Store: options.Store, parts: parts, source: &source{opened: o, file: f, pluginSettings: settings}}
	if err == nil {
		r.Agent, err = heddle.New(options)
	}
	if err != nil {
		return nil, errors.Join(err, parts.close(ctx))
	}
	if owner, _ := f.sharing(hasMemory); owner != nil {
		r.Memory = new(owner.memoryOptions(parts.index))
	}
	return r, nil
}

// Close closes the agent, as [heddle.Agent.Close] does, then its sub-agents and,
// unless others of its group still use it, the store. It may be called twice.
func (r *Runtime) Close(ctx context.Context) error {
	return errors.Join(r.Agent.Close(ctx), r.parts.close(ctx))
}

// Options returns options for one call of [heddle.New]. They touch no file or
// database: sessions and memories last as long as the agent, as with the
// backend none, and no webhook is sent. Sub-agents start now, and closing the agent closes them.
func (f *File) Options() (heddle.Options, error) {
	storage, err := f.openStorage(context.Background(), "none", nil)
	if err != nil {
		return heddle.Options{}, err
	}
	options, parts, err := f.assemble(context.Background(), storage, OpenOptions{withoutWebhooks: true})
	if err == nil && (parts.index != nil || len(parts.subagents) > 0) {
		closer := plugin.Plugin{Name: "config", Description: "Closes the memory and the sub-agents.", Stop: parts.close}
		options.Plugins = slices.Insert(options.Plugins, 0, closer)
	}
	return options, err
}

// parts is what an agent's options refer to and someone must close.
type parts struct {
	*storage
	// subagents has each agent before its parent.
	subagents []*heddle.Agent

	closeOnce sync.Once
	closeErr  error
}

func (p *parts) close(ctx context.Context) error {
	p.closeOnce.Do(func() {
		p.mu.Lock()
		subagents := slices.Clone(p.subagents) // no reload follows, since their parent has closed
		p.mu.Unlock()
		p.closeErr = errors.Join(closeAgents(ctx, subagents), p.release())
	})
	return p.closeErr
}

func (f *File) assemble(ctx context.Context, storage *storage, o OpenOptions) (heddle.Options, *parts, error) {
	p := &parts{storage: storage}
	options, err := f.options(p, o)
	if err != nil {
		return heddle.Options{}, nil, errors.Join(err, p.close(ctx))
	}
	return options, p, nil
}

func (f *File) options(p *parts, o OpenOptions) (options heddle.Options, err error) {
	options = f.base
	options.Slots, options.Env = slices.Clone(options.Slots), maps.Clone(options.Env)
	options.Store, options.Logger = p.store, o.Logger
	options.Model, options.Policy, options.Budget = f.openModel(), f.firstPolicy, f.openBudget()
	options.Models, options.Resolve = f.openListedModels(), f.resolver()
	if options.Tools, err = f.openTools(); err != nil {
		return options, err
	}
	if err := f.addSpecialists(&options); err != nil {
		return options, err
	}
	if o.Instrument != nil {
		o.Instrument(&options)
	}
	if o.ReadOnly {
		options.Dispatcher, options.Retention, options.Plugins = idleDispatcher{}, heddle.Retention{}, slices.Clone(f.guardrails)
		if o.ForErasure {
			var more []plugin.Plugin
			more, err = f.erasingPlugins(p, o)
			options.Plugins = append(options.Plugins, more...)
		}
		return options, err
	}
	if options.Plugins, err = f.plugins(p.index); err == nil && !o.withoutWebhooks {
		var webhooks []plugin.Plugin
		webhooks, err = f.webhookPlugins()
		options.Plugins = append(options.Plugins, webhooks...)
	}
	for _, member := range f.team() {
		if err == nil && len(member.subagents) > 0 {
			var children plugin.Plugin
			children, err = member.startSubagents(p, o)
			options.Plugins = append(options.Plugins, member.forItself(children))
		}
	}
	return options, err
}

func (f *File) openBudget() window.Budget {
	budget := f.base.Budget
	if f.summaryModel != nil {
		budget.SummaryModel = f.summaryModel.open(f.getenv)
	}
	return budget
}

func (f *File) startSubagents(p *parts, o OpenOptions) (plugin.Plugin, error) {
	var children []subagent.Child
	earlier := len(p.subagents)
	for _, child := range f.subagents {
		options, err := child.file.options(p, o)
		if err != nil {
			return plugin.Plugin{}, err
		}
		agent, err := heddle.New(options)
		if err != nil {
			return plugin.Plugin{}, err
		}
		p.subagents = append(p.subagents, agent)
		children = append(children, subagent.Child{
			Name: child.Name, Description: child.Description, Agent: agent, Background: child.Background,
			Policy: tool.Always(f.permissions.ruleOr(child.Name, child.Permission)),
		})
	}
	return closingWhenReplaced(subagent.New(children...), slices.Clone(p.subagents[earlier:])), nil
}

// idleDispatcher leaves runs and jobs in the store, for another process.
type idleDispatcher struct{}

func (idleDispatcher) DispatchSession(context.Context, string, time.Time) error { return nil }
func (idleDispatcher) DispatchJob(context.Context, string, time.Time) error     { return nil }
