package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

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
	maxMessageBytes    = 2000
)

// stream returns nil once the consumer has the reply or has stopped listening.
func (c *Client) stream(ctx context.Context, req *model.Request, yield func(model.Chunk, error) bool) error {
	key, err := c.key(req.Env)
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
	for retries, empties := 0, 0; ; retries++ {
		draft := &Draft{yield: yield}
		reply, failure := c.attempt(ctx, key, body, draft)
		if failure == nil && isEmpty(reply) {
			empties++
			failure = &model.Error{
				Failure: model.FailureUnavailable, Message: model.ErrEmptyReply.Error(), Err: model.ErrEmptyReply, RequestID: reply.RequestID,
			}
		}
		last := failure != nil && (reply != nil && empties > 1 || retries >= c.retriesFor(failure, draft.header))
		switch {
		case draft.abandoned:
			return nil
		// A model may have nothing to add to its tools' results. But a server may also
		// answer an overflow with nothing, so it takes a sign that the model ran.
		case failure == nil, reply != nil && endsWithResults(req) && (draft.EndedTurn || last && reply.Usage.OutputTokens > 0):
			yield(model.Chunk{Reply: reply}, nil)
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case draft.shown && !yield(model.Chunk{Reset: true}, nil):
			return nil
		}
		// Cached input may not count towards a minute's tokens, so a wait is tried first.
		if last || retries > 0 && failure.RetryAfter > 0 {
			if overflow := overMinuteCap(failure, req, body.size); overflow != nil || last {
				return c.report(cmp.Or(overflow, failure), key)
			}
		}
		select {
		case <-time.After(max(failure.RetryAfter, c.backoff(retries))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// isEmpty reports whether a reply has no text or call, and no reason to have none.
// A limit that is reached before the first token is the window's, not the output's.
func isEmpty(reply *model.Reply) bool {
	return reply.Finish == model.FinishStop && saysNothing(reply.Parts) ||
		reply.Finish == model.FinishLength && len(reply.Parts) == 0 && reply.Usage.OutputTokens == 0
}

func endsWithResults(req *model.Request) bool {
	return len(req.Messages) > 0 && req.Messages[len(req.Messages)-1].Role == model.RoleTool
}

// mayPass reports whether the same request may succeed later. The server's own
// word counts, unless the failure is one that only the caller can mend.
func mayPass(failure *model.Error, header http.Header) bool {
	switch advice := strings.ToLower(header.Get("X-Should-Retry")); {
	case advice == "false", failure.Failure == model.FailureQuota, failure.Failure == model.FailureOverflow:
		return false
	case advice == "true":
		return true
	}
	return failure.Failure == model.FailureUnavailable || failure.Failure == model.FailureRateLimit
}

// retriesFor returns how often a request may be repeated after such a failure.
func (c *Client) retriesFor(failure *model.Error, header http.Header) int {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](failure)
	if !mayPass(failure, header) || failure.RetryAfter > maxRetryAfter || untrusted || errors.Is(failure, http.ErrSchemeMismatch) {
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

// backoff doubles with each retry, and is then cut at random by up to a half.
func (c *Client) backoff(retries int) time.Duration {
	delay := c.options.RetryDelay
	for ; retries > 0 && delay < maxBackoff; retries-- {
		delay = min(2*delay, maxBackoff)
	}
	return delay - rand.N(delay/2+1)
}

// report makes a failure fit to show: it names the provider and holds no secret.
func (c *Client) report(failure *model.Error, key string) *model.Error {
	const shortestSecret = 6 // Anything shorter is a placeholder, and would match ordinary words.
	failure.Provider = c.api.Provider
	for _, secret := range append(c.secrets(), key) {
		if len(secret) >= shortestSecret && strings.Contains(failure.Message, secret) {
			failure.Message, failure.Err = strings.ReplaceAll(failure.Message, secret, "[redacted]"), nil
		}
		if len(secret) >= shortestSecret && strings.Contains(failure.RequestID, secret) {
			failure.RequestID = ""
		}
	}
	if len(failure.Message) > maxMessageBytes {
		failure.Message = strings.ToValidUTF8(failure.Message[:maxMessageBytes], "") + "…"
	}
	if failure.Failure == model.FailureAuth && key == "" {
		failure.Message += " (" + c.options.APIKeyEnv + " is not set)"
	}
	return failure
}

// secrets lists the credentials that came in the base URL or in headers.
func (c *Client) secrets() []string {
	password, _ := c.url.User.Password()
	secrets := []string{password}
	for name, values := range c.url.Query() {
		if namesSecret(name) {
			secrets = append(secrets, values[0], url.QueryEscape(values[0]))
		}
	}
	for name, value := range c.options.Headers {
		if namesSecret(name) {
			secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:])
		}
	}
	return secrets
}

func namesSecret(name string) bool {
	return slices.ContainsFunc([]string{"auth", "key", "token", "secret", "cookie", "sig", "code"}, func(word string) bool {
		return strings.Contains(strings.ToLower(name), word)
	})
}
