package webhooks_test

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/toolkit/webhooks"
)

const (
	secret      = "whsec_dGhlLXNlY3JldC1vZi10aGVzZS10ZXN0cy1vbmx5"
	otherSecret = "whsec_YW5vdGhlci1zZWNyZXQtb2YtdGhlc2UtdGVzdHM="
	address     = "http://ada:a-password@127.0.0.1:1/a-path?token=a-token"
)

type attempt struct {
	at     time.Time
	header http.Header
	body   []byte
}

// answer is what the receiver does with one request.
type answer func(*http.Request) (*http.Response, error)

func status(code int, header ...string) answer {
	return func(*http.Request) (*http.Response, error) {
		response := &http.Response{StatusCode: code, Header: http.Header{}, Body: http.NoBody}
		if header != nil {
			response.Header.Set(header[0], header[1])
		}
		return response, nil
	}
}

// receiver stands in for the network. After its answers, it says 204.
type receiver struct {
	answers []answer

	mu       sync.Mutex
	attempts []attempt
}

func (r *receiver) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	n := len(r.attempts)
	r.attempts = append(r.attempts, attempt{time.Now(), request.Header, body})
	r.mu.Unlock()
	if n < len(r.answers) {
		return r.answers[n](request)
	}
	return status(http.StatusNoContent)(request)
}

// runOnce has an agent with the webhook end a run, and closes it after the given time.
func runOnce(t *testing.T, opts webhooks.Options, text string, after time.Duration) (log string) {
	var logged strings.Builder
	agent := plugintest.Agent(t, heddle.Options{
		Model: heddletest.Always(heddletest.Say(text)), Logger: slog.New(slog.NewTextHandler(&logged, nil)),
		Plugins: []plugin.Plugin{expect.Value(webhooks.New(opts))(t)},
	})
	plugintest.Run(t, plugintest.Session(t, agent), "hello")
	time.Sleep(after)
	expect.NoError(t, agent.Close(t.Context()))
	return logged.String()
}

func verify(secret string, a attempt) error {
	verifier, err := standardwebhooks.NewWebhook(secret)
	return errors.Join(err, verifier.VerifyIgnoringTimestamp(a.body, a.header))
}

func TestEveryFailureIsRetriedWithTheSameIDAndBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &receiver{answers: []answer{
			status(500), status(404), status(307, "Location", "http://127.0.0.1:1/elsewhere"),
			func(*http.Request) (*http.Response, error) { return nil, errors.New("connection refused") },
			func(r *http.Request) (*http.Response, error) { <-r.Context().Done(); return nil, r.Context().Err() },
			status(429, "Retry-After", "120"),
		}}
		const text = "\"Quoted\" <b> & 完成\n"
		log := runOnce(t, webhooks.Options{URL: address, Secret: secret, Transport: r}, text, 7*time.Minute)

		expect.Equal(t, len(r.attempts), 7)
		var sent struct {
			Type      string
			Timestamp time.Time
			Data      plugin.Notice
		}
		expect.NoError(t, json.Unmarshal(r.attempts[0].body, &sent))
		expect.Equal(t, sent.Type, "run.ended")
		expect.Equal(t, sent.Timestamp.Equal(r.attempts[0].at), true, "the timestamp is the event's")
		expect.Equal(t, sent.Data.Result.Text, text)
		for _, a := range r.attempts {
			expect.NoError(t, verify(secret, a))
			expect.Equal(t, a.header.Get("webhook-id"), sent.Data.ID)
			expect.Equal(t, a.header.Get("webhook-timestamp"), strconv.FormatInt(a.at.Unix(), 10))
			expect.Equal(t, string(a.body), string(r.attempts[0].body))
		}
		expect.Equal(t, r.attempts[6].at.Sub(r.attempts[5].at).Round(time.Second), 2*time.Minute, "the pause that was asked for")

		expect.Contains(t, log, "127.0.0.1:1 answered 500", "answered 307", "connection refused", "did not answer within 15s")
		for _, private := range []string{secret[len("whsec_"):], "a-password", "a-path", "a-token"} {
			if strings.Contains(log, private) {
				t.Errorf("the log has %q:\n%s", private, log)
			}
		}
	})
}

func TestGoneIsNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &receiver{answers: []answer{status(http.StatusGone)}}
		log := runOnce(t, webhooks.Options{URL: address, Secret: secret, Transport: r}, "done", time.Minute)
		expect.Equal(t, len(r.attempts), 1)
		expect.Contains(t, log, "410 Gone", r.attempts[0].header.Get("webhook-id"))
	})
}

func TestEachSecretSigns(t *testing.T) {
	r := &receiver{}
	runOnce(t, webhooks.Options{URL: address, Secret: secret + " " + otherSecret + "\r\n", Transport: r}, "done", 0)
	expect.NoError(t, verify(secret, r.attempts[0]))
	expect.NoError(t, verify(otherSecret, r.attempts[0]))
}

func TestOnlyTheChosenTypesAreSent(t *testing.T) {
	for want, types := range [][]plugin.NoticeType{{plugin.NoticeWaitStarted}, {plugin.NoticeRunEnded, plugin.NoticeRunEnded}} {
		r := &receiver{}
		runOnce(t, webhooks.Options{URL: address, Secret: secret, Types: types, Transport: r}, "done", 0)
		expect.Equal(t, len(r.attempts), want)
	}
}

func TestBadOptionsAreRefusedWithoutBeingQuoted(t *testing.T) {
	for _, c := range []struct{ url, secret, want string }{
		{"", secret, "URL"}, {"127.0.0.1:1/private", secret, "URL"}, {"ftp://127.0.0.1/private", secret, "URL"}, {"http://:1/private", secret, "URL"},
		{address, " ", "secret"}, {address, "whsec_", "secret"}, {address, "private!", "secret"}, {address, secret + " private!", "secret"},
	} {
		_, err := webhooks.New(webhooks.Options{URL: c.url, Secret: c.secret})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "private") {
			t.Errorf("%q with %q gives %v", c.url, c.secret, err)
		}
	}
}
