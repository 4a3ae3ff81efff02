// Package openai is a [model.Model] for OpenAI's Responses and Chat Completions
// APIs, and for the many servers that are compatible with them.
//
// With only a model's name it talks to OpenAI, with the key in OPENAI_API_KEY.
// [Options.BaseURL] points it at another server, and [Options.Preset] at one of
// the well-known ones in [Presets].
package openai

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/internal/wire/hosting"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/model/catalog"
	"github.com/heddle/heddle/provider/cloud"
)

// Style is one of OpenAI's two wire formats.
type Style string

// The styles.
const (
	ChatCompletions Style = "chat_completions"
	Responses       Style = "responses"
)

// Options configures a [Model]. Only Model is required.
type Options struct {
	// Model is the server's name for the model, such as "gpt-6.2-sol". At Azure it is the deployment's.
	Model string
	// Facts replaces what [catalog.Lookup] knows of the model, as for a deployment
	// whose name does not tell. A setting that the model refuses is left out or put in words.
	Facts *catalog.Facts
	// Preset names one of [Presets], which supplies BaseURL and APIKeyEnv and
	// allows for that server's quirks. It may also be [cloud.Azure] or [cloud.Bedrock].
	Preset string
	// Cloud holds the region and credentials for a cloud's preset.
	Cloud cloud.Options
	// BaseURL is the address before "/chat/completions" or "/responses", such as
	// "http://127.0.0.1:8080/v1". With a host of your own the key is optional.
	BaseURL string
	// Style defaults to Responses at OpenAI's own endpoint, and to ChatCompletions at
	// one of [Presets]. Elsewhere the likelier one is tried first, and then the other
	// if the server refuses it. ExtraBody is then in the terms of ChatCompletions.
	Style Style

	// APIKey is the key. If it is empty, each request looks up APIKeyEnv, in its
	// own environment and then in the process's.
	APIKey string
	// APIKeyEnv defaults to OPENAI_API_KEY, or to the preset's variable.
	APIKeyEnv string

	// MaxTokens limits a reply's length. Zero leaves that to the server.
	MaxTokens int
	// Temperature is left to the server if it is nil, or if the model refuses it.
	Temperature *float64
	// ExtraBody is merged into each request: objects merge, nil removes a field,
	// and other values replace. It is recorded in the journal, so put no secret in it.
	ExtraBody map[string]any
	// MergeUserMessages joins neighbouring user messages and attaches the snapshot
	// to the last message, for servers that demand strict alternation.
	MergeUserMessages bool
	// CacheBreakpoints says whether to mark where the cacheable prefix ends. By
	// default that is done for the GPT models that take them, and for Claude on OpenRouter.
	CacheBreakpoints *bool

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
type Model struct {
	client *wire.Client
	// chooser is set if the style is not known in advance.
	chooser *chooser
	// unconstrained is set for servers whose output schemas bar tool calls.
	unconstrained *wire.Client
}

const (
	chatEncoder        = "openai.chat/1"
	responsesEncoderV1 = "openai.responses/1"
	responsesEncoderV2 = "openai.responses/2"
)

// New returns a model. Bad options are reported by [Model.Check] and by each request.
func New(options Options) *Model {
	facts := *cmp.Or(options.Facts, new(catalog.Lookup(cmp.Or(options.Preset, openAI.Name), options.Model)))
	options.BaseURL = siteOf(options).WithDefaults(os.Getenv).BaseURL
	if style := fixedStyle(options); style != "" {
		m := &Model{client: newClient(options, facts, style)}
		if preset, _ := choosePreset(options.Preset); preset.KeyOptional && style == ChatCompletions {
			m.unconstrained = newUnconstrained(options, facts)
		}
		return m
	}
	chooser := newChooser(options, facts)
	return &Model{client: chooser.chat, chooser: chooser}
}

func siteOf(options Options) hosting.Site {
	site := hosting.Site{Maker: hosting.OpenAI, Model: options.Model, BaseURL: options.BaseURL, Options: options.Cloud}
	if hosting.IsCloud(options.Preset) {
		site.Cloud = options.Preset
	}
	return site
}

func newClient(options Options, facts catalog.Facts, style Style) *wire.Client {
	return wire.New(describeClient(options, facts, style))
}

func describeClient(options Options, facts catalog.Facts, style Style) (wire.API, wire.Options) {
	api, shared := describeAPI(options, facts, style), wire.Options{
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
	siteOf(options).Apply(&api, &shared)
	return api, shared
}

func describeAPI(options Options, facts catalog.Facts, style Style) wire.API {
	preset, err := choosePreset(options.Preset)
	params := wire.Params{Issuer: preset.Name + ".chat", Marker: marker(options, facts), Dialect: dialect(options, facts, style)}
	encoder, path := chatEncoder, "chat/completions"
	switch style {
	case ChatCompletions:
		params.SchemaInPrompt = params.Dialect == dialectDeepSeek || params.Dialect == dialectGroq
		params.Rules.Alternate = params.Dialect == dialectMistral
	case Responses:
		encoder, path = responsesEncoderV2, "responses"
		params.Issuer, params.NoReasoning = preset.Name+".responses", facts.NoReasoning
	default:
		err = fmt.Errorf("the API style %q is neither %s nor %s", style, ChatCompletions, Responses)
	}
	return wire.API{
		Provider: preset.Name, BaseURL: preset.BaseURL, APIKeyEnv: preset.APIKeyEnv, KeyOptional: preset.KeyOptional,
		Endpoint: func(base *url.URL) *url.URL {
			switch {
			case strings.HasSuffix(strings.TrimRight(base.Path, "/"), "/"+path):
				return base
			case preset.Name == cloud.Azure && base.Path == "/openai" && style == ChatCompletions:
				// Azure's dated versions have a path for each deployment.
				return base.JoinPath("deployments", url.PathEscape(options.Model), path)
			}
			return base.JoinPath(path)
		},
		KeyHeader: "Authorization", KeyPrefix: "Bearer ",
		Formats: wire.Formats{chatEncoder: newChat, responsesEncoderV1: newResponsesV1, responsesEncoderV2: newResponses},
		Encoder: encoder, Params: params, Err: err,
	}
}

// Name returns "openai/" or the preset's name and a slash, then the model's name.
func (m *Model) Name() string { return m.client.Name() }

// Stream implements [model.Model]. Its error is a [*model.Error] or the context's.
func (m *Model) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	if m.chooser != nil {
		return m.chooser.stream(ctx, req)
	}
	if m.unconstrained != nil && mayCallUnderSchema(req) {
		return m.streamUnconstrainedFirst(ctx, req)
	}
	return m.client.Stream(ctx, req)
}

// Replay implements [model.Replayer], for both styles and every preset.
func (m *Model) Replay(sent model.Wire, req *model.Request) (body []byte, digest string, err error) {
	return m.client.Replay(sent, req)
}

// Check reports bad options, or a key that is in neither env nor the process's
// environment. It does not use the network.
func (m *Model) Check(env map[string]string) error { return m.client.Check(env) }

// APIKeyEnv names the variable that the key is read from.
func (m *Model) APIKeyEnv() string { return m.client.APIKeyEnv() }
