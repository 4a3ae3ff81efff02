package conformance

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	anthropicsdk "github.com/anthropics/anthropic-sdk-go/v2"
	anthropicbedrock "github.com/anthropics/anthropic-sdk-go/v2/bedrock"
	"github.com/anthropics/anthropic-sdk-go/v2/foundry"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/vertex"
	"github.com/aws/aws-sdk-go-v2/credentials"
	openaisdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/azure"
	openaibedrock "github.com/openai/openai-go/v3/bedrock"
	openaioption "github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/genai"

	"github.com/heddle/heddle/internal/testkit/expect"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/anthropic"
	"github.com/heddle/heddle/provider/cloud"
	"github.com/heddle/heddle/provider/cloud/awsauth"
	"github.com/heddle/heddle/provider/cloud/azureauth"
	"github.com/heddle/heddle/provider/cloud/googleauth"
	"github.com/heddle/heddle/provider/gemini"
	"github.com/heddle/heddle/provider/openai"
)

// TestMain keeps the SDKs from the clouds' metadata services, and from the user's own settings.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if prefix, _, _ := strings.Cut(name, "_"); slices.Contains([]string{"ANTHROPIC", "AWS", "AZURE", "GEMINI", "GOOGLE", "OPENAI"}, prefix) {
			_ = os.Unsetenv(name)
		}
	}
	metadata := httptest.NewServer(http.NotFoundHandler())
	defer metadata.Close()
	if err := errors.Join(os.Setenv("GCE_METADATA_HOST", metadata.Listener.Addr().String()), os.Setenv("AWS_EC2_METADATA_DISABLED", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

// recorder keeps a request and answers from memory, so no address here is dialled.
type recorder struct {
	request *http.Request
	body    []byte
}

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	if r.request == nil {
		r.request, r.body = req, body
	}
	return &http.Response{StatusCode: http.StatusTeapot, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("{}")), Request: req}, err
}

func record(t *testing.T, send func(*http.Client)) *recorder {
	t.Helper()
	r := new(recorder)
	send(&http.Client{Transport: r})
	if r.request == nil {
		t.Fatal("nothing was sent")
	}
	return r
}

// ours records the first request of one of Heddle's models.
func ours(t *testing.T, open func(*http.Client) model.Model) *recorder {
	t.Helper()
	return record(t, func(client *http.Client) { pt.Collect(t.Context(), open(client), pt.Hello()) })
}

func ourOpenAI(t *testing.T, options openai.Options) *recorder {
	return ours(t, func(client *http.Client) model.Model { options.HTTPClient = client; return openai.New(options) })
}

func ourAnthropic(t *testing.T, options anthropic.Options) *recorder {
	return ours(t, func(client *http.Client) model.Model { options.HTTPClient = client; return anthropic.New(options) })
}

// same compares two requests' addresses, and all the headers that say who asks.
func same(t *testing.T, got, want *recorder) {
	t.Helper()
	if got.request.URL.String() != want.request.URL.String() {
		t.Errorf("we send to %s, the SDK to %s", got.request.URL, want.request.URL)
	}
	for _, name := range []string{"Authorization", "Api-Key", "X-Api-Key", "X-Goog-Api-Key", "X-Amz-Date", "X-Amz-Security-Token"} {
		if ours, theirs := got.request.Header.Get(name), want.request.Header.Get(name); ours != theirs {
			t.Errorf("%s at %s: we send %q, the SDK %q", name, got.request.URL, ours, theirs)
		}
	}
}

func sendOpenAI(t *testing.T, client openaisdk.Client, style openai.Style, name string) {
	if style == openai.Responses {
		_ = client.Responses.NewStreaming(t.Context(), responses.ResponseNewParams{Model: name}).Close()
	} else {
		_ = client.Chat.Completions.NewStreaming(t.Context(), openaisdk.ChatCompletionNewParams{Model: name}).Close()
	}
}

func sendAnthropic(t *testing.T, messages anthropicsdk.MessageService, name string) {
	_ = messages.NewStreaming(t.Context(), anthropicsdk.MessageNewParams{Model: name}).Close()
}

var styles = []openai.Style{openai.ChatCompletions, openai.Responses}

// scopeToken gives the scope that it is asked for as the token.
type scopeToken struct{}

