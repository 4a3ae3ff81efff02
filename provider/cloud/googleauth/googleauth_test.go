package googleauth_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/heddle/heddle/provider/cloud"
	"github.com/heddle/heddle/provider/cloud/googleauth"
)

// source issues each token that is put in it.
type source chan string

func (s source) Token() (*oauth2.Token, error) { return &oauth2.Token{AccessToken: <-s}, nil }

func TestCancelledRequestLeavesItsTokenToTheNext(t *testing.T) {
	tokens := make(source)
	credentials := googleauth.New(&google.Credentials{TokenSource: tokens, JSON: []byte(`{"quota_project_id":"billed"}`)})
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	req := httptest.NewRequest(http.MethodPost, "/", nil)
	if err := credentials.Authorize(req.WithContext(cancelled), cloud.Audience{}); !errors.Is(err, context.Canceled) {
		t.Fatalf("error = %v, want the context's", err)
	}
	tokens <- "first"
	close(tokens)
	err := credentials.Authorize(req, cloud.Audience{})
	if err != nil || req.Header.Get("Authorization") != "Bearer first" || req.Header.Get("X-Goog-User-Project") != "billed" {
		t.Errorf("headers %v, error %v", req.Header, err)
	}
}
