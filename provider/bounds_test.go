package provider_test

import (
	"cmp"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
)

// endless is a server that sends an opening and then one event for ever, with a
// pause before each. In the event, "#" stands for its number and "…" for 100 bytes.
type endless struct {
	opening, event string
	pause          time.Duration
	requests, sent int
	unread         string
}

func (e *endless) RoundTrip(r *http.Request) (*http.Response, error) {
	e.requests++
	e.unread = e.opening
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"X-Should-Retry": {"true"}}, Body: io.NopCloser(e), Request: r}, nil
}

func (e *endless) Read(p []byte) (int, error) {
	if e.unread == "" {
		time.Sleep(e.pause)
		e.sent++
		e.unread = strings.ReplaceAll(strings.ReplaceAll(e.event, "#", strconv.Itoa(e.sent)), "…", strings.Repeat("word", 25))
	}
	n := copy(p, e.unread)
	e.unread = e.unread[n:]
	return n, nil
}

func (e *endless) serve(f format, s settings) provider {
	s.name, s.url, s.client = f.model, "http://127.0.0.1", &http.Client{Transport: e}
	return f.open(s)
}

// growing has, for each format, each way in which a reply can grow. Text comes first.
var growing = map[apitest.Format][]string{
	apitest.Chat: {
		`{"choices":[{"delta":{"content":"…"}}]}`,
		`{"choices":[{"delta":{"reasoning":"…"}}]}`,
		`{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.encrypted","data":"…"}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"…"}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":"#…"}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":#,"id":"#…"}]}}]}`,
	},
	apitest.Responses: {
		`{"type":"response.output_text.delta","delta":"…"}`,
		`{"type":"response.function_call_arguments.delta","delta":"…"}`,
		`{"type":"response.output_item.added","item":{"type":"function_call","name":"…"}}`,
		`{"type":"response.output_item.done","output_index":#,"item":{"type":"reasoning","encrypted_content":"…"}}`,
	},
	apitest.Messages: {
		`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"…"}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"…"}}`,
		`{"type":"content_block_start","index":#,"content_block":{"type":"redacted_thinking","data":"…"}}`,
		`{"type":"content_block_start","index":#,"content_block":{"type":"tool_use","input":{"a":"…"}}}`,
	},
	apitest.Gemini: {
		`{"candidates":[{"content":{"parts":[{"text":"…"}]}}]}`,
		`{"candidates":[{"content":{"parts":[{"thoughtSignature":"…"}]}}]}`,
		`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"…"}}]}}]}`,
		`{"candidates":[{"content":{"parts":[{"inlineData":{"mimeType":"image/png","data":"……"}}]}}]}`,
	},
}

func TestEndlessReplyIsBrokenOffAndNotRetried(t *testing.T) {
	openings := map[apitest.Format]string{
		apitest.Messages: pt.Events(`{"type":"content_block_start","index":0,"content_block":{"type":"thinking"}}`),
	}
	eachFormat(t, func(t *testing.T, f format) {
		for _, event := range growing[f.name] {
			server := &endless{opening: openings[f.name], event: pt.Events(event)}
			pt.Fail(t, server.serve(f, settings{maxReply: 5000}), pt.Hello(), model.FailureReplyTooLarge, "limit of 5000 bytes")
			if server.requests != 1 || server.sent > 51 {
				t.Errorf("%s: %d requests and %d events", event, server.requests, server.sent)
			}
		}
	})
}

func TestReplyLimitCountsContentAlone(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		text := strings.Repeat("word ", 200)
		server := pt.Server(t, apitest.Text(text), apitest.Text(text+text))
		m := f.open(settings{name: f.model, url: server.URL, maxReply: len(text) + 100})
		expect.Equal(t, pt.Succeed(t, m, pt.Hello()).Text, text)
		pt.Fail(t, m, pt.Hello(), model.FailureReplyTooLarge)
	})
}

func TestEndlessEmptyPartsAreBrokenOff(t *testing.T) {
	server := &endless{event: pt.Events(`{"type":"response.output_item.added","item":{"type":"message"}}`)}
	pt.Fail(t, server.serve(formats[1], settings{}), pt.Hello(), model.FailureReplyTooLarge, "more than 65536 parts")
}

func TestKeepAlivesAreNotProgress(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		text := pt.Events(growing[f.name][0])
		for _, keepAlive := range []string{": wait\n\n", "\n", pt.Events(`{"type":"ping"}`), strings.ReplaceAll(text, "…", "")} {
			for _, s := range []settings{{}, {progress: 10 * time.Minute}, {idle: 2 * time.Hour}} {
				synctest.Test(t, func(t *testing.T) {
					server, start := &endless{event: keepAlive, pause: time.Minute}, time.Now()
					pt.Fail(t, server.serve(f, s), pt.Hello(), model.FailureUnavailable, "added nothing")
					expect.Equal(t, server.requests, 5)
					expect.Equal(t, (time.Since(start) / 5).Round(time.Second), cmp.Or(s.progress, s.idle, time.Hour))
				})
			}
		}
	})
}

func TestSlowContentIsProgress(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		synctest.Test(t, func(t *testing.T) {
			server := &endless{event: pt.Events(growing[f.name][0]), pause: 4 * time.Minute}
			pt.Fail(t, server.serve(f, settings{progress: 5 * time.Minute, maxReply: 5000}), pt.Hello(), model.FailureReplyTooLarge)
		})
	})
}
