package heddle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/picture"
	"github.com/heddle/heddle/internal/tools/schema"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/window"
)

const maxKeyBytes = 512

// Prompt is a user's input. It needs text or an image.
type Prompt struct {
	Text   string
	Images []model.Image
	// Background is stored ahead of the input, in the before-input section.
	Background string
	// State holds values for the run's state.
	State state.State
	// OutputSchema, a JSON Schema, makes the run end with matching JSON, in
	// [Result.Output]. A reply that does not match is asked for again, twice at most.
	OutputSchema json.RawMessage
	// ExternalTools are tools for this run only, which the host runs.
	ExternalTools []model.Tool
	// FollowUp asks for a run of its own. Otherwise a prompt that arrives during
	// a run joins it at the next step.
	FollowUp bool
	// RejectWaits rejects what the runs ahead of the prompt wait for, as when the
	// user says "never mind". It leaves background calls alone.
	RejectWaits bool
	// IdempotencyKey makes a repeat of the prompt return the first one's run.
	IdempotencyKey string
}

// Text returns a prompt of text alone.
func Text(text string) Prompt { return Prompt{Text: text} }

// Prompt stores the input and returns its run, which goes on in the background
// whatever becomes of ctx.
func (s *Session) Prompt(ctx context.Context, prompt Prompt) (*Run, error) {
	if s.agent.isClosing() {
		return nil, ErrClosed
	}
	return s.prompt(ctx, prompt)
}

func (s *Session) prompt(ctx context.Context, prompt Prompt) (*Run, error) {
	return s.promptUnless(ctx, prompt, func(event.Inbox) bool { return false })
}

// promptUnless gives errNothingToSend if the inbox makes the prompt needless.
func (s *Session) promptUnless(ctx context.Context, prompt Prompt, needless func(event.Inbox) bool) (*Run, error) {
	a := s.agent
	if err := s.checkModel(ctx); err != nil {
		return nil, err
	}
	input, opening, err := a.accept(prompt)
	if err != nil {
		return nil, errorf(CodeInvalid, "%w", err)
	}
	return s.enqueue(ctx, prompt.IdempotencyKey, func(head journal.Head, inbox event.Inbox) (*event.Entry, error) {
		if needless(inbox) {
			return nil, errNothingToSend
		}
		entry := &event.Entry{Format: event.FormatOf(input.Tools), Prompt: new(*input), Run: inbox.RunToJoin(head)}
		if prompt.FollowUp || entry.Run == "" {
			entry.Run, entry.Prompt.Background = event.NewID("run_"), opening
		}
		if prompt.RejectWaits {
			entry.Format, entry.Prompt.RejectWaits = 2, true
		}
		return entry, nil
	})
}

// checkModel refuses to start a run that can have no model.
func (s *Session) checkModel(ctx context.Context) error {
	a := s.agent
	if e := a.engine; e.Config().Model == nil && len(e.Config().Models) == 0 && e.Config().Resolve == nil && e.SetupSession == nil && e.PrepareSession == nil && a.live.Model(ctx, s.ID()) == nil {
		return s.describe(engine.ErrNoModel)
	}
	return nil
}

// enqueue stores the prompt that place returns, and gives its run, or that of the first with the same key.
func (s *Session) enqueue(ctx context.Context, key string, place admitFunc) (*Run, error) {
	a := s.agent
	var trace event.Trace
	if a.traceOf != nil {
		trace = event.Trace(a.traceOf(ctx))
	}
	if key != "" {
		key = event.PromptKey(key)
	}
	run := &Run{session: s}
	receipt, err := s.submit(ctx, key, func(head journal.Head, inbox event.Inbox) (*event.Entry, error) {
		entry, err := place(head, inbox)
		if err != nil {
			return nil, err
		}
		if limit := a.engine.Config().Limits.QueuedPrompts; inbox.Prompts() >= limit {
			return nil, errorf(CodeQueueFull, "session %q already has %d prompts queued", s.ID(), limit)
		}
		entry.Prompt.Trace, entry.Prompt.Instance = trace, a.engine.Settings.Instance
		run.id, run.after = entry.Run, head.Seq
		return entry, nil
	})
	switch {
	case err != nil:
		return nil, err
	case !receipt.Duplicate:
		return run, nil
	case receipt.Seq == 0:
		queued, err := event.DecodeEntry(receipt.Entry)
		if err != nil {
			return nil, s.describe(err)
		}
		return s.Run(ctx, queued.Run)
	}
	first, err := event.At(ctx, a.store, s.id, receipt.Seq)
	if err != nil {
		return nil, s.describe(err)
	}
	return s.Run(ctx, first.Run)
}

