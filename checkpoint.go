package heddle

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/heddle/heddle/internal/clip"
	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/internal/picture"
	"github.com/heddle/heddle/internal/pluginhost"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/state"
)

// view is the configuration that one step sees, whatever changes meanwhile.
type view struct {
	*settings
	plugins pluginhost.View
	model   model.Model
	// logged is the last settings whose changes the timeline has.
	logged *settings
	// incomplete holds if the run was cancelled before the first plugins had started.
	incomplete bool
}

func (v *view) release() {
	if v.plugins != nil {
		v.plugins.Release()
		v.plugins = nil
	}
}

// freeze takes the latest configuration as the view.
func (w *worker) freeze() {
	for {
		w.view.release()
		w.view.settings, w.view.plugins = w.agent.config.latest(), w.agent.plugins.Acquire()
		if w.view.settings == w.agent.config.latest() { // so the plugins are that version's
			break
		}
	}
	w.view.model = w.resident.currentModel()
}

// slots lists the declarations in force. The agent's come last, and win.
func (w *worker) slots() []state.Declaration {
	return slices.Concat(w.view.plugins.Slots(), w.agent.opts.Slots)
}

// checkpoint freezes the next step's view, and takes in the prompts and changes
// of configuration that have come, in the order in which they were made.
func (w *worker) checkpoint(ctx context.Context) error {
	if w.agent.isClosing() {
		return ErrClosed
	}
	w.freeze()
	w.takePushed()
	if w.fold.Run.Batch == nil { // nothing may come between calls and their results
		if err := w.takePrompts(ctx, w.logChanges); err != nil {
			return err
		}
	}
	w.logChanges(math.MaxInt)
	if m := w.view.model; m != nil && w.fold.Run.Batch == nil && w.fold.Model != "" && w.fold.Model != m.Name() {
		w.add(event.Event{Action: &event.Action{Kind: string(ActionModel), Names: []string{m.Name()}, Config: w.fold.Config}})
	}
	return w.equip()
}

// logChanges writes an action for each change in the view, up to a version, that the session has not seen.
func (w *worker) logChanges(version int) {
	if w.view.logged == w.view.settings {
		return
	}
	config := w.agent.describe(w.view.settings)
	for _, change := range w.agent.config.since(w.fold.Config, config) {
		if change.version > version {
			return
		}
		config.Version = change.version
		w.add(event.Event{Action: &event.Action{Kind: string(change.kind), Names: change.names, Config: config}})
	}
	w.view.logged = w.view.settings
}

func (w *worker) takePushed() {
	for _, entry := range w.take(func(e event.Entry) bool { return e.Pushed != nil }) {
		w.add(event.Event{Pushed: entry.Pushed})
	}
}

// acceptInput checks what the hooks made of a prompt, and returns its stored form.
func acceptInput(parts []model.Part) ([]model.Part, error) {
	parts = slices.Clone(parts)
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

// takePrompts adds the run's prompts to the history, calling before with the
// version of the configuration at which each was sent. It stops at one that a plugin rejects.
func (w *worker) takePrompts(ctx context.Context, before func(version int)) error {
	run := w.fold.Run.ID
	for _, entry := range slices.Clone(w.inbox) {
		prompt := entry.Prompt
		if prompt == nil || entry.Run != run {
			continue
		}
		if prompt.Instance == w.agent.config.instance {
			before(prompt.Version)
		} else {
			before(math.MaxInt)
		}
		input, err := plugin.RunInput.Run(w.view.plugins.Bind(ctx), w.agent.registry, plugin.Input{
			SessionID: w.ID(), RunID: run, Meta: w.fold.Created.Meta, Parts: prompt.Parts,
		})
		if err != nil && ctx.Err() != nil {
			return err // the hook was interrupted, so the prompt stays queued
		}
		w.take(func(e event.Entry) bool { return e.N == entry.N })
		if input.Parts = clip.CleanParts(input.Parts); err == nil && isBlank(input.Parts) {
			err = errors.New("it left the prompt empty")
		}
		if err == nil {
			input.Parts, err = acceptInput(input.Parts)
		}
		if err != nil {
			rejection := errorf(CodeHook, "a plugin rejected the prompt: %w", err)
			w.add(event.Event{Discarded: &event.Discarded{Key: entry.Key, Reason: clip.Clean(rejection.Message)}})
			return rejection
		}
		if prompt.Background != "" {
			w.addText(event.FromBackground, prompt.Background)
		}
		var changes []state.Change
		for key, value := range prompt.State.All() {
			changes = append(changes, state.Change{Key: key, Op: state.OpSet, Value: value})
		}
		w.add(event.Event{Input: &event.Input{
			Message: w.fold.Messages, Origin: event.FromPrompt, Parts: input.Parts, Key: entry.Key,
			Changes: changes, Schema: prompt.Schema, Tools: prompt.Tools,
		}})
	}
	return nil
}
