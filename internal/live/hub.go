package live

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/storage/watch"
	"github.com/heddle/heddle/journal"
)

// topic is a set of kinds of change in a session.
type topic uint32

const (
	topicEvents topic = 1 << iota
	topicDeltas
	// topicSettled means that a run may have ended or begun to wait.
	topicSettled
)

// hubs has a hub for each session that is being read or written.
type hubs struct {
	store journal.Store
	mu    sync.Mutex
	byID  map[journal.ID]*hub
}

func newHubs(store journal.Store) *hubs { return &hubs{store: store, byID: map[journal.ID]*hub{}} }

// hold returns a session's hub, which watches the store until its last holder releases it.
func (hs *hubs) hold(id journal.ID) *hub {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	h := hs.byID[id]
	if h == nil {
		h = &hub{id: id}
		h.broadcaster, _ = hs.store.(journal.Broadcaster)
		h.unwatch, hs.byID[id] = hs.store.Watch(id, h.notice), h
	}
	h.holders++
	return h
}

func (hs *hubs) release(h *hub) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if h.holders--; h.holders == 0 {
		delete(hs.byID, h.id)
		h.unwatch()
	}
}

func (hs *hubs) holders(h *hub) int {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	return h.holders
}

// signal wakes the readers of a session, if it has any.
func (hs *hubs) signal(id journal.ID, changed topic) {
	hs.mu.Lock()
	h := hs.byID[id]
	hs.mu.Unlock()
	if h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.signal(changed)
	}
}

// hub tells a session's readers that something changed. They then read for
// themselves, so a slow one holds up nobody. Only the store announces commits,
// whichever process made them.
type hub struct {
	id          journal.ID
	broadcaster journal.Broadcaster
	// holders and unwatch belong to hubs.mu.
	holders int
	unwatch func()
	line    line

	mu      sync.Mutex
	readers []*reader
	// seq and run are the latest that the store has announced.
	seq   int64
	run   string
	draft *draft
	// recent has the last events that this process committed, to spare readers the store.
	recent []*event.Event
	// committing is closed when the commit in progress has been added to recent, or has failed.
	committing chan struct{}
}

// keptRecent is about three steps.
const keptRecent = 16

// reader is one goroutine's interest in a session.
type reader struct {
	topics  topic
	changed atomic.Uint32
	wake    chan struct{}
}

func (h *hub) subscribe(topics topic) (_ *reader, unsubscribe func()) {
	r := &reader{topics: topics, wake: make(chan struct{}, 1)}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.readers = append(h.readers, r)
	return r, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.readers = slices.DeleteFunc(h.readers, func(other *reader) bool { return other == r })
	}
}

// notice takes the store's announcement, which may be late or repeated.
func (h *hub) notice(n journal.Notice) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if n.Live != nil {
		h.receiveDelta(n.Live)
		return
	}
	var changed topic
	if n.Deleted {
		h.seq, h.recent, changed = 0, nil, topicEvents|topicSettled
	}
	if n.Seq > h.seq {
		h.seq, changed = n.Seq, changed|topicEvents
	}
	if n.Phase != journal.Active || n.Run != h.run {
		h.run, changed = n.Run, changed|topicSettled
	}
	if h.draft != nil && h.draft.after < n.Seq && n.Phase != journal.Active {
		h.draft = nil
	}
	h.signal(changed)
}

// signal wakes the readers of any of the topics. The caller holds h.mu.
func (h *hub) signal(changed topic) {
	for _, r := range h.readers {
		if r.topics&changed != 0 {
			r.changed.Or(uint32(changed))
			watch.Signal(r.wake)
		}
	}
}

// Commit implements [engine.Publisher].
func (h *hub) Commit(events []*event.Event, store func() error) (err error) {
	done := make(chan struct{})
	defer close(done)
	h.mu.Lock()
	h.committing = done
	h.mu.Unlock()
	if err := store(); err != nil || len(events) == 0 {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lastRecent()+1 != events[0].Seq {
		h.recent = nil
	}
	h.recent = append(h.recent[max(0, len(h.recent)-keptRecent):], events...)
	return nil
}

// recentAfter returns the events that follow a sequence number, if recent has
// all that were announced. A store announces a commit before its writer knows
// that it succeeded, so this waits for one that is in progress.
func (h *hub) recentAfter(ctx context.Context, seq int64) (_ []*event.Event, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	announced := h.seq
	if committing := h.committing; committing != nil && h.lastRecent() < announced {
		h.mu.Unlock()
		select {
		case <-committing:
		case <-ctx.Done():
		}
		h.mu.Lock()
	}
	if len(h.recent) == 0 || seq+1 < h.recent[0].Seq || h.lastRecent() < max(seq, announced) {
		return nil, false
	}
	return h.recent[seq+1-h.recent[0].Seq:], true
}

// lastRecent returns the number of the last event in recent, or 0. The caller holds h.mu.
func (h *hub) lastRecent() int64 {
	if len(h.recent) == 0 {
		return 0
	}
	return h.recent[len(h.recent)-1].Seq
}
