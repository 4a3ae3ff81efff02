package heddle

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/heddle/heddle/internal/batch"
	"github.com/heddle/heddle/internal/clip"
	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// conclude decides, between steps, whether the run is complete, must end, or goes on.
func (w *worker) conclude(ctx context.Context) (output json.RawMessage, complete bool, err error) {
	if err := errors.Join(w.failed, context.Cause(ctx)); err != nil {
		return nil, false, err
	}
	run, limits := w.fold.Run, &w.agent.opts.Limits
	if run.Batch != nil {
		return nil, false, nil
	}
	switch steered := w.inbox.prompts(run.ID); {
	case run.Verdict == fold.CutOff:
		return nil, false, errorf(CodeOutputLimit, "the model's output limit cut its reply")
	case run.Verdict == fold.Refused:
		return nil, false, errorf(CodeRefused, "%s", strings.TrimSpace("the model, or its content filter, refused to answer "+string(run.StopDetails)))
	case run.Verdict == fold.Tripped:
		return nil, false, errorf(CodeGuard, "the same tool call failed %d times", batch.StopAt)
	case run.Verdict == fold.Returned && !steered:
		output, err = w.checkOutput()
		return output, err == nil, err
	case run.Verdict == fold.Answered && !steered:
		if output, complete, err = w.review(ctx); complete || err != nil {
			return output, complete, err
		}
		if _, err := w.refresh(ctx); err != nil { // for what came during the reply
			return nil, false, err
		}
	}
	if run.Steps >= limits.Steps {
		return nil, false, errorf(CodeStepLimit, "the run reached its limit of %d steps", limits.Steps)
	}
	if used := run.Usage.Add(run.CompactionUsage); limits.Tokens > 0 && used.InputTokens+used.OutputTokens >= limits.Tokens {
		return nil, false, errorf(CodeTokenLimit, "the run reached its limit of %d tokens", limits.Tokens)
	}
	return nil, false, nil
}

// review accepts the model's final reply, or asks it for more: it may have written
// a call as text, a plugin may have something to add, or the output may not match its schema.
func (w *worker) review(ctx context.Context) (output json.RawMessage, complete bool, err error) {
	run := w.fold.Run
	if run.CallInText != "" {
		w.addText(event.FromReminder, "You wrote a call of "+run.CallInText+" as text, so it did not run. Make it as a real tool call, or answer without it.")
		return nil, false, nil
	}
	next, err := plugin.Continue.Run(w.view.plugins.Bind(ctx), w.agent.registry, plugin.Continuation{
		SessionID: w.ID(), RunID: run.ID, Meta: w.fold.Created.Meta, State: w.fold.State.Shown(), Text: run.Text, Count: run.Continued,
	})
	if err != nil {
		return nil, false, errorf(CodeHook, "%w", err)
	}
	if strings.TrimSpace(next.Prompt) != "" {
		w.addText(event.FromPlugin, next.Prompt)
		return nil, false, nil
	}
	if output, err = w.checkOutput(); err != nil && run.Corrected < maxCorrections {
		w.addText(event.FromValidation, "Answer again with the JSON alone, since "+err.Error())
		return nil, false, nil
	}
	return output, err == nil, err
}

func (w *worker) addText(origin event.Origin, text string) {
	w.add(event.Event{Input: &event.Input{Message: w.fold.Messages, Origin: origin, Parts: []model.Part{model.TextPart(clip.Clean(text))}}})
}

// endsRun tells the causes of cancellation that end a run from those that only interrupt it.
func endsRun(cause error) bool {
	return errors.Is(cause, tool.ErrStopped) || errors.Is(cause, &Error{Code: CodeTimeLimit})
}

// finish records how the loop stopped: with completion, a wait, an end, or an
// interruption that leaves the run to be resumed.
func (w *worker) finish(ctx context.Context, output json.RawMessage, cause error) error {
	if cause != nil && ctx.Err() != nil {
		cause = context.Cause(ctx) // whatever failed, this is why
	}
	switch {
	case w.failed != nil:
		return w.failed
	case cause == ErrClosed, cause != nil && ctx.Err() != nil && !endsRun(cause): //nolint:errorlint // a hook's error may wrap another agent's
		return errors.Join(w.commit(ctx), cause)
	case errors.Is(cause, errWaiting):
		return w.settle(ctx, &event.Event{Parked: w.fold.Outcome()})
	}
	run := w.fold.Run.ID
	if w.fold.Run.Batch != nil {
		w.abandon(ctx)
		w.merge()
	}
	if err := w.drain(ctx, run); err != nil {
		return errors.Join(w.commit(ctx), err)
	}
	outcome := w.fold.Outcome()
	outcome.Reason, outcome.Output = string(StopCompleted), output
	if cause != nil {
		reason, err := classify(cause)
		outcome.Reason, outcome.Code, outcome.Message = string(reason), string(err.Code), clip.Clean(err.Message)
	}
	if err := w.settle(ctx, &event.Event{Ended: outcome}); err != nil {
		return err
	}
	err := plugin.RunEnd.Run(w.view.plugins.Bind(w.agent.ctx), w.agent.registry, plugin.Ending{
		SessionID: w.ID(), RunID: run, Meta: w.fold.Created.Meta,
		StopReason: outcome.Reason, Text: outcome.Text, State: outcome.State, Usage: outcome.Usage,
	})
	if err != nil {
		w.agent.log.Warn("a hook failed at the end of a run", "session", w.ID(), "run", run, "error", err)
	}
	return nil
}

// drain empties the inbox of a run that is ending. Its prompts join the history,
// unless the plugins cannot check them. An error is an interruption.
func (w *worker) drain(ctx context.Context, run string) error {
	if w.inbox.prompts(run) && !w.view.incomplete {
		patient, done := outlast(ctx, hookGrace)
		defer done()
		for w.inbox.prompts(run) && w.failed == nil && patient.Err() == nil {
			_ = w.takePrompts(patient, func(int) {}) // the run is over; a rejection is in the journal
		}
		if cause := context.Cause(patient); cause != nil && !endsRun(cause) {
			return cause
		}
	}
	for _, entry := range w.take(func(e event.Entry) bool { return e.Run == run }) {
		if isPrompt(entry) {
			w.add(event.Event{Discarded: &event.Discarded{Key: entry.Key, Reason: "the run ended before the plugins had checked a prompt"}})
		}
	}
	return nil
}

func classify(cause error) (StopReason, *Error) {
	err, coded := errors.AsType[*Error](cause)
	switch {
	case errors.Is(cause, tool.ErrStopped):
		return StopCancelled, errorf(CodeCancelled, "%w", tool.ErrStopped)
	case !coded:
		return StopFailed, errorf(CodeHook, "%w", cause)
	}
	switch err.Code {
	case CodeStepLimit, CodeTokenLimit, CodeTimeLimit, CodeOutputLimit:
		return StopLimitReached, err
	case CodeGuard:
		return StopByGuard, err
	default:
		return StopFailed, err
	}
}
