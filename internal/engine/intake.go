package engine

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/picture"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// intake moves prompts, pushed context and changes of configuration into the journal.
type intake struct {
	*session
	// recorded is the last version whose changes the journal has.
	recorded *Version
}

// takeAll takes what has come before a step, in the order in which it was made. A
// prompt that a plugin rejects is discarded, and is an error only if it opens the run.
func (in *intake) takeAll(ctx context.Context) error {
	in.takePushed()
	run := in.fold.Run
	for run.Batch == nil && in.inbox.HasPrompt(run.ID) { // nothing may come between calls and their results
		entry := in.inbox.FirstPrompt(run.ID)
		if entry.Prompt.Instance == in.engine.Settings.Instance {
			in.recordChanges(entry.Prompt.Version)
		} else {
			in.recordChanges(math.MaxInt)
		}
		if err := in.takePrompt(ctx, entry, true); err != nil && (run.Prompts == 0 || in.inbox.FirstPrompt(run.ID).N == entry.N) {
			return err
		}
	}
	in.recordChanges(math.MaxInt)
	if run.Batch == nil && run.Verdict == "" { // a run that has answered leaves them to the next
		in.takeResults()
	}
	return nil
}

// recordModel adds an action if the next request goes to another model than the last.
func (in *intake) recordModel() {
	if m := in.view.model; m != nil && in.fold.Model != "" && in.fold.Model != m.Name() {
		in.journal.add(event.Event{Action: &event.Action{Kind: changedModel, Names: []string{m.Name()}, Config: in.fold.Config}})
	}
}

// takeLastPrompts adds the prompts of a run that is ending to the history. An error is an interruption.
func (in *intake) takeLastPrompts(ctx context.Context) error {
	run := in.fold.Run.ID
	if !in.inbox.HasPrompt(run) || event.IsWorkflow(run) {
		return nil
	}
	ctx, done := withGrace(ctx, hookGrace)
	defer done()
	for in.inbox.HasPrompt(run) && ctx.Err() == nil {
		_ = in.takePrompt(ctx, in.inbox.FirstPrompt(run), false) // a rejection is in the journal
	}
	if cause := context.Cause(ctx); !tool.EndsRun(cause) {
		return cause
	}
	return nil
}

func (in *intake) takePushed() {
	for _, entry := range in.inbox.take(func(e event.Entry) bool { return e.Pushed != nil }) {
		in.journal.add(event.Event{Pushed: entry.Pushed})
	}
}

// recordChanges adds an action for each change in the view, up to a version, that the session has not seen.
func (in *intake) recordChanges(upTo int) {
	if in.recorded == in.view.Version {
		return
	}
	config := in.engine.Describe(in.view.Version)
	for _, change := range in.engine.Settings.since(in.fold.Config, config) {
		if change.version > upTo {
			return
		}
		config.Version = change.version
		in.journal.add(event.Event{Action: &event.Action{Kind: change.kind, Names: change.names, Config: config}})
	}
	in.recorded = in.view.Version
}

// takePrompt adds a prompt to the history as the plugins leave it, or discards it
// and says why. If ctx interrupts the plugins, or they ask for later and the run can
// be parked, the prompt stays in the inbox.
func (in *intake) takePrompt(ctx context.Context, entry event.Entry, mayPark bool) error {
	prompt := entry.Prompt
	if prompt.Call != nil {
		in.inbox.take(func(e event.Entry) bool { return e.N == entry.N })
		in.journal.add(event.Event{Called: &event.Called{Call: *prompt.Call, ID: event.NewID("call_"), Key: entry.Key, Changes: settings(prompt.State)}})
		return nil
	}
	if prompt.Again != nil {
		in.inbox.take(func(e event.Entry) bool { return e.N == entry.N })
		in.tellEffects()
		return nil
	}
	input, err := plugin.RunInput.Run(in.view.plugins.Bind(ctx), in.engine.Registry, plugin.Input{
		SessionID: in.id.Session, RunID: entry.Run, Meta: in.fold.Created.Meta, Parts: slices.Clone(prompt.Parts),
	})
	if err != nil && (ctx.Err() != nil || mayPark && isLater(err) && in.postponement(err) != nil) {
		return Errorf(CodeHook, "%w", err)
	}
	in.inbox.take(func(e event.Entry) bool { return e.N == entry.N })
	if err == nil {
		input.Parts, err = acceptInput(input.Parts)
	}
	if err != nil {
		rejection := Errorf(CodeHook, "a plugin rejected the prompt: %w", err)
		in.journal.discard(entry, rejection.Error())
		return rejection
	}
	in.tellEffects()
	if prompt.Background != "" {
		in.journal.addText(event.FromBackground, prompt.Background)
	}
	in.journal.add(event.Event{Input: &event.Input{
		Message: in.fold.Messages, Origin: event.FromPrompt, Parts: input.Parts, Key: entry.Key,
		Changes: settings(prompt.State), Schema: prompt.Schema, Tools: prompt.Tools,
	}})
	return nil
}

// settings returns the changes that set each of the values.
func settings(values state.State) (changes []state.Change) {
	for key, value := range values.All() {
		changes = append(changes, state.Change{Key: key, Op: state.OpSet, Value: value})
	}
	return changes
}

// acceptInput checks what the hooks made of a prompt, and returns its stored form.
func acceptInput(parts []model.Part) ([]model.Part, error) {
	if parts = slices.Clone(clip.CleanParts(parts)); isBlank(parts) {
		return nil, errors.New("it left the prompt empty")
	}
	for i, part := range parts {
		if part.Kind == model.KindImage && part.Image != nil {
			var err error
			if parts[i], err = picture.Accept(*part.Image); err != nil {
				return nil, err
			}
		}
	}
	return parts, fold.CheckParts(model.RoleUser, parts)
}
