package api

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
)

// The codes that only a server gives.
const (
	CodeMalformed        heddle.Code = "malformed_json"
	CodeTooDeep          heddle.Code = "too_deep"
	CodeTooLarge         heddle.Code = "too_large"
	CodeTimeout          heddle.Code = "request_timeout"
	CodeUnauthorized     heddle.Code = "unauthorized"
	CodeForbidden        heddle.Code = "forbidden"
	CodeRateLimited      heddle.Code = "rate_limited"
	CodeAuthUnavailable  heddle.Code = "auth_unavailable"
	CodeForbiddenHost    heddle.Code = "forbidden_host"
	CodeForbiddenOrigin  heddle.Code = "forbidden_origin"
	CodeMediaType        heddle.Code = "unsupported_media_type"
	CodeUnknownOperation heddle.Code = "unknown_operation"
	CodeMethod           heddle.Code = "method_not_allowed"
	CodeAborted          heddle.Code = "request_cancelled"
	CodeActionFailed     heddle.Code = "action_failed"
	CodeInternal         heddle.Code = "internal"
)

// Kind is a code with its HTTP status.
type Kind struct {
	Code   heddle.Code
	Status int
	// cause is another package's error, which has this code on the wire.
	cause error
}

// Kinds lists every way in which a request is refused.
var Kinds = []Kind{
	{heddle.CodeInvalid, http.StatusBadRequest, nil},
	{CodeMalformed, http.StatusBadRequest, nil},
	{CodeTooDeep, http.StatusBadRequest, nil},
	{CodeAborted, http.StatusBadRequest, nil},
	{"invalid_payload", http.StatusBadRequest, plugin.ErrPayload},
	{CodeUnauthorized, http.StatusUnauthorized, nil},
	{CodeForbidden, http.StatusForbidden, nil},
	{CodeForbiddenHost, http.StatusForbidden, nil},
	{CodeForbiddenOrigin, http.StatusForbidden, nil},
	{heddle.CodeNotFound, http.StatusNotFound, journal.ErrNotFound},
	{CodeUnknownOperation, http.StatusNotFound, nil},
	{"unknown_plugin", http.StatusNotFound, plugin.ErrUnknownPlugin},
	{"unknown_action", http.StatusNotFound, plugin.ErrUnknownAction},
	{CodeMethod, http.StatusMethodNotAllowed, nil},
	{CodeTimeout, http.StatusRequestTimeout, nil},
	{heddle.CodeExists, http.StatusConflict, journal.ErrExists},
	{heddle.CodeArchived, http.StatusConflict, journal.ErrArchived},
	{heddle.CodeRunning, http.StatusConflict, journal.ErrRunning},
	{heddle.CodeAnswered, http.StatusConflict, nil},
	{heddle.CodeNoModel, http.StatusConflict, nil},
	{"plugin_not_ready", http.StatusConflict, plugin.ErrNotReady},
	{"job_finished", http.StatusConflict, schedule.ErrFinished},
	{CodeTooLarge, http.StatusRequestEntityTooLarge, nil},
	{CodeMediaType, http.StatusUnsupportedMediaType, nil},
	{CodeActionFailed, http.StatusUnprocessableEntity, nil},
	{heddle.CodeBlocked, http.StatusUnprocessableEntity, nil},
	{heddle.CodeQueueFull, http.StatusTooManyRequests, nil},
	{CodeRateLimited, http.StatusTooManyRequests, nil},
	{CodeInternal, http.StatusInternalServerError, nil},
	{heddle.CodeHook, http.StatusInternalServerError, nil},
	{heddle.CodeCompaction, http.StatusBadGateway, nil},
	{heddle.CodeStore, http.StatusServiceUnavailable, nil},
	{CodeAuthUnavailable, http.StatusServiceUnavailable, nil},
	{heddle.CodeClosed, http.StatusServiceUnavailable, nil},
	{heddle.CodeUpgradeRequired, http.StatusServiceUnavailable, nil},
}

// Problem is an error as RFC 9457 has it. Over JSON-RPC it is the error's data.
type Problem struct {
	Type       string      `json:"type" doc:"Always about:blank: the code tells errors apart."`
	Title      string      `json:"title"`
	Status     int         `json:"status"`
	Detail     string      `json:"detail"`
	Code       heddle.Code `json:"code" doc:"The stable name of the kind of error."`
	RetryAfter int         `json:"retry_after,omitzero" doc:"With rate_limited, the seconds after which to try again."`
}

// Errorf returns an error with a code.
func Errorf(code heddle.Code, format string, args ...any) error {
	return &heddle.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// RateLimited returns the error for a caller who may try again after the wait.
func RateLimited(wait time.Duration, format string, args ...any) error {
	seconds := int(math.Ceil(wait.Seconds()))
	return &limitError{Errorf(CodeRateLimited, "%s: try again in %d s", fmt.Sprintf(format, args...), seconds), seconds}
}

type limitError struct {
	error
	seconds int
}

func (e *limitError) Unwrap() error { return e.error }

// ProblemOf describes err. One of no known kind has [CodeInternal].
func ProblemOf(err error) Problem {
	p := Problem{Type: "about:blank", Status: http.StatusInternalServerError, Detail: err.Error(), Code: CodeInternal}
	coded, hasCode := errors.AsType[*heddle.Error](err)
	if hasCode {
		p.Code = coded.Code
	}
	for _, kind := range Kinds {
		if hasCode && kind.Code == coded.Code || !hasCode && errors.Is(err, kind.cause) {
			p.Code, p.Status = kind.Code, kind.Status
			break
		}
	}
	if limited, is := errors.AsType[*limitError](err); is {
		p.RetryAfter = limited.seconds
	}
	p.Title = http.StatusText(p.Status)
	return p
}

// Err undoes [ProblemOf]: the error is a [*heddle.Error], and also matches the
// errors of other packages that have its code.
func (p Problem) Err() error {
	causes := remoteError{&heddle.Error{Code: p.Code, Message: p.Detail}}
	for _, kind := range Kinds {
		if kind.Code == p.Code && kind.cause != nil {
			causes = append(causes, kind.cause)
		}
	}
	return &causes
}

type remoteError []error

func (e *remoteError) Error() string   { return (*e)[0].Error() }
func (e *remoteError) Unwrap() []error { return *e }
