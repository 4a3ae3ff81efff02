package live

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// write takes a session's lease, and has the engine work until there is nothing
// more to do. It returns the time at which the session must be woken, if any.
func (s *Sessions) write(ctx context.Context, id string) (wakeAt time.Time, err error) {
	return s.writeWith(ctx, id, s.engine.Work)
}

func (s *Sessions) writeWith(ctx context.Context, id string, work func(context.Context, engine.Job) (*engine.State, time.Time, error)) (wakeAt time.Time, err error) {
	e := s.engine
	lease, err := e.Store.Acquire(ctx, e.ID(id))
	if err != nil {
		return wakeAt, err
	}
	h := &host{sessions: s, entry: s.cache.hold(id), publisher: publisher{hub: s.hubs.hold(e.ID(id))}}
	job := engine.Job{Session: id, Lease: lease, Cached: s.cache.takeState(h.entry), Host: h}
	var state *engine.State
	if panicked := safely.Do(e.Logger, "its writer", func() error {
		state, wakeAt, err = work(ctx, job)
		return nil
	}); panicked != nil {
		err = panicError{panicked}
	}
	s.cache.putState(h.entry, state, true)
	h.dropDraft()
	h.dropProfile()
	err = errors.Join(err, lease.Release())
	s.hubs.release(h.hub)
	s.cache.release(h.entry)
	return wakeAt, err
}

// panicError is a fault of the program, which trying again would repeat.
type panicError struct{ error }

// host is the [engine.Host] of one session, for as long as it is leased.
type host struct {
	sessions *Sessions
	entry    *entry
	publisher
	// profile is that of the last Prepare, and releaseProfile lets its plugins stop.
	profile        *engine.Profile
	releaseProfile func()
}

func (h *host) Prepare(ctx context.Context, state *engine.State) (*engine.Setup, error) {
	h.dropProfile()
	setup, hookErr := h.setUp(ctx, state)
	if h.sessions.engine.Config().Resolve == nil {
		return setup, hookErr
	}
	// A run that is ending needs its profile too, whose plugins check its last prompts.
	ctx, done := engine.WithHookGrace(ctx)
	defer done()
	var err error
	h.profile, h.releaseProfile, err = h.sessions.resolve(ctx, h.entry.id, state.Fold.Created.Meta)
	return setup, cmp.Or(hookErr, err)
}

func (h *host) Profile() *engine.Profile { return h.profile }

func (h *host) Hold() (release func()) {
	giveBack := h.sessions.cache.lend(h.entry)
	if h.profile == nil {
		return giveBack
	}
	holders, last := 2, h.releaseProfile
	share := func() { // the engine makes one call on a host at a time
		if holders--; holders == 0 {
			last()
		}
	}
	h.releaseProfile = share
	return func() {
		share()
		giveBack()
	}
}

func (h *host) dropProfile() {
	if h.profile != nil {
		h.releaseProfile()
		h.profile = nil
	}
}

// setUp runs SetupSession, if the session has no setup, and PrepareSession.
func (h *host) setUp(ctx context.Context, state *engine.State) (*engine.Setup, error) {
	e, cache := h.sessions.engine, h.sessions.cache
	known := identityOf(state.CreatedAt, &state.Fold.Created)
	if e.IsOutdated(cache.setupOf(h.entry)) {
		cache.remove(h.entry)
	}
	h.entry = cache.claim(h.entry, known)
	setup := cache.setupOf(h.entry)
	if err := context.Cause(ctx); err != nil {
		return setup, err
	}
	session, done := hookSession(h.entry.id, cache.modelSetter(h.entry))
	defer done()
	if setup == nil {
		made, err := e.SetUp(ctx, session, state.Fold.Created.Instruction)
		if err != nil {
			return nil, engine.Errorf(engine.CodeHook, "SetupSession: %w", err)
		}
		h.removeOnDeletion(made, known)
		if setup = cache.putSetup(h.entry, made); setup != made { // a writer that lost its lease was as quick
			made.Close()
		}
	}
	if e.PrepareSession != nil {
		if err := safely.Do(e.Logger, "the hook", func() error { return e.PrepareSession(ctx, session) }); err != nil {
			return setup, engine.Errorf(engine.CodeHook, "PrepareSession: %w", err)
		}
	}
	return setup, nil
}

// removeOnDeletion has a setup torn down also when the session is deleted with its parent, or by another process.
func (h *host) removeOnDeletion(setup *engine.Setup, known identity) {
	teardown, entry, s := setup.Teardown, h.entry, h.sessions
	if teardown == nil {
		return
	}
	removeIfGone := func() { // a late notice may be about an earlier session with this id
		stored, err := s.readIdentity(s.engine.Lifetime.Context, entry.id)
		if errors.Is(err, journal.ErrNotFound) || stored.differsFrom(known) {
			s.cache.remove(entry)
		}
	}
	unwatch := s.engine.Store.Watch(s.engine.ID(entry.id), func(n journal.Notice) {
		if n.Deleted {
			go removeIfGone() // the store's callback must not block
		}
	})
	setup.Teardown = func() {
		unwatch()
		teardown()
	}
}

func (h *host) StoreFailed(err error) { h.sessions.driver.setFailure(h.entry.id, err) }

func (h *host) Model(agents model.Model) model.Model {
	return h.sessions.cache.modelOf(h.entry, identity{}, agents)
}

func (h *host) AskParents(ctx context.Context, parent journal.ID, caller string, call *tool.Call) (tool.Permission, error) {
	return h.sessions.askParent(ctx, parent, caller, call, maxAncestors)
}
