package config

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/journal"
)

// OpenOptions configures [File.Open]. The zero value works.
type OpenOptions struct {
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// ReadOnly is for looking at and tidying sessions. The agent starts no
	// plugin, works on no run and fires no scheduled job.
	ReadOnly bool
	// Customize may change the final options, just before the agent is made.
	Customize func(*heddle.Options) error
}

// Runtime is a running agent and what was opened for it.
type Runtime struct {
	Agent *heddle.Agent
	Store journal.Store

	closeStore func() error
}

// Open opens the store, creating it if need be, and starts the agent. A missing
// API key is no error until there is a prompt: see [File.CheckModel].
func (f *File) Open(ctx context.Context, o OpenOptions) (_ *Runtime, err error) {
	store, closeStore, err := f.openStore(ctx, o.Logger)
	if err != nil {
		return nil, err
	}
	r := &Runtime{closeStore: sync.OnceValue(closeStore)}
	defer func() {
		if err != nil {
			err = errors.Join(err, r.closeStore())
		}
	}()
	options, err := f.Options()
	if err != nil {
		return nil, err
	}
	options.Store, options.Logger = store, o.Logger
	if o.ReadOnly {
		options.Plugins, options.Dispatcher = nil, idleDispatcher{}
	}
	if o.Customize != nil {
		if err := o.Customize(&options); err != nil {
			return nil, err
		}
	}
	r.Store = options.Store
	if r.Agent, err = heddle.New(options); err != nil {
		return nil, err
	}
	return r, nil
}

// Close closes the agent, as [heddle.Agent.Close] does, and then the store. It may be called twice.
func (r *Runtime) Close(ctx context.Context) error {
	return errors.Join(r.Agent.Close(ctx), r.closeStore())
}

// Options returns fresh options for [heddle.New], with no Store. It opens nothing.
func (f *File) Options() (heddle.Options, error) {
	options := f.base
	options.Slots = slices.Clone(options.Slots)
	options.Model, options.Policy = f.openModel(), f.permissions.agentPolicy
	if f.summaryModel != nil {
		options.Budget.SummaryModel = f.summaryModel.open(f.getenv)
	}
	var err error
	options.Tools, err = f.openTools()
	return options, err
}

// idleDispatcher leaves runs and jobs in the store, for another process.
type idleDispatcher struct{}

func (idleDispatcher) DispatchSession(context.Context, string, time.Time) error { return nil }
func (idleDispatcher) DispatchJob(context.Context, string, time.Time) error     { return nil }