// Ask prompts the session for a T, a struct whose schema is made as for a
// tool's arguments, and waits for the run, which is one of its own. If the run
// waits for an answer instead, the error is [ErrRunning], and the result lists
// what is pending.
func Ask[T any](ctx context.Context, session *Session, prompt Prompt) (value T, result Result, err error) {
	if prompt.OutputSchema, err = schema.For[T](); err != nil {
		return value, result, errorf(CodeInvalid, "output schema: %w", err)
	}
	prompt.FollowUp = true
	run, err := session.Prompt(ctx, prompt)
	if err != nil {
		return value, result, err
	}
	if result, err = run.Wait(ctx); err != nil {
		return value, result, err
	}
	if result.Phase == PhaseWaiting {
		return value, result, errorf(CodeRunning, "run %s waits for an answer", result.RunID)
	}
	// A prompt that steered the run may have brought another schema.
	compiled, err := schema.Compile(prompt.OutputSchema)
	if err == nil {
		err = cmp.Or(compiled.Validate(result.Output), json.Unmarshal(result.Output, &value))
	}
	if err != nil {
		return value, result, errorf(CodeInvalidOutput, "the output is not a %T: %w", value, err)
	}
	return value, result, nil
}

// CheckPrompt reports what [Session.Prompt] would refuse as invalid, and stores
// nothing. Call it before creating or changing a session for a prompt's sake.
func (a *Agent) CheckPrompt(prompt Prompt) error {
	if _, _, err := a.accept(prompt); err != nil {
		return errorf(CodeInvalid, "%w", err)
	}
	return nil
}

// accept checks a prompt and returns its stored form, whose background is for
// joining a run, and the background with which it would open one.
func (a *Agent) accept(prompt Prompt) (input *event.Prompt, opening string, err error) {
	input = &event.Prompt{State: prompt.State, Version: a.engine.Settings.Latest().Number}
	if strings.TrimSpace(prompt.Text) != "" {
		input.Parts = append(input.Parts, model.TextPart(clip.Clean(prompt.Text)))
	}
	for i, image := range prompt.Images {
		part, err := picture.Accept(image)
		if err != nil {
			return nil, "", fmt.Errorf("image %d: %w", i+1, err)
		}
		input.Parts = append(input.Parts, part)
	}
	if len(input.Parts) == 0 {
		return nil, "", errors.New("the prompt is empty")
	}
	if err := cmp.Or(checkKey(prompt.IdempotencyKey), checkState(prompt.State)); err != nil {
		return nil, "", err
	}
	if slices.ContainsFunc(prompt.ExternalTools, func(t model.Tool) bool { return t.Background }) {
		return nil, "", errors.New("a tool for one run cannot be in the background: declare it with the session")
	}
	if input.Schema, err = outputSchema(prompt.OutputSchema); err != nil {
		return nil, "", err
	}
	if input.Tools, err = a.engine.Config().Catalog.AcceptExternal(prompt.ExternalTools); err != nil {
		return nil, "", err
	}
	section := a.engine.Config().Sections.BeforeInput
	if opening, err = renderBackground(section, prompt.Background); err != nil {
		return nil, "", err
	}
	input.Background, err = renderBackground(window.Section{MaxChars: section.MaxChars}, prompt.Background)
	return input, opening, err
}

func checkKey(key string) error {
	if len(key) > maxKeyBytes || clip.Clean(key) != key {
		return fmt.Errorf("an idempotency key has at most %d bytes of UTF-8, and no NUL", maxKeyBytes)
	}
	return nil
}

func checkState(values state.State) error {
	for key := range values.All() {
		if err := state.Delete(key).Check(); err != nil {
			return err
		}
	}
	return nil
}

func renderBackground(section window.Section, own string) (string, error) {
	if strings.TrimSpace(own) != "" {
		slot := window.Slot{Name: "background", Content: own}
		for slices.ContainsFunc(section.Slots, func(other window.Slot) bool { return other.Name == slot.Name }) {
			slot.Name = "prompt_" + slot.Name
		}
		section.Slots = append(slices.Clip(section.Slots), slot)
	}
	rendered, err := window.Sections{BeforeInput: section}.Render("")
	return clip.Clean(rendered.BeforeInput), err
}

// outputSchema checks a schema, if there is one, and returns its stored form.
func outputSchema(source json.RawMessage) (json.RawMessage, error) {
	if len(source) == 0 {
		return nil, nil
	}
	compiled, err := schema.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("output schema: %w", err)
	}
	return compiled.JSON, nil
}
