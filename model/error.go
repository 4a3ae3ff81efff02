package model

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Failure classifies an [Error].
type Failure string

// The classes of failure. A provider retries the first two before it reports them.
const (
	// FailureUnavailable covers the network, timeouts, overload and broken or empty replies.
	FailureUnavailable Failure = "unavailable"
	FailureRateLimit   Failure = "rate_limit"
	FailureMissingKey  Failure = "missing_key"
	FailureAuth        Failure = "auth"
	FailureQuota       Failure = "quota"
	// FailureOverflow means that the request does not fit the model's context
	// window, or is by itself more than the tokens allowed in a minute.
	FailureOverflow Failure = "overflow"
	// FailureInvalid means that the provider cannot take the request as it is.
	FailureInvalid Failure = "invalid_request"
	// FailureReplyTooLarge means that the reply went past the provider's size limit, and was broken off.
	FailureReplyTooLarge Failure = "reply_too_large"
)

// ErrEmptyReply is wrapped by the [Error] of a request whose reply stayed empty.
// Some servers answer so when the request does not fit their context window.
var ErrEmptyReply = errors.New("the reply was empty")

// Error is a request that a provider could not answer. It never holds a key.
type Error struct {
	Provider string
	Failure  Failure
	// Endpoint is the server's host and base path. Runs that wait for one endpoint share a probe.
	Endpoint string
	// Status is the HTTP status, or 0 if there was none.
	Status  int
	Message string
	// RequestID is the provider's id of the request, if it gave one.
	RequestID string
	// RetryAfter is the wait that the provider asked for, if any.
	RetryAfter time.Duration
	// Permanent says that trying again will not help, even if the class is one that usually
	// passes: the server has said so, or its certificate is not trusted. No run is parked for it.
	Permanent bool
	// InputTokens and WindowTokens are the sizes of the request and of the
	// model's window, where an overflow states them.
	InputTokens, WindowTokens int
	// Err is the underlying error, if any.
	Err error
}

func (e *Error) Error() string {
	text := cmp.Or(e.Provider, "model") + ": "
	if e.Status != 0 {
		text += fmt.Sprintf("HTTP %d: ", e.Status)
	}
	text += e.Message
	if e.RetryAfter > 0 {
		text += fmt.Sprintf(" (retry after %s)", e.RetryAfter.Round(time.Second))
	}
	if e.RequestID != "" {
		text += " (request " + e.RequestID + ")"
	}
	return text
}

func (e *Error) Unwrap() error { return e.Err }
