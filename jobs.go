package heddle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/descriptors"
	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/outbox"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
)

// startSchedule connects the schedule and the outbox to the agent's sessions and plugins. No job fires before wired is closed.
func (a *Agent) startSchedule(opts Options, wired <-chan struct{}) {
	e := a.engine
	ready := func(ctx context.Context) error {
		<-wired
		return e.Plugins.Ready(ctx)
	}
	config := scheduler.Config{
		AgentID: opts.ID, AppVersion: opts.AppVersion, Store: a.store, Logger: e.Logger,
		Ready: ready, Check: a.checkJob, CanRun: a.canRunJob, Run: a.runJob, Withdraw: a.withdrawFiring,
	}
	if opts.Dispatcher != nil {
		config.Dispatch = opts.Dispatcher.DispatchJob
	}
	if opts.Dispatcher != nil || opts.AppVersion != "" {
		config.HandOffWait = func() time.Duration { return e.Config().Limits.HandOffWait }
	}
	a.schedule, a.outbox = scheduler.New(config), outbox.New(e, config.Dispatch)
	e.Outbox = a.outbox
}

func (a *Agent) checkJob(ctx context.Context, spec schedule.Spec) error {
	if spec.SessionID == "" {
		return a.engine.Plugins.CheckAction(spec.Plugin, spec.Action, spec.Payload)
	}
	session, err := a.Sessions().Get(ctx, spec.SessionID)
	if err == nil && spec.Tool != "" {
		_, err = session.acceptWorkflow(ctx, Workflow{Tool: spec.Tool, Arguments: spec.Arguments})
	}
	if errors.Is(err, engine.ErrStore) {
		return &scheduler.Later{Err: err}
	}
	return err
}

// canRunJob is false if this process lacks the job's action or tool, refuses its payload or arguments, or could not start its plugin.
func (a *Agent) canRunJob(spec schedule.Spec) bool {
	if spec.Tool != "" {
		return !errors.Is(a.checkJob(a.engine.Lifetime.Context, spec), ErrInvalid)
	}
	if spec.SessionID != "" {
		return true
	}
	status, err := a.engine.Registry.Status(spec.Plugin)
	return err == nil && status.State != plugin.StateError && a.engine.Plugins.CheckAction(spec.Plugin, spec.Action, spec.Payload) == nil
}

// runJob does a firing's work, and marks the failures that pass.
func (a *Agent) runJob(ctx context.Context, spec schedule.Spec, key string) (err error) {
	if spec.SessionID == "" {
		_, err = a.engine.Registry.RunAction(plugin.WithKey(ctx, key), spec.Plugin, spec.Action, spec.Payload)
	} else {
		err = a.queueFiring(ctx, spec, key)
	}
	if later, ok := errors.AsType[*engine.Later](err); ok {
		return &scheduler.Later{Err: err, After: later.After, Limit: cmp.Or(a.engine.Config().Limits.OutageWait, time.Hour)}
	}
	storeTimedOut := spec.SessionID != "" && errors.Is(err, context.DeadlineExceeded) // a prompt waits for nothing else
	if errors.Is(err, engine.ErrStore) || storeTimedOut || descriptors.Exhausted(err) {
		return &scheduler.Later{Err: err}
	}
	return err
}

// queueFiring queues a firing's prompt or workflow, unless an earlier one of its job is still queued.
func (a *Agent) queueFiring(ctx context.Context, spec schedule.Spec, key string) (err error) {
	session, isQueued := a.session(spec.SessionID), func(in event.Inbox) bool { return queuedFiring(in, key).IsPrompt() }
	if spec.Tool != "" {
		_, err = session.callUnless(ctx, Workflow{Tool: spec.Tool, Arguments: spec.Arguments, IdempotencyKey: key}, isQueued)
	} else {
		_, err = session.promptUnless(ctx, Prompt{Text: spec.Text, FollowUp: true, IdempotencyKey: key}, isQueued)
	}
	if errors.Is(err, errNothingToSend) {
		return nil
	}
	return err
}

// withdrawFiring takes back the prompt that a job has queued, given the key of any of its
// firings. One that another prompt has joined stays, since its run is no longer the job's alone.
func (a *Agent) withdrawFiring(ctx context.Context, sessionID, key string) error {
	_, err := a.session(sessionID).submit(ctx, "", func(_ journal.Head, in event.Inbox) (*event.Entry, error) {
		firing := queuedFiring(in, key)
		if !firing.IsPrompt() || in.Has(func(e event.Entry) bool { return e.IsPrompt() && e.Run == firing.Run && e.N != firing.N }) {
			return nil, errNothingToSend
		}
		return &event.Entry{Format: 2, Run: firing.Run, Stop: true, Withdraw: true}, nil
	})
	if errors.Is(err, errNothingToSend) || errors.Is(err, ErrArchived) || errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// queuedFiring returns the queued prompt of the job that a key is from, or the zero entry.
func queuedFiring(in event.Inbox, key string) event.Entry {
	prefix := event.PromptKey(scheduler.KeyPrefix(key))
	i := slices.IndexFunc(in, func(e event.Entry) bool { return strings.HasPrefix(e.Key, prefix) && !in.HasStop(e.Run) })
	if i < 0 {
		return event.Entry{}
	}
	return in[i]
}
