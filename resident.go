package heddle

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
)

// residents holds the sessions that are in use, and the last few that were.
type residents struct {
	agent *Agent

	mu   sync.Mutex
	byID map[string]*resident
	// idle lists the residents that nobody holds, the oldest first.
	idle list.List
	// timers wakes the sessions whose waits expire.
	timers map[string]*time.Timer
}

// resident is what this process has in memory for one session. It holds no goroutine when idle.
type resident struct {
	*Session
	// holders and idleAt belong to residents.mu.
	holders int
	idleAt  *list.Element

	watching sync.Mutex // orders the calls of Store.Watch
	mu       sync.Mutex
	feed
	loaded *loaded
	model  model.Model
	// preparing holds during PrepareSession, and pinned if the model was set at another time.
	preparing, pinned bool
	// wanted asks the driver, if one is driving, to go round again.
	wanted, driving bool
	// working holds while this process has the lease, and appending while it commits.
	working, appending bool
	// failure is why the driver last gave up, and failedAt when.
	failure  error
	failedAt time.Time
}

// loaded is a session's fold and the caches built on it. One goroutine has it at a time.
type loaded struct {
	fold *fold.Session
	// created tells the session from a deleted one of the same id.
	created time.Time
	parent  journal.ID
	// unsaved is about how many bytes of events the stored snapshot lacks, and saved its own size.
	unsaved, saved int

	setup   *setup
	toolbox *toolbox
	frame   frame
	memo    model.Memo
	calls   fold.CallIndex
	// warned holds once the log has been told of an implausible count.
	warned bool
}

// hold returns a session's resident, which stays in memory until it is released.
func (rs *residents) hold(id string) *resident {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.byID[id]
	if r == nil {
		if rs.byID == nil {
			rs.byID = map[string]*resident{}
		}
		r = &resident{Session: rs.agent.session(id)}
		rs.byID[id] = r
	}
	if r.holders++; r.idleAt != nil {
		rs.idle.Remove(r.idleAt)
		r.idleAt = nil
	}
	return r
}

func (r *resident) release() {
	rs := &r.agent.residents
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r.holders--; r.holders > 0 {
		return
	}
	r.idleAt = rs.idle.PushBack(r)
	if rs.idle.Len() > r.agent.opts.Limits.IdleSessions {
		oldest := rs.idle.Remove(rs.idle.Front()).(*resident)
		oldest.mu.Lock()
		defer oldest.mu.Unlock()
		oldest.idleAt, oldest.loaded = nil, nil
		if !oldest.pinned && oldest.failure == nil { // nothing else would bring those back
			delete(rs.byID, oldest.ID())
		}
	}
}

// forget drops what is kept of a session that was archived or deleted.
func (rs *residents) forget(id string) {
	r := rs.hold(id)
	defer r.release()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.loaded, r.model, r.pinned, r.failure = nil, nil, false, nil
}

func (rs *residents) mayHaveModel(id string) bool {
	if opts := &rs.agent.opts; opts.Model != nil || opts.PrepareSession != nil || opts.SetupSession != nil {
		return true
	}
	r := rs.hold(id)
	defer r.release()
	return r.currentModel() != nil
}

// wakeAt replaces the session's timer. The zero time sets none.
func (rs *residents) wakeAt(id string, at time.Time) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if timer := rs.timers[id]; timer != nil {
		timer.Stop()
		delete(rs.timers, id)
	}
	if at.IsZero() {
		return
	}
	if rs.timers == nil {
		rs.timers = map[string]*time.Timer{}
	}
	rs.timers[id] = time.AfterFunc(time.Until(at), func() {
		_ = rs.agent.wake(context.Background(), id) // it fails only when the agent is closed
	})
}

func (rs *residents) stopTimers() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, timer := range rs.timers {
		timer.Stop()
	}
}

func (r *resident) setModel(m model.Model) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.model, r.pinned = m, m != nil && !r.preparing
}

func (r *resident) currentModel() model.Model {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.model != nil {
		return r.model
	}
	return r.agent.opts.Model
}

func (r *resident) setPreparing(preparing bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.preparing = preparing
}

func (r *resident) setWorking(working bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.working = working; r.agent.isClosing() {
		r.signal(topicSettled)
	}
}

// halted says why this process will do no more for the session, if that is so.
// It does not wait for the agent's other sessions: one of their steps may be waiting for this one.
func (r *resident) halted() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil && (r.agent.isClosing() && !r.driving && !r.working || isClosed(r.agent.drained)) {
		return ErrClosed
	}
	return r.failure
}

// recovered drops the failure, and says so, if another process has written the session since.
func (r *resident) recovered(ctx context.Context) bool {
	head, err := r.head(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || r.failure == nil || !head.UpdatedAt.After(r.failedAt) {
		return false
	}
	r.failure = nil
	return true
}

// load takes the session's fold, up to date, for the caller alone.
func (r *resident) load(ctx context.Context, head journal.Head) (*loaded, error) {
	r.mu.Lock()
	l := r.loaded
	r.loaded = nil
	r.mu.Unlock()
	var err error
	var from int64
	if l == nil || !r.continues(ctx, head, l) {
		l = &loaded{created: head.CreatedAt, parent: head.Parent}
		l.fold, from, err = fold.Load(ctx, r.agent.store, r.id)
	} else if from = l.fold.Seq; from < head.Seq {
		err = l.fold.CatchUp(ctx, r.agent.store, r.id)
	}
	if err != nil {
		return nil, err
	}
	l.unsaved += int(l.fold.Seq-from) * eventOverhead
	return l, nil
}

// continues reports whether the stored journal is still the one that l has
// folded. The session may have been deleted since, and made or imported again.
func (r *resident) continues(ctx context.Context, head journal.Head, l *loaded) bool {
	if !l.created.Equal(head.CreatedAt) {
		return false
	}
	if l.fold.Seq == head.Seq {
		return l.fold.Updated.Equal(head.UpdatedAt)
	}
	last, err := event.At(ctx, r.agent.store, r.id, l.fold.Seq)
	return err == nil && l.fold.Updated.Equal(last.At)
}

// keep gives back what load took. A writer's, which has a setup, is worth more than a reader's.
func (r *resident) keep(l *loaded) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.loaded == nil || l.setup != nil {
		r.loaded = l
	}
}
