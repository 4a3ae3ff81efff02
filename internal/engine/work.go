package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
)

// handoverTime is how long a writer leaves queued runs to the processes that queued them.
const handoverTime = 2 * time.Second

// Job is one session, leased for a call of [Engine.Work].
type Job struct {
	Session string
	Lease   journal.Writer
	// Cached is the state that an earlier call returned, or nil.
	Cached *State
	Host   Host
}

// Work takes a session's runs, one after another, until it is idle or waits. It
// returns the session's state, unless that is ahead of the journal, and the time
// at which the session needs another call even without input, if there is one.
func (e *Engine) Work(ctx context.Context, job Job) (_ *State, wakeAt time.Time, err error) {
	inbox := openMailbox(e, e.ID(job.Session))
	defer inbox.close()
	head, state, err := e.loadLeased(ctx, job, inbox)
	if err != nil {
		return state, time.Time{}, err
	}
	l := newLoop(ctx, e, job, state, inbox)
	l.turn.take()
	defer l.turn.give()
	l.nextTurn = head.WakeAt
	wakeAt, err = l.workWithBackground(ctx, func(entry event.Entry) bool {
		// A process that queued a run while this one worked is standing by, and this one may be about to exit.
		return entry.Retry || entry.IsPrompt() && (e.Dispatched || entry.N <= head.Inbox || entry.Prompt.Instance == e.Settings.Instance)
	})
	if err == nil && wakeAt.IsZero() {
		err = l.rest(ctx, head)
	}
	if !l.journal.isCommitted() {
		return nil, time.Time{}, err
	}
	status := l.status()
	if !wakeAt.IsZero() && event.IsDue(status.BackgroundAt) { // a result waits for the run that was left
		return state, wakeAt, err
	}
	return state, fold.Earliest(cmp.Or(wakeAt, status.WakeAt), status.BackgroundAt), err
}

// loadLeased fills the mailbox and loads the session. Even with an error, the state is the one to keep, if any.
func (e *Engine) loadLeased(ctx context.Context, job Job, inbox *mailbox) (journal.Head, *State, error) {
	head, err := inbox.refresh(ctx)
	if err := cmp.Or(err, inbox.errNewer); err != nil {
		return head, job.Cached, err
	}
	state, err := Load(ctx, e.Store, head, job.Cached)
	if err != nil {
		return head, nil, err
	}
	return head, state, nil
}

// loop decides what a session does next, and has the engine's parts do it.
type loop struct {
	*session
	host    Host
	state   *State
	intake  *intake
	builder *builder
	sender  *sender
	// nextTurn is when a parked run that was due, but did not get its endpoint's probe, asks again.
	nextTurn time.Time
}

func newLoop(ctx context.Context, e *Engine, job Job, state *State, inbox *mailbox) *loop {
	state.view.namedModel = state.Fold.Created.Model
	s := &session{
		engine: e, id: inbox.id, fold: state.Fold, view: &state.view, inbox: inbox, turn: newTurn(),
		journal: &writer{
			lease: job.Lease, fold: state.Fold, inbox: inbox, publisher: job.Host, checkpoint: &state.checkpoint, closing: e.Lifetime.Closing(),
			outbox: e.Outbox, offered: &e.offered, indexes: e.Indexes(), first: e.Speaker(e.Config(), ""),
		},
	}
	s.background = newBackground(ctx, s, job.Host, state)
	inbox.onEdit = s.background.catchUpSoon
	b := &builder{session: s, prefix: &state.prefix}
	return &loop{
		session: s, host: job.Host, state: state, builder: b,
		intake: &intake{session: s},
		sender: &sender{session: s, builder: b, publisher: job.Host, cache: &state.replies},
	}
}

// workWithBackground calls work again after each change, for as long as a background call runs.
func (l *loop) workWithBackground(ctx context.Context, isOwn func(event.Entry) bool) (again time.Time, err error) {
	defer l.background.close()
	for {
		changed := l.inbox.changed.next()
		var due time.Time
		if err == nil {
			again, err = l.work(ctx, func(e event.Entry) bool { return isOwn(e) || l.background.isBusy() || l.fold.OwesResult() })
		}
		if !l.background.isBusy() || l.journal.err != nil {
			return again, cmp.Or(err, l.journal.err)
		}
		if err == nil {
			due = cmp.Or(again, l.status().WakeAt)
		}
		l.turn.without(func() {
			select {
			case <-changed:
			case <-alarm(due):
			}
		})
	}
}

