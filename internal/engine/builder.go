package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/budget/tokens"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/internal/screen"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/window"
)

// builder makes a step's request: it collects the context, and fits the request into the budget.
type builder struct {
	*session
	prefix *prefix
}

// collect asks each source for its part of the step's snapshot.
func (b *builder) collect(ctx context.Context) ([]window.Contribution, error) {
	// Readers get the run's input before a slow source or model is asked.
	if err := b.journal.commit(ctx); err != nil {
		return nil, err
	}
	contributions := slices.Clip(b.fold.Pushed)
	for _, source := range slices.Concat(b.view.setup.Sources, b.view.plugins.Sources()) {
		more, err := safely.Get(b.engine.Logger, "it", func() ([]window.Contribution, error) { return source(ctx, b.scope()) })
		if err != nil {
			return nil, Errorf(codeContext, "a context source failed: %w", err)
		}
		if more, err = screen.Pass(ctx, b.storeHook(), more, (*screen.Screen).Contributions); err != nil {
			return nil, err
		}
		contributions = append(contributions, more...)
	}
	if err := CheckContributions(contributions); err != nil {
		return nil, Errorf(codeContext, "%w", err)
	}
	return contributions, nil
}

// CheckContributions reports a key that is missing or used twice.
func CheckContributions(contributions []window.Contribution) error {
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

func (b *builder) scope() window.Scope {
	scope := window.Scope{
		SessionID: b.id.Session, Step: b.fold.Steps, Summaries: b.fold.Summaries, Workspace: b.view.Workspace, Agent: cmp.Or(b.view.Specialist.Name, b.id.Agent),
		Meta: maps.Clone(b.fold.Created.Meta), State: b.fold.State.Shown(),
	}
	if run := b.fold.Run; run != nil {
		scope.RunID, scope.Input = run.ID, run.Input
	}
	return scope
}

// prefix is what a session's requests start with, with its hashes and sizes.
// Each part is worked out again only when it changes.
type prefix struct {
	config      *Config
	instruction string
	rendered    *window.Rendered

	system, memory, schema, params sizedBlob
	memoryMessage                  *model.Message
	// memo holds the providers' encodings of the history.
	memo model.Memo
}

type sizedBlob struct {
	event.Blob
	tokens int
}

func (s *sizedBlob) set(text string) (changed bool) {
	if changed = text != s.Text; changed {
		*s = sizedBlob{event.NewBlob(text), tokens.Text(text)}
	}
	return changed
}

// updatePrefix brings the tools and the prefix up to date with the view.
func (b *builder) updatePrefix(ctx context.Context) error {
	if err := b.updateToolbox(); err != nil {
		return err
	}
	p := b.prefix
	if p.config != b.view.Config { // a reload may change the sections, and how the model encodes
		*p = prefix{config: b.view.Config}
	}
	if instruction := cmp.Or(b.view.setup.Instruction, b.view.Instruction); p.rendered == nil || p.instruction != instruction {
		rendered, err := safely.Get(b.engine.Logger, "a section", func() (window.Rendered, error) {
			return b.view.Sections.Render(instruction)
		})
		if err != nil {
			return Errorf(codeContext, "%w", err)
		}
		rendered.System, rendered.Memory = clip.Clean(rendered.System), clip.Clean(rendered.Memory)
		p.instruction, p.rendered = instruction, &rendered
	}
	system := p.rendered.System
	if len(b.view.plugins.Names()) > 0 {
		more, err := b.view.plugins.System(ctx, b.scope())
		if err != nil {
			return Errorf(codeContext, "%w", err)
		}
		if more != "" {
			system = strings.TrimPrefix(system+"\n\n"+clip.Clean(more), "\n\n")
		}
	}
	p.system.set(system)
	p.schema.set(string(b.outputSchema()))
	if p.memory.set(p.rendered.Memory) {
		p.memoryMessage = fold.UserMessage(p.rendered.Memory)
	}
	return nil
}

// request returns the step's request, without its history and snapshot.
func (b *builder) request() model.Request {
	req := model.Request{
		Tools: b.view.tools.definitions, System: b.prefix.system.Text, OutputSchema: b.outputSchema(),
		CacheKey: b.fold.Created.CacheKey, Memo: &b.prefix.memo,
	}
	// A choice that demands a call would never let the run end.
	if choice, run := b.view.ToolChoice, b.fold.Run; choice == model.ToolChoiceNone || run != nil && run.Replies == 0 {
		req.ToolChoice = choice
	}
	return req
}

// manifest records a request, with the text of only those blobs that the journal lacks.
func (b *builder) manifest(req *model.Request, fitted plan.Plan, wire *model.Wire) *event.Step {
	p := b.prefix
	step := &event.Step{
		Index: b.fold.Steps, Model: b.view.model.Name(), AppVersion: b.engine.AppVersion,
		System: p.system.Blob, Memory: p.memory.Blob, Schema: p.schema.Blob, Tools: b.view.tools.blob,
		Snapshot: event.NewBlob(req.Snapshot), Messages: [2]int{b.fold.Window.From, b.fold.Messages}, ToolChoice: req.ToolChoice,
		Tokens: fitted.Tokens, Size: fitted.Size, Budget: b.limits().Budget, Dropped: fitted.Dropped, SnapshotTrusted: req.SnapshotTrusted,
	}
	if wire != nil {
		p.params.set(string(wire.Params))
		step.Encoder, step.Params, step.Digest = wire.Encoder, p.params.Blob, wire.Digest
	}
	for _, blob := range step.Blobs() {
		if slices.Contains(b.fold.Blobs, blob.Hash) {
			blob.Text = ""
		}
	}
	if b.view.setup.Budget.ForgetSnapshots || b.fold.Window.Snapshots[step.Snapshot.Hash] != "" {
		step.Snapshot.Text = ""
	}
	return step
}
