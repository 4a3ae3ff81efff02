// Package outbox delivers notices to plugins at least once.
//
// A notice is a job of a scheduler of its own, which a session's writer stores in the
// commit that appends its event. The job holds only the event's number, so no text is
// stored twice, and it belongs to the session, so it is deleted with that.
package outbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
)

const (
	// retryFor is how long after its first failure a notice is given up.
	retryFor = 72 * time.Hour
	// longestPause is the most that lies between two attempts.
	longestPause = time.Hour
	// closeWait is how long Close waits for deliveries.
	closeWait = 5 * time.Second
	// idPrefix marks a notice among the jobs that a queue is given. No scheduled job's id has a tab.
	idPrefix = "notice\t"
)

// Outbox holds one agent's undelivered notices. It is safe for concurrent use.
type Outbox struct {
	engine  *engine.Engine
	plugins pluginhost.Notifier[plugin.Notice]
	jobs    *scheduler.Scheduler
}

// New starts an outbox for an engine that has its plugins. With dispatch,
// which is as in [scheduler.Config], a queue calls [Outbox.Fire].
func New(e *engine.Engine, dispatch func(ctx context.Context, id string, at time.Time) error) *Outbox {
	o := &Outbox{engine: e, plugins: e.Plugins.(pluginhost.Notifier[plugin.Notice])}
	config := scheduler.Config{
		Kind: scheduler.Notices, AgentID: e.AgentID, Store: e.Store, Logger: e.Logger, Ready: e.Plugins.Ready, Run: o.attempt,
		Paused: func() bool { return len(o.plugins.Listeners("")) == 0 },
	}
	if dispatch != nil {
		config.Dispatch = func(ctx context.Context, id string, at time.Time) error { return dispatch(ctx, idPrefix+id, at) }
	}
	o.jobs = scheduler.New(config)
	return o
}

// Items implements [engine.Outbox].
func (o *Outbox) Items(session string, t plugin.NoticeType, e *event.Event) (items []journal.Item) {
	listeners := o.plugins.Listeners(string(t))
	if len(listeners) == 0 {
		return nil
	}
	id := fmt.Sprintf("ntc_%x", [16]byte(uuid.Must(uuid.NewV7()))) // these sort by age
	for _, name := range listeners {
		items = append(items, o.jobs.Item(schedule.Spec{
			ID: id + "/" + name, Plugin: name, SessionID: session, Payload: strconv.AppendInt(nil, e.Seq, 10), At: e.At,
		}))
	}
	return items
}

// Announce implements [engine.Outbox].
func (o *Outbox) Announce(ctx context.Context, items []journal.Item) {
	if len(items) > 0 {
		o.jobs.Announce(context.WithoutCancel(ctx), items) // a run that was stopped has an end too
	}
}

// attempt delivers a job's notice. Whatever fails, it asks for another attempt.
func (o *Outbox) attempt(ctx context.Context, job schedule.Spec, _ string) error {
	notice, err := o.read(ctx, job)
	if err == nil {
		err = o.plugins.Notify(ctx, job.Plugin, notice)
	}
	if err == nil {
		return nil
	}
	retry := &scheduler.Later{Err: fmt.Errorf("session %q: %w", job.SessionID, err), Longest: longestPause, Limit: retryFor}
	if asked, ok := errors.AsType[*engine.Later](err); ok && asked.After > 0 {
		retry.After = min(max(asked.After, time.Second), longestPause)
	}
	return retry
}

// read makes a job's notice from the session's journal.
func (o *Outbox) read(ctx context.Context, job schedule.Spec) (notice plugin.Notice, err error) {
	seq, err := strconv.ParseInt(string(job.Payload), 10, 64)
	if err != nil {
		return notice, err
	}
	session := o.engine.ID(job.SessionID)
	head, err := o.engine.Store.Head(ctx, session)
	if err != nil {
		return notice, err
	}
	e, err := event.At(ctx, o.engine.Store, session, seq)
	if err != nil {
		return notice, err
	}
	id, _, _ := strings.Cut(job.ID, "/")
	notice = plugin.Notice{
		ID: id, Type: engine.NoticeType(e), At: e.At, Seq: seq, AgentID: session.Agent, SessionID: session.Session, RunID: e.Run, Meta: maps.Clone(head.Meta),
	}
	switch end := e.Ended; {
	case e.CallWaiting != nil:
		notice.Pending = &e.CallWaiting.Pending
	case e.Answered != nil:
		notice.Pending = &e.Answered.Pending
	case end != nil:
		notice.Result = &plugin.RunResult{
			StopReason: end.Reason, Text: end.Text, Output: end.Output, Steps: end.Steps, Usage: end.Usage,
			Error: plugin.RunError{Code: end.Code, Message: end.Message},
		}
	}
	return notice, nil
}

// IsNotice reports whether an id that a queue was given is a notice's, and not a scheduled job's.
func IsNotice(id string) bool { return strings.HasPrefix(id, idPrefix) }

// Due returns, for a queue, the ids of the oldest notices that are due.
func (o *Outbox) Due(ctx context.Context) ([]string, error) {
	ids, err := o.jobs.Due(ctx)
	for i := range ids {
		ids[i] = idPrefix + ids[i]
	}
	return ids, err
}

// Fire makes one attempt at a notice, if it is due and nobody else has it.
func (o *Outbox) Fire(ctx context.Context, id string) error {
	return o.jobs.Fire(ctx, strings.TrimPrefix(id, idPrefix))
}

// Close gives the notices that are due a last attempt, so that a program that exits after
// its run still tells of it. What is not delivered soon stays stored, which is no error.
func (o *Outbox) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, closeWait)
	defer cancel()
	o.jobs.Flush(ctx)
	_ = o.jobs.Close(ctx)
}
