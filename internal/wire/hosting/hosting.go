// Package hosting knows where the clouds serve each maker's API, and how they
// take a key or credentials.
package hosting

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/provider/cloud"
)

// Maker names whose API is asked for.
type Maker string

// The makers.
const (
	OpenAI    Maker = "OpenAI"
	Anthropic Maker = "Anthropic"
	Google    Maker = "Google"
)

// Site is a model's place in a cloud.
type Site struct {
	// Cloud is one of [Clouds], or "" for the maker's own service.
	Cloud          string
	Maker          Maker
	Model, BaseURL string
	cloud.Options
}

// route is how requests reach a site.
type route struct {
	// base is the address before the API's own path, such as "/responses".
	base *url.URL
	// endpoint, if set, replaces the API's own way to add that path.
	endpoint func(base *url.URL) *url.URL
	audience cloud.Audience
}

// Clouds lists the clouds' names.
func Clouds() []string { return []string{cloud.Azure, cloud.Bedrock, cloud.Vertex} }

// IsCloud reports whether a preset is a cloud.
func IsCloud(preset string) bool { return slices.Contains(Clouds(), preset) }

// WithDefaults fills what is unset from the variables that the vendors' SDKs read.
func (s Site) WithDefaults(getenv func(string) string) Site {
	fill := func(field *string, variables ...string) {
		for _, name := range variables {
			*field = cmp.Or(*field, strings.TrimSpace(getenv(name)))
		}
	}
	switch s.Cloud {
	case cloud.Azure:
		if s.Maker == Anthropic {
			fill(&s.BaseURL, "ANTHROPIC_FOUNDRY_BASE_URL")
			if resource := strings.TrimSpace(getenv("ANTHROPIC_FOUNDRY_RESOURCE")); s.BaseURL == "" && isLabel(resource) {
				s.BaseURL = "https://" + resource + ".services.ai.azure.com"
			}
		} else {
			fill(&s.BaseURL, "AZURE_OPENAI_ENDPOINT")
		}
	case cloud.Bedrock:
		if _, region := bedrockHost(s.BaseURL); s.Region == "" {
			s.Region = region
		}
		fill(&s.Region, "AWS_REGION", "AWS_DEFAULT_REGION")
	case cloud.Vertex:
		if s.Maker == Anthropic || s.Credentials != nil {
			fill(&s.Project, "GOOGLE_CLOUD_PROJECT")
		}
		fill(&s.Region, "GOOGLE_CLOUD_LOCATION", "GOOGLE_CLOUD_REGION")
	}
	return s
}

// KeyVariable names the variable that usually holds the site's API key.
func (s Site) KeyVariable() string {
	variable, _ := s.key()
	return variable
}

func (s Site) key() (variable, header string) {
	switch {
	case s.Cloud == cloud.Azure && s.Maker == Anthropic:
		return "ANTHROPIC_FOUNDRY_API_KEY", "X-Api-Key"
	case s.Cloud == cloud.Azure:
		return "AZURE_OPENAI_API_KEY", "Api-Key"
	case s.Cloud == cloud.Bedrock && s.Maker == Anthropic && s.bedrockService() == runtime:
		return "AWS_BEARER_TOKEN_BEDROCK", "X-Api-Key"
	case s.Cloud == cloud.Bedrock:
		return "AWS_BEARER_TOKEN_BEDROCK", "Authorization"
	case s.Maker == Anthropic: // Vertex AI takes no API key for Claude.
		return "GOOGLE_OAUTH_ACCESS_TOKEN", "Authorization"
	}
	return "GOOGLE_API_KEY", "X-Goog-Api-Key"
}

// AtCloud reports whether requests go to the cloud's own hosts, and not to a gateway.
func (s Site) AtCloud() bool {
	base, err := url.Parse(s.BaseURL)
	if s.BaseURL == "" || err != nil {
		return err == nil
	}
	host := strings.ToLower(base.Hostname())
	under := func(domains ...string) bool {
		return slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix(host, domain) })
	}
	switch s.Cloud {
	case cloud.Azure:
		return under(".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com", ".api.cognitive.microsoft.com")
	case cloud.Bedrock:
		service, _ := bedrockHost(s.BaseURL)
		return service != "" && under(".amazonaws.com", ".api.aws")
	}
	return under("aiplatform.googleapis.com", ".rep.googleapis.com")
}

// Apply moves a maker's API to the site. What is wrong with the site goes to api.Err.
func (s Site) Apply(api *wire.API, options *wire.Options) {
	if s.Cloud == "" {
		if s.Options != (cloud.Options{}) {
			api.Err = cmp.Or(api.Err, errors.New("a region, a project or credentials need a cloud's preset"))
		}
		return
	}
	s = s.WithDefaults(os.Getenv)
	api.Provider, api.BaseURL, api.KeyRequired = s.Cloud, "", s.AtCloud()
	api.APIKeyEnv, api.KeyHeader = s.key()
	if api.KeyPrefix = ""; api.KeyHeader == "Authorization" {
		api.KeyPrefix = "Bearer "
	}
	r, err := s.route()
	if err == nil && s.Credentials != nil {
		err = checkCredentials(r.base, options)
		api.Authorize = func(req *http.Request) error { return s.Credentials.Authorize(req, r.audience) }
	}
	if api.Err = cmp.Or(api.Err, err); err != nil {
		return
	}
	options.BaseURL = r.base.String()
	if r.endpoint != nil {
		api.Endpoint = r.endpoint
	}
}

func (s Site) route() (route, error) {
	if s.Region != "" && !isLabel(s.Region) {
		return route{}, fmt.Errorf("the region %q is not a name such as us-east-1 or europe-west4", s.Region)
	}
	switch {
	case !IsCloud(s.Cloud):
		return route{}, fmt.Errorf("the preset %q is not one of %s", s.Cloud, strings.Join(Clouds(), ", "))
	case s.Cloud == cloud.Azure && s.Maker != Google:
		return s.azure()
	case s.Cloud == cloud.Bedrock && s.Maker != Google:
		return s.bedrock()
	case s.Cloud == cloud.Vertex && s.Maker != OpenAI:
		return s.vertex()
	}
	return route{}, fmt.Errorf("the preset %s does not serve %s's API", s.Cloud, s.Maker)
}

func checkCredentials(base *url.URL, options *wire.Options) error {
	address, _ := netip.ParseAddr(base.Hostname())
	switch {
	case options.APIKey != "":
		return errors.New("both an API key and credentials are set")
	case base.Scheme != "https" && base.Hostname() != "localhost" && !address.IsLoopback():
		return errors.New("a cloud's credentials go only over https, or to this machine")
	}
	return nil
}

// isLabel reports whether name can be put in a host name without changing its domain.
func isLabel(name string) bool {
	return name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// parseBase reads a base URL, and drops a slash at its end.
func parseBase(text string) (*url.URL, error) {
	base, err := wire.ParseBaseURL(text)
	if err == nil {
		base.Path = strings.TrimRight(base.Path, "/")
	}
	return base, err
}
