// Package googleauth authorizes requests to Vertex AI with Google's OAuth tokens.
//
// Importing it also lets an agent.yaml use Application Default Credentials.
package googleauth

import (
	"encoding/json"
	"net/http"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"golang.org/x/sync/singleflight"

	"github.com/heddle/heddle/internal/wire/hosting"
	"github.com/heddle/heddle/provider/cloud"
)

// Scope is the OAuth scope that Vertex AI demands.
const Scope = hosting.GoogleScope

// New returns credentials that take tokens from source, such as the result of
// [google.FindDefaultCredentials] for [Scope]. They keep each until it expires.
func New(source *google.Credentials) cloud.Credentials {
	var file struct {
		QuotaProject string `json:"quota_project_id"`
	}
	_ = json.Unmarshal(source.JSON, &file) // Not all credentials come from a file.
	return &credentials{tokens: oauth2.ReuseTokenSource(nil, source.TokenSource), quotaProject: file.QuotaProject}
}

type credentials struct {
	tokens       oauth2.TokenSource
	quotaProject string
	// fetch lets a cancelled request stop waiting, as a token source takes no context.
	fetch singleflight.Group
}

func (c *credentials) Authorize(req *http.Request, _ cloud.Audience) error {
	select {
	case <-req.Context().Done():
		return req.Context().Err()
	case result := <-c.fetch.DoChan("", func() (any, error) { return c.tokens.Token() }):
		if result.Err != nil {
			return result.Err
		}
		result.Val.(*oauth2.Token).SetAuthHeader(req)
	}
	if c.quotaProject != "" && req.Header.Get("X-Goog-User-Project") == "" {
		req.Header.Set("X-Goog-User-Project", c.quotaProject)
	}
	return nil
}
