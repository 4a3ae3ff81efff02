package wire

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/heddle/heddle/model"
)

// authorizing returns a copy of client that calls authorize before each attempt.
// It follows no redirect, which would be authorized too, whatever its host.
func authorizing(client *http.Client, authorize func(*http.Request) error) *http.Client {
	wrapped := *client
	wrapped.Transport = &authorizer{next: cmp.Or(client.Transport, http.DefaultTransport), authorize: authorize}
	wrapped.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &wrapped
}

type authorizer struct {
	next      http.RoundTripper
	authorize func(*http.Request) error
	// worked is set once there have been credentials. A failure to get them is a
	// wrong setup before that, and an outage after it.
	worked atomic.Bool
}

func (a *authorizer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if err := a.authorize(req); err != nil {
		_ = req.Body.Close() // It is in memory.
		reason := oneLine(err.Error())
		if a.worked.Load() {
			return nil, Unavailable("cannot renew the credentials: %s", reason)
		}
		return nil, &model.Error{Failure: model.FailureMissingKey, Message: "no credentials: " + reason, Err: err}
	}
	a.worked.Store(true)
	response, err := a.next.RoundTrip(req)
	if err == nil {
		response.Request = req // It tells which tokens to keep out of an error.
	}
	return response, err
}

// oneLine joins the lines of an SDK's error, without the rules drawn between them.
func oneLine(text string) string {
	words := slices.DeleteFunc(strings.Fields(text), func(word string) bool { return strings.HasPrefix(word, "----") })
	return strings.Join(words, " ")
}