func (scopeToken) GetToken(_ context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: strings.Join(options.Scopes, ","), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func TestAzureAsInOpenAIsSDK(t *testing.T) {
	const resource, version = "https://acme.openai.azure.com", "2025-04-01-preview"
	for _, style := range styles {
		for _, auth := range []struct {
			key         string
			credentials cloud.Credentials
			option      openaioption.RequestOption
		}{
			{"key", nil, azure.WithAPIKey("key")},
			{"", azureauth.New(scopeToken{}), azure.WithTokenCredential(scopeToken{})},
		} {
			got := ourOpenAI(t, openai.Options{
				Preset: cloud.Azure, Model: "my prod", Style: style, BaseURL: resource + "?api-version=" + version,
				APIKey: auth.key, Cloud: cloud.Options{Credentials: auth.credentials},
			})
			same(t, got, record(t, func(client *http.Client) {
				sendOpenAI(t, openaisdk.NewClient(azure.WithEndpoint(resource, version), auth.option, openaioption.WithHTTPClient(client)), style, "my prod")
			}))
		}
	}
}

func TestAzureAsInAnthropicsSDK(t *testing.T) {
	t.Setenv("ANTHROPIC_FOUNDRY_RESOURCE", "acme")
	token := func(context.Context) (string, error) { return foundry.EntraIDScope, nil }
	for config, credentials := range map[*foundry.ClientConfig]cloud.Credentials{
		{APIKey: "key"}: nil, {AzureADTokenProvider: token}: azureauth.New(scopeToken{}),
	} {
		got := ourAnthropic(t, anthropic.Options{Preset: cloud.Azure, Model: "prod", APIKey: config.APIKey, Cloud: cloud.Options{Credentials: credentials}})
		same(t, got, record(t, func(client *http.Client) {
			sdk, err := foundry.NewClient(*config, anthropicoption.WithHTTPClient(client))
			expect.NoError(t, err)
			sendAnthropic(t, sdk.Messages, "prod")
		}))
	}
}

const awsID, awsSecret, awsToken, awsRegion = "AKIDEXAMPLE", "secret", "session/token", "eu-west-1"

func awsOptions() cloud.Options {
	return cloud.Options{Region: awsRegion, Credentials: awsauth.New(credentials.NewStaticCredentialsProvider(awsID, awsSecret, awsToken))}
}

// imitate gives an SDK's request our body and headers, which a signature covers, before the SDK signs it.
func (r *recorder) imitate(req *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	req.Header = r.request.Header.Clone()
	for _, name := range []string{"Authorization", "X-Amz-Date", "X-Amz-Security-Token"} {
		req.Header.Del(name)
	}
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(r.body)), nil }
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(r.body)), int64(len(r.body))
	return next(req)
}

func TestBedrockAsInAnthropicsSDK(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // Its clock stands still, so both sign the same time.
		const name = "anthropic.claude-opus-5-5"
		theirs := func(config anthropicbedrock.MantleClientConfig, options ...anthropicoption.RequestOption) *recorder {
			return record(t, func(client *http.Client) {
				config.AWSRegion = awsRegion
				sdk, err := anthropicbedrock.NewMantleClient(t.Context(), config, append(options, anthropicoption.WithHTTPClient(client))...)
				expect.NoError(t, err)
				sendAnthropic(t, sdk.Messages, name)
			})
		}
		keyed := ourAnthropic(t, anthropic.Options{Preset: cloud.Bedrock, Model: name, APIKey: "key", Cloud: cloud.Options{Region: awsRegion}})
		same(t, keyed, theirs(anthropicbedrock.MantleClientConfig{APIKey: "key"}))

		signed := ourAnthropic(t, anthropic.Options{Preset: cloud.Bedrock, Model: name, Cloud: awsOptions()})
		config := anthropicbedrock.MantleClientConfig{AWSAccessKey: awsID, AWSSecretAccessKey: awsSecret, AWSSessionToken: awsToken}
		same(t, signed, theirs(config, anthropicoption.WithMiddleware(signed.imitate)))
		pt.Contains(t, signed.request.Header.Get("Authorization"), "Signature=")
	})
}

// likeOpenAI signs the headers that OpenAI's SDK does. It differs from AWS's and
// Anthropic's in having the body's hash among them, and not its length.
type likeOpenAI struct {
	cloud.Credentials
}

func (c likeOpenAI) Authorize(req *http.Request, audience cloud.Audience) error {
	body, _ := req.GetBody()
	data, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	req.Header.Set("X-Amz-Content-Sha256", fmt.Sprintf("%x", sha256.Sum256(data)))
	req.ContentLength = -1
	return c.Credentials.Authorize(req, audience)
}

