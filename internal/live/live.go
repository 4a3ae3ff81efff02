// Package live is what one process keeps of an agent's sessions. It has four parts:
//
//   - the cache keeps the state, setup and model of the sessions that were used last;
//   - the driver sees that the engine works on each session that has input;
//   - a hub tells one session's readers of its commits and of the reply in progress;
//   - the pool runs the plugins that sessions' profiles bring.
//
// # Locks
//
// The cache, the driver, the parents, the pool, the set of hubs, each hub and its line have one mutex,
// as do the engine's lifetime, settings and catalog. None is held while another is taken,
// or while the store or the application is called, with one exception: hubs.mu is
// held while a Store.Watch starts or stops. A store may hold its own lock as it
// notifies a hub, so the order is hubs.mu, then the store's, then hub.mu.
package live

import (
	"context"
	"errors"
	"time"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/journal"
)

// Sessions is an agent's sessions in this process. It is safe for concurrent use.
type Sessions struct {
	engine  *engine.Engine
	cache   *cache
	driver  *driver
	hubs    *hubs
	pool    *pool
	parents parents
}

// Dispatch asks a queue to have [Sessions.Work] called at or after a time.
type Dispatch func(ctx context.Context, session string, at time.Time) error

// New returns the sessions of an engine. If dispatch is nil, this process works on them.
func New(e *engine.Engine, dispatch Dispatch) *Sessions {
	s := &Sessions{engine: e, cache: newCache(e.Config().Limits.IdleSessions), hubs: newHubs(e.Store)}
	s.pool = newPool(e)
	s.driver = newDriver(e, dispatch, s.write, s.hubs)
	return s
}

// Close releases what is kept of the sessions. The engine's lifetime must be drained.
func (s *Sessions) Close() {
	s.driver.timers.stopAll()
	s.cache.removeAll()
	s.pool.close()
}

// Head returns a session's head, or [event.ErrNewer].
func (s *Sessions) Head(ctx context.Context, id string) (journal.Head, error) {
	head, err := s.engine.Store.Head(ctx, s.engine.ID(id))
	if err != nil {
		return head, err
	}
	if head.Format != 0 {
		return head, event.CheckFormat(head.Format)
	}
	// The store does not keep the format, so only the events can tell.
	if err := s.Inspect(ctx, head, func(*fold.Session) {}); errors.Is(err, event.ErrNewer) {
		return head, err
	}
	return head, nil
}

// Inbox returns a session's head and inbox, or [event.ErrNewer].
func (s *Sessions) Inbox(ctx context.Context, id string) (journal.Head, event.Inbox, error) {
	return s.engine.Inboxes.Read(ctx, s.engine.ID(id))
}

// Inspect calls fn with the session's committed state, which is at least as new as head.
func (s *Sessions) Inspect(ctx context.Context, head journal.Head, fn func(*fold.Session)) error {
	entry := s.cache.hold(head.ID.Session)
	defer s.cache.release(entry)
	state, err := engine.Load(ctx, s.engine.Store, head, s.cache.takeState(entry))
	if err != nil {
		return err
	}
	fn(state.Fold)
	s.cache.putState(entry, state, false)
	return nil
}

var errFormatUnknown = errors.New("the store does not keep the session's format")

// Submit adds the entry that admit returns to a session's inbox, and wakes the session.
func (s *Sessions) Submit(ctx context.Context, id, key string, admit func(journal.Head, event.Inbox) (*event.Entry, error)) (journal.Receipt, error) {
	submit := func(formatChecked bool) (journal.Receipt, error) {
		return s.engine.Inboxes.Submit(ctx, s.engine.ID(id), key, func(head journal.Head, inbox event.Inbox) (*event.Entry, error) {
			if head.Format == 0 && !formatChecked {
				return nil, errFormatUnknown
			}
			entry, err := admit(head, inbox)
			if err != nil {
				return nil, err
			}
			entry.At, entry.AppVersion = event.Now(), s.engine.AppVersion
			return entry, nil
		})
	}
	receipt, err := submit(false)
	if errors.Is(err, errFormatUnknown) {
		if _, err = s.Head(ctx, id); err == nil {
			receipt, err = submit(true)
		}
	}
	if err != nil {
		return receipt, err
	}
	// The entry is durable, so a queue that is down is no reason to refuse it: its sweeper will find it.
	if err := s.Wake(context.WithoutCancel(ctx), id); err != nil && !s.engine.Lifetime.IsClosing() {
		s.engine.Logger.Warn("could not dispatch a session", "session", id, "error", err)
	}
	return receipt, nil
}

// Wake has the session worked on in the background.
func (s *Sessions) Wake(ctx context.Context, id string) error { return s.driver.wake(ctx, id) }

// Work works on the session in the calling goroutine, until it is idle or waits.
func (s *Sessions) Work(ctx context.Context, id string) error { return s.driver.workNow(ctx, id) }

// Retire calls change, which archives or deletes a session. If that succeeds,
// it drops what is kept of the session, and tears down its setup.
func (s *Sessions) Retire(id string, change func() error) error {
	entry := s.cache.hold(id)
	defer s.cache.release(entry)
	if err := change(); err != nil {
		return err
	}
	s.cache.pin(id, pinnedModel{})
	s.driver.setFailure(id, nil)
	s.cache.remove(entry)
	return nil
}
