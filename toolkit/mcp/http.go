package mcp

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func (l *link) reachURL() (sdk.Transport, error) {
	origin, err := url.Parse(l.target.URL)
	if err != nil {
		return nil, err
	}
	pool := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true}
	l.release = func() error {
		pool.CloseIdleConnections()
		return nil
	}
	client := &http.Client{Transport: &courier{l.life, pool, origin, l.target.Headers}}
	if l.target.SSE {
		return &sdk.SSEClientTransport{Endpoint: l.target.URL, HTTPClient: client}, nil
	}
	// With more retries, a call would wait long for a server that has died.
	return &sdk.StreamableClientTransport{Endpoint: l.target.URL, HTTPClient: client, MaxRetries: 2, MaxEventSize: maxMessageBytes}, nil
}

// courier adds the server's headers to requests, and lets none go elsewhere.
type courier struct {
	life    context.Context
	next    http.RoundTripper
	origin  *url.URL
	headers map[string]string
}

func (c *courier) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := c.refusal(request); err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	request = request.Clone(request.Context())
	for name, value := range c.headers {
		if request.Header.Get(name) == "" { // the protocol's own headers stay
			request.Header.Set(name, value)
		}
	}
	response, err := c.next.RoundTrip(request)
	expired, watched := request.Context().Value(expiryKey{}).(*atomic.Bool)
	if watched && err == nil && request.Method == http.MethodPost && response.StatusCode == http.StatusNotFound {
		expired.Store(request.Header.Get("Mcp-Session-Id") != "")
	}
	return response, err
}

func (c *courier) refusal(request *http.Request) error {
	switch {
	case request.URL.Scheme != c.origin.Scheme || request.URL.Host != c.origin.Host:
		return errors.New("it redirects to another origin, which is not followed")
	case request.Method == http.MethodDelete: // the goodbye, once the link has ended
		return nil
	default:
		return c.life.Err()
	}
}

type expiryKey struct{}

// watchExpiry returns a flag that is set if the server turns a request away
// because it has forgotten the session. The SDK's error does not tell that from a
// session that was lost after the call began.
func watchExpiry(ctx context.Context) (context.Context, *atomic.Bool) {
	expired := new(atomic.Bool)
	return context.WithValue(ctx, expiryKey{}, expired), expired
}
