package wire

import (
	"fmt"
	"testing"
	"time"

	"github.com/heddle/heddle/model"
)

func TestClassify(t *testing.T) {
	for _, test := range []struct {
		status  int
		body    string
		want    model.Failure
		message string
	}{
		{401, `{"error":{"message":"no","code":"invalid_api_key"}}`, model.FailureAuth, "no"},
		{403, ``, model.FailureAuth, "Forbidden"},
		{400, `[{"error":{"code":400,"message":"API key not valid."}}]`, model.FailureAuth, "API key not valid."},
		{400, `{"error":{"message":"bad\nfield","code":null}}`, model.FailureInvalid, "bad field"},
		{404, `{"error":"model not found"}`, model.FailureInvalid, "model not found"},
		{422, `{"detail":"unprocessable"}`, model.FailureInvalid, "unprocessable"},
		{400, `{"object":"error","message":"flat","code":400}`, model.FailureInvalid, "flat"},
		{400, `{"error":{"message":"Provider error","metadata":{"raw":"why"}}}`, model.FailureInvalid, "Provider error: why"},
		{502, `<h1>Bad Gateway</h1>`, model.FailureUnavailable, "<h1>Bad Gateway</h1>"},
		{0, `{"type":"error","error":{"type":"overloaded_error"}}`, model.FailureUnavailable, ""},
		{0, `{"type":"error","error":{"type":"invalid_request_error"}}`, model.FailureInvalid, ""},
		{0, `{"type":"error","code":"server_error","message":"oops"}`, model.FailureUnavailable, "oops"},
		{0, `{"error":{"code":"401"}}`, model.FailureAuth, ""},
		{0, `{"error":{"code":429}}`, model.FailureRateLimit, ""},
		{429, `{"error":{"message":"Rate limit: this exceeds the maximum number of tokens per minute"}}`, model.FailureRateLimit, ""},
		{413, `{"error":{"code":"rate_limit_exceeded","message":"Request too large"}}`, model.FailureOverflow, ""},
		{400, `{"message":"Too many requests: prompt is too long for your tier"}`, model.FailureRateLimit, ""},
		{429, `{"error":{"message":"You exceeded your current quota","status":"RESOURCE_EXHAUSTED"}}`, model.FailureRateLimit, ""},
		{429, `{"error":{"status":"RESOURCE_EXHAUSTED","details":[{"violations":[{"quotaId":"RequestsPerDay"}]}]}}`, model.FailureQuota, ""},
		{429, `{"error":{"type":"insufficient_quota"}}`, model.FailureQuota, ""},
		{400, `{"error":{"message":"Your credit balance is too low"}}`, model.FailureQuota, ""},
		{402, `{}`, model.FailureQuota, ""},
	} {
		if got := Classify(test.status, []byte(test.body)); got.Failure != test.want || test.message != "" && got.Message != test.message {
			t.Errorf("%d %s: got %s %q", test.status, test.body, got.Failure, got.Message)
		}
	}
}

func TestOverflowForms(t *testing.T) {
	said := func(message string) string { return fmt.Sprintf(`"message":%q`, message) }
	for members, want := range map[string][2]int{
		`"code":"context_length_exceeded"`:                                                                                      {},
		`"type":"exceed_context_size_error","n_prompt_tokens":90,"n_ctx":8`:                                                     {90, 8},
		said("This model's maximum context length is 8,192 tokens. However, your messages resulted in 9,000 tokens."):           {9000, 8192},
		said("maximum context length is 80 tokens. However, you requested 95 tokens (90 in the messages, 5 in the completion)"): {90, 80},
		said("This model's maximum context length is 80 tokens. However, your request has 90 input tokens."):                    {90, 80},
		said("prompt is too long: 90 tokens > 80 maximum"):                                                                      {90, 80},
		said("Your input exceeds the context window of this model."):                                                            {},
		said("input length and `max_tokens` exceed context limit: 70 + 20 > 80"):                                                {70, 80},
		said("The input token count (90) exceeds the maximum number of tokens allowed (80)."):                                   {90, 80},
		said("This model's maximum prompt length is 80 but the request contains 90 tokens."):                                    {90, 80},
		said("request (90 tokens) exceeds the available context size (80 tokens)"):                                              {90, 80},
		said("The input (90 tokens) is longer than the model's context length (80 tokens)."):                                    {90, 80},
		said("Input length (90) exceeds model's maximum context length (80)."):                                                  {90, 80},
		said("Input length 90 exceeds the maximum allowed input length of 80 tokens."):                                          {90, 80},
		said("Input tokens exceed the configured limit of 80 tokens. Your messages resulted in 90 tokens."):                     {90, 80},
		said("prompt token count of 90 exceeds the limit of 80"):                                                                {90, 80},
		said("Your request exceeded model token limit: 80 (requested: 90)"):                                                     {90, 80},
		said("The number of tokens to keep from the initial prompt is greater than the context length"):                         {},
		said("invalid params, context window exceeds limit"):                                                                    {},
		said("Prompt too long"):                         {},
		said("Range of input length should be [1, 80]"): {0, 80},
	} {
		for _, status := range []int{0, 400} {
			got := Classify(status, []byte(`{"error":{`+members+`}}`))
			if got.Failure != model.FailureOverflow || [2]int{got.InputTokens, got.WindowTokens} != want {
				t.Errorf("%s: got %s, %d of %d", members, got.Failure, got.InputTokens, got.WindowTokens)
			}
		}
	}
}

func TestRetryDelayInTheBody(t *testing.T) {
	if got := Classify(429, []byte(`[{"error":{"details":[{},{"retryDelay":"7s"}]}}]`)); got.RetryAfter != 7*time.Second {
		t.Errorf("wait = %s", got.RetryAfter)
	}
}

func FuzzClassify(f *testing.F) {
	f.Add(400, []byte(`[{"error":{"code":429,"message":"prompt is too long: 9 > 8","details":[{"retryDelay":"7s"}]}}]`))
	f.Fuzz(func(t *testing.T, status int, body []byte) {
		if got := Classify(status, body); got.Failure == "" || got.Message == "" || got.RetryAfter < 0 {
			t.Errorf("got %#v", got)
		}
	})
}
