// Package gemini is a [model.Model] for Google's Gemini API.
//
// It hands thought signatures back on the parts that they came with. Thinking
// itself is configured through [Options.ExtraBody].
package gemini

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/internal/wire/hosting"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/model/catalog"
	"github.com/heddle/heddle/provider/cloud"
)

// Options configures a [Model]. Only Model is required.
type Options struct {
	// Model is the API's name for the model, such as "gemini-3.8-flash".
	Model string
	// Facts replaces what [catalog.Lookup] knows of the model, as for a deployment
	// whose name does not tell. A setting that the model refuses is left out or put in words.
	Facts *catalog.Facts
	// Preset is [cloud.Vertex], to reach the model through Vertex AI. It changes
	// the defaults of BaseURL and APIKeyEnv.
	Preset string
	// Cloud holds the preset's region, project and credentials.
	Cloud cloud.Options
	// BaseURL defaults to "https://generativelanguage.googleapis.com/v1beta".
	// The version may be left out. With a host of your own the key is optional.
	BaseURL string

	// APIKey is the key. If it is empty, each request looks up APIKeyEnv, in its
	// own environment and then in the process's.
	APIKey string
	// APIKeyEnv defaults to GEMINI_API_KEY.
	APIKeyEnv string

	// MaxTokens limits a reply's length, thinking included. Zero leaves that to the server.
	MaxTokens int
	// Temperature is left to the server if it is nil, or if the model refuses it.
	Temperature *float64
	// ExtraBody is merged into each request: objects merge, nil removes a field,
	// and other values replace. It is recorded in the journal, so put no secret in it.
	ExtraBody map[string]any
	// MergeUserMessages joins neighbouring user messages and attaches the snapshot
	// to the last message, for servers that demand strict alternation.
	MergeUserMessages bool

	// Headers are added to each request.
	Headers map[string]string
	// HTTPClient defaults to a shared one that follows no redirects.
	HTTPClient *http.Client
	// IdleTimeout fails an attempt when the server sends nothing for this long.
	// The default is five minutes, and a negative value turns it off.
	IdleTimeout time.Duration
	// ProgressTimeout fails an attempt when the server sends only keep-alives for this
	// long. The default is an hour, or IdleTimeout if that is longer or off. A negative
	// value turns it off.
	ProgressTimeout time.Duration
	// MaxRetries is how often a failed request is repeated. The default is 4, or
	// 2 if the connection is refused. A negative value turns retries off.
	MaxRetries int
	// RetryDelay is the wait before the first retry, 500 ms by default. It then doubles.
	RetryDelay time.Duration
	// MaxEventBytes limits one event of a reply, to 32 MiB by default.
	MaxEventBytes int
	// MaxReplyBytes limits the content of a whole reply: its text, reasoning, calls,
	// signatures and images. The default is 64 MiB, or MaxEventBytes if that is more.
	MaxReplyBytes int
}

// Model is one model at one endpoint. It is safe for concurrent use.
type Model struct{ client *wire.Client }

// New returns a model. Bad options are reported by [Model.Check] and by each request.
func New(options Options) *Model {
	facts := cmp.Or(options.Facts, new(catalog.Lookup(cmp.Or(options.Preset, "gemini"), options.Model)))
	api, shared := describeAPI(options, facts), wire.Options{
		Model: options.Model, BaseURL: options.BaseURL, APIKey: options.APIKey, APIKeyEnv: options.APIKeyEnv,
		MaxTokens: options.MaxTokens, Temperature: options.Temperature, ExtraBody: options.ExtraBody,
		MergeUserMessages: options.MergeUserMessages, Headers: options.Headers, HTTPClient: options.HTTPClient,
		IdleTimeout: options.IdleTimeout, MaxRetries: options.MaxRetries, RetryDelay: options.RetryDelay,
		ProgressTimeout: options.ProgressTimeout, MaxEventBytes: options.MaxEventBytes, MaxReplyBytes: options.MaxReplyBytes,
	}
	effort := effortOf(options)
	if facts.Temperature.Applies(effort) {
		shared.Temperature = nil
	}
	api.Params.CallInPrompt = facts.ForcedCall.Applies(effort)
	hosting.Site{Cloud: options.Preset, Maker: hosting.Google, Model: options.Model, BaseURL: options.BaseURL, Options: options.Cloud}.Apply(&api, &shared)
	return &Model{wire.New(api, shared)}
}

// effortOf returns the level or budget of thinking that the options ask for, "none" if they turn it off, or "".
func effortOf(options Options) string {
	thinking := wire.ExtraFields(options.ExtraBody).Child("generationConfig").Child("thinkingConfig")
	budget := string(thinking.Get("thinkingBudget"))
	if budget == "0" {
		return "none"
	}
	return cmp.Or(thinking.Text("thinkingLevel"), budget)
}

const encoder = "gemini.generate/1"

func describeAPI(options Options, facts *catalog.Facts) wire.API {
	params := wire.Params{Issuer: "gemini", Vertex: options.Preset == cloud.Vertex}
	name := strings.TrimPrefix(options.Model, "models/")
	if facts.BasicTools {
		params.Dialect, params.SchemaInPrompt = dialectBefore3, true
	}
	return wire.API{
		Provider: "gemini", BaseURL: "https://generativelanguage.googleapis.com/v1beta", APIKeyEnv: "GEMINI_API_KEY",
		Endpoint:  func(base *url.URL) *url.URL { return endpoint(base, name) },
		KeyHeader: "X-Goog-Api-Key",
		Formats:   wire.Formats{encoder: newGenerate}, Encoder: encoder, Params: params,
	}
}

func endpoint(base *url.URL, name string) *url.URL {
	if !strings.Contains(base.Path, "/v1") {
		base.Path = path.Join(base.Path, "v1beta")
	}
	if !strings.HasPrefix(name, "tunedModels/") {
		name = "models/" + name
	}
	base.Path = path.Join(base.Path, name+":streamGenerateContent")
	query := base.Query()
	query.Set("alt", "sse")
	base.RawQuery = query.Encode()
	return base
}

// Name returns "gemini/" or "vertex/", then the model's name.
func (m *Model) Name() string { return m.client.Name() }

// Stream implements [model.Model]. Its error is a [*model.Error] or the context's.
func (m *Model) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return m.client.Stream(ctx, req)
}

// Replay implements [model.Replayer].
func (m *Model) Replay(sent model.Wire, req *model.Request) (body []byte, digest string, err error) {
	return m.client.Replay(sent, req)
}

// Check reports bad options, or a key that is in neither env nor the process's
// environment. It does not use the network.
func (m *Model) Check(env map[string]string) error { return m.client.Check(env) }

// APIKeyEnv names the variable that the key is read from.
func (m *Model) APIKeyEnv() string { return m.client.APIKeyEnv() }
