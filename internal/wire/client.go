package wire

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/model"
)

// Options are the options that all providers have, which their packages document.
type Options struct {
	Model, BaseURL, APIKey, APIKeyEnv string
	MaxTokens                         int
	Temperature                       *float64
	Headers                           map[string]string
	ExtraBody                         map[string]any
	MergeUserMessages                 bool
	HTTPClient                        *http.Client
	IdleTimeout, ProgressTimeout      time.Duration
	MaxRetries                        int
	RetryDelay                        time.Duration
	MaxEventBytes, MaxReplyBytes      int
}

// API describes the service that a provider talks to.
type API struct {
	Provider string
	// BaseURL and APIKeyEnv are the defaults. A key is required at that URL's
	// host, unless KeyOptional is set, and at any host if KeyRequired is.
	BaseURL, APIKeyEnv       string
	KeyOptional, KeyRequired bool
	// Authorize, if set, takes the key's place. It is called before each attempt.
	Authorize func(*http.Request) error
	// Endpoint turns the base URL into the one that requests go to.
	Endpoint func(base *url.URL) *url.URL
	// KeyHeader carries the key, after KeyPrefix.
	KeyHeader, KeyPrefix string
	Header               http.Header

	// Formats holds all the provider's encoders, and Encoder names the one in use.
	Formats Formats
	Encoder string
	// Params holds what the provider derived from the options. New adds the rest.
	Params Params
	// Err is the provider's own complaint about the options, if any.
	Err error
}

// Client sends requests to one model.
type Client struct {
	api     API
	options Options
	name    string
	// err is why the options cannot work. The fields below it may then be unset.
	err error

	url         *url.URL
	endpoint    string
	header      http.Header
	keyRequired bool
	encoder     *encoder
	params      []byte
	learned     *learned
}

// New returns a client. Bad options are reported by its Check and Stream.
func New(api API, options Options) *Client {
	options.APIKeyEnv = cmp.Or(options.APIKeyEnv, api.APIKeyEnv)
	options.HTTPClient = cmp.Or(options.HTTPClient, defaultClient())
	if api.Authorize != nil {
		options.HTTPClient = authorizing(options.HTTPClient, api.Authorize)
	}
	options.IdleTimeout = cmp.Or(options.IdleTimeout, defaultIdleTimeout)
	if options.IdleTimeout < 0 {
		options.IdleTimeout = never
	}
	options.ProgressTimeout = cmp.Or(options.ProgressTimeout, max(defaultProgressTimeout, options.IdleTimeout))
	if options.ProgressTimeout < 0 {
		options.ProgressTimeout = never
	}
	options.IdleTimeout = min(options.IdleTimeout, options.ProgressTimeout) // Silence is no progress either.
	options.RetryDelay = cmp.Or(options.RetryDelay, defaultRetryDelay)
	options.MaxEventBytes = cmp.Or(options.MaxEventBytes, defaultMaxEventBytes)
	options.MaxReplyBytes = cmp.Or(options.MaxReplyBytes, max(defaultMaxReplyBytes, options.MaxEventBytes))
	c := &Client{api: api, options: options, name: api.Provider + "/" + options.Model, learned: new(learned)}
	if c.err = cmp.Or(api.Err, options.check()); c.err == nil {
		c.err = c.configure()
	}
	return c
}

func (o *Options) check() error {
	switch t := o.Temperature; {
	case Blank(o.Model):
		return errors.New("no model is named")
	case strings.ContainsFunc(o.APIKeyEnv, func(r rune) bool { return isUnsafe(r) || r == '-' }):
		// It is not shown, as it is most likely the key itself.
		return errors.New("the key's variable must be a name of letters, digits and underscores")
	case o.MaxTokens < 0:
		return fmt.Errorf("the output limit %d is negative", o.MaxTokens)
	case t != nil && (*t < 0 || math.IsNaN(*t) || math.IsInf(*t, 0)):
		return fmt.Errorf("the temperature %v is not a number from 0 up", *t)
	case o.RetryDelay < 0:
		return fmt.Errorf("the retry delay %s is negative", o.RetryDelay)
	case o.MaxEventBytes < 0:
		return fmt.Errorf("the event size limit %d is negative", o.MaxEventBytes)
	case o.MaxReplyBytes < 0:
		return fmt.Errorf("the reply size limit %d is negative", o.MaxReplyBytes)
	}
	for _, name := range []string{"model", "messages", "input", "contents", "tools", "system", "instructions", "systemInstruction"} {
		if _, set := o.ExtraBody[name]; set {
			return fmt.Errorf("the extra body cannot set %q, which comes from the request", name)
		}
	}
	for name, value := range o.Headers {
		if name == "" || strings.ContainsFunc(name, notInHeaderName) || strings.ContainsFunc(value, unicode.IsControl) {
			return fmt.Errorf("the header %q has a character that HTTP does not allow", name)
		}
	}
	return nil
}

func notInHeaderName(r rune) bool { return isUnsafe(r) && !strings.ContainsRune("!#$%&'*+.^`|~", r) }

