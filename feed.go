package heddle

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/journal"
)

// topic is a set of kinds of change in a session.
type topic uint32

const (
	topicRecords topic = 1 << iota
	topicDeltas
	topicInbox
	// topicSettled means that a run may have ended or begun to wait.
	topicSettled
)

// feed is what a resident knows of its session's changes. Watchers are only
// woken, and read for themselves, so a slow one costs nothing.
type feed struct {
	watchers []*watcher
	unwatch  func()
	// seq, inbox and run are the latest that were noticed.
	seq, inbox int64
	run        string
	draft      *draft
	// recent holds this process's latest events, so that a reader who keeps up need not ask the store.
	recent []*event.Event
	// withheld is the store's last report of records that the local writer had not reported yet.
	withheld journal.Notice
}

// keptRecent is about three steps.
const keptRecent = 16

// watcher is one goroutine's interest in a session.
type watcher struct {
	resident *resident
	topics   topic
	changed  atomic.Uint32
	wake     chan struct{}
	// ending is set once the watcher has been given its last look.
	ending bool
	// onInbox is called once, when the inbox is past seen. Both belong to resident.mu.
	onInbox func()
	seen    int64
}

func (r *resident) watch(topics topic) *watcher {
	w := &watcher{resident: r, topics: topics, wake: make(chan struct{}, 1)}
	// The store notifies under its own lock, so it is called outside r.mu.
	r.watching.Lock()
	defer r.watching.Unlock()
	r.mu.Lock()
	r.watchers = append(r.watchers, w)
	r.mu.Unlock()
	if r.unwatch == nil {
		r.unwatch = r.agent.store.Watch(r.id, r.notice)
	}
	return w
}

func (w *watcher) close() {
	r := w.resident
	r.watching.Lock()
	defer r.watching.Unlock()
	r.mu.Lock()
	r.watchers = slices.DeleteFunc(r.watchers, func(other *watcher) bool { return other == w })
	last := len(r.watchers) == 0
	r.mu.Unlock()
	if last {
		r.unwatch()
		r.mu.Lock()
		r.feed = feed{}
		r.mu.Unlock()
	}
}

// next waits for a change. When none can come, because the store failed or the
// agent closed, it reports everything as changed once more, and then the reason.
func (w *watcher) next(ctx context.Context) (topic, error) {
	r := w.resident
	nextStage := r.agent.open.Done()
	if r.agent.isClosing() {
		nextStage = r.agent.drained
	}
	ended := r.halted()
	if ended != nil && w.ending && !r.recovered(ctx) {
		return 0, ended
	}
	if w.ending = ended != nil; w.ending {
		return w.topics, nil
	}
	select {
	case <-w.wake:
	case <-nextStage:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	return topic(w.changed.Swap(0)), nil
}

// onInboxPast calls start once, as soon as an entry numbered above seen is
// noticed. Start must not block. It replaces the one before, and may be nil.
func (w *watcher) onInboxPast(seen int64, start func()) {
	w.resident.mu.Lock()
	defer w.resident.mu.Unlock()
	w.seen, w.onInbox = seen, start
	w.checkInbox()
}

// checkInbox needs the resident's lock.
func (w *watcher) checkInbox() {
	if w.onInbox != nil && w.resident.inbox > w.seen {
		w.onInbox()
		w.onInbox = nil
	}
}

// inboxIsPast reports whether an entry numbered above seen has been noticed.
func (r *resident) inboxIsPast(seen int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.inbox > seen
}

// notice takes a report from the store.
func (r *resident) notice(n journal.Notice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case len(r.watchers) == 0: // it outlasted the watch, and nothing would tell if it ceased to be true
	case n.Live != nil:
		r.receive(n.Live)
	case r.appending && n.Seq > r.seq: // the writer is about to report this itself, with the records
		r.advance(journal.Notice{Inbox: n.Inbox, Phase: journal.Active, Run: r.run})
		r.withheld = n
	default:
		r.advance(n)
	}
}

// committed takes the local writer's report.
func (r *resident) committed(status journal.Status, events []*event.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := journal.Notice{Phase: status.Phase, Run: status.Run}
	if count := len(events); count > 0 {
		n.Seq = events[count-1].Seq
		if len(r.recent) > 0 && r.recent[len(r.recent)-1].Seq+1 != events[0].Seq {
			r.recent = nil
		}
		r.recent = append(r.recent[max(0, len(r.recent)-keptRecent):], events...)
	}
	r.advance(n)
}

// setAppending marks the time for which the local writer has a commit on its way. At any
// other time new records are another's, since a writer may have lost its lease unawares.
func (r *resident) setAppending(appending bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.appending = appending; r.withheld.Seq > r.seq { // it was not this writer's after all
		r.advance(r.withheld)
	}
	r.withheld = journal.Notice{}
}

// eventsAfter returns all the known events that follow a sequence number, if recent has them.
func (r *resident) eventsAfter(seq int64) ([]*event.Event, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.recent) == 0 || seq+1 < r.recent[0].Seq || seq > r.seq || r.recent[len(r.recent)-1].Seq != r.seq {
		return nil, false
	}
	return r.recent[seq+1-r.recent[0].Seq:], true
}

// advance wakes the watchers of whatever is new in a notice. The caller holds r.mu.
func (r *resident) advance(n journal.Notice) {
	var changed topic
	if n.Deleted {
		r.seq, r.inbox, r.recent, changed = 0, 0, nil, topicRecords|topicSettled
	}
	if n.Seq > r.seq {
		r.seq, changed = n.Seq, changed|topicRecords
	}
	if n.Inbox > r.inbox {
		r.inbox, changed = n.Inbox, changed|topicInbox
	}
	if n.Phase != journal.Active || n.Run != r.run {
		r.run, changed = n.Run, changed|topicSettled
	}
	if r.draft != nil && r.draft.after < n.Seq {
		r.draft = nil
	}
	r.signal(changed)
}

// signal wakes the watchers of any of the topics. The caller holds r.mu.
func (r *resident) signal(changed topic) {
	for _, w := range r.watchers {
		if w.topics&changed != 0 {
			w.changed.Or(uint32(changed))
			nudge(w.wake)
			w.checkInbox()
		}
	}
}

// nudge leaves a signal in a channel with room for one.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
