package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/backoff"
	"github.com/heddle/heddle/model"
)

const (
	defaultRetries = 4
	// unreachableRetries is the default when no connection can be made, which is
	// more often a wrong address than a passing fault.
	unreachableRetries = 2
	defaultRetryDelay  = 500 * time.Millisecond
	maxBackoff         = 30 * time.Second
	maxRetryAfter      = 60 * time.Second
)

// stream returns nil once the consumer has the reply or has stopped listening.
func (c *Client) stream(ctx context.Context, req *model.Request, yield func(model.Chunk, error) bool) error {
	key, err := c.key(req.Env, req.EnvOnly)
	if err != nil {
		return err
	}
	body, err := c.encoder.encode(req)
	if err != nil {
		return c.invalid(err)
	}
	if !yield(model.Chunk{Wire: &model.Wire{Encoder: c.api.Encoder, Params: c.params, Digest: body.digest}}, nil) {
		return nil
	}
	wasEmpty := false
	for retries := 0; ; retries++ {
		draft := newDraft(req, c.options.MaxReplyBytes, yield)
		reply, failure := c.attempt(ctx, key, body, draft)
		empty := failure == nil && isEmpty(reply) && !endsWithResults(req)
		if empty {
			failure = &model.Error{
				Failure: model.FailureUnavailable, Message: model.ErrEmptyReply.Error(), Err: model.ErrEmptyReply, RequestID: reply.RequestID,
			}
		}
		switch {
		case draft.abandoned:
			return nil
		case failure == nil:
			yield(model.Chunk{Reply: reply}, nil)
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case draft.shown && !yield(model.Chunk{Reset: true}, nil):
			return nil
		}
		failure.Permanent = isPermanent(failure, draft.header)
		if req.NoRetries || empty && wasEmpty || retries >= c.retriesFor(failure, draft.header) {
			return c.redact(cmp.Or(overMinuteCap(failure, draft.header, req, body.size), failure), key)
		}
		wasEmpty = wasEmpty || empty
		delay := max(failure.RetryAfter, c.pause(retries))
		if !yield(model.Chunk{Retry: &model.Retry{Attempt: retries + 1, Delay: delay, Err: c.redact(failure, key)}}, nil) {
			return nil
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// isEmpty reports whether a reply has no text or call, and no reason to have none.
func isEmpty(reply *model.Reply) bool {
	return reply.Finish == model.FinishStop && saysNothing(reply.Parts)
}

// endsWithResults reports whether the model is answering its tools, to which it may have nothing to add.
func endsWithResults(req *model.Request) bool {
	return len(req.Messages) > 0 && req.Messages[len(req.Messages)-1].Role == model.RoleTool
}

// isPermanent reports a failure that no wait mends, whatever its class.
func isPermanent(failure *model.Error, header http.Header) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](failure)
	return untrusted || errors.Is(failure, http.ErrSchemeMismatch) || strings.EqualFold(header.Get("X-Should-Retry"), "false")
}

// mayPass reports whether the same request may succeed later. The server's own
// word counts, unless the failure is one that only the caller can mend.
func mayPass(failure *model.Error, header http.Header) bool {
	switch failure.Failure {
	case model.FailureQuota, model.FailureOverflow, model.FailureReplyTooLarge:
		return false
	case model.FailureUnavailable, model.FailureRateLimit:
		return true
	default:
		return strings.EqualFold(header.Get("X-Should-Retry"), "true")
	}
}

// retriesFor returns how often a request may be repeated after such a failure.
func (c *Client) retriesFor(failure *model.Error, header http.Header) int {
	if failure.Permanent || !mayPass(failure, header) || failure.RetryAfter > maxRetryAfter {
		return 0
	}
	retries := defaultRetries
	if dial := dialError(failure); dial != nil && dial.Timeout() {
		retries = 0 // The dialer has already tried for several seconds.
	} else if dial != nil {
		retries = unreachableRetries
	}
	return cmp.Or(c.options.MaxRetries, retries)
}

func dialError(err error) *net.OpError {
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return op
	}
	return nil
}

// pause doubles with each retry, and is then cut at random by up to a half.
func (c *Client) pause(retries int) time.Duration {
	delay := c.options.RetryDelay
	for ; retries > 0 && delay < maxBackoff; retries-- {
		delay = min(2*delay, maxBackoff)
	}
	return backoff.Jitter(delay)
}
