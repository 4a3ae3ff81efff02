package mcp

import (
	"context"
	"errors"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// handshake is the request that opens a connection.
type handshake string

const (
	// discover is the handshake since protocol version 2026-07-28.
	discover handshake = "server/discover"
	// initialize is that of the versions up to lastInitializeVersion.
	initialize handshake = "initialize"

	lastInitializeVersion = "2025-11-25"
	// firstPatience is how long an HTTP server has to answer discover at the first attempt.
	firstPatience = 3 * time.Second
)

var errNoDiscover = errors.New("it does not take " + string(discover))

// handshakes returns the order in which to try them, each on a connection of its own:
// after a request that it does not know, an older server may exit or answer nothing more.
//
// A program gets initialize first, because its silence could not be told from a slow
// start, and a newer one takes it or refuses it at once. Over streamable HTTP, discover
// comes first, because only it tells of changed tools without a session.
func handshakes(target Server) [2]handshake {
	if target.URL != "" && !target.SSE {
		return [2]handshake{discover, initialize}
	}
	return [2]handshake{initialize, discover}
}

// patience returns how long to wait for an answer to discover. It grows with the
// failed attempts, for a server that is slow and takes nothing else.
func patience(target Server, failures int, limit time.Duration) time.Duration {
	if handshakes(target)[0] != discover {
		return limit
	}
	return min(firstPatience<<min(failures, 10), limit)
}

// open starts a session with this handshake and no other.
func (h handshake) open(ctx context.Context, client *sdk.Client, transport sdk.Transport, patience time.Duration) (*sdk.ClientSession, error) {
	if h == initialize {
		return client.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: lastInitializeVersion})
	}
	client.AddSendingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			switch handshake(method) {
			case initialize: // the SDK's own fallback, on the same connection
				return nil, errNoDiscover
			case discover:
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, patience)
				defer cancel()
			}
			return next(ctx, method, request)
		}
	})
	return client.Connect(ctx, transport, nil)
}
