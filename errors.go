package heddle

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/transfer"
	"github.com/heddle/heddle/journal"
)

// Code is the stable name of a kind of [Error].
type Code string

// The codes of calls that were refused.
const (
	CodeInvalid   Code = "invalid"
	CodeNotFound  Code = "not_found"
	CodeExists    Code = "exists"
	CodeArchived  Code = "archived"
	CodeRunning   Code = "running"
	CodeAnswered  Code = "already_answered"
	CodeQueueFull Code = "queue_full"
	CodeClosed    Code = "closed"
	// CodeBlocked means that a guardrail refused an input, which was not stored. It is
	// also the code of a run in which one blocked a reply or the context.
	CodeBlocked Code = "blocked"
	// CodeUpgradeRequired means that a newer version of Heddle has written to the
	// session. This one has changed nothing, and leaves the session to that one.
	CodeUpgradeRequired Code = "upgrade_required"
)

// The codes of runs that did not complete. One that a provider failed has
// "model_" and the [model.Failure], such as "model_rate_limit".
const (
	CodeCancelled     Code = "cancelled"
	CodeStepLimit     Code = "step_limit"
	CodeTokenLimit    Code = "token_limit"
	CodeTimeLimit     Code = "time_limit"
	CodeHandoffLimit  Code = "handoff_limit"
	CodeOutputLimit   Code = "output_limit"
	CodeGuard         Code = "repeated_failure"
	CodeRefused       Code = "refused"
	CodeInvalidOutput Code = "invalid_output"
	CodeNoModel       Code = "no_model"
	CodeModel         Code = "model_error"
	CodeContext       Code = "context_error"
	CodeOverBudget    Code = "over_budget"
	CodeCompaction    Code = "compaction_failed"
	CodeHook          Code = "hook_failed"
	// CodeToolFailed means that the call of a [Workflow] gave an error.
	CodeToolFailed Code = "tool_failed"
	// CodeStore means that the store has failed. A run has not ended for that: it
	// goes on by itself once the store works again.
	CodeStore Code = "store_failed"
)

// Error is a failure with a code. Two are the same to [errors.Is] if their codes are.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	cause   error
}

// The refusals, to compare with. A run's failure is told by its [Error.Code].
var (
	ErrInvalid   = &Error{Code: CodeInvalid, Message: "invalid input"}
	ErrNotFound  = &Error{Code: CodeNotFound, Message: "not found"}
	ErrExists    = &Error{Code: CodeExists, Message: "already exists"}
	ErrArchived  = &Error{Code: CodeArchived, Message: "the session is archived"}
	ErrRunning   = &Error{Code: CodeRunning, Message: "the session is running"}
	ErrAnswered  = &Error{Code: CodeAnswered, Message: "the wait was already answered"}
	ErrQueueFull = &Error{Code: CodeQueueFull, Message: "too many prompts are queued"}
	ErrClosed    = &Error{Code: CodeClosed, Message: "the agent is closed"}
	ErrBlocked   = &Error{Code: CodeBlocked, Message: "a guardrail blocked it"}

	ErrUpgradeRequired = &Error{Code: CodeUpgradeRequired, Message: "the session needs a newer version of Heddle"}
)

func (e *Error) Error() string { return e.Message }

// Is reports whether target is an Error with the same code.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return e != nil && (ok && other != nil && other.Code == e.Code || target == engine.ErrStore && e.Code == CodeStore)
}

// Unwrap returns the cause of a refusal, if it has one. The error of a run is
// rebuilt from the journal, and has only its code and message.
func (e *Error) Unwrap() error {
	if e == nil {
		return nil
	}
	return e.cause
}

// TryLater marks err as a failure that will pass. If a hook, a context source, a policy or
// middleware returns it, the run is parked, and goes on from the same place: after
// the given pause, of a second at least, or, if that is zero, with backoff. It fails with err only after
// [Limits.OutageWait] or, without that, an hour. From a tool, or from middleware that has
// called its tool, this holds only if the tool is idempotent.
func TryLater(err error, after time.Duration) error {
	return &engine.Later{Err: cmp.Or(err, errors.New("try again later")), After: after}
}

func errorf(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: errors.Unwrap(err)}
}

// sessionError gives an internal error its public form, which names the session.
// An error that has no other meaning is a failure of the store.
func sessionError(id string, err error) error { return storeError(refusal(id, err)) }

// storeError gives [CodeStore] to an error of a call that only the store can have failed.
func storeError(err error) error {
	if _, coded := errors.AsType[*Error](err); coded || !errors.Is(engine.StoreError(err), engine.ErrStore) {
		return err
	}
	return errorf(CodeStore, "%w", err)
}

// refusal gives the refusals among internal errors their public form.
func refusal(id string, err error) error {
	coded := func(code Code, format string) error {
		return &Error{Code: code, Message: fmt.Sprintf(format, id), cause: err}
	}
	switch err := err.(type) { //nolint:errorlint // an error that wraps one of these has its own meaning
	case *engine.Error:
		return &Error{Code: Code(err.Code), Message: err.Message, cause: err.Cause}
	case transfer.InvalidError:
		return errorf(CodeInvalid, "%w", err)
	}
	switch {
	case errors.Is(err, event.ErrNewer):
		return errorf(CodeUpgradeRequired, "session %q is left alone, since %w", id, err)
	case errors.Is(err, journal.ErrNotFound):
		return coded(CodeNotFound, "session %q does not exist")
	case errors.Is(err, journal.ErrExists):
		return coded(CodeExists, "session %q already exists")
	case errors.Is(err, journal.ErrArchived):
		return coded(CodeArchived, "session %q is archived")
	case errors.Is(err, journal.ErrRunning):
		return coded(CodeRunning, "session %q has an unfinished run")
	default:
		return err
	}
}
