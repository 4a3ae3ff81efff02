package provider_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/anthropic"
	"github.com/heddle/heddle/provider/cloud"
	"github.com/heddle/heddle/provider/gemini"
	"github.com/heddle/heddle/provider/openai"
)

// authorizeFunc makes credentials of a function.
type authorizeFunc func(*http.Request, cloud.Audience) error

func (f authorizeFunc) Authorize(req *http.Request, audience cloud.Audience) error {
	return f(req, audience)
}

// atCloud opens a model in the format that its name suggests.
func atCloud(preset, name, url string, options cloud.Options) provider {
	switch {
	case strings.Contains(name, "claude"):
		return anthropic.New(anthropic.Options{Preset: preset, Model: name, BaseURL: url, Cloud: options})
	case strings.Contains(name, "gemini"):
		return gemini.New(gemini.Options{Preset: preset, Model: name, BaseURL: url, Cloud: options})
	}
	return openai.New(openai.Options{Preset: preset, Model: name, BaseURL: url, Cloud: options, RetryDelay: time.Microsecond})
}

func root(server *apitest.Server) string { return strings.TrimSuffix(server.URL, "/v1") }

func TestEachCloudRunsALoopOfCallsWithAKey(t *testing.T) {
	const project = "/projects/p/locations/r/publishers/"
	for _, test := range []struct{ preset, name, variable, header, path string }{
		{cloud.Azure, "gpt-6.2-sol", "AZURE_OPENAI_API_KEY", "Api-Key", "/openai/v1/responses"},
		{cloud.Azure, "claude-opus-5-5", "ANTHROPIC_FOUNDRY_API_KEY", "X-Api-Key", "/anthropic/v1/messages"},
		{cloud.Bedrock, "openai.gpt-5.6-sol", "AWS_BEARER_TOKEN_BEDROCK", "Authorization", "/openai/v1/responses"},
		{cloud.Bedrock, "qwen.qwen3-32b", "AWS_BEARER_TOKEN_BEDROCK", "Authorization", "/openai/v1/chat/completions"},
		{cloud.Bedrock, "anthropic.claude-opus-5-5", "AWS_BEARER_TOKEN_BEDROCK", "Authorization", "/anthropic/v1/messages"},
		{cloud.Bedrock, "us.anthropic.claude-opus-5-5", "AWS_BEARER_TOKEN_BEDROCK", "X-Api-Key", "/anthropic/v1/messages"},
		{cloud.Vertex, "claude-opus-5-5", "GOOGLE_OAUTH_ACCESS_TOKEN", "Authorization", "/v1" + project + "anthropic/models/claude-opus-5-5:streamRawPredict"},
		{cloud.Vertex, "gemini-3.8-flash", "GOOGLE_API_KEY", "X-Goog-Api-Key", "/v1beta1" + project + "google/models/gemini-3.8-flash:streamGenerateContent?alt=sse"},
	} {
		t.Run(test.preset+"/"+test.name, func(t *testing.T) {
			server := pt.Server(t, apitest.Reply{Reasoning: "hm", Calls: []apitest.Call{{Name: "f"}, {Name: "f"}}}, apitest.Text(`{"a":"b"}`))
			m, req := atCloud(test.preset, test.name, root(server), cloud.Options{Region: "r", Project: "p"}), helloWithTools()
			req.Env, req.OutputSchema = map[string]string{test.variable: "the-key"}, []byte(`{"type":"object","properties":{"a":{"type":"string"}}}`)
			calls := pt.Succeed(t, m, req).Message()
			req.Messages = append(req.Messages, calls, pt.Results(calls))
			got, sent := pt.Succeed(t, m, req), server.Requests()[1]
			if sent.Path != test.path || sent.Model != test.name || !strings.HasSuffix(sent.Header.Get(test.header), "the-key") {
				t.Errorf("sent %s to %s with %v", sent.Body, sent.Path, sent.Header)
			}
			if got.Reply.Model != test.preset+"/"+test.name {
				t.Errorf("the reply is from %s", got.Reply.Model)
			}
			// A replay needs neither the preset nor its settings.
			if body, _, err := atCloud("", test.name, server.URL, cloud.Options{}).Replay(*got.Wire, req); string(body) != string(sent.Body) {
				t.Errorf("sent %s, but rebuilt %s (error %v)", sent.Body, body, err)
			}
		})
	}
}

func helloWithTools() *model.Request {
	req := pt.Hello()
	req.Tools = []model.Tool{{Name: "f"}}
	return req
}