// work is the loop over runs. It starts a queued run only if some prompt in the
// inbox is its own. If it leaves work undone, it returns when to look at that again.
func (l *loop) work(ctx context.Context, isOwn func(event.Entry) bool) (again time.Time, err error) {
	for again.IsZero() && err == nil {
		if err := l.background.catchUp(ctx); err != nil {
			return again, err
		}
		status, next := l.status(), l.inbox.Next()
		switch {
		case l.inbox.errNewer != nil:
			return again, l.inbox.errNewer
		case l.engine.Lifetime.IsClosing() && l.inbox.NeedsWriter(status):
			return again, l.engine.ErrClosed
		case status.Phase == journal.Idle && !next.StartsRun() && l.fold.OwesResult():
			again, err = l.runIfDue(ctx, status, event.NewID("run_"))
		case status.Phase == journal.Active && !l.inbox.NeedsLoop(status), len(l.inbox.Inbox) == 0 && !l.inbox.NeedsLoop(status):
			return again, nil
		case status.Phase == journal.Active, status.Phase == journal.Waiting && l.inbox.EndsWait(status):
			again, err = l.runIfDue(ctx, status, status.Run)
		case status.Phase == journal.Idle && next.Retry && !l.fold.CanRetry(next.Run):
			l.inbox.take(func(e event.Entry) bool { return e.N == next.N })
			err = l.journal.commit(ctx)
		case status.Phase == journal.Idle && !l.inbox.onlyPrompts && l.inbox.Has(func(e event.Entry) bool { return e.Withdraw && e.Run == next.Run }):
			l.inbox.take(func(e event.Entry) bool { return e.Run == next.Run })
			l.journal.discard(next, "the job that sent a prompt was cancelled")
			err = l.journal.commit(ctx)
		case status.Phase == journal.Idle && next.StartsRun() && !l.inbox.Has(isOwn):
			again = time.Now().Add(handoverTime) // in case the process that queued it has gone
		case l.mustRewind(next):
			l.journal.add(event.Event{Rewound: next.Rewind})
			err = l.journal.commit(ctx)
		case status.Phase == journal.Idle && !l.inbox.onlyPrompts && l.inbox.Has(isHandoff):
			l.takeHandoffs()
			err = l.journal.commit(ctx)
		case status.Phase == journal.Idle && next.StartsRun():
			again, err = l.runIfDue(ctx, status, next.Run)
		default:
			if err = l.handleInputWithoutRun(ctx); !errors.Is(err, journal.ErrUnread) {
				return again, err
			}
			err = l.journal.commit(ctx)
		}
	}
	return again, err
}

// runIfDue works on a run, unless that is for a newer process or must wait for its endpoint.
func (l *loop) runIfDue(ctx context.Context, status journal.Status, id string) (again time.Time, err error) {
	if again = l.leaveToNewer(status); !again.IsZero() {
		return again, nil
	}
	if l.nextTurn, err = l.awaitTurn(ctx); !l.nextTurn.IsZero() {
		return again, nil
	}
	return again, l.run(ctx, id, err)
}

// status is the fold's, with the time at which a parked run is really due.
func (l *loop) status() journal.Status {
	status := l.fold.Status()
	if status.Phase == journal.Active && !status.WakeAt.IsZero() && l.nextTurn.After(status.WakeAt) {
		status.WakeAt = l.nextTurn
	}
	return status
}

// rest tells the store that a parked run needs no writer until it is due, though its
// turn was put off or prompts wait behind it. A queue's sweep would bring it back at once.
func (l *loop) rest(ctx context.Context, stored journal.Head) error {
	status := l.status()
	parked := status.Phase == journal.Active && !status.WakeAt.IsZero()
	if !l.engine.Dispatched || !parked || stored.Seq != l.fold.Seq || status.WakeAt.Equal(stored.WakeAt) && len(l.inbox.Inbox) == 0 {
		return nil
	}
	err := l.journal.append(ctx, journal.Commit{Status: status, Settle: true, Seen: l.inbox.seen.Load()}, nil)
	if errors.Is(err, journal.ErrUnread) { // whoever sent it asks for another call
		return nil
	}
	return err
}

