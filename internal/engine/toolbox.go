package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/budget/tokens"
	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/tools/batch"
	"github.com/heddle/heddle/internal/tools/toolcall"
	"github.com/heddle/heddle/internal/tools/toolsearch"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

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
	setup   *Setup
	profile *Profile
	// runTools identifies the run's own tools.
	runTools *model.Tool
	// Within an epoch of the fold, the revealed tools only grow.
	revealed, epoch int
}

// updateToolbox brings the view's tools up to date with its plugins and the fold.
func (s *session) updateToolbox() error {
	if s.view.isMissing { // its calls must not run with another agent's tools
		s.view.tools = &toolbox{}
		return nil
	}
	key := toolboxKey{plugins: s.view.plugins, setup: s.view.setup, profile: s.view.profile, revealed: len(s.fold.Revealed), epoch: s.fold.Epoch()}
	external := s.fold.Created.External
	if run := s.fold.Run; run != nil && len(run.Tools) > 0 {
		key.runTools = &run.Tools[0]
		external = append(slices.Clip(run.Tools), external...)
	}
	catalog := s.view.setup.Config.Catalog
	common := s.engine.SetupSession == nil && key.profile == nil && s.fold.Created.Tools == nil && len(external) == 0 && key.revealed == 0
	if common {
		key.setup, key.epoch, s.view.tools = nil, 0, catalog.common.Load()
	}
	if s.view.tools != nil && s.view.tools.key == key {
		return nil
	}
	box := &toolbox{key: key, callable: batch.Set{}, hidden: batch.Set{}}
	for name, t := range key.profile.tools(s.view.setup, key.plugins, cmp.Or(s.view.agent, s.engine.AgentID)) {
		_, revealed := s.fold.Revealed[name]
		switch subset := s.fold.Created.Tools; {
		case subset != nil && !slices.Contains(subset, name):
		case t.Deferred && s.view.setup.Budget.DeferTools && !revealed:
			box.hidden[name] = t
		default:
			box.callable[name] = t
		}
	}
	own := slices.DeleteFunc(batch.External(external), func(t tool.Tool) bool { return key.profile.Withholds(t.Name) })
	if len(box.hidden) > 0 || len(s.fold.Revealed) > 0 {
		own = append(own, toolsearch.Tool(slices.Concat(box.hidden.Definitions(), s.revealed(box.callable))))
	}
	for _, t := range own { // an external tool never replaces another, whose policy would be lost
		if set, _ := batch.NewSet([]tool.Tool{t}); box.callable[t.Name] == nil && box.hidden[t.Name] == nil {
			maps.Copy(box.callable, set)
		}
	}
	if box.hasBackground() && s.engine.Indexes() {
		for name, t := range catalog.background {
			if !box.has(name) {
				box.callable[name] = t
			}
		}
	}
	if !s.view.setup.Budget.DisableReadBack {
		maps.Copy(box.callable, catalog.readBack)
	}
	if box.definitions = box.callable.Definitions(); len(box.definitions) > 0 {
		encoded, err := jsonx.Marshal(box.definitions)
		if err != nil {
			return err
		}
		box.blob, box.tokens = event.NewBlob(string(encoded)), tokens.Tools(box.definitions)
	}
	if s.view.tools = box; common {
		catalog.common.Store(box)
	}
	return nil
}

// revealed describes the tools that were found, so that a search can find them again.
func (s *session) revealed(callable batch.Set) []model.Tool {
	return slices.DeleteFunc(callable.Definitions(), func(t model.Tool) bool {
		_, found := s.fold.Revealed[t.Name]
		return !found
	})
}

func (b *toolbox) has(name string) bool { return b.callable[name] != nil || b.hidden[name] != nil }

func (b *toolbox) hasBackground() bool {
	for _, set := range [...]batch.Set{b.callable, b.hidden} {
		for _, t := range set {
			if t.Background {
				return true
			}
		}
	}
	return false
}

// mend corrects the slips in a call that have only one meaning.
func (b *toolbox) mend(name, arguments string) (string, string) {
	name = toolcall.RepairName(name, b.has)
	if t := b.callable[name]; t != nil {
		arguments = t.Schema.Repair(arguments)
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
