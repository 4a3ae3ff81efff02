package api

import "encoding/json"

// The methods that only JSON-RPC has.
const (
	// MethodAuth must be a connection's first call. It takes an [Auth].
	MethodAuth = "auth"
	// MethodCancel takes a [Request], and ends that call.
	MethodCancel = "cancel"
	// MethodEvent is the server's notification of a [Notice].
	MethodEvent = "event"
	// MethodDownload is [Export] with the text in notifications, so that it is never held whole.
	MethodDownload = "sessions.download"
	// MethodLines is the server's notification of an [Excerpt].
	MethodLines = "lines"
	// MethodHeartbeat is the server's sign of life while a call is open.
	MethodHeartbeat = "heartbeat"
)

// Auth holds the token, and chooses the connection's agent.
type Auth struct {
	Token string `json:"token,omitzero"`
	// Agent is the id of one of the server's agents. The default is the first.
	Agent string `json:"agent,omitzero"`
}

// Request names an open call by its JSON-RPC id.
type Request struct {
	ID json.RawMessage `json:"request"`
}

// Notice is one event of the stream that a call opened.
type Notice struct {
	Request
	Event Event `json:"event"`
}

// Excerpt is the next whole lines of a download.
type Excerpt struct {
	Request
	Lines Lines `json:"lines"`
}

// Message is a JSON-RPC 2.0 message whose params have the type P.
type Message[P any] struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitzero"`
	Method  string          `json:"method,omitzero"`
	Params  P               `json:"params,omitzero"`
	Result  json.RawMessage `json:"result,omitzero"`
	Error   *Failure        `json:"error,omitzero"`
}

// Version is that of JSON-RPC.
const Version = "2.0"

// Failure is the error in a [Message].
type Failure struct {
	Code    int     `json:"code"`
	Message string  `json:"message"`
	Data    Problem `json:"data"`
}
