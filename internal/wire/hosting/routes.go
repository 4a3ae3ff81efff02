package hosting

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/heddle/heddle/provider/cloud"
)

// azure takes a resource's address, or any longer one that the portal shows.
func (s Site) azure() (route, error) {
	variable, scope := "AZURE_OPENAI_ENDPOINT", "https://cognitiveservices.azure.com/.default"
	if s.Maker == Anthropic {
		variable, scope = "ANTHROPIC_FOUNDRY_RESOURCE", "https://ai.azure.com/.default"
	}
	if s.BaseURL == "" {
		return route{}, fmt.Errorf("no Azure resource is named: set the base URL or %s", variable)
	}
	base, err := parseBase(s.BaseURL)
	if err != nil {
		return route{}, err
	}
	r := route{base: base, audience: cloud.Audience{Service: scope}}
	switch version := base.Query().Get("api-version"); {
	case s.Maker == Anthropic:
		base.Path = cmp.Or(base.Path, "/anthropic")
	case base.Path != "" && base.Path != "/openai":
	case version == "" || version == "v1" || version == "preview":
		base.Path = "/openai/v1"
	default:
		base.Path = "/openai"
	}
	return r, nil
}

// The signing names of Bedrock's two endpoints.
const (
	mantle  = "bedrock-mantle"
	runtime = "bedrock"
)

// bedrockHost reads the signing name and the region from one of Bedrock's
// addresses, which may be a VPC endpoint's. Other addresses give neither.
func bedrockHost(address string) (service, region string) {
	base, err := url.Parse(address)
	if err != nil {
		return "", ""
	}
	labels := strings.Split(strings.ToLower(base.Hostname()), ".")
	for i, label := range labels[:max(len(labels)-3, 0)] {
		switch label {
		case "bedrock-mantle":
			return mantle, labels[i+1]
		case "bedrock-runtime", "bedrock-runtime-fips":
			return runtime, labels[i+1]
		}
	}
	return "", ""
}

// bedrockService returns the endpoint that the base URL names, or else the one that knows
// the model's id. Only the runtime takes inference profiles ("us.anthropic.…"),
// versioned ids ("…-v1:0") and ARNs.
func (s Site) bedrockService() string {
	if service, _ := bedrockHost(s.BaseURL); service != "" {
		return service
	}
	area, _, _ := strings.Cut(s.Model, ".")
	if strings.Contains(s.Model, ":") || slices.Contains([]string{"global", "us", "us-gov", "eu", "apac", "au", "ca", "in", "jp"}, area) {
		return runtime
	}
	return mantle
}

func (s Site) bedrock() (route, error) {
	_, region := bedrockHost(s.BaseURL)
	switch {
	case s.Region == "" && (s.BaseURL == "" || s.Credentials != nil):
		return route{}, errors.New("no AWS region is named: set the region or AWS_REGION")
	case region != "" && region != s.Region:
		return route{}, fmt.Errorf("the region is %s, but the base URL is in %s", s.Region, region)
	}
	service := s.bedrockService()
	host := "https://bedrock-mantle." + s.Region + ".api.aws"
	if service == runtime {
		host = "https://bedrock-runtime." + s.Region + ".amazonaws.com"
	}
	base, err := parseBase(cmp.Or(s.BaseURL, host))
	if err != nil {
		return route{}, err
	}
	if s.Maker == Anthropic {
		base.Path = cmp.Or(base.Path, "/anthropic")
	}
	base.Path = cmp.Or(base.Path, "/openai/v1")
	return route{base: base, audience: cloud.Audience{Service: service, Region: s.Region}}, nil
}

func (s Site) vertex() (route, error) {
	region := cmp.Or(s.Region, "global")
	host := "https://" + region + "-aiplatform.googleapis.com"
	if region == "global" || s.Maker == Google && s.Project == "" && s.Credentials == nil {
		host = "https://aiplatform.googleapis.com"
	} else if region == "us" || region == "eu" {
		host = "https://aiplatform." + region + ".rep.googleapis.com"
	}
	base, err := parseBase(cmp.Or(s.BaseURL, host))
	if err != nil {
		return route{}, err
	}
	version, publisher, method := "/v1beta1", "google", ":streamGenerateContent"
	if s.Maker == Anthropic {
		version, publisher, method = "/v1", "anthropic", ":streamRawPredict"
	} else {
		query := base.Query()
		query.Set("alt", "sse")
		base.RawQuery = query.Encode()
	}
	if !strings.Contains(base.Path, "/v1") {
		base.Path += version
	}

	name := vertexResource(publisher, s.Model)
	switch {
	case strings.Contains(name, "..") || strings.Contains(s.Project, "..") || strings.Contains(s.Project, "/"):
		return route{}, errors.New("the project or the model's name would lead to another path")
	case strings.HasPrefix(name, "projects/") || strings.Contains(base.Path, "/projects/"):
	case s.Project != "":
		name = "projects/" + s.Project + "/locations/" + region + "/" + name
	case s.Maker == Anthropic || s.Credentials != nil:
		return route{}, errors.New("no Google Cloud project is named: set the project or GOOGLE_CLOUD_PROJECT")
	}
	endpoint := func(base *url.URL) *url.URL {
		base.Path += "/" + name + method
		return base
	}
	return route{base, endpoint, cloud.Audience{Service: GoogleScope}}, nil
}

// GoogleScope is the OAuth scope that Vertex AI demands.
const GoogleScope = "https://www.googleapis.com/auth/cloud-platform"

// vertexResource returns a model's path. Its name may be one already, as a tuned model's is.
func vertexResource(publisher, name string) string {
	switch first, id, found := strings.Cut(name, "/"); {
	case !found:
		return "publishers/" + publisher + "/models/" + name
	case first == "projects" || first == "publishers" || first == "models":
		return name
	default:
		return "publishers/" + first + "/models/" + id
	}
}
