package wire

import (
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
		{409, `{"error":{"type":"conflict_error"}}`, model.FailureUnavailable, ""},
		{400, `{"error":{"message":"no","param":"seed"}}`, model.FailureInvalid, "no (param: seed)"},
		{422, `{"detail":[{"loc":["body",1],"msg":"no","input":"my prompt is too long"}]}`, model.FailureInvalid, "body.1: no"},
		{500, `{"error":{"code":500,"message":"image input is not supported - hint: you may need the mmproj","type":"server_error"}}`, model.FailureInvalid, ""},
		{500, `{"error":"this model is missing data required for image input"}`, model.FailureInvalid, ""},
		{500, `{"error":{"message":"tools param requires --jinja flag"}}`, model.FailureInvalid, ""},
		{402, `{}`, model.FailureQuota, ""},
	} {
		if got := Classify(test.status, []byte(test.body)); got.Failure != test.want || test.message != "" && got.Message != test.message {
			t.Errorf("%d %s: got %s %q", test.status, test.body, got.Failure, got.Message)
		}
	}
}

func TestSpendCapIsQuota(t *testing.T) {
	for _, members := range []string{
		// The codes are those of Anthropic's and OpenAI's SDKs.
		`"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}`,
		`"type":"rate_limit_error","details":{"error_code":"contract_spend_limit_reached"}`,
		`"type":"rate_limit_error","details":{"error_code":"linked_organization_spend_limit_reached"}`,
		`"code":"project_spend_limit_exceeded"`,
		`"code":"organization_spend_limit_exceeded"`,
		`"type":"invalid_request_error","message":"You have reached your specified workspace API usage limits."`,
		`"status":"RESOURCE_EXHAUSTED","message":"Your project has exceeded its monthly spending cap."`,
		`"type":"budget_exceeded","message":"Budget has been exceeded! Current cost: 10.1, Max budget: 10.0"`,
		`"message":"Your team has either used all available credits or reached its monthly spending limit."`,
	} {
		for _, status := range []int{0, 400, 429} {
			if got := Classify(status, []byte(`{"error":{`+members+`}}`)).Failure; got != model.FailureQuota {
				t.Errorf("%d %s: got %s", status, members, got)
			}
		}
	}
}

func TestUnparsedSampleIsWorthAnotherAttempt(t *testing.T) {
	for _, members := range []string{
		`"type":"invalid_request_error","code":"tool_use_failed","message":"Failed to call a function.","failed_generation":"<function=f{"`,
		`"code":"tool_use_failed","message":"tool call validation failed: attempted to call tool 'get_rate_limit'"`,
		`"type":"invalid_request_error","code":"json_validate_failed"`,
		`"type":"invalid_request_error","code":"output_parse_failed"`,
		`"message":"error parsing tool call: raw='the prompt is too long'"`,
	} {
		for _, status := range []int{0, 400} {
			if got := Classify(status, []byte(`{"error":{`+members+`}}`)).Failure; got != model.FailureUnavailable {
				t.Errorf("%d %s: got %s", status, members, got)
			}
		}
	}
}

func TestWaitInTheBody(t *testing.T) {
	for message, want := range map[string]time.Duration{
		"Limit 10000, Used 8554, Requested 3082. Please try again in 9.5s. Visit our page.": 9500 * time.Millisecond,
		"Please try again in 20ms.":                          20 * time.Millisecond,
		"Please try again in 1m2.5s":                         62500 * time.Millisecond,
		"Please retry after 6 seconds.":                      6 * time.Second,
		"Please retry in 12.25s.":                            12250 * time.Millisecond,
		"Please wait 1 minute and 30 seconds":                90 * time.Second,
		"Too many requests. Try again in a minute.":          time.Minute,
		"Your limit resets in ~5s":                           5 * time.Second,
		"Retry-After: 7":                                     7 * time.Second,
		"请求过于频繁，请 3 秒后重试":                                    3 * time.Second,
		"At most 3 requests in 60 seconds. Try again later.": 0,
		"Retry after 2026-12-27 10:00":                       0,
		"Try again with 2 messages":                          0,
	} {
		if got := saying(429, message); got.Failure != model.FailureRateLimit || got.RetryAfter != want {
			t.Errorf("%s: got %s after %s", message, got.Failure, got.RetryAfter)
		}
	}
	for _, body := range []string{`[{"error":{"details":[{},{"retryDelay":"7s"}]}}]`, `{"error":{"retry_after":7}}`, `{"retryAfter":"7"}`} {
		if got := Classify(429, []byte(body)); got.RetryAfter != 7*time.Second {
			t.Errorf("%s: wait = %s", body, got.RetryAfter)
		}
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
