// Package anthropic is a [model.Model] for Anthropic's Messages API, and for
// servers that are compatible with it.
//
// It sets cache breakpoints, and hands thinking blocks back with their
// signatures. Thinking itself is configured through [Options.ExtraBody].
package anthropic

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"net/url"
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
	// Model is the API's name for the model, such as "claude-sonnet-5-5".
	Model string
	// Facts replaces what [catalog.Lookup] knows of the model, as for a deployment
	// whose name does not tell. A setting that the model refuses is left out or put in words.
	Facts *catalog.Facts
	// Preset is [cloud.Azure], [cloud.Bedrock] or [cloud.Vertex], to reach the model
	// through that cloud. It changes the defaults of BaseURL and APIKeyEnv.
	Preset string
	// Cloud holds the preset's region, project and credentials.
	Cloud cloud.Options
	// BaseURL defaults to "https://api.anthropic.com/v1".
	// The version may be left out. With a host of your own the key is optional.
	BaseURL string

	// APIKey is the key. If it is empty, each request looks up APIKeyEnv, in its
	// own environment and then in the process's.
	APIKey string
	// APIKeyEnv defaults to ANTHROPIC_API_KEY.
	APIKeyEnv string

	// MaxTokens limits a reply's length, thinking included. The default is
	// 16,384, or the model's own limit if that is less.
	MaxTokens int
	// Temperature is sent only if it is set and the model takes it. Current ones do not.
	Temperature *float64
	// ExtraBody is merged into each request: objects merge, nil removes a field,
	// and other values replace. It is recorded in the journal, so put no secret in it.
	ExtraBody map[string]any
	// MergeUserMessages joins neighbouring user messages and attaches the snapshot
	// to the last message, for servers that demand strict alternation.
	MergeUserMessages bool
	// CacheBreakpoints says whether to mark where the cacheable prefix ends. The default is true.
	CacheBreakpoints *bool
	// PrefixBinding says whether the model binds each thinking block to all that
	// came before it. Trusted snapshots are then sent as system messages that expire
	// but stay in place, and the API is told to drop a block whose prefix did change.
	// The default comes from the model's facts.
	PrefixBinding *bool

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
	facts := cmp.Or(options.Facts, new(catalog.Lookup(cmp.Or(options.Preset, "anthropic"), options.Model)))
	api, shared := describeAPI(options, facts), wire.Options{
		Model: options.Model, BaseURL: options.BaseURL, APIKey: options.APIKey, APIKeyEnv: options.APIKeyEnv,
		MaxTokens: options.MaxTokens, Temperature: options.Temperature, ExtraBody: options.ExtraBody,
		MergeUserMessages: options.MergeUserMessages, Headers: options.Headers, HTTPClient: options.HTTPClient,
		IdleTimeout: options.IdleTimeout, MaxRetries: options.MaxRetries, RetryDelay: options.RetryDelay,
		ProgressTimeout: options.ProgressTimeout, MaxEventBytes: options.MaxEventBytes, MaxReplyBytes: options.MaxReplyBytes,
	}
	thinking := thinkingType(options, api.Params.Binding)
	if facts.Temperature.Applies(thinking) {
		shared.Temperature = nil
	}
	// With thinking off, the API cannot be told to drop a block whose prefix has changed.
	api.Params.Rules.NoReasoning = api.Params.Binding && thinking == "none"
	// No model takes a demand for a call together with a thinking budget.
	api.Params.CallInPrompt = facts.ForcedCall.Applies(thinking) || thinking == "enabled" && facts.Family == catalog.Claude
	hosting.Site{Cloud: options.Preset, Maker: hosting.Anthropic, Model: options.Model, BaseURL: options.BaseURL, Options: options.Cloud}.Apply(&api, &shared)
	return &Model{wire.New(api, shared)}
}

// thinkingType returns the type of thinking that requests ask for, "none" if they turn it off, or "".
func thinkingType(options Options, binding bool) string {
	switch kind := wire.ExtraFields(options.ExtraBody).Child("thinking").Text("type"); {
	case thinkingIsOff(kind):
		return "none"
	case kind == "" && binding:
		return "adaptive"
	default:
		return kind
	}
}

func thinkingIsOff(kind string) bool { return kind == "disabled" || kind == "between_tools" }

const (
	encoderV1 = "anthropic.messages/1"
	encoderV2 = "anthropic.messages/2"
	// bindingBetas unlock clear_at and block_binding.
	bindingBetas     = "mid-conversation-system-clear-at-2026-08-21,thinking-binding-controls-2026-08-01"
	defaultMaxTokens = 16384
)

func describeAPI(options Options, facts *catalog.Facts) wire.API {
	params := wire.Params{
		Issuer: "anthropic", MaxTokens: min(defaultMaxTokens, cmp.Or(facts.MaxOutput, defaultMaxTokens)),
		Binding: facts.PrefixBinding, ThinkingFirst: options.ExtraBody["thinking"] != nil,
		SchemaInPrompt: options.Preset == cloud.Bedrock, // It refuses output_config.format.
		Vertex:         options.Preset == cloud.Vertex,
	}
	if options.CacheBreakpoints == nil || *options.CacheBreakpoints {
		params.Marker = wire.CacheControl
	}
	if options.PrefixBinding != nil {
		params.Binding = *options.PrefixBinding
	}
	header := http.Header{"Anthropic-Version": {"2023-06-01"}}
	if params.Vertex {
		clear(header) // The version is in the body.
	}
	if params.Binding {
		header.Set("Anthropic-Beta", bindingBetas)
	}
	return wire.API{
		Provider: "anthropic", BaseURL: "https://api.anthropic.com/v1", APIKeyEnv: "ANTHROPIC_API_KEY",
		Endpoint: func(base *url.URL) *url.URL {
			base.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/messages"), "/v1") + "/v1/messages"
			return base
		},
		KeyHeader: "X-Api-Key", Header: header,
		Formats: wire.Formats{encoderV1: newMessages, encoderV2: newMessagesV2}, Encoder: encoderV2, Params: params,
	}
}

// Name returns "anthropic/" or the preset's name and a slash, then the model's name.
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
