// Package azureauth authorizes requests to Azure with Microsoft Entra ID tokens.
//
// Importing it also lets an agent.yaml use the Azure SDK's default credentials.
package azureauth

import (
	"context"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"golang.org/x/sync/semaphore"

	"github.com/heddle/heddle/provider/cloud"
)

// renewEarly is how long before its end a token is replaced.
const renewEarly = 5 * time.Minute

// New returns credentials that take tokens from source, such as one of package
// azidentity. They keep each token, since some sources start a program for it.
func New(source azcore.TokenCredential) cloud.Credentials {
	return &credentials{source, semaphore.NewWeighted(1), map[string]azcore.AccessToken{}}
}

type credentials struct {
	source azcore.TokenCredential
	// lock guards tokens. Unlike a mutex, it lets a cancelled request stop waiting.
	lock   *semaphore.Weighted
	tokens map[string]azcore.AccessToken // by scope
}

func (c *credentials) Authorize(req *http.Request, audience cloud.Audience) error {
	token, err := c.token(req.Context(), audience.Service)
	if err == nil {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return err
}

func (c *credentials) token(ctx context.Context, scope string) (string, error) {
	if err := c.lock.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer c.lock.Release(1)
	kept := c.tokens[scope]
	if time.Until(kept.ExpiresOn) > renewEarly {
		return kept.Token, nil
	}
	fresh, err := c.source.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
	if err == nil {
		c.tokens[scope] = fresh
		return fresh.Token, nil
	} else if time.Now().Before(kept.ExpiresOn) {
		return kept.Token, nil
	}
	return "", err
}
