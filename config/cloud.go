package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/wire/hosting"
	"github.com/heddle/heddle/provider/cloud"
)

// site returns the endpoint's place in its cloud, with what .env adds to it.
// For any other provider it has only the base URL.
func (k endpointKeys) site(getenv func(string) string) hosting.Site {
	site := hosting.Site{Maker: hosting.OpenAI, Model: k.Name, BaseURL: k.BaseURL}
	if !hosting.IsCloud(k.Provider) {
		return site
	}
	switch k.format() {
	case formatMessages:
		site.Maker = hosting.Anthropic
	case formatGemini:
		site.Maker = hosting.Google
	}
	site.Cloud, site.Region, site.Project = k.Provider, k.Region, k.Project
	// The variables may name the host, and credentials need more of them than a key.
	site = site.WithDefaults(getenv)
	site.Credentials = k.credentials(site, getenv)
	return site.WithDefaults(getenv)
}

// credentials returns nil if the endpoint uses a key, or nothing. Unless it is asked
// for, the identity of the machine or of its user goes only to the cloud's own hosts.
func (k endpointKeys) credentials(site hosting.Site, getenv func(string) string) cloud.Credentials {
	search := &hosting.Search{
		Cloud: site.Cloud, Region: site.Region, Getenv: getenv, KeyVariable: site.KeyVariable(),
		Ambient: site.AtCloud() || k.CloudCredentials != nil,
	}
	// As in Google's SDKs, a project outranks GOOGLE_API_KEY, which is often meant for another API.
	hasProject := site.Maker == hosting.Google && cmp.Or(site.Project, getenv("GOOGLE_CLOUD_PROJECT")) != ""
	hasKey := k.APIKeyEnv != "" || k.hasKeyHeader() || strings.TrimSpace(getenv(site.KeyVariable())) != "" && !hasProject
	wanted := !hasKey && (search.Ambient || search.Named())
	if !*cmp.Or(k.CloudCredentials, &wanted) {
		return nil
	}
	return search
}

func (k endpointKeys) hasKeyHeader() bool {
	names := slices.AppendSeq(slices.Collect(maps.Keys(k.Headers)), maps.Keys(k.HeadersEnv))
	return slices.ContainsFunc(names, func(name string) bool {
		return slices.Contains([]string{"authorization", "api-key", "x-api-key", "x-goog-api-key"}, strings.ToLower(name))
	})
}
