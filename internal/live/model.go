package live

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
)

// pinnedModel is a model that was set outside the hooks, for the session with this identity.
type pinnedModel struct {
	model    model.Model
	identity identity
}

// SetModel gives a session a model of its own until it is archived or deleted. Nil takes it away.
func (s *Sessions) SetModel(id string, m model.Model) {
	// If the store fails, the model is for the session that is next worked on.
	stored, err := s.readIdentity(context.Background(), id)
	if !errors.Is(err, journal.ErrNotFound) {
		s.cache.pin(id, pinnedModel{m, stored})
	}
}

// Model returns the session's own model, or else the agent's, which may be nil.
func (s *Sessions) Model(ctx context.Context, id string) model.Model {
	entry := s.cache.hold(id)
	defer s.cache.release(entry)
	var stored identity
	if s.cache.modelOf(entry, stored, nil) != nil {
		stored, _ = s.readIdentity(ctx, id) // the caller's next use of the store fails too
	}
	return s.cache.modelOf(entry, stored, s.engine.Config().Model)
}

// readIdentity returns the identity of a stored session.
func (s *Sessions) readIdentity(ctx context.Context, id string) (identity, error) {
	head, err := s.engine.Store.Head(ctx, s.engine.ID(id))
	if err != nil {
		return identity{}, err
	}
	first, err := event.At(ctx, s.engine.Store, head.ID, 1)
	if err != nil || first.Created == nil {
		return identity{}, err
	}
	return identityOf(head.CreatedAt, first.Created), nil
}

// pin replaces whatever model the session has.
func (c *cache) pin(id string, pinned pinnedModel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[id]; e != nil {
		e.model = nil
	}
	if c.pinned[id] = pinned; pinned.model == nil {
		delete(c.pinned, id)
	}
}

// hookSession returns the session as hooks see it. Until done is called, its SetModel calls set.
func hookSession(id string, set func(model.Model)) (_ engine.HookSession, done func()) {
	var returned atomic.Bool
	return engine.HookSession{ID: id, SetModel: func(m model.Model) bool {
		if returned.Load() {
			return false
		}
		set(m)
		return true
	}}, func() { returned.Store(true) }
}

// modelSetter is for hooks. Their model is evicted with the entry, since they will run again.
func (c *cache) modelSetter(e *entry) func(model.Model) {
	return func(m model.Model) {
		c.mu.Lock()
		defer c.mu.Unlock()
		e.model = m
		delete(c.pinned, e.id)
	}
}

// modelOf returns the model that was set for the session with the given identity, or else fallback.
func (c *cache) modelOf(e *entry, stored identity, fallback model.Model) model.Model {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, own := range [...]pinnedModel{c.pinned[e.id], {e.model, e.identity}} {
		if own.model != nil && !own.identity.differsFrom(stored) {
			return own.model
		}
	}
	return fallback
}
