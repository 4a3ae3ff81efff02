package live

import (
	"cmp"
	"container/list"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/model"
)

// cache keeps an entry for each session in use, and for the last few that were.
type cache struct {
	maxIdle int

	// mu also guards the fields of the entries.
	mu      sync.Mutex
	entries map[string]*entry
	// idle lists the entries that nobody holds, the oldest first.
	idle list.List
	// pinned holds the models that were set outside the hooks. Nothing would set
	// them again, so they stay when an entry is evicted.
	pinned map[string]pinnedModel
}

// entry is a session in memory. It has no goroutine.
type entry struct {
	id      string
	holders int
	idleAt  *list.Element
	// borrowers counts the holders that need the setup: to judge a child's call, or to run one in the background.
	borrowers int

	// state is nil while someone has taken it.
	state *engine.State
	// spare is a second state, which a reader made while the first was taken. It is kept until
	// the session is idle, since whoever answers a wait often comes before the writer has left.
	spare *engine.State
	// setup and model are what the hooks gave the session that has this identity.
	identity identity
	setup    *engine.Setup
	model    model.Model
}

// identity tells a session from a deleted one that had the same id. The zero value is unknown.
type identity struct {
	createdAt int64
	cacheKey  string
}

func identityOf(createdAt time.Time, created *event.Created) identity {
	return identity{createdAt.UnixMicro(), created.CacheKey}
}

// differsFrom reports whether both are known, and are not the same.
func (i identity) differsFrom(other identity) bool {
	return i != other && i != identity{} && other != identity{}
}

func newCache(maxIdle int) *cache {
	return &cache{maxIdle: maxIdle, entries: map[string]*entry{}, pinned: map[string]pinnedModel{}}
}

// hold returns a session's entry, which is not evicted before it is released.
func (c *cache) hold(id string) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[id]
	if e == nil {
		e = &entry{id: id}
		c.entries[id] = e
	}
	e.holders++
	c.leaveIdleList(e)
	return e
}

// release ends a hold, and evicts the oldest idle entry if there are too many.
func (c *cache) release(e *entry) {
	var dropped *engine.Setup
	c.mu.Lock()
	switch e.holders--; {
	case e.holders > 0:
	case c.entries[e.id] != e: // it was removed, and may have been borrowed or set up since
		dropped = e.setup
	default:
		if e.idleAt = c.idle.PushBack(e); c.idle.Len() > c.maxIdle {
			dropped = c.unlink(c.idle.Front().Value.(*entry))
		}
	}
	c.mu.Unlock()
	dropped.Close()
}

// remove drops an entry at once, and tears down its setup. The next hold gets a new entry.
func (c *cache) remove(e *entry) {
	c.mu.Lock()
	setup := c.unlink(e)
	c.mu.Unlock()
	setup.Close()
}

func (c *cache) removeAll() {
	c.mu.Lock()
	entries := slices.Collect(maps.Values(c.entries))
	c.mu.Unlock()
	for _, e := range entries {
		c.remove(e)
	}
}

// unlink takes an entry out of the cache, and returns the setup to tear down. One
// that is borrowed is left for the last release. The caller holds c.mu.
func (c *cache) unlink(e *entry) *engine.Setup {
	if c.entries[e.id] == e {
		delete(c.entries, e.id)
	}
	if c.leaveIdleList(e); e.borrowers > 0 {
		return nil
	}
	return e.setup
}

func (c *cache) leaveIdleList(e *entry) {
	if e.idleAt != nil {
		c.idle.Remove(e.idleAt)
		e.idleAt = nil
	}
}

// claim swaps a held entry for the one that serves the session with the given
// identity. That is another if the session was archived, or deleted and created again.
func (c *cache) claim(e *entry, known identity) *entry {
	for {
		c.mu.Lock()
		if pinned, found := c.pinned[e.id]; pinned.identity.differsFrom(known) {
			delete(c.pinned, e.id)
		} else if found {
			c.pinned[e.id] = pinnedModel{pinned.model, known}
		}
		usable := c.entries[e.id] == e && !e.identity.differsFrom(known)
		if usable {
			e.identity = known
		}
		c.mu.Unlock()
		if usable {
			return e
		}
		c.remove(e)
		c.release(e)
		e = c.hold(e.id)
	}
}

// takeState gives a state of the entry, if it has one, to the caller alone.
func (c *cache) takeState(e *entry) (state *engine.State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if state, e.state = e.state, nil; state == nil {
		state, e.spare = e.spare, nil
	}
	return state
}

// putState keeps a state. A writer's goes before a reader's, since it also has the encoded requests.
func (c *cache) putState(e *entry, state *engine.State, fromWriter bool) {
	if state == nil {
		return
	}
	idle := state.Fold.Run == nil
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.state == nil || fromWriter {
		e.state, state = state, e.state
	}
	if e.spare = cmp.Or(state, e.spare); idle {
		e.spare = nil
	}
}

// setupOf returns the entry's setup, or nil.
func (c *cache) setupOf(e *entry) *engine.Setup {
	c.mu.Lock()
	defer c.mu.Unlock()
	return e.setup
}

// borrow returns a session's setup, or nil. Until done is called, it is not torn down.
func (c *cache) borrow(id string, known identity) (_ *engine.Setup, done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[id]
	if e == nil || e.identity != known || e.setup == nil {
		return nil, nil
	}
	return e.setup, c.addBorrower(e)
}

// lend is borrow for an entry that the caller holds.
func (c *cache) lend(e *entry) (done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.addBorrower(e)
}

// addBorrower needs c.mu, and what it returns takes it.
func (c *cache) addBorrower(e *entry) (done func()) {
	e.holders++
	e.borrowers++
	c.leaveIdleList(e)
	return func() {
		c.mu.Lock()
		e.borrowers--
		c.mu.Unlock()
		c.release(e)
	}
}

// putSetup keeps a setup, unless the entry has one already, and returns the one that it has.
func (c *cache) putSetup(e *entry, setup *engine.Setup) *engine.Setup {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.setup = cmp.Or(e.setup, setup)
	return e.setup
}