func TestBadCloudOptionsAreNamed(t *testing.T) {
	for _, name := range []string{
		"AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_BASE_URL",
		"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_BEARER_TOKEN_BEDROCK", "GOOGLE_CLOUD_PROJECT",
	} {
		t.Setenv(name, "")
	}
	unused := authorizeFunc(func(*http.Request, cloud.Audience) error { return errors.New("unused") })
	for want, m := range map[string]provider{
		"AZURE_OPENAI_ENDPOINT":        atCloud(cloud.Azure, "prod", "", cloud.Options{}),
		"ANTHROPIC_FOUNDRY_RESOURCE":   atCloud(cloud.Azure, "claude-opus-5-5", "", cloud.Options{}),
		"set AZURE_OPENAI_API_KEY":     atCloud(cloud.Azure, "prod", "https://r.openai.azure.com", cloud.Options{}),
		"AWS_REGION":                   atCloud(cloud.Bedrock, "m", "", cloud.Options{}),
		"set AWS_BEARER_TOKEN_BEDROCK": atCloud(cloud.Bedrock, "m", "", cloud.Options{Region: "us-east-1"}),
		"is not a name":                atCloud(cloud.Bedrock, "m", "", cloud.Options{Region: "example.com/"}),
		"the base URL is in us-east-1": atCloud(cloud.Bedrock, "m", "https://bedrock-mantle.us-east-1.api.aws", cloud.Options{Region: "eu-west-1"}),
		"GOOGLE_CLOUD_PROJECT":         atCloud(cloud.Vertex, "claude-opus-5-5", "", cloud.Options{}),
		"another path":                 atCloud(cloud.Vertex, "../gemini", "", cloud.Options{Project: "p"}),
		"does not serve Google's API":  atCloud(cloud.Bedrock, "gemini-3.8-flash", "", cloud.Options{Region: "r"}),
		`"aws" is not one of`:          atCloud("aws", "claude-opus-5-5", "", cloud.Options{}),
		"need a cloud's preset":        atCloud("", "m", "", cloud.Options{Credentials: unused}),
		"only over https":              atCloud(cloud.Azure, "prod", "http://gateway.example", cloud.Options{Credentials: unused}),
		"both an API key and credentials": openai.New(openai.Options{
			Preset: cloud.Azure, Model: "m", BaseURL: "http://127.0.0.1", APIKey: "key", Cloud: cloud.Options{Credentials: unused},
		}),
	} {
		pt.Contains(t, fmt.Sprint(m.Check(nil)), want)
	}
}

func TestCredentialsAreAskedBeforeEachAttempt(t *testing.T) {
	server := pt.Server(t, apitest.Error(http.StatusServiceUnavailable, "busy"), apitest.Text("ok"), apitest.Error(http.StatusForbidden, "secret-token-5 is wrong"))
	asked := 0
	m := atCloud(cloud.Bedrock, "m", server.URL, cloud.Options{Region: "r", Credentials: authorizeFunc(func(req *http.Request, _ cloud.Audience) error {
		if asked++; asked == 1 || asked == 3 {
			return errors.New("the token service\n--------\nis down")
		}
		req.Header.Set("X-Amz-Security-Token", fmt.Sprint("secret-token-", asked))
		return nil
	})})
	// Credentials that never worked are a wrong setup. Once they have, a failure is an outage.
	pt.Fail(t, m, pt.Hello(), model.FailureMissingKey, "the token service is down")
	req := pt.Hello()
	req.Env = map[string]string{"AWS_BEARER_TOKEN_BEDROCK": "unused-key"}
	pt.Succeed(t, m, req)
	pt.Contains(t, fmt.Sprint(server.Requests()[1].Header), "secret-token-4", "!unused-key")
	pt.Contains(t, pt.Fail(t, m, req, model.FailureAuth).Message, "[redacted] is wrong", "!is not set")
}

func TestTokensAreKeptOutOfEveryError(t *testing.T) {
	const token = "secret/token"
	credentials := authorizeFunc(func(req *http.Request, _ cloud.Audience) error {
		req.Header.Set("X-Amz-Security-Token", token)
		req.Header.Set("X-Cost-Code", "a") // It is too short to be a secret.
		return nil
	})
	for name, test := range map[string]struct {
		status int
		body   string
	}{
		"a refusal":        {http.StatusForbidden, `{"message":"bad secret/token"}`},
		"JSON that is cut": {http.StatusForbidden, `{"message":"bad secret\/token`},
		"an event":         {http.StatusOK, `data: {"type":"error","error":{"type":"authentication_error","message":"bad secret/token"}}` + "\n\n"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(test.status)
				_, _ = fmt.Fprint(w, test.body)
			}))
			defer server.Close()
			m := atCloud(cloud.Bedrock, "m", server.URL, cloud.Options{Region: "r", Credentials: credentials})
			pt.Contains(t, pt.Fail(t, m, pt.Hello(), model.FailureAuth).Message, "bad [redacted]", "!secret")
		})
	}
}

func TestCredentialsFollowNoRedirect(t *testing.T) {
	target := pt.Server(t)
	redirect := httptest.NewServer(http.RedirectHandler(target.URL+"/messages", http.StatusTemporaryRedirect))
	defer redirect.Close()
	m := anthropic.New(anthropic.Options{
		Preset: cloud.Azure, Model: "m", BaseURL: redirect.URL, HTTPClient: redirect.Client(),
		Cloud: cloud.Options{Credentials: authorizeFunc(func(*http.Request, cloud.Audience) error { return nil })},
	})
	pt.Contains(t, fmt.Sprint(pt.Collect(t.Context(), m, pt.Hello()).Err), "redirected")
	if n := len(target.Requests()); n != 0 {
		t.Errorf("%d requests followed the redirect", n)
	}
}
