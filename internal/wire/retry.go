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

var errEmptyReply = errors.New("the reply is empty")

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
		case errors.Is(failure, errEmptyReply):
			empties++
		}
		if empties > 1 || retries >= c.retriesFor(failure) {
			return c.report(failure, key)
		}
		select {
		case <-time.After(max(failure.RetryAfter, c.backoff(retries))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// retriesFor returns how often a request may be repeated after such a failure.
func (c *Client) retriesFor(failure *model.Error) int {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](failure)
	if failure.Failure != model.FailureUnavailable && failure.Failure != model.FailureRateLimit ||
		failure.RetryAfter > maxRetryAfter || untrusted || errors.Is(failure, http.ErrSchemeMismatch) {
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
