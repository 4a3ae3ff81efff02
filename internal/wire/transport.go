package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/model"
)

const (
	dialTimeout          = 5 * time.Second
	defaultIdleTimeout   = 5 * time.Minute
	defaultMaxEventBytes = 32 << 20
	maxErrorBytes        = 64 << 10
	// maxContinuations bounds what a server that never finishes can cost.
	maxContinuations = 32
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

// attempt asks for one reply, through as many requests as the server takes to finish it.
func (c *Client) attempt(ctx context.Context, key string, first *body, draft *Draft) (*model.Reply, *model.Error) {
	decoder := c.encoder.format.Decoder(draft)
	var sent Member
	for body, continuations := first, 0; ; continuations++ {
		if failure := c.exchange(ctx, key, body, decoder, draft); failure != nil {
			failure.RequestID = cmp.Or(requestID(draft.header), shortName(failure.RequestID))
			return nil, failure
		}
		next := draft.Continuation
		if next.Name == "" || bytes.Equal(next.Value, sent.Value) || continuations == maxContinuations {
			break
		}
		body, sent = first.with(next), next
		draft.earlier = draft.earlier.Add(draft.Usage)
		draft.Usage, draft.Continuation, draft.Finish, draft.Ended = model.Usage{}, Member{}, "", false
	}
	draft.separateThinking()
	reply := &model.Reply{
		Parts: draft.parts(c.encoder.params.Issuer, first.head.names), Finish: draft.Finish,
		Usage: draft.earlier.Add(draft.Usage), UsageSummed: sent.Name != "",
		Model: c.name, ServedModel: shortName(draft.ServedModel),
		RequestID: cmp.Or(requestID(draft.header), shortName(draft.ResponseID)),
	}
	if len(draft.StopDetails) <= maxErrorBytes && draft.StopDetails.Kind() == '{' {
		reply.StopDetails, _ = jsonx.Canonical(draft.StopDetails) // Details that cannot be stored are left out.
	}
	return reply, nil
}

// with returns a body that has one more member.
func (b *body) with(member Member) *body {
	longer, last := *b, len(b.rest)-1
	end := slices.Concat(bytes.TrimSuffix(b.rest[last], []byte("}")), []byte(","), Object{member}.JSON()[1:])
	longer.rest = append(slices.Clone(b.rest[:last]), end)
	longer.size += len(end) - len(b.rest[last])
	return &longer
}

// requestID returns the id that the provider, or else its cloud, gave the request.
func requestID(header http.Header) string {
	for _, name := range []string{"Request-Id", "X-Request-Id", "X-Amzn-Requestid", "Apim-Request-Id", "Mistral-Correlation-Id"} {
		if id := header.Get(name); id != "" {
			return shortName(id)
		}
	}
	return ""
}

// shortName makes a name that the server chose fit to store.
func shortName(name string) string {
	const longest = 256
	return strings.ToValidUTF8(name[:min(len(name), longest)], "")
}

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
	if response.StatusCode/100 != 2 {
		return refusal(response, watched)
	}

	events := newEventReader(watched, c.options.MaxEventBytes)
	defer events.release()
	err = events.decode(decoder, draft)
	if kind := response.Header.Get("Content-Type"); errors.Is(err, io.EOF) && strings.HasPrefix(kind, "text/html") {
		return &model.Error{Failure: model.FailureInvalid, Message: c.address() + " answered with a web page: check the base URL"}
	} else if errors.Is(err, io.EOF) && len(draft.blocks) == 0 {
		return &model.Error{Failure: model.FailureUnavailable, Message: "the reply ended before it was complete, and was empty", Err: errors.Join(err, model.ErrEmptyReply)}
	} else if err != nil || draft.abandoned {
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
		failure.RetryAfter = cmp.Or(retryAfter(response.Header), failure.RetryAfter)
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
	case dial != nil:
		failure.Message = fmt.Sprintf("cannot reach %s: %v", c.address(), dial.Err)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		failure.Message = "the reply ended before it was complete"
	default:
		failure.Message = fmt.Sprintf("the request to %s failed: %v", c.address(), err)
	}
	return failure
}
