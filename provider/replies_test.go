package provider_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
)

// countedReplies say "hi" as the model "served", with the usage left open.
var countedReplies = map[apitest.Format]struct{ event, whole, usage string }{
	apitest.Chat: {
		`{"id":"r1","model":"served","choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}],"usage":%s}`,
		`{"id":"r1","model":"served","choices":[{"message":{"content":"hi"}}],"usage":%s}`,
		`{"prompt_tokens":%s,"completion_tokens":9,"completion_tokens_details":{"reasoning_tokens":4}}`,
	},
	apitest.Responses: {
		`{"type":"response.completed","response":{"id":"r1","model":"served","output":[{"type":"message","content":[{"text":"hi"}]}],"usage":%s}}`,
		`{"id":"r1","model":"served","output":[{"type":"message","content":[{"text":"hi"}]}],"usage":%s}`,
		`{"input_tokens":%s,"output_tokens":9,"output_tokens_details":{"reasoning_tokens":4}}`,
	},
	apitest.Messages: {
		`{"type":"message_start","message":{"id":"r1","model":"served","content":[{"type":"text","text":"hi"}],"usage":%s}}` + "\n\n" + `data: {"type":"message_stop"}`,
		`{"id":"r1","model":"served","content":[{"type":"text","text":"hi"}],"usage":%s}`,
		`{"input_tokens":%s,"output_tokens":9,"output_tokens_details":{"thinking_tokens":4}}`,
	},
	apitest.Gemini: {
		`{"responseId":"r1","modelVersion":"served","candidates":[{"content":{"parts":[{"text":"hi"}]},"finishReason":"STOP"}],"usageMetadata":%s}`,
		`[{"responseId":"r1","modelVersion":"served","candidates":[{"content":{"parts":[{"text":"hi"}]},"finishReason":"STOP"}],"usageMetadata":%s}]`,
		`{"promptTokenCount":%s,"candidatesTokenCount":5,"thoughtsTokenCount":4}`,
	},
}

func TestOddUsageNeverFailsAReply(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		forms := countedReplies[f.name]
		check := func(usage string, want model.Usage) {
			for _, body := range []string{pt.Events(fmt.Sprintf(forms.event, usage)), fmt.Sprintf(forms.whole, usage)} {
				if got := pt.Collect(t.Context(), f.serving(body), pt.Hello()); got.Reply == nil || got.Text != "hi" || got.Reply.Usage != want {
					t.Errorf("%s: reply = %+v, error = %v", body, got.Reply, got.Err)
				}
			}
		}
		for count, want := range map[string]int{
			`120`: 120, `120.0`: 120, `120.4`: 120, `1.2e2`: 120, `"120"`: 120,
			`null`: 0, `-1`: 0, `"n/a"`: 0, `true`: 0, `{"text":1}`: 0, `[1]`: 0, `1e999`: 0, `99999999999999999999`: 0, `NaN`: 0, `-Infinity`: 0,
		} {
			check(fmt.Sprintf(forms.usage, count), model.Usage{InputTokens: want, OutputTokens: 9, ReasoningTokens: 4})
		}
		for _, usage := range []string{`null`, `{}`, `[]`, `""`, `7`, `{"prompt_tokens_details":[],"input_tokens_details":0,"output_tokens_details":"x"}`} {
			check(usage, model.Usage{})
		}
	})
}

func TestRequestIDAndServedModelAreKept(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		answer, refusal := apitest.Raw(pt.Events(fmt.Sprintf(countedReplies[f.name].event, "null"))), apitest.Error(http.StatusUnauthorized, "who?")
		answer.Header, refusal.Header = http.Header{"X-Request-Id": {"first"}}, http.Header{"Request-Id": {"second"}}
		m := f.at(pt.Server(t, answer, refusal, apitest.Reply{Status: http.StatusUnauthorized, Body: `{"error":{},"request_id":"third"}`}))
		if got := pt.Succeed(t, m, pt.Hello()).Reply; got.RequestID != "first" || got.ResponseID != "r1" || got.ServedModel != "served" || got.Model != m.Name() {
			t.Errorf("reply = %+v", got)
		}
		for _, want := range []string{"second", "third"} {
			if got := pt.Fail(t, m, pt.Hello(), model.FailureAuth, want); got.RequestID != want {
				t.Errorf("request id = %q, want %q", got.RequestID, want)
			}
		}
	})
}

