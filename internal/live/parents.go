package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

const (
	// maxAncestors ends a chain of sessions that delegate to one another.
	maxAncestors = 8
	// adoptionTimeout is how long a child's call waits for its parent's agent.
	adoptionTimeout = time.Minute
)

// parents holds the sessions of the agents that have adopted this one, by agent id.
type parents struct {
	mu   sync.Mutex
	byID map[string]*Sessions
}

func (p *parents) get(agent string) *Sessions {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byID[agent]
}

// Adopt lets child's sessions have parents among s. It refuses if another agent
// with this one's id has adopted child and is not yet drained, since calls would then
// be judged by the wrong parent.
func (s *Sessions) Adopt(child *Sessions) error {
	id := s.engine.AgentID
	if child != s && child.engine.AgentID == id && child.engine.Store == s.engine.Store {
		return fmt.Errorf("two agents in one store have the id %q: give the child its own", id)
	}
	p := &child.parents
	p.mu.Lock()
	defer p.mu.Unlock()
	if other := p.byID[id]; other != nil && other != s && !other.engine.Lifetime.IsDrained() {
		return fmt.Errorf("another agent with the id %q has adopted agent %q: close that one first, or give each parent its own id", id, child.engine.AgentID)
	}
	if p.byID == nil {
		p.byID = map[string]*Sessions{}
	}
	p.byID[id] = s
	return nil
}

// ParentHead finds the parent of a new session, and checks that it may have a child.
func (s *Sessions) ParentHead(ctx context.Context, id journal.ID) (parent journal.Head, err error) {
	for depth := range maxAncestors {
		s = cmp.Or(s.parents.get(id.Agent), s)
		head, err := s.engine.Store.Head(ctx, id)
		if errors.Is(err, journal.ErrNotFound) {
			return parent, &engine.Error{Code: engine.CodeNotFound, Message: fmt.Sprintf("session %q does not exist", id.Session), Cause: err}
		} else if err != nil {
			return parent, err
		}
		if depth == 0 {
			parent = head
		}
		if id = head.Parent; id == (journal.ID{}) {
			return parent, nil
		}
	}
	return parent, engine.Errorf(engine.CodeInvalid, "a session can have at most %d ancestors", maxAncestors)
}

// askParent judges a child's call as if the parent session had made it, and so on upwards. The
// rules are those of the parent's agent named caller or, if that is empty, of its active one.
func (s *Sessions) askParent(ctx context.Context, id journal.ID, caller string, call *tool.Call, depth int) (tool.Permission, error) {
	if id == (journal.ID{}) {
		return tool.Allow, nil
	}
	if depth == 0 {
		return tool.Deny, fmt.Errorf("the session has more than %d ancestors", maxAncestors)
	}
	parent, plugins, err := s.awaitParent(ctx, id)
	if err != nil {
		return tool.Deny, err
	}
	defer plugins.Release()
	own := &tool.Call{
		ID: call.ID, Key: call.Key, Name: call.Name, Arguments: call.Arguments,
		AgentID: id.Agent, SessionID: id.Session,
	}
	var created event.Created
	head, err := parent.Head(ctx, id.Session)
	if err == nil {
		err = parent.Inspect(ctx, head, func(f *fold.Session) {
			created, own.RunID, own.Step, own.Meta = f.Created, head.Run, f.Steps-1, maps.Clone(f.Created.Meta)
			caller = cmp.Or(caller, f.Specialist, id.Agent)
			own.State, _ = f.State.SetMany(map[string]any{state.KeyConversationID: id.Session, state.KeyCallID: call.ID}) // strings encode
		})
	}
	if err = engine.StoreError(err); errors.Is(err, journal.ErrNotFound) {
		err = fmt.Errorf("session %q does not exist", id.Session)
	}
	if err != nil {
		return tool.Deny, fmt.Errorf("the parent cannot judge it: %w", err)
	}
	setup, done, err := parent.borrowSetup(ctx, head, &created)
	if err != nil {
		return tool.Deny, fmt.Errorf("the parent's SetupSession: %w", err)
	}
	defer done()
	specialist := caller
	if caller == id.Agent {
		specialist = ""
	}
	own.Agent = parent.engine.Speaker(setup.Config, specialist)
	if setup = setup.Under(specialist); setup == nil {
		return tool.Deny, fmt.Errorf("the parent no longer has the agent %q", caller)
	}
	profile, resolved, err := parent.resolve(ctx, id.Session, created.Meta)
	if err != nil {
		return tool.Deny, fmt.Errorf("the parent's %w", err)
	}
	defer resolved()
	tools := setup.Tools
	if added := profile.ToolsUnder(specialist)[call.Name]; added != nil {
		tools = []tool.Tool{added.Tool}
	}
	own.Env = maps.Clone(profile.EnvOver(parent.engine.Settings.Latest().Env))
	withheld := profile.Withholds(call.Name)
	isCalled := func(t tool.Tool) bool { return t.Name == call.Name }
	offers := func(v pluginhost.View, agent string) bool { return slices.ContainsFunc(v.Tools(agent), isCalled) }
	// What the session lacks of the first agent's tools, a specialist's child lacks too.
	leftOut := created.Tools != nil && !slices.Contains(created.Tools, call.Name)
	withheld = withheld || leftOut && (setup.Under("").Config.Catalog.Has(call.Name) || offers(plugins, id.Agent))
	if profile != nil && profile.Layer != nil {
		layered := profile.Layer.Acquire()
		defer layered.Release()
		loses := func(agent string) bool { return offers(plugins, agent) && !offers(layered, agent) }
		withheld, plugins = withheld || loses(caller) || loses(id.Agent) && !offers(layered, caller), layered
	}
	var ofTool tool.Policy
	tools = slices.Concat(tools, plugins.Tools(caller))
	switch i := slices.IndexFunc(tools, isCalled); {
	case i < 0 && !withheld && !setup.Config.Catalog.Has(call.Name) && !setup.TookAway(call.Name): // only the child has such a tool
	case i < 0 || withheld || leftOut:
		return tool.Deny, fmt.Errorf("the parent session was not given the tool %q", call.Name)
	default:
		ofTool = tools[i].Policy
	}
	return tool.Strictest(parent.engine.PolicyWith(setup.Config, ofTool), func(ctx context.Context, call *tool.Call) (tool.Permission, error) {
		return parent.askParent(ctx, head.Parent, created.Caller, call, depth-1)
	})(plugins.Bind(ctx), own)
}

