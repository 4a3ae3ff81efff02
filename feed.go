package heddle

import (
	"context"
	"slices"
	"sync/atomic"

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

// feed is what a resident knows of its session's changes. It holds no events:
// watchers are only woken, and read for themselves.
type feed struct {
	watchers []*watcher
	unwatch  func()
	// seq, inbox and run are the latest that were noticed.
	seq, inbox int64
	run        string
	draft      *draft
}

// watcher is one goroutine's interest in a session.
type watcher struct {
	resident *resident
	topics   topic
	changed  atomic.Uint32
	wake     chan struct{}
	// ending is set once the watcher has been given its last look.
	ending bool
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
	ended := r.lastFailure()
	if ended == nil && isClosed(r.agent.drained) {
		ended = ErrClosed
	}
	if ended != nil && w.ending {
		return 0, ended
	}
	if w.ending = ended != nil; w.ending {
		return w.topics, nil
	}
	select {
	case <-w.wake:
	case <-r.agent.drained:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	return topic(w.changed.Swap(0)), nil
}

// notice takes a report from the store, or from the local writer.
func (r *resident) notice(n journal.Notice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n.Live != nil {
		r.receive(n.Live)
		return
	}
	var changed topic
	if n.Deleted {
		r.seq, r.inbox, changed = 0, 0, topicRecords|topicSettled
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
