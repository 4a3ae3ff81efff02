package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/tools/batch"
	"github.com/heddle/heddle/internal/tools/schema"
	"github.com/heddle/heddle/plugin"
)

// maxCorrections is how often a run asks again for output that matches its schema.
const maxCorrections = 2

// conclude decides, between steps, whether the run goes on. It returns errComplete
// if the run is complete, and another error if it must end or be left to be resumed.
func (r *run) conclude(ctx context.Context) error {
	if err := cmp.Or(r.journal.err, context.Cause(ctx), r.inbox.errNewer); err != nil {
		return err
	}
	run, limits := r.fold.Run, r.view.profile.limitsOver(r.engine.Config().Limits)
	if run.Batch != nil {
		return nil
	}
	switch {
	case run.Verdict == fold.CutOff:
		return Errorf(codeOutputLimit, "the model's output limit cut its reply")
	case run.Verdict == fold.Refused:
		return Errorf(codeRefused, "%s", strings.TrimSpace("the model, or its content filter, refused to answer "+string(run.StopDetails)))
	case run.Verdict == fold.Tripped:
		return Errorf(codeGuard, "the same tool call failed %d times", batch.StopAt)
	case run.Verdict == fold.CallFailed:
		return Errorf(codeToolFailed, "%s", run.Text)
	case run.Verdict == fold.Returned && event.IsWorkflow(run.ID):
		if jsonx.Check([]byte(run.Text)) == nil {
			r.output = json.RawMessage(run.Text)
		}
		return errComplete
	case run.Verdict != "" && r.inbox.HasPrompt(run.ID):
		return nil // the limits count only if the prompt is accepted
	case run.Verdict == fold.Returned:
		return r.checkOutput()
	case run.Verdict == fold.Answered:
		if err := r.review(ctx); err != nil {
			return err
		}
		if err := r.journal.readInbox(ctx); err != nil { // for what came during the reply
			return err
		}
	}
	if run.Steps >= limits.Steps {
		return Errorf(codeStepLimit, "the run reached its limit of %d steps", limits.Steps)
	}
	if run.Transfers-maxRefusedTransfers >= limits.Handoffs {
		return Errorf(codeHandoffLimit, "the run reached its limit of %d hand-offs, and the model went on trying", limits.Handoffs)
	}
	if used := run.Usage.Add(run.CompactionUsage); limits.Tokens > 0 && used.InputTokens+used.OutputTokens >= limits.Tokens {
		return Errorf(codeTokenLimit, "the run reached its limit of %d tokens", limits.Tokens)
	}
	return nil
}

// review accepts the model's final reply with errComplete, or adds a message that asks
// for more: the reply may be a call written as text, a plugin may have something to
// add, or the output may not match its schema.
func (r *run) review(ctx context.Context) error {
	run := r.fold.Run
	if run.CallInText != "" {
		r.journal.addText(event.FromReminder, "You wrote a call of "+run.CallInText+" as text, so it did not run. Make it as a real tool call, or answer without it.")
		return nil
	}
	next, err := plugin.Continue.Run(r.view.plugins.Bind(ctx), r.engine.Registry, plugin.Continuation{
		SessionID: r.id.Session, RunID: run.ID, Meta: r.fold.Created.Meta, State: r.fold.State.Shown(), Text: run.Text, Count: run.Continued,
	})
	if err != nil {
		return Errorf(CodeHook, "%w", err)
	}
	if strings.TrimSpace(next.Prompt) != "" {
		r.journal.addText(event.FromPlugin, next.Prompt)
		return nil
	}
	if err = r.checkOutput(); errors.Is(err, errComplete) || run.Corrected >= maxCorrections {
		return err
	}
	r.journal.addText(event.FromValidation, "Answer again with the JSON alone, since "+err.Error())
	return nil
}

// checkOutput keeps the run's text as its output and returns errComplete, unless
// the run has a schema that the text does not match.
func (r *run) checkOutput() error {
	source := r.outputSchema()
	if r.output = nil; source == nil {
		return errComplete
	}
	text := strings.TrimSpace(r.fold.Run.Text)
	if fenced, found := strings.CutPrefix(text, "```"); found { // as servers without constrained output write it
		text = strings.TrimSuffix(strings.TrimPrefix(fenced, "json"), "```")
	}
	compiled, err := schema.Compile(source)
	if err == nil {
		err = compiled.Validate([]byte(text))
	}
	if err == nil {
		r.output, err = jsonx.Marshal(json.RawMessage(text))
	}
	if err != nil {
		return Errorf(codeInvalidOutput, "the output does not match its schema: %w", err)
	}
	return errComplete
}
