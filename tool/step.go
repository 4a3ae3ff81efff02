package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/tools/steps"
)

// The outcomes of a step that has no value. Test for them with [errors.Is].
var (
	// ErrOutcomeUnknown means that a step started and was interrupted. It may or may not have taken effect.
	ErrOutcomeUnknown = errors.New("the outcome is unknown")
	// ErrExpired means that a wait reached its timeout.
	ErrExpired = errors.New("the wait expired")
	// ErrRejected means that someone rejected a wait.
	ErrRejected = errors.New("the wait was rejected")
)

// StepError is the recorded failure of a step or a wait. The journal keeps an error's
// text and not its type, so a tool gets this error the first time and each time after.
// Any other error from a step means that the call cannot go on now, and is to be returned.
type StepError struct {
	Name    string
	Message string
	// Err is [ErrOutcomeUnknown], [ErrExpired] or [ErrRejected], or nil if the step itself failed.
	Err error
}

func (e *StepError) Error() string { return e.Name + ": " + e.Message }

func (e *StepError) Unwrap() error { return e.Err }

// journal records the steps of one durable call. The engine implements it.
type journal interface {
	Step(ctx context.Context, step steps.Step) (steps.Value, error)
	Wait(ctx context.Context, kind WaitKind, name string, question Suspension, timeout time.Duration) (Answer, error)
	Parallel(branches []func() error) error
}

func journalOf(ctx context.Context, call *Call) (journal, error) {
	if j, ok := ctx.Value(steps.Key{}).(journal); ok {
		return j, nil
	}
	return nil, fmt.Errorf("tool %q cannot take a step here: set Tool.Durable, pass on the tool's context, and take no step inside another", call.Name)
}

// Step runs fn at most once in a [Tool.Durable] call, and records its value or its error.
// When the tool is entered again, Step returns what was recorded under the name, and
// repeats the writes that fn made on call. If a crash or the tool's timeout interrupted fn,
// the error is [ErrOutcomeUnknown].
//
// A name is used once in a call. T must survive a round trip through JSON, and if it is a
// [Result], its usage counts. The key is unique to this step everywhere.
func Step[T any](ctx context.Context, call *Call, name string, fn func(ctx context.Context, key string) (T, error)) (T, error) {
	return takeStep(ctx, call, steps.Step{Name: name}, fn)
}

// IdempotentStep is [Step] for work that is safe to repeat. It runs fn again, with the same
// key, after a crash. After an [ErrTransient] or a timeout it does so with backoff, for ten attempts in all.
func IdempotentStep[T any](ctx context.Context, call *Call, name string, fn func(ctx context.Context, key string) (T, error)) (T, error) {
	return takeStep(ctx, call, steps.Step{Name: name, Idempotent: true}, fn)
}

func takeStep[T any](ctx context.Context, call *Call, step steps.Step, fn func(context.Context, string) (T, error)) (value T, err error) {
	j, err := journalOf(ctx, call)
	if err != nil {
		return value, err
	}
	step.Run = func(ctx context.Context, key string) (recorded steps.Value, err error) {
		before := call.countWrites()
		defer func() { recorded.Writes = call.takeWrites(before) }()
		value, err := fn(ctx, key)
		if result, ok := any(value).(Result); ok {
			recorded.Usage, result.Usage = result.Usage, Result{}.Usage // so that returning it does not count it again
			value = any(result).(T)
		}
		if err != nil {
			return recorded, err
		}
		if recorded.JSON, err = jsonx.MarshalPlain(value); err != nil {
			return recorded, fmt.Errorf("the step ran, but its value is not JSON: %w", err)
		}
		return recorded, nil
	}
	recorded, err := j.Step(ctx, step)
	if err != nil {
		return value, err
	}
	call.keepWrites(recorded.Writes)
	return decode[T](step.Name, recorded.JSON)
}

func decode[T any](name string, data json.RawMessage) (value T, err error) {
	if err := json.Unmarshal(data, &value); err != nil {
		return value, &StepError{Name: name, Message: fmt.Sprintf("its value is not a %T: %v", value, err)}
	}
	return value, nil
}

// Parallel runs the branches of a [Tool.Durable] call at the same time, and returns
// their errors once all have ended. One branch's wait holds up no other. Each
// gets a call of its own, whose writes join those of call in the order of the branches.
func Parallel(ctx context.Context, call *Call, branches ...func(call *Call) error) error {
	j, err := journalOf(ctx, call)
	if err != nil {
		return err
	}
	calls, runs := make([]*Call, len(branches)), make([]func() error, len(branches))
	for i, branch := range branches {
		calls[i] = call.branch()
		runs[i] = func() error { return branch(calls[i]) }
	}
	err = j.Parallel(runs)
	for _, own := range calls {
		call.keepWrites(own.Writes())
	}
	return err
}
