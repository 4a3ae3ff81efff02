// Package webhooks posts an agent's notices to a URL, signed as Standard Webhooks.
//
// Each is sent at least once, with the same webhook-id on every attempt: see
// [plugin.NoticeType]. The body is {"type", "timestamp", "data"}, where data is the
// [plugin.Notice]. Neither the secret nor the URL, beyond its host, is stored or logged.
package webhooks

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/heddle/heddle/plugin"
)

const defaultTimeout = 15 * time.Second

// ErrSecret means that [Options.Secret] cannot be used.
var ErrSecret = errors.New("the secret must be whsec_ followed by base64")

// Options describes one receiver. URL and Secret are required.
type Options struct {
	// URL is trusted: it may name any host, also a private one.
	URL string
	// Secret is "whsec_" and the base64 of 24 to 64 random bytes. With several, between
	// spaces, each request has a signature by each, so that the receiver can change over.
	Secret string
	// Types lists the notices to send. The default is all three.
	Types []plugin.NoticeType
	// Name, after "webhook-", is the plugin's, under which undelivered notices are kept.
	// The default comes from the URL, so give one if they should follow a change of that.
	Name string
	// Timeout is the time for one attempt. The default is 15 seconds.
	Timeout time.Duration
	// Transport defaults to [http.DefaultTransport].
	Transport http.RoundTripper
}

// New returns the plugin for one receiver. An agent may have any number.
func New(opts Options) (plugin.Plugin, error) {
	target, err := url.Parse(opts.URL)
	if err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "" {
		return plugin.Plugin{}, errors.New("the URL must be http:// or https:// followed by a host")
	}
	if opts.Timeout < 0 {
		return plugin.Plugin{}, errors.New("the timeout is negative")
	}
	s := &sender{url: opts.URL, host: target.Host, timeout: cmp.Or(opts.Timeout, defaultTimeout), client: &http.Client{
		Transport:     opts.Transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if s.signers, err = newSigners(opts.Secret); err != nil {
		return plugin.Plugin{}, err
	}
	p := plugin.Plugin{
		Name:        "webhook-" + cmp.Or(opts.Name, fmt.Sprintf("%.4x", sha256.Sum256([]byte(opts.URL)))),
		Description: "Sends notices to " + s.host + ".",
		Start: func(_ context.Context, host *plugin.Host) error {
			s.log.Store(host.Logger)
			return nil
		},
	}
	types := opts.Types
	if len(types) == 0 {
		types = []plugin.NoticeType{plugin.NoticeWaitStarted, plugin.NoticeWaitExpired, plugin.NoticeRunEnded}
	}
	for _, t := range slices.Compact(slices.Sorted(slices.Values(types))) {
		p.Hooks = append(p.Hooks, t.Handle(s.send))
	}
	return p, nil
}

func newSigners(secrets string) (signers []*standardwebhooks.Webhook, err error) {
	for secret := range strings.FieldsSeq(secrets) {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return nil, ErrSecret
		}
		signers = append(signers, signer)
	}
	if signers == nil {
		return nil, ErrSecret
	}
	return signers, nil
}
