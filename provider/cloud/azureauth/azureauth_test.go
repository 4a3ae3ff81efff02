package azureauth_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/heddle/heddle/provider/cloud"
	"github.com/heddle/heddle/provider/cloud/azureauth"
)

// source issues numbered tokens that last an hour.
type source struct {
	issued int
	down   bool
}

func (s *source) GetToken(_ context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	if s.down {
		return azcore.AccessToken{}, errors.New("down")
	}
	s.issued++
	return azcore.AccessToken{Token: fmt.Sprint(options.Scopes[0], s.issued), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func TestTokenIsKeptAndRenewedEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tokens := new(source)
		credentials := azureauth.New(tokens)
		for i, step := range []struct {
			wait        time.Duration
			down        bool
			scope, want string
		}{
			{0, false, "a", "Bearer a1"},
			{0, false, "b", "Bearer b2"},
			{50 * time.Minute, false, "a", "Bearer a1"},
			{6 * time.Minute, true, "a", "Bearer a1"},
			{0, false, "a", "Bearer a3"},
			{time.Hour, true, "a", ""},
		} {
			time.Sleep(step.wait)
			tokens.down = step.down
			req := httptest.NewRequest(http.MethodPost, "/", nil)
			err := credentials.Authorize(req, cloud.Audience{Service: step.scope})
			if got := req.Header.Get("Authorization"); got != step.want || (err != nil) != (step.want == "") {
				t.Errorf("step %d: got %q and error %v, want %q", i, got, err, step.want)
			}
		}
	})
}