// handleInputWithoutRun takes pushed context, input for runs that have ended,
// and a request to compact an idle session.
func (l *loop) handleInputWithoutRun(ctx context.Context) error {
	l.intake.takePushed()
	stale := func(e event.Entry) bool { return !e.IsPassive(l.fold.LastRun) || e.Stop && !l.inbox.HasPrompt(e.Run) }
	for _, entry := range l.inbox.take(stale) {
		if !entry.Stop && !entry.Retry {
			l.journal.discard(entry, "an input was damaged, or came after its run")
		}
	}
	if l.fold.Run == nil && l.inbox.Has(isCompact) {
		if err := l.compactIdle(ctx); err != nil {
			return err
		}
	}
	return l.journal.commitUnlessUnread(ctx, nil)
}

// compactIdle summarises the history between runs. A failure of that is recorded,
// and the error is for an interruption, which leaves the request in the inbox.
func (l *loop) compactIdle(ctx context.Context) error {
	ctx, report := l.observe(ctx, "")
	var outcome *event.Outcome
	defer func() { report(journal.Idle, outcome) }()
	if err := l.engine.awaitPlugins(ctx); err != nil {
		return err
	}
	var err error
	l.view.setup, err = l.host.Prepare(ctx, l.state)
	l.updateView(l.host)
	defer l.view.release()
	before := l.fold.CompactionUsage
	if err = cmp.Or(err, l.checkRequired()); err == nil {
		_, err = l.builder.fit(ctx, nil, hostAsked)
	}
	if ctx.Err() != nil {
		return errors.Join(l.journal.commit(ctx), context.Cause(ctx))
	}
	outcome = conclusion(&event.Outcome{Compaction: usageSince(before, l.fold.CompactionUsage)}, err)
	if err != nil && outcome.Code != codeCompaction { // a summary records its own failure
		l.journal.add(event.Event{Aborted: &event.Aborted{Error: err.Error(), Interrupted: true}})
	}
	l.inbox.take(isCompact)
	return nil
}

func isCompact(e event.Entry) bool { return e.Compact }

func usageSince(before, now model.Usage) model.Usage {
	return model.Usage{
		InputTokens: now.InputTokens - before.InputTokens, OutputTokens: now.OutputTokens - before.OutputTokens,
		CachedTokens: now.CachedTokens - before.CachedTokens, CacheWriteTokens: now.CacheWriteTokens - before.CacheWriteTokens,
		ReasoningTokens: now.ReasoningTokens - before.ReasoningTokens,
	}
}

// traceOf returns the trace of the prompt that opens or opened a run.
func (l *loop) traceOf(run string) event.Trace {
	if begun := cmp.Or(l.fold.Run, l.fold.Failed); begun != nil && begun.ID == run {
		return begun.Trace
	}
	if first := l.inbox.FirstPrompt(run); first.IsPrompt() {
		return first.Prompt.Trace
	}
	return event.Trace{}
}

// observe tells the application's observer that work starts, and returns the
// function that tells it how the work ended. A nil outcome is an interruption.
// The observer's panics are logged, and change nothing.
func (l *loop) observe(ctx context.Context, run string) (_ context.Context, report func(journal.Phase, *event.Outcome)) {
	e := l.engine
	observed, done := ctx, func(journal.Phase, *event.Outcome) {}
	if e.ObserveRun == nil {
		return ctx, done
	}
	_ = safely.Do(e.Logger, "ObserveRun", func() error {
		observed, done = e.ObserveRun(ctx, l.id.Session, run, l.fold.Run != nil, l.traceOf(run))
		return nil
	})
	return cmp.Or(observed, ctx), func(phase journal.Phase, outcome *event.Outcome) {
		if outcome == nil {
			phase, outcome = journal.Active, &event.Outcome{}
		}
		_ = safely.Do(e.Logger, "ObserveRun", func() error { done(phase, outcome); return nil })
	}
}
