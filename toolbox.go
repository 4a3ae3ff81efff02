package heddle

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/heddle/heddle/internal/batch"
	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/readback"
	"github.com/heddle/heddle/internal/tokens"
	"github.com/heddle/heddle/internal/toolcall"
	"github.com/heddle/heddle/internal/toolsearch"
	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// agentTools holds the tools that all sessions share, compiled once.
type agentTools struct {
	agent    *Agent
	base     batch.Set
	readBack batch.Set

	mu sync.Mutex
	// plugins holds the tools of the view that was last asked for.
	view    pluginhost.View
	plugins batch.Set

	// common is the last toolbox made for a session that has no tools of its own.
	common atomic.Pointer[toolbox]
}

func newAgentTools(a *Agent) (*agentTools, error) {
	t := &agentTools{agent: a}
	var err error
	if t.readBack, err = batch.NewSet(readback.Tools(a.history)); err == nil {
		t.base, err = t.compile(a.opts.Tools)
	}
	return t, err
}

// compile also refuses the names of the runtime's own tools.
func (t *agentTools) compile(tools []tool.Tool) (batch.Set, error) {
	set, err := batch.NewSet(tools)
	for _, name := range [...]string{readback.SearchName, readback.ReadName, toolsearch.Name} {
		if err == nil && set[name] != nil {
			err = fmt.Errorf("tool %q: the runtime has a tool of that name", name)
		}
	}
	return set, err
}

func (t *agentTools) checkPluginTools(tools []tool.Tool) error {
	set, err := t.compile(tools)
	if err != nil {
		return err
	}
	return t.base.Clash(set)
}

// checkExternal returns the definitions in their stored form.
func (t *agentTools) checkExternal(definitions []model.Tool) ([]model.Tool, error) {
	if len(definitions) == 0 {
		return nil, nil
	}
	set, err := t.compile(batch.External(definitions))
	if err == nil {
		err = t.base.Clash(set)
	}
	// A session keeps its definitions, so one that cannot be sent would fail all its runs.
	for _, definition := range definitions {
		if problem := wire.CheckToolSchema(definition.Parameters); err == nil && problem != nil {
			err = fmt.Errorf("the schema of tool %q cannot be sent: %w", definition.Name, problem)
		}
	}
	return set.Definitions(), err
}

func (t *agentTools) checkSubset(ctx context.Context, names []string) error {
	a := t.agent
	unknown := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return t.base[name] != nil })
	if len(unknown) == 0 || a.opts.SetupSession != nil { // which may add any tool
		return nil
	}
	if err := a.plugins.Ready(ctx); err != nil {
		return err
	}
	view := a.plugins.Acquire()
	defer view.Release()
	for _, name := range unknown {
		if t.of(view)[name] == nil {
			return fmt.Errorf("the agent has no tool %q: it has %s", name, strings.Join(append(t.base.Names(), t.of(view).Names()...), ", "))
		}
	}
	return nil
}

func (t *agentTools) of(view pluginhost.View) batch.Set {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.view != view {
		t.view = view
		t.plugins, _ = batch.NewSet(view.Tools()) // checkPluginTools has passed them
	}
	return t.plugins
}

func (a *Agent) history(ctx context.Context, session string, from int) iter.Seq2[readback.Item, error] {
	return func(yield func(readback.Item, error) bool) {
		for stored, err := range fold.History(ctx, a.store, a.session(session).id, from) {
			if !yield(readback.Item{Index: stored.N, Message: stored.Message, Raw: stored.Raw}, err) {
				return
			}
		}
	}
}

// toolbox is the tools of one session's steps, until something in its key changes.
type toolbox struct {
	key toolboxKey
	// callable is what the model is offered, and hidden what it can search for.
	callable, hidden batch.Set
	definitions      []model.Tool
	blob             event.Blob
	tokens           int
}

