package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/internal/wire/hosting"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/anthropic"
	"github.com/heddle/heddle/provider/cloud"
	"github.com/heddle/heddle/provider/gemini"
	"github.com/heddle/heddle/provider/openai"
)

// endpoint is one model at one server.
type endpoint struct {
	endpointKeys
	// body is extra_body, over the fields that the keys for reasoning stand for.
	body map[string]any
}

// provider is what the models of all providers can do.
type provider interface {
	model.Model
	APIKeyEnv() string
	Check(env map[string]string) error
}

func providerNames() []string {
	names := append([]string{"openai", "anthropic", "gemini"}, hosting.Clouds()...)
	for _, preset := range openai.Presets() {
		names = append(names, preset.Name)
	}
	return names
}

func (l *loader) loadModels() {
	main := l.keys.Model.endpointKeys
	if l.yaml.Has("model") {
		l.splitShortForm("model", &main)
	}
	l.model = l.loadEndpoint("model", l.overrideModel(main))
	for i, keys := range l.keys.Model.Fallbacks {
		key := yamlfile.Index("model.fallbacks", i)
		l.splitShortForm(key, &keys)
		l.fallbacks = append(l.fallbacks, l.loadEndpoint(key, keys))
	}
	if keys := l.keys.Compaction.Model; keys != nil {
		l.splitShortForm("compaction.model", keys)
		l.summaryModel = new(l.loadEndpoint("compaction.model", *keys))
	}
}

func (l *loader) splitShortForm(key string, keys *endpointKeys) {
	if l.yaml.Has(key+".name") || keys.Name == "" {
		if err := checkProvider(keys.Provider); err != nil {
			l.yaml.Report(key+".provider", "%v", err)
		}
		// With no provider and no base_url, such a name would go to OpenAI.
		if provider, name, err := splitModel(keys.Name); err == nil && !l.yaml.Has(key+".provider") && keys.BaseURL == "" {
			l.yaml.Report(key+".name", "in a mapping, write provider: %s and name: %s", provider, name)
		}
		return
	}
	var err error
	if keys.Provider, keys.Name, err = splitModel(keys.Name); err != nil {
		l.yaml.Report(key, "%v", err)
	}
}

func splitModel(text string) (provider, name string, err error) {
	provider, name, _ = strings.Cut(strings.TrimSpace(text), "/")
	if name == "" {
		return "", "", fmt.Errorf(`must be provider/name, such as "openai/gpt-6.2-sol", but is %q`, text)
	}
	return provider, name, checkProvider(provider)
}

func checkProvider(name string) error {
	known := providerNames()
	if slices.Contains(known, name) {
		return nil
	}
	advice := "; use " + yamlfile.OneOf(known) + ". For any other compatible server, use openai with a base_url"
	return fmt.Errorf("unknown provider %q%s", name, cmp.Or(yamlfile.Suggest(name, known), advice))
}

func (l *loader) overrideModel(keys endpointKeys) endpointKeys {
	if l.overrides.Model != "" {
		provider, name, err := splitModel(l.overrides.Model)
		if _, listed := l.keys.Models[l.overrides.Model]; listed && err != nil {
			err = fmt.Errorf("%w; to give a new session one of the file's models, use --session-model", err)
		}
		if err != nil {
			l.reportFlag("--model", "%v", err)
			return keys
		}
		// One provider's address, key and headers must not go to another.
		if provider != keys.Provider {
			keys = endpointKeys{MaxTokens: keys.MaxTokens}
			yamlfile.SetDefaults(&keys)
		}
		if name != keys.Name {
			keys.factKeys = factKeys{} // They describe the other model.
		}
		keys.Provider, keys.Name = provider, name
	}
	if url := l.overrides.BaseURL; url != "" {
		if err := refusal(endpointKeys{BaseURL: url}, nil); err != nil {
			l.reportFlag("--base-url", "%v", err)
			return keys
		}
		keys.BaseURL = url
	}
	return keys
}

func (l *loader) loadEndpoint(key string, keys endpointKeys) endpoint {
	withModel := ""
	if hosting.IsCloud(keys.Provider) {
		withModel = " with " + keys.Name
	}
	only := func(name string, set, applies bool) {
		if set && !applies && checkProvider(keys.Provider) == nil {
			l.yaml.Report(key+"."+name, "does not apply to the provider %s%s", keys.Provider, withModel)
		}
	}
	unstyled := keys
	unstyled.APIStyle = ""
	format := unstyled.format()
	only("api_style", keys.APIStyle != "", format == formatChat || format == formatResponses)
	only("cache_breakpoints", keys.CacheBreakpoints != nil, format != formatGemini)
	only("prefix_binding", keys.PrefixBinding != nil, format == formatMessages)
	only("thinking_budget_tokens", keys.ThinkingBudgetTokens != nil, format == formatMessages || format == formatGemini)
	only("region", keys.Region != "", keys.Provider == cloud.Bedrock || keys.Provider == cloud.Vertex)
	only("project", keys.Project != "", keys.Provider == cloud.Vertex)
	only("cloud_credentials", keys.CloudCredentials != nil, hosting.IsCloud(keys.Provider))

	e := endpoint{keys, l.loadBody(key, keys)}
	headerNames := map[string]string{}
	for name := range keys.HeadersEnv {
		headerNames[name] = "secret"
	}
	for name, err := range map[string]error{
		"base_url":    refusal(endpointKeys{BaseURL: keys.BaseURL}, nil),
		"headers":     refusal(endpointKeys{Headers: keys.Headers}, nil),
		"headers_env": refusal(endpointKeys{Headers: headerNames}, nil),
		"extra_body":  refusal(endpointKeys{}, e.body),
	} {
		if err != nil {
			l.yaml.Report(key+"."+name, "%v", err)
		}
	}
	return e
}

