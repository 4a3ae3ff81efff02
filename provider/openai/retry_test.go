package openai_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/openai"
)

// transport answers without a network, so that these tests can run on a fake clock.
type transport func(*http.Request) (status int, header http.Header, body io.Reader)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) {
	status, header, body := f(r)
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(body), Request: r}, nil
}

func (f transport) model(retries int) *openai.Model {
	return openai.New(openai.Options{Model: "m", BaseURL: "http://127.0.0.1", HTTPClient: &http.Client{Transport: f}, MaxRetries: retries})
}

func TestRetries(t *testing.T) {
	const second = time.Second
	for name, test := range map[string]struct {
		status           int
		retryAfter, body string
		shouldRetry      string
		retries          int
		want             model.Failure
		attempts         int
		least, most      time.Duration
	}{
		"backoff":           {status: 500, want: model.FailureUnavailable, attempts: 5, least: 3750 * time.Millisecond, most: 7500 * time.Millisecond},
		"timeout":           {status: 408, retries: 1, want: model.FailureUnavailable, attempts: 2, most: second},
		"overload":          {status: 529, retries: 1, want: model.FailureUnavailable, attempts: 2, most: second},
		"turned off":        {status: 503, retries: -1, want: model.FailureUnavailable, attempts: 1},
		"seconds":           {status: 429, retryAfter: "60", retries: 1, want: model.FailureRateLimit, attempts: 2, least: 60 * second, most: 60 * second},
		"date":              {status: 429, retryAfter: "Sat, 01 Jan 2000 00:00:20 GMT", retries: 1, want: model.FailureRateLimit, attempts: 2, least: 20 * second, most: 20 * second},
		"too long a wait":   {status: 429, retryAfter: "61", want: model.FailureRateLimit, attempts: 1},
		"wait in words":     {status: 429, body: "Please try again in 12.5s.", retries: 1, want: model.FailureRateLimit, attempts: 2, least: 12500 * time.Millisecond, most: 12500 * time.Millisecond},
		"header over words": {status: 429, retryAfter: "3", body: "Try again in 9s.", retries: 1, want: model.FailureRateLimit, attempts: 2, least: 3 * second, most: 3 * second},
		"conflict":          {status: 409, retries: 1, want: model.FailureUnavailable, attempts: 2, most: second},
		"told to retry":     {status: 400, shouldRetry: "true", retries: 1, want: model.FailureInvalid, attempts: 2, most: second},
		"told not to":       {status: 503, shouldRetry: "false", want: model.FailureUnavailable, attempts: 1},
		"unparsed call":     {status: 400, body: `{"error":{"code":"tool_use_failed"}}`, retries: 1, want: model.FailureUnavailable, attempts: 2, most: second},
		"authentication":    {status: 401, want: model.FailureAuth, attempts: 1},
		"validation":        {status: 400, want: model.FailureInvalid, attempts: 1},
		"quota":             {status: 429, body: `{"error":{"code":"insufficient_quota"}}`, want: model.FailureQuota, attempts: 1},
		"overflow":          {status: 500, body: "prompt is too long", want: model.FailureOverflow, attempts: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			attempts, start := 0, time.Now()
			m := transport(func(*http.Request) (int, http.Header, io.Reader) {
				attempts++
				return test.status, http.Header{"Retry-After": {test.retryAfter}, "X-Should-Retry": {test.shouldRetry}}, strings.NewReader(test.body)
			}).model(test.retries)
			failure := pt.Fail(t, m, pt.Hello(), test.want)
			if took := time.Since(start); attempts != test.attempts || took < test.least || took > test.most || failure.Status != test.status {
				t.Errorf("%s: %d attempts in %s: %v", name, attempts, took, failure)
			}
			if test.retryAfter == "61" {
				pt.Contains(t, failure.Error(), "retry after 1m1s")
			}
		})
	}
}

func TestCancellationEndsTheWaitForARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		m := transport(func(*http.Request) (int, http.Header, io.Reader) {
			return http.StatusTooManyRequests, http.Header{"Retry-After": {"50"}}, http.NoBody
		}).model(0)
		if err := pt.Collect(ctx, m, pt.Hello()).Err; !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
			t.Errorf("error = %v after %s", err, time.Since(start))
		}
	})
}

