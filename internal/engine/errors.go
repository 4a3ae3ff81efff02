package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

// The codes of errors. Package heddle has each under a public name.
const (
	CodeInvalid   = "invalid"
	CodeNotFound  = "not_found"
	CodeStore     = "store_failed"
	CodeHook      = "hook_failed"
	CodeCancelled = "cancelled"

	codeStepLimit     = "step_limit"
	codeTokenLimit    = "token_limit"
	codeTimeLimit     = "time_limit"
	codeOutputLimit   = "output_limit"
	codeGuard         = "repeated_failure"
	codeBlocked       = "blocked"
	codeRefused       = "refused"
	codeInvalidOutput = "invalid_output"
	codeNoModel       = "no_model"
	codeModel         = "model_error"
	codeContext       = "context_error"
	codeOverBudget    = "over_budget"
	codeCompaction    = "compaction_failed"
	codeToolFailed    = "tool_failed"
	codeToolMissing   = "tool_missing"
	codeAgentMissing  = "agent_missing"
	codeHandoffLimit  = "handoff_limit"
)

// ErrNoModel is the error of a session that has no model to ask.
var ErrNoModel = Errorf(codeNoModel, "there is no model: set Options.Model, or call SetModel in PrepareSession")

// Error is a failure with a code. Package heddle turns it into its own.
type Error struct {
	Code, Message string
	Cause         error
}

// Errorf is [fmt.Errorf] with a code.
func Errorf(code, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), Cause: errors.Unwrap(err)}
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Cause }

// Is lets an error with CodeStore match ErrStore.
func (e *Error) Is(target error) bool { return target == ErrStore && e.Code == CodeStore }

// ErrStore matches every error with CodeStore, public ones too. Wherever a run meets one, it is parked.
var ErrStore = errors.New("the store failed")

// StoreError gives CodeStore to the error of a call on the store, unless that is the store's answer.
func StoreError(err error) error {
	for _, answer := range [...]error{
		nil, context.Canceled, context.DeadlineExceeded, event.ErrDamaged, event.ErrNewer,
		journal.ErrNotFound, journal.ErrArchived, journal.ErrLeased, journal.ErrFenced, journal.ErrUnread, journal.ErrStale,
	} {
		if errors.Is(err, answer) {
			return err
		}
	}
	return Errorf(CodeStore, "%w", err)
}

// conclusion fills in why a run ended. A nil cause means that it completed.
func conclusion(outcome *event.Outcome, cause error) *event.Outcome {
	coded, hasCode := errors.AsType[*Error](cause)
	switch {
	case cause == nil:
		outcome.Reason = "completed"
		return outcome
	case errors.Is(cause, tool.ErrStopped):
		outcome.Code, cause = CodeCancelled, tool.ErrStopped
	case hasCode:
		outcome.Code, cause = coded.Code, coded
	case errors.Is(cause, tool.ErrTimeLimit):
		outcome.Code = codeTimeLimit
	default:
		outcome.Code = CodeHook
	}
	switch outcome.Message = clip.Clean(cause.Error()); outcome.Code {
	case CodeCancelled:
		outcome.Reason = "cancelled"
	case codeStepLimit, codeTokenLimit, codeTimeLimit, codeOutputLimit, codeHandoffLimit:
		outcome.Reason = "limit_reached"
	case codeGuard, codeBlocked:
		outcome.Reason = "stopped_by_guard"
	default:
		outcome.Reason = "failed"
	}
	return outcome
}
