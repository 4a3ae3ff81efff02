package heddle

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/internal/schema"
)

// maxCorrections is how often a run asks again for output that matches its schema.
const maxCorrections = 2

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

func (w *worker) outputSchema() json.RawMessage {
	if w.fold.Run != nil && w.fold.Run.Schema != nil {
		return w.fold.Run.Schema
	}
	return w.agent.opts.OutputSchema
}

// checkOutput returns the run's text as JSON that matches its schema, if it has one.
func (w *worker) checkOutput() (json.RawMessage, error) {
	source := w.outputSchema()
	if source == nil {
		return nil, nil
	}
	text := strings.TrimSpace(w.fold.Run.Text)
	if fenced, found := strings.CutPrefix(text, "```"); found { // as servers without constrained output write it
		text = strings.TrimSuffix(strings.TrimPrefix(fenced, "json"), "```")
	}
	compiled, err := schema.Compile(source)
	if err == nil {
		err = compiled.Validate([]byte(text))
	}
	if err != nil {
		return nil, errorf(CodeInvalidOutput, "the output does not match its schema: %w", err)
	}
	return jsonx.Marshal(json.RawMessage(text))
}
