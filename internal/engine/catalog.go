package engine

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/heddle/heddle/internal/budget/readback"
	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/tools/batch"
	"github.com/heddle/heddle/internal/tools/toolsearch"
	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// Catalog holds the tools that all of an agent's sessions share, compiled once.
type Catalog struct {
	engine                     *Engine
	base, readBack, background batch.Set
	plugins                    pluginTools

	// common is the last toolbox made for a session that has no tools of its own.
	common atomic.Pointer[toolbox]
}

func newCatalog(e *Engine, tools []tool.Tool) (c *Catalog, err error) {
	c = &Catalog{engine: e}
	c.background, _ = batch.NewSet(backgroundTools()) // their schemas are fixed
	if c.readBack, err = batch.NewSet(readback.Tools(e.history)); err == nil {
		c.base, err = compileTools(tools)
	}
	return c, err
}

// compileTools also refuses the names of the runtime's own tools.
func compileTools(tools []tool.Tool) (batch.Set, error) {
	set, err := batch.NewSet(tools)
	for _, name := range [...]string{readback.SearchName, readback.ReadName, toolsearch.Name} {
		if err == nil && set[name] != nil {
			err = fmt.Errorf("tool %q: the runtime has a tool of that name", name)
		}
	}
	return set, err
}

// Has reports whether the agent has a tool of that name, plugins aside.
func (c *Catalog) Has(name string) bool { return c.base[name] != nil }

// AcceptExternal checks the definitions of tools that the host runs, and returns their stored form.
func (c *Catalog) AcceptExternal(definitions []model.Tool) ([]model.Tool, error) {
	if len(definitions) == 0 {
		return nil, nil
	}
	set, err := compileTools(batch.External(definitions))
	if err == nil {
		err = c.base.Clash(set)
	}
	// A session keeps its definitions, so one that cannot be sent would fail all its runs.
	for _, definition := range definitions {
		if problem := wire.CheckToolSchema(definition.Parameters); err == nil && problem != nil {
			err = fmt.Errorf("the schema of tool %q cannot be sent: %w", definition.Name, problem)
		}
		err = cmp.Or(err, checkExternal(definition))
	}
	if err != nil {
		return nil, err
	}
	stored := slices.SortedFunc(slices.Values(definitions), func(a, b model.Tool) int { return strings.Compare(a.Name, b.Name) })
	for i, shown := range set.Definitions() {
		stored[i].Description, stored[i].Parameters = shown.Description, shown.Parameters
	}
	return stored, nil
}

func checkExternal(t model.Tool) error {
	const year = 365 * 24 * 60 * 60
	switch {
	case !slices.Contains([]tool.Permission{"", tool.Allow, tool.Confirm, tool.Deny}, tool.Permission(t.Permission)):
		return fmt.Errorf("tool %q: unknown permission %q: use allow, confirm or deny", t.Name, t.Permission)
	case t.TimeoutSeconds < 0 || t.TimeoutSeconds > year:
		return fmt.Errorf("tool %q: the timeout must be from 0 to %d seconds", t.Name, year)
	default:
		return nil
	}
}

// CheckArguments reports arguments that do not suit the agent's tool of that name, if every session would have that tool.
func (c *Catalog) CheckArguments(name string, arguments []byte) error {
	if t := c.base[name]; t != nil && !c.engine.mayAddTools() && len(c.engine.Config().Specialists) == 0 {
		return t.Schema.Validate(arguments)
	}
	return nil
}

// CheckSubset reports a name that is no tool of the agent, a specialist or a plugin.
func (c *Catalog) CheckSubset(ctx context.Context, names []string) error {
	e := c.engine
	unknown := slices.DeleteFunc(slices.Clone(names), c.Has)
	if len(unknown) == 0 || e.mayAddTools() {
		return nil
	}
	if err := e.Plugins.Ready(ctx); err != nil {
		return err
	}
	view := e.Plugins.Acquire()
	defer view.Release()
	var known []string
	for _, member := range e.Config().members() {
		theirs := member.Catalog.plugins.of(view, cmp.Or(member.Specialist.Name, e.AgentID))
		for _, name := range append(member.Catalog.base.Names(), theirs.Names()...) {
			if !slices.Contains(known, name) {
				known = append(known, name)
			}
		}
	}
	for _, name := range unknown {
		if !slices.Contains(known, name) {
			return fmt.Errorf("the agent has no tool %q: it has %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// mayAddTools reports whether a hook may give a session tools that the catalog lacks.
func (e *Engine) mayAddTools() bool { return e.SetupSession != nil || e.Config().Resolve != nil }

// pluginTools holds the compiled tools of a view, the last that was asked for.
type pluginTools struct {
	mu      sync.Mutex
	view    pluginhost.View
	byAgent map[string]batch.Set
}

func (c *pluginTools) of(view pluginhost.View, agent string) batch.Set {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.view != view {
		c.view, c.byAgent = view, map[string]batch.Set{}
	}
	if c.byAgent[agent] == nil {
		c.byAgent[agent], _ = batch.NewSet(view.Tools(agent)) // CheckPluginTools has passed them
	}
	return c.byAgent[agent]
}

// history is what the read-back tools search.
func (e *Engine) history(ctx context.Context, session string, from int) iter.Seq2[readback.Item, error] {
	return func(yield func(readback.Item, error) bool) {
		for stored, err := range e.messages(ctx, session, from) {
			if !yield(readback.Item{Index: stored.N, Message: stored.Message, Raw: stored.Raw}, err) {
				return
			}
		}
	}
}

// messages yields a session's stored messages, and marks a failure of the store as such.
func (e *Engine) messages(ctx context.Context, session string, from int) iter.Seq2[fold.Stored, error] {
	return func(yield func(fold.Stored, error) bool) {
		for stored, err := range fold.History(ctx, e.Store, e.ID(session), from) {
			if !yield(stored, StoreError(err)) {
				return
			}
		}
	}
}