type toolboxKey struct {
	plugins pluginhost.View
	// runTools identifies the run's own tools.
	runTools *model.Tool
	// Between two summaries, the revealed tools only grow.
	revealed, summaries int
}

// equip brings the toolbox up to date with the view.
func (w *worker) equip() error {
	key := toolboxKey{plugins: w.view.plugins, revealed: len(w.fold.Revealed), summaries: w.fold.Summaries}
	external := w.fold.Created.External
	if run := w.fold.Run; run != nil && len(run.Tools) > 0 {
		key.runTools = &run.Tools[0]
		external = append(slices.Clip(run.Tools), external...)
	}
	shared := w.agent.tools
	common := w.agent.opts.SetupSession == nil && w.fold.Created.Tools == nil && len(external) == 0 && key.revealed == 0
	if common {
		key.summaries, w.toolbox = 0, shared.common.Load()
	}
	if w.toolbox != nil && w.toolbox.key == key {
		return nil
	}
	box := &toolbox{key: key, callable: batch.Set{}, hidden: batch.Set{}}
	for _, set := range [...]batch.Set{shared.of(key.plugins), w.setup.tools} {
		for name, t := range set {
			_, revealed := w.fold.Revealed[name]
			switch subset := w.fold.Created.Tools; {
			case subset != nil && !slices.Contains(subset, name):
			case t.Deferred && w.setup.budget.DeferTools && !revealed:
				box.hidden[name] = t
			default:
				box.callable[name] = t
			}
		}
	}
	own := batch.External(external)
	if len(box.hidden) > 0 || len(w.fold.Revealed) > 0 {
		own = append(own, toolsearch.Tool(slices.Concat(box.hidden.Definitions(), w.revealed(box.callable))))
	}
	for _, t := range own { // a name that is taken keeps its tool, and so its policy
		if set, _ := batch.NewSet([]tool.Tool{t}); box.callable[t.Name] == nil && box.hidden[t.Name] == nil {
			maps.Copy(box.callable, set)
		}
	}
	if !w.setup.budget.DisableReadBack {
		maps.Copy(box.callable, shared.readBack)
	}
	if box.definitions = box.callable.Definitions(); len(box.definitions) > 0 {
		encoded, err := jsonx.Marshal(box.definitions)
		if err != nil {
			return err
		}
		box.blob, box.tokens = event.NewBlob(string(encoded)), tokens.Tools(box.definitions)
	}
	if w.toolbox = box; common {
		shared.common.Store(box)
	}
	return nil
}

// revealed describes the tools that were found, so that a search can find them again.
func (w *worker) revealed(callable batch.Set) []model.Tool {
	return slices.DeleteFunc(callable.Definitions(), func(t model.Tool) bool {
		_, found := w.fold.Revealed[t.Name]
		return !found
	})
}

func (b *toolbox) has(name string) bool { return b.callable[name] != nil || b.hidden[name] != nil }

// mend corrects the slips in a call that have only one meaning.
func (b *toolbox) mend(name, arguments string) (string, string) {
	name = toolcall.MendName(name, b.has)
	if t := b.callable[name]; t != nil {
		arguments = t.Schema.Mend(arguments)
	}
	return name, arguments
}

func (b *toolbox) keepsResults(name string) bool {
	t := cmp.Or(b.callable[name], b.hidden[name])
	return t != nil && t.KeepResults
}

// tokensOf estimates the definition of a tool that a summary could hide again.
func (b *toolbox) tokensOf(name string) int {
	if t := b.callable[name]; t == nil || !t.Deferred {
		return 0
	}
	return tokens.Tools(batch.Set{name: b.callable[name]}.Definitions())
}

// missing tells the model why it cannot call a tool.
func (b *toolbox) missing(name string) string {
	if b.hidden[name] != nil {
		return fmt.Sprintf("Tool %q is not loaded. Find it with %s first.", name, toolsearch.Name)
	}
	return fmt.Sprintf("Unknown tool %q. The tools are: %s.", name, strings.Join(b.callable.Names(), ", "))
}
