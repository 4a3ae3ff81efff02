package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/heddle/heddle/model"
)

const (
	dialTimeout            = 5 * time.Second
	defaultIdleTimeout     = 5 * time.Minute
	defaultProgressTimeout = time.Hour
	defaultMaxEventBytes   = 32 << 20
	defaultMaxReplyBytes   = 64 << 20
	maxErrorBytes          = 64 << 10
)

// defaultClient is shared, so that all models at one host share its connections.
var defaultClient = sync.OnceValue(func() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
			ForceAttemptHTTP2:   true,
			TLSHandshakeTimeout: 10 * time.Second,
			MaxIdleConnsPerHost: 1024,
			IdleConnTimeout:     90 * time.Second,
			DisableCompression:  true,
		},
		// A redirect would carry a key in a custom header to any host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
})

// exchange sends one request and reads its response into draft.
func (c *Client) exchange(ctx context.Context, key string, body *body, decoder Decoder, draft *Draft) *model.Error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watched := watch(c.options.IdleTimeout, cancel)
	defer watched.stop()

	response, err := c.options.HTTPClient.Do(c.request(ctx, key, body))
	if err != nil {
		return c.broken(ctx, err)
	}
	defer response.Body.Close()
	watched.source, draft.header = response.Body, response.Header
	if c.api.Authorize != nil {
		draft.tokens = headerSecrets(response.Request.Header)
	}
	if response.StatusCode/100 != 2 {
		return refusal(response, watched)
	}

	events := newEventReader(requireProgress(watched, draft, c.options.ProgressTimeout), c.options.MaxEventBytes)
	defer events.release()
	err = events.decode(decoder, draft)
	switch ended := errors.Is(err, io.EOF); {
	case ended && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return &model.Error{Failure: model.FailureInvalid, Message: c.address() + " answered with a web page: check the base URL"}
	case ended && len(draft.blocks) == 0:
		return &model.Error{
			Failure: model.FailureUnavailable, Message: "the reply ended before it was complete, and was empty",
			Err: errors.Join(err, model.ErrEmptyReply),
		}
	case err != nil || draft.abandoned:
		return c.broken(ctx, cmp.Or(err, context.Canceled))
	}
	if events.err == nil {
		watched.drain()
	}
	return nil
}

func (c *Client) request(ctx context.Context, key string, body *body) *http.Request {
	header := maps.Clone(c.header)
	if key != "" && header[c.api.KeyHeader] == nil {
		header[c.api.KeyHeader] = []string{c.api.KeyPrefix + key}
	}
	address := *c.url // A caller's transport may change it.
	request := http.Request{
		Method: http.MethodPost, URL: &address, Host: header.Get("Host"), Header: header,
		ContentLength: int64(body.size), GetBody: body.open,
	}
	request.Body, _ = body.open()
	return request.WithContext(ctx)
}

// address is the endpoint without the parts that may be secret.
func (c *Client) address() string { return c.url.Scheme + "://" + c.url.Host + c.url.Path }

// refusal reads a response whose status is not a success.
func refusal(response *http.Response, body io.Reader) *model.Error {
	data, _ := io.ReadAll(io.LimitReader(body, maxErrorBytes)) // The status is enough to go on.
	failure := Classify(response.StatusCode, data)
	if failure.Failure != model.FailureOverflow {
		failure.RetryAfter = cmp.Or(RetryAfter(response.Header), failure.RetryAfter)
	}
	if target, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		failure.Message = fmt.Sprintf("redirected to %s://%s%s: check the base URL", target.Scheme, target.Host, target.Path)
	}
	return failure
}

// broken describes an exchange that gave no whole reply.
func (c *Client) broken(ctx context.Context, err error) *model.Error {
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return failure
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // Its text has the whole URL.
	}
	failure := &model.Error{Failure: model.FailureUnavailable, Err: err}
	switch dial := dialError(err); {
	case errors.Is(err, errTooLarge):
		failure.Failure = model.FailureInvalid
		failure.Message = fmt.Sprintf("an event in the reply is larger than the limit of %d bytes", c.options.MaxEventBytes)
	case errors.Is(context.Cause(ctx), errIdle):
		failure.Message, failure.Err = fmt.Sprintf("%s sent nothing for %s", c.address(), c.options.IdleTimeout), errIdle
	case errors.Is(err, errNoProgress):
		failure.Message = fmt.Sprintf("%s kept the reply open but added nothing to it for %s", c.address(), c.options.ProgressTimeout)
	case dial != nil:
		failure.Message = fmt.Sprintf("cannot reach %s: %v", c.address(), dial.Err)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		failure.Message = "the reply ended before it was complete"
	default:
		failure.Message = fmt.Sprintf("the request to %s failed: %v", c.address(), err)
	}
	return failure
}
