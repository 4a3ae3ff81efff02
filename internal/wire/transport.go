package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/heddle/heddle/model"
)

const (
	defaultIdleTimeout   = 5 * time.Minute
	defaultMaxEventBytes = 32 << 20
	maxErrorBytes        = 64 << 10
)

// defaultClient is shared, so that all models at one host share its connections.
var defaultClient = sync.OnceValue(func() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         Dial,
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

// attempt sends the request once and reads the reply into draft.
func (c *Client) attempt(ctx context.Context, key string, body *body, draft *Draft) (*model.Reply, *model.Error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watched := watch(c.options.IdleTimeout, cancel)
	defer watched.stop()

	response, err := c.options.HTTPClient.Do(c.request(ctx, key, body))
	if err != nil {
		return nil, c.broken(ctx, err)
	}
	defer response.Body.Close()
	watched.source = response.Body
	if response.StatusCode/100 != 2 {
		return nil, refusal(response, watched)
	}

	events := newEventReader(watched, c.options.MaxEventBytes)
	defer events.release()
	err = events.decode(c.encoder.format.Decoder(draft), draft)
	if kind := response.Header.Get("Content-Type"); errors.Is(err, io.EOF) && strings.HasPrefix(kind, "text/html") {
		return nil, &model.Error{Failure: model.FailureInvalid, Message: c.address() + " answered with a web page: check the base URL"}
	} else if err != nil || draft.abandoned {
		return nil, c.broken(ctx, cmp.Or(err, context.Canceled))
	}
	if events.err == nil {
		watched.drain()
	}
	parts := draft.parts(c.encoder.params.Issuer, body.head.names)
	if draft.Finish == model.FinishStop && saysNothing(parts) {
		return nil, &model.Error{Failure: model.FailureUnavailable, Message: errEmptyReply.Error(), Err: errEmptyReply}
	}
	return &model.Reply{Parts: parts, Finish: draft.Finish, Usage: draft.Usage, Model: c.name}, nil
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
	failure.RetryAfter = cmp.Or(retryAfter(response.Header), failure.RetryAfter)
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
	case dial != nil:
		failure.Message = fmt.Sprintf("cannot reach %s: %v", c.address(), dial.Err)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		failure.Message = "the reply ended before it was complete"
	default:
		failure.Message = fmt.Sprintf("the request to %s failed: %v", c.address(), err)
	}
	return failure
}
