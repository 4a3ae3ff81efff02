// Package anthropic is a [model.Model] for Anthropic's Messages API, and for
// servers that are compatible with it.
//
// It sets cache breakpoints, and hands thinking blocks back with their
// signatures. Thinking itself is configured through [Options.ExtraBody].
package anthropic

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

// Options configures a [Model]. Only Model is required.
type Options struct {
	// Model is the API's name for the model, such as "claude-sonnet-4-6".
	Model string
	// BaseURL defaults to "https://api.anthropic.com/v1".
	// The version may be left out. With a host of your own the key is optional.
	BaseURL string

	// APIKey is the key. If it is empty, each request looks up APIKeyEnv, in its
	// own environment and then in the process's.
	APIKey string
	// APIKeyEnv defaults to ANTHROPIC_API_KEY.
	APIKeyEnv string

	// MaxTokens limits a reply's length, thinking included. The default is
	// 16,384, or 4,096 for models before Claude 3.7.
	MaxTokens int
	// Temperature is sent only if it is set. Anthropic has deprecated it.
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
	// came before it. Snapshots are then sent as system messages that expire but
	// stay in place, and the API is told to drop a block whose prefix did change.
	// The default is true for Claude 5.1 and later.
	PrefixBinding *bool

	// Headers are added to each request.
	Headers map[string]string
	// HTTPClient defaults to a shared one that follows no redirects.
	HTTPClient *http.Client
	// IdleTimeout fails an attempt when the server sends nothing for this long.
	// The default is five minutes, and a negative value turns it off.
	IdleTimeout time.Duration
	// MaxRetries is how often a failed request is repeated. The default is 4, or
	// 2 if the connection is refused. A negative value turns retries off.
	MaxRetries int
	// RetryDelay is the wait before the first retry, 500 ms by default. It then doubles.
	RetryDelay time.Duration
	// MaxEventBytes limits one event of a reply, to 32 MiB by default.
	MaxEventBytes int
}

// Model is one model at one endpoint. It is safe for concurrent use.
type Model struct{ client *wire.Client }

// New returns a model. Bad options are reported by [Model.Check] and by each request.
func New(options Options) *Model {
	return &Model{wire.New(describeAPI(options), wire.Options{
		Model: options.Model, BaseURL: options.BaseURL, APIKey: options.APIKey, APIKeyEnv: options.APIKeyEnv,
		MaxTokens: options.MaxTokens, Temperature: options.Temperature, ExtraBody: options.ExtraBody,
		MergeUserMessages: options.MergeUserMessages, Headers: options.Headers, HTTPClient: options.HTTPClient,
		IdleTimeout: options.IdleTimeout, MaxRetries: options.MaxRetries, RetryDelay: options.RetryDelay,
		MaxEventBytes: options.MaxEventBytes,
	})}
}

const (
	encoder = "anthropic.messages/1"
	// bindingBetas unlock clear_at and block_binding.
	bindingBetas = "mid-conversation-system-clear-at-2026-08-21,thinking-binding-controls-2026-08-01"
)

func describeAPI(options Options) wire.API {
	version := claudeVersion(options.Model)
	params := wire.Params{Issuer: "anthropic", MaxTokens: 16384, Binding: version >= 51, ThinkingFirst: options.ExtraBody["thinking"] != nil}
	if version > 0 && version < 37 {
		params.MaxTokens = 4096
	}
	if options.CacheBreakpoints == nil || *options.CacheBreakpoints {
		params.Marker = wire.CacheControl
	}
	if options.PrefixBinding != nil {
		params.Binding = *options.PrefixBinding
	}
	header := http.Header{"Anthropic-Version": {"2023-06-01"}}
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
		Formats: wire.Formats{encoder: newMessages}, Encoder: encoder, Params: params,
	}
}

// claudeVersion reads 45 from "claude-opus-4-5-20251101" and 35 from
// "claude-3.5-haiku". Other models give 0.
func claudeVersion(name string) (version int) {
	_, name, _ = strings.Cut(name, "claude-")
	for _, word := range strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("-.@:", r) }) {
		digit, err := strconv.Atoi(word)
		switch isDigit := err == nil && len(word) <= 2; {
		case isDigit && version == 0:
			version = 10 * digit
		case isDigit:
			return version + min(digit, 9)
		case version > 0:
			return version
		}
	}
	return version
}

// Name returns "anthropic/" and the model's name.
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
