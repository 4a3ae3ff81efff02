// Package auth says who calls a server, and what is open to its users.
//
// A server asks a function for the [Principal] of each request. [JWT] makes one
// for the tokens of an identity provider. docs/auth.md is the reference.
package auth

import (
	"errors"
	"net/http"
	"strings"
	"time"
)

// Role is a kind of caller.
type Role string

// The roles. The zero value is [User], which may do the least.
const (
	// User may chat in the sessions that they own. No other session exists for them.
	User Role = ""
	// Reader may read all that an operator can, and change nothing.
	Reader Role = "reader"
	// Worker may claim the calls of external tools, renew its claims and answer under them.
	// Of a session it sees only the call and the meta.
	Worker Role = "worker"
	// Operator may do anything.
	Operator Role = "operator"
)

// Principal is a caller whose identity has been verified.
type Principal struct {
	Role Role
	// Name is recorded as who answered a wait. A user needs one: it is the meta
	// "user" of their sessions.
	Name string
	// Tenant is the meta "tenant" of a user's sessions. A user without one owns
	// the sessions that have their name, in any tenant.
	Tenant string
	// Expires, if set, ends the caller's streams and waits, and a JSON-RPC connection's use.
	Expires time.Time
}

// Key is a bearer token for a program.
type Key struct {
	Name, Token string
	// Role is [Reader], [Worker] or [Operator].
	Role Role
}

// Bearer returns the token in a request's Authorization header, or "".
func Bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// ErrUnavailable, wrapped in an error, says that a token could not be checked.
// The caller is told to try again, and not that the token is wrong.
var ErrUnavailable = errors.New("the identity provider cannot be reached")

// Users says what the operator opens to users. The zero value opens nothing. In
// each list, a name that ends in "*" stands for all that start so.
type Users struct {
	// Approve names the tools whose calls a user may approve or reject.
	Approve []string
	// Tools names the external tools that a user may declare, and give the results of.
	Tools []string
	// Workflows names the tools that a user may call with no model, and with any arguments.
	Workflows []string
	// Signals names the signals that a user may send, and see.
	Signals []string
	// Meta names the keys of a session's meta that a user may set and see.
	// "user" and "tenant" are never theirs to set.
	Meta []string
	// State names the keys of the state that a user may set and see, and ReadState those to see only.
	State, ReadState []string
	// Instruction lets a user create a session with an instruction in place of the agent's.
	Instruction bool
	// Background lets a user send a prompt's background and, over AG-UI, context and system messages.
	Background bool
	// HideResults names tools whose results a user does not see, beside context_search,
	// context_read and skill_load, which quote the operator's text.
	HideResults []string

	// PromptsPerMinute limits each user's prompts, retries, workflows and signals. All may come at once. The default is 60.
	PromptsPerMinute int
	// Streams limits each user's open streams and waits. The default is 16.
	Streams int
}