func TestBedrockAsInOpenAIsSDK(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, test := range []struct {
			name, url string
			endpoint  openaibedrock.Endpoint
		}{
			{"openai.gpt-5.6-sol", "", openaibedrock.EndpointMantle},
			{"us.openai.gpt-5.6-sol", "", openaibedrock.EndpointRuntime},
			{"openai.gpt-oss-120b-1:0", "", openaibedrock.EndpointRuntime},
			{"openai.gpt-5.6-sol", "https://bedrock-runtime-fips.eu-west-1.amazonaws.com/v1", ""},
		} {
			for _, style := range styles {
				theirs := func(config openaibedrock.Config, options ...openaioption.RequestOption) *recorder {
					return record(t, func(client *http.Client) {
						config.Endpoint, config.BaseURL, config.AWSRegion = test.endpoint, test.url, awsRegion
						sdk, err := openaibedrock.NewClient(t.Context(), config, append(options, openaioption.WithHTTPClient(client))...)
						expect.NoError(t, err)
						sendOpenAI(t, sdk, style, test.name)
					})
				}
				options := openai.Options{Preset: cloud.Bedrock, Model: test.name, BaseURL: test.url, Style: style, APIKey: "key", Cloud: cloud.Options{Region: awsRegion}}
				same(t, ourOpenAI(t, options), theirs(openaibedrock.Config{APIKey: "key"}))

				options.APIKey, options.Cloud.Credentials = "", likeOpenAI{awsOptions().Credentials}
				signed := ourOpenAI(t, options)
				config := openaibedrock.Config{AWSAccessKeyID: awsID, AWSSecretAccessKey: awsSecret, AWSSessionToken: awsToken}
				same(t, signed, theirs(config, openaioption.WithMiddleware(signed.imitate)))
				pt.Contains(t, signed.request.Header.Get("Authorization"), "Signature=")
			}
		}
	})
}

var (
	googleToken   = &google.Credentials{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "token"})}
	googleRegions = []string{"global", "us", "eu", "europe-west4"}
)

func TestVertexAsInAnthropicsSDK(t *testing.T) {
	for _, region := range googleRegions {
		for _, name := range []string{"claude-opus-5-5", "claude-haiku-4-5@20251001"} {
			options := cloud.Options{Region: region, Project: "acme", Credentials: googleauth.New(googleToken)}
			got := ourAnthropic(t, anthropic.Options{Preset: cloud.Vertex, Model: name, Cloud: options})
			want := record(t, func(client *http.Client) {
				sdk := anthropicsdk.NewClient(anthropicoption.WithHTTPClient(client), vertex.WithCredentials(t.Context(), region, "acme", googleToken))
				sendAnthropic(t, sdk.Messages, name)
			})
			same(t, got, want)
			// The SDK asks for a later version of the API than we do, but in the same place.
			for _, sent := range []*recorder{got, want} {
				pt.Contains(t, string(sent.body), `"anthropic_version":`, `"stream":true`, `!"model"`)
				pt.Contains(t, fmt.Sprint(sent.request.Header), "!Anthropic-Version")
			}
		}
	}
}

func TestVertexAsInGooglesSDK(t *testing.T) {
	compare := func(name string, options cloud.Options, key string) {
		got := ours(t, func(client *http.Client) model.Model {
			return gemini.New(gemini.Options{Preset: cloud.Vertex, Model: name, Cloud: options, APIKey: key, HTTPClient: client})
		})
		same(t, got, record(t, func(client *http.Client) {
			if key == "" { // Given a client, the SDK leaves tokens to it.
				client.Transport = &oauth2.Transport{Base: client.Transport, Source: googleToken.TokenSource}
			}
			sdk, err := genai.NewClient(t.Context(), &genai.ClientConfig{
				Backend: genai.BackendVertexAI, Project: options.Project, Location: options.Region, APIKey: key, HTTPClient: client,
			})
			expect.NoError(t, err)
			for range sdk.Models.GenerateContentStream(t.Context(), name, genai.Text("hello"), nil) {
				break
			}
		}))
	}
	for _, name := range []string{"gemini-3.8-flash", "google/gemini-3.8-flash", "models/7", "publishers/google/models/gemini-3.8-flash", "projects/7/locations/us/endpoints/9"} {
		compare(name, cloud.Options{}, "key")
		for _, region := range googleRegions {
			compare(name, cloud.Options{Region: region, Project: "acme", Credentials: googleauth.New(googleToken)}, "")
		}
	}
}