// ParseBaseURL reads a server's address.
func ParseBaseURL(text string) (*url.URL, error) {
	base, err := url.Parse(text)
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		// The URL is not shown, as it may hold a password.
		return nil, errors.New("the base URL must have the form http://host/path or https://host/path")
	}
	return base, nil
}

func (c *Client) configure() error {
	base, err := ParseBaseURL(cmp.Or(c.options.BaseURL, c.api.BaseURL))
	if err != nil {
		return err
	}
	base.Path = cmp.Or(base.Path, "/")
	c.endpoint = base.Host + strings.TrimSuffix(base.Path, "/")
	c.url = c.api.Endpoint(base)
	c.header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"heddle"}}
	for name, values := range c.api.Header {
		c.header[name] = slices.Clone(values)
	}
	for name, value := range c.options.Headers {
		if len(c.api.Header.Values(name)) > 0 && strings.EqualFold(name, "anthropic-beta") {
			value = c.header.Get(name) + "," + value // A list, to which the user adds.
		}
		c.header.Set(name, value)
	}
	atHome := SameHost(base.String(), c.api.BaseURL)
	c.keyRequired = (atHome && !c.api.KeyOptional || c.api.KeyRequired) && c.header.Get(c.api.KeyHeader) == "" && c.header.Get("Authorization") == ""

	params := c.api.Params
	params.Model, params.Temperature, params.Merge = c.options.Model, c.options.Temperature, c.options.MergeUserMessages
	params.MaxTokens = cmp.Or(c.options.MaxTokens, params.MaxTokens)
	if !atHome {
		params.Issuer += "@" + strings.ToLower(base.Hostname())
	}
	if len(c.options.ExtraBody) > 0 {
		if params.ExtraBody, err = jsonx.Marshal(c.options.ExtraBody); err != nil {
			return fmt.Errorf("the extra body is not JSON: %w", err)
		}
	}
	if c.params, err = jsonx.Marshal(params); err != nil {
		return err
	}
	// The encoder is made from the stored form, exactly as a replay's is.
	c.encoder, err = newEncoder(c.api.Formats, model.Wire{Encoder: c.api.Encoder, Params: c.params})
	return err
}

func newEncoder(formats Formats, wire model.Wire) (*encoder, error) {
	newFormat, known := formats[wire.Encoder]
	if !known {
		return nil, fmt.Errorf("encoder %q: %w", wire.Encoder, errors.ErrUnsupported)
	}
	var params Params
	err := jsonx.Unmarshal(wire.Params, &params)
	if err == nil && params.ExtraBody != nil {
		params.ExtraBody, err = jsonx.Canonical(params.ExtraBody)
	}
	if err != nil {
		return nil, fmt.Errorf("parameters of encoder %q: %w", wire.Encoder, err)
	}
	return &encoder{format: newFormat(params), params: params, key: wire.Encoder + string(wire.Params)}, nil
}

// SameHost reports whether two URLs name one host.
func SameHost(a, b string) bool {
	first, firstErr := url.Parse(a)
	second, secondErr := url.Parse(b)
	return firstErr == nil && secondErr == nil && strings.EqualFold(first.Hostname(), second.Hostname())
}

// Name implements [model.Model].
func (c *Client) Name() string { return c.name }

// APIKeyEnv names the variable that the key is read from.
func (c *Client) APIKeyEnv() string { return c.options.APIKeyEnv }

// Check reports bad options or a missing key, without using the network.
func (c *Client) Check(env map[string]string) error {
	_, err := c.key(env, false)
	return err
}

func (c *Client) key(env map[string]string, envOnly bool) (string, error) {
	if c.err != nil {
		return "", c.invalid(c.err)
	}
	if c.api.Authorize != nil {
		return "", nil
	}
	name := c.options.APIKeyEnv
	key := strings.TrimSpace(cmp.Or(c.options.APIKey, env[name]))
	if key == "" && !envOnly {
		key = strings.TrimSpace(os.Getenv(name))
	}
	if key == "" && c.keyRequired {
		if envOnly {
			name += " in the tenant's env; the process's key is not used"
		}
		return "", &model.Error{Provider: c.api.Provider, Failure: model.FailureMissingKey, Message: "no API key: set " + name}
	}
	if strings.ContainsFunc(key, unicode.IsControl) {
		return "", &model.Error{Provider: c.api.Provider, Failure: model.FailureAuth, Message: "the API key has a control character in it: check " + name}
	}
	return key, nil
}

func (c *Client) invalid(err error) error {
	return &model.Error{Provider: c.api.Provider, Failure: model.FailureInvalid, Message: err.Error(), Err: err}
}

// Replay implements [model.Replayer].
func (c *Client) Replay(wire model.Wire, req *model.Request) (body []byte, digest string, err error) {
	encoder, err := newEncoder(c.api.Formats, wire)
	if err != nil {
		return nil, "", err
	}
	fresh := *req
	fresh.Memo = nil // A live request may be using it.
	encoded, err := encoder.encode(&fresh)
	if err != nil {
		return nil, "", c.invalid(err)
	}
	return encoded.bytes(), encoded.digest, nil
}
