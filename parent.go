package heddle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

const (
	// maxAncestors ends a chain of sessions that delegate to one another.
	maxAncestors = 8
	// adoptionTimeout is how long a child's call waits for its parent's agent.
	adoptionTimeout = time.Minute
)

// parents holds the agents that have adopted one agent, by id.
type parents struct{ byID sync.Map }

func (p *parents) get(id string) *Agent {
	value, _ := p.byID.Load(id)
	agent, _ := value.(*Agent)
	return agent
}

// Adopt lets child's sessions have this agent's as their [SessionOptions.Parent].
// Each of their calls is then also judged as if the parent had made it: by this
// agent's policy, its plugins' guards and the policy of its tool of the same name.
// If the parent session was not given that tool, the call is denied.
//
// Adopt is not stored, so every process calls it. A child that is resumed without
// it waits a minute for it at each call, and the call is then denied.
func (a *Agent) Adopt(child *Agent) error {
	if child != a && child.ID() == a.ID() && child.store == a.store {
		return errorf(CodeInvalid, "two agents in one store have the id %q: give the child its own", a.ID())
	}
	child.parents.byID.Store(a.ID(), a)
	return nil
}

// parentHead finds the parent of a new session, and checks that it may have a child.
func (a *Agent) parentHead(ctx context.Context, id journal.ID) (parent journal.Head, err error) {
	for depth := range maxAncestors {
		if adopter := a.parents.get(id.Agent); adopter != nil {
			a = adopter
		}
		head, err := a.store.Head(ctx, id)
		if err != nil {
			return parent, sessionError(id.Session, err)
		}
		if depth == 0 {
			parent = head
		}
		if id = head.Parent; id == (journal.ID{}) {
			return parent, nil
		}
	}
	return parent, errorf(CodeInvalid, "a session can have at most %d ancestors", maxAncestors)
}

// checkNotAncestor refuses to let a copy of a child take the id of an ancestor
// that is missing from the store, which would make it its own.
func (a *Agent) checkNotAncestor(ctx context.Context, id string, ancestor journal.ID) error {
	for ancestor != (journal.ID{}) {
		head, err := a.store.Head(ctx, ancestor)
		switch {
		case err == nil:
			ancestor = head.Parent
		case !errors.Is(err, journal.ErrNotFound):
			return err
		case ancestor == a.session(id).id:
			return errorf(CodeInvalid, "the session descends from %q, and so cannot have that id", id)
		default:
			return nil
		}
	}
	return nil
}

// inheritedPolicy gives the strictest answer of the session's ancestors.
func (w *worker) inheritedPolicy(ctx context.Context, call *tool.Call) (tool.Permission, error) {
	permission, err := w.agent.askParent(ctx, w.parent, call, maxAncestors)
	if err == ErrClosed { //nolint:errorlint // a policy's error may wrap another agent's
		w.stop(ErrClosed) // nobody has judged the call, so it is left for the next process
	}
	return permission, err
}

// askParent judges a call as the parent of one of a's sessions would, and so on upwards.
func (a *Agent) askParent(ctx context.Context, id journal.ID, call *tool.Call, depth int) (tool.Permission, error) {
	if id == (journal.ID{}) {
		return tool.Allow, nil
	}
	if depth == 0 {
		return tool.Deny, fmt.Errorf("the session has more than %d ancestors", maxAncestors)
	}
	parent, plugins, err := a.awaitParent(ctx, id)
	if err != nil {
		return tool.Deny, err
	}
	defer plugins.Release()
	own := &tool.Call{
		ID: call.ID, Key: call.Key, Name: call.Name, Arguments: call.Arguments,
		AgentID: id.Agent, SessionID: id.Session, Env: parent.agent.Env(),
	}
	var grandparent journal.ID
	var subset []string
	err = parent.inspect(ctx, func(head journal.Head, f *fold.Session) {
		grandparent, subset = head.Parent, f.Created.Tools
		own.RunID, own.Step, own.Meta = head.Run, f.Steps-1, maps.Clone(f.Created.Meta)
		own.State, _ = f.State.SetMany(map[string]any{state.KeyConversationID: id.Session, state.KeyCallID: call.ID}) // strings encode
	})
	if err != nil {
		return tool.Deny, fmt.Errorf("the parent cannot judge it: %w", err)
	}
	ofTool, err := parent.toolPolicy(ctx, plugins, subset, call.Name)
	if err != nil {
		return tool.Deny, err
	}
	return tool.Strictest(parent.agent.policy(ofTool), func(ctx context.Context, call *tool.Call) (tool.Permission, error) {
		return parent.agent.askParent(ctx, grandparent, call, depth-1)
	})(plugins.Bind(ctx), own)
}

// awaitParent returns the parent of one of a's sessions, with a view of its
// agent's plugins that the caller must release.
func (a *Agent) awaitParent(ctx context.Context, id journal.ID) (*Session, pluginhost.View, error) {
	for deadline := time.Now().Add(adoptionTimeout); time.Now().Before(deadline); {
		owner := a.parents.get(id.Agent)
		if owner == nil && id.Agent == a.ID() {
			// If this store lacks it, it belongs to a namesake with a store of its own.
			if _, err := a.store.Head(ctx, id); !errors.Is(err, journal.ErrNotFound) {
				owner = a
			}
		}
		if owner != nil {
			if err := owner.plugins.Ready(ctx); err != nil {
				return nil, nil, err
			}
			plugins := owner.plugins.Acquire()
			if !isClosed(owner.drained) { // or else its guards are gone from the view
				return owner.session(id.Session), plugins, nil
			}
			plugins.Release()
			deadline = time.Now().Add(adoptionTimeout) // the process is on its way out
		}
		select {
		case <-time.After(leasePoll):
		case <-a.open.Done():
			return nil, nil, ErrClosed
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
	if id.Agent == a.ID() {
		return nil, nil, fmt.Errorf("the parent session %q is not in the store, and no agent that has it has adopted this one", id.Session)
	}
	return nil, nil, fmt.Errorf("the parent session's agent %q has not adopted agent %q in this process", id.Agent, a.ID())
}

// toolPolicy returns the policy, if any, of the session's tool of that name. It
// is an error if the agent has such a tool and withholds it from the session.
func (s *Session) toolPolicy(ctx context.Context, plugins pluginhost.View, subset []string, name string) (tool.Policy, error) {
	a := s.agent
	setup := SessionSetup{Tools: a.opts.Tools}
	if hook := a.opts.SetupSession; hook != nil {
		setup = SessionSetup{Tools: slices.Clone(a.opts.Tools), Sources: slices.Clone(a.opts.Sources), Budget: a.opts.Budget}
		if err := safely.Do(a.log, "the hook", func() error { return hook(ctx, s, &setup) }); err != nil {
			return nil, fmt.Errorf("the parent's SetupSession: %w", err)
		}
	}
	tools := slices.Concat(setup.Tools, plugins.Tools())
	switch i := slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == name }); {
	case i < 0 && a.tools.base[name] == nil:
		return nil, nil
	case i < 0 || subset != nil && !slices.Contains(subset, name):
		return nil, fmt.Errorf("the parent session was not given the tool %q", name)
	default:
		return tools[i].Policy, nil
	}
}
