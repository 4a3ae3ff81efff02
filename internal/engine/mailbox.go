package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/storage/watch"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

// rereadDelay is how long the listener waits after it has failed to read the inbox.
const rereadDelay = 50 * time.Millisecond

// mailbox is the engine's copy of a session's inbox. It alone detects a stop.
type mailbox struct {
	inboxes *event.Inboxes
	id      journal.ID
	close   func()

	// Inbox holds the entries that were read and not yet taken.
	event.Inbox
	// backlog holds, during a run, the prompts of other runs that follow those entries.
	// They are set aside so that a run does not search a long queue at every step.
	backlog event.Inbox
	// onlyPrompts spares a search of a long queue for input of another kind.
	onlyPrompts bool
	// taken numbers the entries that the next commit consumes.
	taken []int64
	// errNewer is set if the inbox has an entry that only a newer version understands.
	errNewer error

	// seen is the number of the last entry at the last refresh.
	seen atomic.Int64
	// When the store reports a later entry, stale is set and listen gets a signal.
	stale  atomic.Bool
	listen chan struct{}
	// changed fires then too, and whenever one holder of the turn leaves work for another.
	changed beacon

	// onEdit is called, without the turn, when an edit comes during a run.
	onEdit func()

	// run is the run that cancel stops. They change only while no listener runs.
	run    string
	cancel context.CancelCauseFunc
}

func openMailbox(e *Engine, id journal.ID) *mailbox {
	m := &mailbox{inboxes: e.Inboxes, id: id, listen: make(chan struct{}, 1)}
	m.close = e.Store.Watch(id, func(n journal.Notice) {
		if n.Inbox > m.seen.Load() {
			m.stale.Store(true)
			m.changed.fire()
			watch.Signal(m.listen)
		}
	})
	return m
}

// refresh replaces the entries with those in the store.
func (m *mailbox) refresh(ctx context.Context) (journal.Head, error) {
	m.stale.Store(false)
	head, inbox, err := m.inboxes.Read(context.WithoutCancel(ctx), m.id)
	if errors.Is(err, event.ErrNewer) {
		m.errNewer = err
	} else if err != nil {
		return head, err
	}
	grown := m.seen.Swap(head.Inbox) != head.Inbox
	if grown || !m.onlyPrompts {
		m.onlyPrompts = !inbox.Has(func(e event.Entry) bool { return e.Prompt == nil })
	}
	if grown { // the store's report may now come too late to count
		if m.changed.fire(); m.cancel != nil && inbox.Has(event.Entry.IsEdit) {
			watch.Signal(m.listen)
		}
	}
	if m.Inbox = inbox; len(m.taken) > 0 {
		m.Inbox, _ = inbox.Without(func(e event.Entry) bool { return slices.Contains(m.taken, e.N) })
	}
	if m.cancel != nil {
		m.Inbox, m.backlog = m.CutBacklog(m.run)
	}
	m.detectStop(m.Inbox)
	return head, nil
}

// take removes and returns the entries that match. The next commit consumes them.
func (m *mailbox) take(match func(event.Entry) bool) (entries []event.Entry) {
	m.Inbox, entries = m.Without(match)
	for _, entry := range entries {
		m.taken = append(m.taken, entry.N)
	}
	return entries
}

// serveRun sets the backlog aside, and calls cancel with [tool.ErrStopped] as soon as the inbox holds
// a stop for the run. Calling done ends both, and cancels ctx, which must be cancel's context.
func (m *mailbox) serveRun(ctx context.Context, run string, cancel context.CancelCauseFunc) (done func()) {
	m.run, m.cancel = run, cancel
	m.Inbox, m.backlog = m.CutBacklog(run)
	m.detectStop(m.Inbox)
	if m.stale.Load() { // the last run's listener may have taken the signal
		watch.Signal(m.listen)
	}
	var listener sync.WaitGroup
	listener.Go(func() { m.listenForStop(ctx) })
	return func() {
		cancel(nil)
		listener.Wait()
		if len(m.Inbox) > 0 {
			m.backlog = slices.Concat(m.Inbox, m.backlog)
		}
		m.Inbox, m.backlog, m.cancel = m.backlog, nil, nil
	}
}

// listenForStop reads the inbox when it grows, since the run may be blocked in a model or a hook.
func (m *mailbox) listenForStop(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.listen:
		case <-retry:
		}
		_, inbox, err := m.inboxes.Read(ctx, m.id)
		if retry = nil; err != nil && !errors.Is(err, event.ErrNewer) {
			retry = time.After(rereadDelay)
		}
		if m.detectStop(inbox); inbox.Has(event.Entry.IsEdit) {
			m.onEdit()
		}
	}
}

func (m *mailbox) detectStop(inbox event.Inbox) {
	if m.cancel != nil && inbox.HasStop(m.run) {
		m.cancel(tool.ErrStopped)
	}
}
