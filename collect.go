package heddle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/clip"
	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/internal/tokens"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/window"
)

// collect asks each source for its part of the step's snapshot.
func (w *worker) collect(ctx context.Context) ([]window.Contribution, error) {
	// Whoever follows the run sees its input before a slow source or model is asked.
	if err := w.commit(ctx); err != nil {
		return nil, err
	}
	contributions := slices.Clip(w.fold.Pushed)
	for _, source := range slices.Concat(w.setup.sources, w.view.plugins.Sources()) {
		more, err := safely.Get(w.agent.log, "it", func() ([]window.Contribution, error) { return source(ctx, w.scope()) })
		if err != nil {
			return nil, errorf(CodeContext, "a context source failed: %w", err)
		}
		contributions = append(contributions, more...)
	}
	if err := checkContributions(contributions); err != nil {
		return nil, errorf(CodeContext, "%w", err)
	}
	return contributions, nil
}

func checkContributions(contributions []window.Contribution) error {
	keys := make(map[string]bool, len(contributions))
	for _, c := range contributions {
		if c.Key == "" {
			return errors.New("a contribution has no key")
		}
		if keys[c.Key] {
			return fmt.Errorf("two contributions have the key %q", c.Key)
		}
		keys[c.Key] = true
	}
	return nil
}

func (w *worker) scope() window.Scope {
	scope := window.Scope{
		SessionID: w.ID(), Step: w.fold.Steps, Summaries: w.fold.Summaries, Workspace: w.agent.opts.Workspace,
		Meta: maps.Clone(w.fold.Created.Meta), State: w.fold.State.Shown(),
	}
	if run := w.fold.Run; run != nil {
		scope.RunID, scope.Input = run.ID, run.Input
	}
	return scope
}

// frame is the fixed text of a session's requests, with its hashes and sizes.
// Each part is worked out again only when it changes.
type frame struct {
	instruction string
	rendered    *window.Rendered

	system, memory, schema, params sizedBlob
	memoryMessage                  *model.Message
}

type sizedBlob struct {
	event.Blob
	tokens int
}

func (b *sizedBlob) set(text string) (changed bool) {
	if changed = text != b.Text; changed {
		*b = sizedBlob{event.NewBlob(text), tokens.Text(text)}
	}
	return changed
}

// compose brings the frame up to date with the view.
func (w *worker) compose(ctx context.Context) error {
	f := &w.frame
	if instruction := cmp.Or(w.setup.instruction, w.view.instruction); f.rendered == nil || f.instruction != instruction {
		rendered, err := safely.Get(w.agent.log, "a section", func() (window.Rendered, error) {
			return w.agent.opts.Sections.Render(instruction)
		})
		if err != nil {
			return errorf(CodeContext, "%w", err)
		}
		rendered.System, rendered.Memory = clip.Clean(rendered.System), clip.Clean(rendered.Memory)
		f.instruction, f.rendered = instruction, &rendered
	}
	system := f.rendered.System
	if len(w.view.plugins.Names()) > 0 {
		more, err := w.view.plugins.System(ctx, w.scope())
		if err != nil {
			return errorf(CodeContext, "%w", err)
		}
		if more != "" {
			system = strings.TrimPrefix(system+"\n\n"+clip.Clean(more), "\n\n")
		}
	}
	f.system.set(system)
	f.schema.set(string(w.outputSchema()))
	if f.memory.set(f.rendered.Memory) {
		f.memoryMessage = fold.UserMessage(f.rendered.Memory)
	}
	return nil
}
