package mcp

import (
	"context"
	"errors"
	"net/http"
	"net/url"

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

// courier adds the server's headers to requests, lets none go elsewhere, and repairs the replies.
type courier struct {
	life    context.Context
	next    http.RoundTripper
	origin  *url.URL
	headers map[string]string
}

func (c *courier) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := c.check(request); err != nil {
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
	if err != nil {
		return nil, err
	}
	if isCall(request) {
		// As an error it keeps its status, and the SDK keeps the connection for other calls.
		if refused := refusalIn(request, response); refused != nil {
			return nil, refused
		}
	}
	response.Body = repairBody(response)
	return response, nil
}

func (c *courier) check(request *http.Request) error {
	switch {
	case request.URL.Scheme != c.origin.Scheme || request.URL.Host != c.origin.Host:
		return errors.New("it redirects to another origin, which is not followed")
	case request.Method == http.MethodDelete: // the goodbye, once the link has ended
		return nil
	default:
		return c.life.Err()
	}
}
