package wire

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/model"
)

// Unavailable returns a failure that is worth another attempt.
func Unavailable(format string, args ...any) *model.Error {
	return &model.Error{Failure: model.FailureUnavailable, Message: fmt.Sprintf(format, args...)}
}

// WindowExceeded is the stop reason of a reply that ran out of context window.
const WindowExceeded = "model_context_window_exceeded"

// Overflow returns the failure for [WindowExceeded].
func Overflow(inputTokens int) *model.Error {
	return &model.Error{
		Failure: model.FailureOverflow, InputTokens: inputTokens,
		Message: "the reply ran past the context window (" + WindowExceeded + ")",
	}
}

func isFailure(err error) bool {
	_, ok := errors.AsType[*model.Error](err)
	return ok
}

// malformed classifies a decoder's error, unless the decoder did.
func malformed(err error) error {
	if isFailure(err) {
		return err
	}
	return Unavailable("the reply is malformed: %v", err)
}

// IsSet reports whether a member is present and holds something.
func IsSet(value jsontext.Value) bool {
	return len(value) > 0 && !slices.Contains([]string{"null", "false", `""`, "{}"}, string(value))
}

// Classify reads an error body of any provider. The status is 0 for an error
// that came inside a stream.
func Classify(status int, body []byte) *model.Error {
	report := readReport(body)
	if code, _ := strconv.Atoi(strings.Trim(string(report.Get("code")), `"`)); status == 0 && code >= 400 && code < 600 {
		status = code
	}
	failure := &model.Error{Status: status, Message: reportMessage(report, status, body)}
	labels := []string{report.Text("code"), report.Text("type"), report.Text("status")}
	failure.Failure = classOf(status, labels, strings.ToLower(failure.Message), string(report.Get("details")))
	if failure.Failure == model.FailureOverflow {
		failure.InputTokens = cmp.Or(Decode[int](report.Get("n_prompt_tokens")), findNumber(inputPatterns(), failure.Message))
		failure.WindowTokens = cmp.Or(Decode[int](report.Get("n_ctx")), findNumber(windowPatterns(), failure.Message))
	}
	for _, detail := range Decode[[]struct {
		RetryDelay string `json:"retryDelay"`
	}](report.Get("details")) {
		if delay, err := time.ParseDuration(detail.RetryDelay); err == nil {
			failure.RetryAfter = max(delay, 0)
		}
	}
	return failure
}

// readReport finds the object that describes the error.
func readReport(body []byte) Object {
	if list := Decode[[]jsontext.Value](body); len(list) > 0 {
		body = list[0]
	}
	report, _ := ParseObject(body)
	if inner := report.Child("error"); inner != nil {
		return inner
	}
	return report
}

func reportMessage(report Object, status int, body []byte) string {
	message := cmp.Or(report.Text("message"), report.Text("error"), report.Text("detail"))
	if upstream := report.Child("metadata").Text("raw"); upstream != "" {
		message += ": " + upstream // OpenRouter wraps the real provider's error.
	}
	return cmp.Or(strings.Join(strings.Fields(cmp.Or(message, string(body))), " "), http.StatusText(status), "no reason given")
}

func classOf(status int, labels []string, message, details string) model.Failure {
	labelled := func(names ...string) bool {
		return slices.ContainsFunc(labels, func(label string) bool { return slices.Contains(names, label) })
	}
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
	}
	switch {
	case status == http.StatusPaymentRequired, strings.Contains(details, "PerDay"),
		labelled("insufficient_quota", "billing_error", "billing_hard_limit_reached", "billing_not_active", "Arrearage"),
		says("credit balance is too low", "insufficient balance", "insufficient credits"),
		// Gemini says the same of its limits per minute.
		says("exceeded your current quota") && !labelled("RESOURCE_EXHAUSTED"):
		return model.FailureQuota
	case status == http.StatusTooManyRequests,
		labelled("rate_limit_exceeded", "rate_limit_error", "RESOURCE_EXHAUSTED"),
		says("rate limit", "too many requests", "tokens per min"):
		return model.FailureRateLimit
	case labelled("context_length_exceeded", "exceed_context_size_error", WindowExceeded, "request_too_large"),
		status == http.StatusRequestEntityTooLarge,
		says("maximum context length", "prompt is too long", "exceeds the context window", "exceed context limit",
			"exceeds the maximum number of tokens", "maximum prompt length", "exceeds the available context size",
			"reduce the length of the messages", "range of input length", "longer than the model's context length",
			"greater than the context length", "maximum allowed input length", "tokens exceed the configured limit",
			"prompt token count of", "exceeded model token limit", "context window exceeds limit", "prompt too long"):
		return model.FailureOverflow
	case status == http.StatusUnauthorized, status == http.StatusForbidden, strings.Contains(details, "API_KEY_INVALID"),
		labelled("authentication_error", "permission_error", "invalid_api_key", "UNAUTHENTICATED", "PERMISSION_DENIED"),
		says("api key not valid", "incorrect api key"):
		return model.FailureAuth
	case status == http.StatusRequestTimeout, status >= 500, labelled("overloaded_error"):
		return model.FailureUnavailable
	case status != 0,
		labelled("invalid_request_error", "invalid_request", "invalid_prompt", "not_found_error", "INVALID_ARGUMENT"):
		return model.FailureInvalid
	}
	return model.FailureUnavailable
}

// The ways in which overflow messages state the two sizes, most exact first.
var (
	inputPatterns = patterns(
		`(\d+) (?:in the messages|in your prompt|of text input|input tokens)`,
		`(?:resulted in|requested:?|requested about|contains|too long:|context limit:|token count of) (\d+)`,
		`(?:token count|request|[Ii]nput|Input length) \((\d+)`,
		`Input length (\d+)`,
	)
	windowPatterns = patterns(
		`(?:context|prompt|input) length (?:is |of |\()(\d+)`,
		`> (\d+)`,
		`(?:tokens allowed|context size|context window of|limit of|token limit:) \(?(\d+)`,
		`input length should be \[1 (\d+)`,
	)
)

func patterns(sources ...string) func() []*regexp.Regexp {
	return sync.OnceValue(func() (compiled []*regexp.Regexp) {
		for _, source := range sources {
			compiled = append(compiled, regexp.MustCompile(source))
		}
		return compiled
	})
}

func findNumber(patterns []*regexp.Regexp, message string) int {
	message = strings.ReplaceAll(message, ",", "") // 128,000
	for _, pattern := range patterns {
		if match := pattern.FindStringSubmatch(message); match != nil {
			number, _ := strconv.Atoi(match[1])
			return number
		}
	}
	return 0
}

// retryAfter reads the wait that a response asks for, or 0.
func retryAfter(header http.Header) time.Duration {
	const longest = 365 * 24 * time.Hour
	for _, form := range []struct {
		name string
		unit time.Duration
	}{{"Retry-After-Ms", time.Millisecond}, {"Retry-After", time.Second}} {
		if n, err := strconv.ParseFloat(header.Get(form.name), 64); err == nil && n > 0 {
			return time.Duration(min(n*float64(form.unit), float64(longest)))
		}
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}