// trickle sends each event after a pause, and then holds the stream open.
func trickle(pause time.Duration, events ...string) *openai.Model {
	return transport(func(r *http.Request) (int, http.Header, io.Reader) {
		reader, writer := io.Pipe()
		context.AfterFunc(r.Context(), func() { reader.CloseWithError(context.Canceled) })
		go func() {
			for _, event := range events {
				time.Sleep(pause)
				_, _ = io.WriteString(writer, pt.Events(event))
			}
		}()
		return http.StatusOK, nil, reader
	}).model(-1)
}

func TestIdleTimeoutCountsOnlySilence(t *testing.T) {
	word := delta(`"content":"word"`)
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		pt.Fail(t, trickle(time.Minute, word), pt.Hello(), model.FailureUnavailable, "sent nothing for 5m")
		if took := time.Since(start); took != 6*time.Minute {
			t.Errorf("gave up after %s", took)
		}

		start = time.Now()
		pt.Succeed(t, trickle(4*time.Minute, word, word, word, "[DONE]"), pt.Hello())
		if took := time.Since(start); took > 16*time.Minute+time.Second {
			t.Errorf("waited %s for a stream that was held open after its end", took)
		}

		for _, err := range trickle(0, word, word, "[DONE]").Stream(t.Context(), pt.Hello()) {
			if time.Sleep(time.Hour); err != nil {
				t.Errorf("a slow consumer got %v", err)
			}
		}
	})
}

func TestIdleTimeoutOnARealConnection(t *testing.T) {
	server := pt.Server(t, apitest.Reply{Text: "a", Hold: make(chan struct{})})
	m := openai.New(openai.Options{Model: "m", BaseURL: server.URL, IdleTimeout: 50 * time.Millisecond, MaxRetries: -1})
	pt.Fail(t, m, pt.Hello(), model.FailureUnavailable, "sent nothing for 50ms")
}

type counting struct{ attempts int }

func (c *counting) RoundTrip(r *http.Request) (*http.Response, error) {
	c.attempts++
	return http.DefaultTransport.RoundTrip(r)
}

func TestUnreachableServerFailsSoon(t *testing.T) {
	server, count := pt.Server(t), new(counting)
	server.Close()
	address := strings.Replace(server.URL, "//", "//user:hunter2@", 1) + "?key=secret"
	m := openai.New(openai.Options{Model: "m", BaseURL: address, RetryDelay: time.Microsecond, HTTPClient: &http.Client{Transport: count}})
	failure := pt.Fail(t, m, pt.Hello(), model.FailureUnavailable, "cannot reach "+server.URL)
	pt.Contains(t, failure.Error(), "!hunter2", "!secret")
	if count.attempts != 3 {
		t.Errorf("%d attempts, want 3", count.attempts)
	}
}

func TestWrongAnswersAreNotRetried(t *testing.T) {
	elsewhere := pt.Server(t)
	for phrase, reply := range map[string]apitest.Reply{
		"redirected to " + elsewhere.URL: {Status: http.StatusTemporaryRedirect, Header: http.Header{"Location": {elsewhere.URL}}},
		"web page":                       apitest.Raw("<!DOCTYPE html><p>Welcome"),
		"limit of 1000 bytes":            apitest.Text(strings.Repeat("x", 5000)),
	} {
		m := openai.New(openai.Options{Model: "m", BaseURL: pt.Server(t, reply).URL, MaxEventBytes: 1000})
		pt.Fail(t, m, pt.Hello(), model.FailureInvalid, phrase)
	}
}

func TestKeysInOddPlacesStayOutOfErrors(t *testing.T) {
	const secret = "sk-0123456789"
	server := pt.Server(t, apitest.Error(http.StatusNotFound, "no route for /v1/chat/completions?api-key="+secret+"&api-version=2025-04-01"))
	inQuery := openai.New(openai.Options{Model: "m", BaseURL: server.URL + "?api-key=" + secret + "&api-version=2025-04-01"})
	pt.Contains(t, pt.Fail(t, inQuery, pt.Hello(), model.FailureInvalid).Message, "!"+secret, "2025-04-01")

	asVariable := openai.New(openai.Options{Model: "m", APIKeyEnv: secret})
	pt.Contains(t, asVariable.Check(nil).Error(), "!"+secret, "variable")
}
