package mcp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/heddle/heddle/internal/text/clip"
)

// refusal is an HTTP server's answer that it has not taken a call.
type refusal struct {
	status             int
	reason, retryAfter string
	// expired reports that the server has forgotten the session.
	expired bool
}

// refusalIn returns nil unless the status is a client error. After a server error,
// even a gateway's 503, the tool may have run.
func refusalIn(request *http.Request, response *http.Response) *refusal {
	const clientClosedRequest, maxBodyBytes = 499, 64 << 10
	status := response.StatusCode
	if status/100 != 4 || status == clientClosedRequest {
		return nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxBodyBytes)) // the status says enough
	r := &refusal{status: status, retryAfter: clip.Line(response.Header.Get("Retry-After"), 40)}
	// The protocol asks for 404, but many servers answer 400.
	r.expired = request.Header.Get("Mcp-Session-Id") != "" &&
		(status == http.StatusNotFound || status == http.StatusBadRequest && strings.Contains(strings.ToLower(string(body)), "session"))
	message, _ := jsonrpc.DecodeMessage(body) // any other body may quote the request and its keys
	if reply, ok := message.(*jsonrpc.Response); ok && reply.Error != nil && status != http.StatusUnauthorized {
		r.reason = reply.Error.Error()
	}
	return r
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("it refused the call (HTTP %d %s), so the tool did not run", r.status, http.StatusText(r.status))
	if r.reason != "" {
		text += ": " + r.reason
	}
	if r.status == http.StatusUnauthorized {
		text += "; its credentials are missing, wrong or expired"
	}
	if r.retryAfter != "" {
		text += "; Retry-After: " + r.retryAfter
	}
	return text
}

type callKey struct{}

// watchCall marks the requests of a tool call, and returns a flag that is set once one has a connection.
func watchCall(ctx context.Context) (context.Context, *atomic.Bool) {
	connected := new(atomic.Bool)
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	return context.WithValue(ctx, callKey{}, true), connected
}

func isCall(request *http.Request) bool {
	return request.Method == http.MethodPost && request.Context().Value(callKey{}) != nil
}