func TestEmptyReplyAfterResultsIsAFinish(t *testing.T) {
	call := pt.Assistant(pt.Call("a", "f", "{}"))
	req := &model.Request{Messages: []*model.Message{pt.User("hello"), call, pt.Results(call, model.TextPart("done"))}}
	eachFormat(t, func(t *testing.T, f format) {
		// The server has one reply, and fails the test if it is asked again.
		if got := pt.Succeed(t, f.at(pt.Server(t, apitest.Reply{})), req).Reply; got.Finish != model.FinishStop || len(got.Parts) != 0 {
			t.Errorf("reply = %+v", got)
		}
	})
}

func TestEmptyReplyToAPromptIsErrEmptyReply(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		for _, m := range []provider{f.at(pt.Server(t, apitest.Reply{}, apitest.Reply{})), f.serving("")} {
			if err := pt.Collect(t.Context(), m, pt.Hello()).Err; !errors.Is(err, model.ErrEmptyReply) {
				t.Errorf("error = %v", err)
			}
		}
	})
}

func TestRefusalKeepsItsDetails(t *testing.T) {
	refusals := map[apitest.Format][2]string{
		apitest.Chat:      {`{"hate":{"filtered":true}}`, `{"choices":[{"finish_reason":"content_filter","content_filter_results":%s}]}`},
		apitest.Responses: {`{"reason":"content_filter"}`, `{"type":"response.incomplete","response":{"incomplete_details":%s}}`},
		apitest.Messages:  {`{"category":"cyber","type":"refusal"}`, `{"type":"message_delta","delta":{"stop_reason":"refusal","stop_details":%s}}`},
		apitest.Gemini:    {`{"blockReason":"SAFETY"}`, `{"promptFeedback":%s}`},
	}
	eachFormat(t, func(t *testing.T, f format) {
		details, event := refusals[f.name][0], refusals[f.name][1]
		got := pt.Succeed(t, f.serving(pt.Events(fmt.Sprintf(event, details))), pt.Hello()).Reply
		if got.Finish != model.FinishRefused || string(got.StopDetails) != details {
			t.Errorf("finish = %s, details = %s", got.Finish, got.StopDetails)
		}
	})
}

func TestThinkTagsBecomeReasoning(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		m := f.at(pt.Server(t, apitest.Text("<think>Two and two.</think>\n\nFour.")))
		got := pt.Succeed(t, m, pt.Hello())
		if got.Reasoning != "Two and two." || got.Text != "Four." || got.Message().Text() != got.Text || got.Reply.Parts[0].Text != got.Reasoning {
			t.Errorf("outcome = %+v, reply = %+v", got, got.Reply)
		}
		next := &model.Request{Messages: []*model.Message{pt.User("hello"), got.Message(), pt.User("more")}}
		pt.Contains(t, pt.Body(t, m, next), "Four.", "!Two and two.")
	})
}

func TestRateLimitThatStatesOnlyItsCap(t *testing.T) {
	limits := map[string]apitest.Reply{
		"Anthropic's words": apitest.Error(http.StatusTooManyRequests, "This request would exceed your rate limit of 2,000 input tokens per minute."),
		"Google's words":    apitest.Error(http.StatusTooManyRequests, "Quota exceeded for metric: generate_content_free_tier_input_token_count, limit: 2000"),
		"a header":          {Status: http.StatusTooManyRequests, Header: http.Header{"X-Ratelimit-Limit-Tokens": {"2000"}}},
	}
	large := &model.Request{Messages: []*model.Message{pt.User(strings.Repeat("word ", 2000))}}
	pictured := &model.Request{Messages: []*model.Message{pt.User("hello", model.ImagePart("image/png", make([]byte, 20_000)))}}
	for name, limit := range limits {
		t.Run(name, func(t *testing.T) {
			server := pt.Server(t, limit, limit, apitest.Text("ok"))
			m := formats[0].at(server)
			pt.Succeed(t, m, large) // Waiting comes first, since cached input may not count.
			for range 3 * 5 {
				server.Enqueue(limit)
			}
			if got := pt.Fail(t, m, large, model.FailureOverflow); got.WindowTokens != 2000 {
				t.Errorf("window = %d", got.WindowTokens)
			}
			pt.Fail(t, m, pt.Hello(), model.FailureRateLimit)
			pt.Fail(t, m, pictured, model.FailureRateLimit)
		})
	}
}