// borrowSetup returns a session's setup, until done is called. If the session
// has none in this process, or one from before a reload, one is made for that long.
func (s *Sessions) borrowSetup(ctx context.Context, head journal.Head, created *event.Created) (_ *engine.Setup, done func(), err error) {
	if setup, done := s.cache.borrow(head.ID.Session, identityOf(head.CreatedAt, created)); s.engine.IsOutdated(setup) {
		done()
	} else if setup != nil {
		return setup, done, nil
	}
	session, returned := hookSession(head.ID.Session, func(model.Model) {}) // the hook runs again before the session works
	defer returned()
	setup, err := s.engine.SetUp(ctx, session, created.Instruction)
	return setup, setup.Close, err
}

// awaitParent returns the sessions that the parent is among, with a view of
// their agent's plugins that the caller must release.
func (s *Sessions) awaitParent(ctx context.Context, id journal.ID) (*Sessions, pluginhost.View, error) {
	e := s.engine
	for deadline := time.Now().Add(adoptionTimeout); time.Now().Before(deadline); {
		owner := s.parents.get(id.Agent)
		if owner == nil && id.Agent == e.AgentID {
			// If this store lacks the parent, another agent with this id has it in a store of its own.
			if _, err := e.Store.Head(ctx, id); !errors.Is(err, journal.ErrNotFound) {
				owner = s
			}
		}
		if owner != nil {
			if err := owner.engine.Plugins.Ready(ctx); err != nil {
				return nil, nil, err
			}
			plugins := owner.engine.Plugins.Acquire()
			if !owner.engine.Lifetime.IsDrained() { // after that, the view may lack its guards
				return owner, plugins, nil
			}
			plugins.Release()
			deadline = time.Now().Add(adoptionTimeout) // the process is shutting down, so the call is not denied
		}
		select {
		case <-time.After(leasePoll):
		case <-e.Lifetime.Closing():
			return nil, nil, e.ErrClosed
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
	if id.Agent == e.AgentID {
		return nil, nil, fmt.Errorf("the parent session %q is not in the store, and no agent that has it has adopted this one", id.Session)
	}
	return nil, nil, fmt.Errorf("the parent session's agent %q has not adopted agent %q in this process", id.Agent, e.AgentID)
}