// refusal returns what the providers have against some options. Asking about
// one key at a time gives each problem its line.
func refusal(keys endpointKeys, body map[string]any) error {
	err := openai.New(openai.Options{Model: "any", APIKey: "any", BaseURL: keys.BaseURL, Headers: keys.Headers, ExtraBody: body}).Check(nil)
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return errors.New(failure.Message)
	}
	return err
}

func (e endpoint) open(getenv func(string) string) provider {
	headers := map[string]string{}
	maps.Copy(headers, e.Headers)
	for name, variable := range e.HeadersEnv {
		if value := strings.TrimSpace(getenv(variable)); value != "" {
			headers[name] = value
		}
	}
	// To the providers, zero means the default and a negative value means none.
	idle, retries := cmp.Or(e.IdleTimeout.duration(), -1), 0
	if e.MaxRetries != nil {
		retries = cmp.Or(*e.MaxRetries, -1)
	}
	var progress time.Duration
	if e.ProgressTimeout != nil {
		progress = cmp.Or(e.ProgressTimeout.duration(), -1)
	}
	facts, site := new(e.facts(e.Provider, e.Name)), e.site(getenv)
	switch e.format() {
	case formatMessages:
		return anthropic.New(anthropic.Options{
			Model: e.Name, BaseURL: site.BaseURL, APIKeyEnv: e.APIKeyEnv, MaxTokens: e.MaxTokens, Temperature: e.Temperature,
			ExtraBody: e.body, MergeUserMessages: e.MergeUserMessages, Headers: headers,
			IdleTimeout: idle, MaxRetries: retries, RetryDelay: e.RetryDelay.duration(), MaxEventBytes: e.MaxEventBytes,
			ProgressTimeout: progress, MaxReplyBytes: e.MaxReplyBytes,
			CacheBreakpoints: e.CacheBreakpoints, PrefixBinding: e.PrefixBinding, Preset: site.Cloud, Cloud: site.Options, Facts: facts,
		})
	case formatGemini:
		return gemini.New(gemini.Options{
			Model: e.Name, BaseURL: site.BaseURL, APIKeyEnv: e.APIKeyEnv, MaxTokens: e.MaxTokens, Temperature: e.Temperature,
			ExtraBody: e.body, MergeUserMessages: e.MergeUserMessages, Headers: headers,
			IdleTimeout: idle, MaxRetries: retries, RetryDelay: e.RetryDelay.duration(), MaxEventBytes: e.MaxEventBytes,
			ProgressTimeout: progress, MaxReplyBytes: e.MaxReplyBytes,
			Preset: site.Cloud, Cloud: site.Options, Facts: facts,
		})
	default:
		return openai.New(openai.Options{
			Model: e.Name, BaseURL: site.BaseURL, APIKeyEnv: e.APIKeyEnv, MaxTokens: e.MaxTokens, Temperature: e.Temperature,
			ExtraBody: e.body, MergeUserMessages: e.MergeUserMessages, Headers: headers,
			IdleTimeout: idle, MaxRetries: retries, RetryDelay: e.RetryDelay.duration(), MaxEventBytes: e.MaxEventBytes,
			ProgressTimeout: progress, MaxReplyBytes: e.MaxReplyBytes,
			CacheBreakpoints: e.CacheBreakpoints, Preset: e.Provider, Style: openai.Style(e.APIStyle), Cloud: site.Options, Facts: facts,
		})
	}
}

func (f *File) endpoints() []endpoint {
	all := append([]endpoint{f.model}, f.fallbacks...)
	for _, name := range sortedKeys(f.listedModels) {
		all = append(all, f.listedModels[name])
	}
	if f.summaryModel != nil {
		all = append(all, *f.summaryModel)
	}
	return all
}

// CheckModel names a variable, such as an API key's, that is needed and is set
// neither in .env nor in the environment. It covers the model, the compaction's
// and those of sub-agents, and leaves fallbacks and the key models to [File.Warnings]. It uses no network.
// With tenants, who may all have keys of their own, a missing key is only a warning.
func (f *File) CheckModel() error {
	if f.keys.Tenants != nil {
		return nil
	}
	return f.checkFamilyModels()
}

func (f *File) checkFamilyModels() error {
	for _, member := range f.family() {
		err := member.checkEndpoint(member.model)
		if err == nil && member.summaryModel != nil {
			err = member.checkEndpoint(*member.summaryModel)
		}
		if err != nil && member != f {
			return fmt.Errorf("%s: %w", member.role(), err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (f *File) checkEndpoint(e endpoint) error {
	for _, header := range slices.Sorted(maps.Keys(e.HeadersEnv)) {
		if variable := e.HeadersEnv[header]; strings.TrimSpace(f.getenv(variable)) == "" {
			return &model.Error{Provider: e.Provider, Failure: model.FailureMissingKey, Message: "no value for the header " + header + ": set " + variable}
		}
	}
	if search, ok := e.site(f.getenv).Credentials.(*hosting.Search); ok {
		if err := search.Check(); err != nil {
			return &model.Error{Provider: e.Provider, Failure: model.FailureMissingKey, Message: err.Error()}
		}
	}
	return e.open(f.getenv).Check(f.env)
}

func (f *File) openModel() model.Model {
	if len(f.fallbacks) == 0 {
		return f.model.open(f.getenv)
	}
	var others []model.Model
	for _, fallback := range f.fallbacks {
		others = append(others, fallback.open(f.getenv))
	}
	return model.Fallback(f.model.open(f.getenv), others...)
}
