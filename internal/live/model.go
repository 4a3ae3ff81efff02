package live

import (
	"context"
	"sync/atomic"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/model"
)

// pinnedModel is a model that was set outside the hooks, for the session with this identity.
type pinnedModel struct {
	model    model.Model
	identity identity
}

// SetModel gives a session a model of its own until it is archived or deleted. Nil takes it away.
func (s *Sessions) SetModel(id string, m model.Model) {
	pinned := pinnedModel{model: m}
	if m != nil {
		pinned.identity = s.readIdentity(context.Background(), id)
	}
	s.cache.pin(id, pinned)
}

// Model returns the session's own model, or else the agent's, which may be nil.
func (s *Sessions) Model(ctx context.Context, id string) model.Model {
	entry := s.cache.hold(id)
	if s.cache.modelOf(entry, nil) != nil {
		if stored := s.readIdentity(ctx, id); stored != (identity{}) {
			entry = s.cache.claim(entry, stored)
		}
	}
	defer s.cache.release(entry)
	return s.cache.modelOf(entry, s.engine.Model)
}

// readIdentity returns the identity of a stored session, which is unknown if it cannot be read.
func (s *Sessions) readIdentity(ctx context.Context, id string) identity {
	head, err := s.engine.Store.Head(ctx, s.engine.ID(id))
	if err != nil {
		return identity{}
	}
	first, err := event.At(ctx, s.engine.Store, head.ID, 1)
	if err != nil || first.Created == nil {
		return identity{}
	}
	return identityOf(head.CreatedAt, first.Created)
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

// hookSession returns the session as hooks see it until done is called. A model that
// a hook sets is evicted with the entry, since the hook will run again.
func (c *cache) hookSession(e *entry) (_ engine.HookSession, done func()) {
	var returned atomic.Bool
	return engine.HookSession{ID: e.id, SetModel: func(m model.Model) bool {
		if returned.Load() {
			return false
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		e.model = m
		delete(c.pinned, e.id)
		return true
	}}, func() { returned.Store(true) }
}

func (c *cache) modelOf(e *entry, fallback model.Model) model.Model {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, own := range [...]model.Model{c.pinned[e.id].model, e.model} {
		if own != nil {
			return own
		}
	}
	return fallback
}
