package hosting

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/heddle/heddle/provider/cloud"
)

// A Finder asks a cloud's SDK for credentials. The SDKs do not read .env, so it
// passes on what the search's variables say.
type Finder func(context.Context, *Search) (cloud.Credentials, error)

// sdk describes a cloud's own credentials.
type sdk struct {
	// pkg links the SDK, and sets find when it is imported.
	pkg  string
	find Finder
	// naming lists the variables that say which credentials to use, and secret those that must not be shown.
	naming, secret []string
}

var sdks = map[string]*sdk{
	cloud.Azure: {pkg: "azureauth", naming: []string{"AZURE_CLIENT_SECRET"}, secret: []string{"AZURE_CLIENT_SECRET"}},
	cloud.Bedrock: {
		pkg: "awsauth", naming: []string{"AWS_ACCESS_KEY_ID", "AWS_PROFILE"}, secret: []string{"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"},
	},
	cloud.Vertex: {pkg: "googleauth", naming: []string{"GOOGLE_APPLICATION_CREDENTIALS"}},
}

// Register sets a cloud's finder. Only an init function may call it.
func Register(name string, find Finder) { sdks[name].find = find }

// SecretVariables lists the variables that hold a secret part of a preset's credentials.
func SecretVariables(preset string) []string {
	if !IsCloud(preset) {
		return nil
	}
	return sdks[preset].secret
}

// Search is credentials that are looked for at the first request, since that may use the network.
type Search struct {
	Cloud, Region string
	Getenv        func(string) string
	// Ambient allows credentials that no variable names, such as the machine's.
	Ambient bool
	// KeyVariable is what errors suggest in place of credentials.
	KeyVariable string

	mu    sync.Mutex
	found cloud.Credentials
}

// Named reports whether variables say which credentials to use.
func (s *Search) Named() bool {
	return slices.ContainsFunc(sdks[s.Cloud].naming, func(name string) bool { return s.Getenv(name) != "" })
}

// Check reports an error if the program does not link the cloud's SDK.
func (s *Search) Check() error {
	if sdk := sdks[s.Cloud]; sdk.find == nil {
		return fmt.Errorf("set %s, or import github.com/heddle/heddle/provider/cloud/%s to use the cloud's credentials", s.KeyVariable, sdk.pkg)
	}
	return nil
}

// Authorize implements [cloud.Credentials].
func (s *Search) Authorize(req *http.Request, audience cloud.Audience) error {
	if err := s.Check(); err != nil {
		return err
	}
	found, err := s.find(req.Context())
	if err == nil {
		err = found.Authorize(req, audience)
	}
	if err == nil {
		return nil
	}
	reason := err.Error()
	for _, name := range SecretVariables(s.Cloud) {
		if secret := s.Getenv(name); secret != "" {
			reason = strings.ReplaceAll(reason, secret, "[redacted]")
		}
	}
	return fmt.Errorf("sign in to the cloud, or set %s (%s)", s.KeyVariable, reason)
}

func (s *Search) find(ctx context.Context) (_ cloud.Credentials, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.found == nil {
		s.found, err = sdks[s.Cloud].find(ctx, s)
	}
	return s.found, err
}
