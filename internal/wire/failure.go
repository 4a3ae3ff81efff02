package wire

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/model"
)

// Unavailable returns a failure that is worth another attempt.
func Unavailable(format string, args ...any) *model.Error {
	return &model.Error{Failure: model.FailureUnavailable, Message: fmt.Sprintf(format, args...)}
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
	r := readReport(status, body)
	failure := &model.Error{
		Failure: r.class(), Status: r.status, Message: r.description(),
		RequestID: Decode[struct {
			ID string `json:"request_id"`
		}](body).ID,
	}
	switch {
	case failure.Failure == model.FailureRateLimit && r.exceedsMinute():
		failure.Failure = model.FailureOverflow
		failure.InputTokens, failure.WindowTokens = r.minuteSizes()
	case failure.Failure == model.FailureOverflow:
		failure.InputTokens, failure.WindowTokens = r.sizes()
	default:
		failure.RetryAfter = r.wait()
	}
	return failure
}

// What the labels and messages of each class say, in the form of [report.text].
var (
	// The server could not parse what the model wrote. The next sample may be sound.
	badSample = pattern(`tool use failed|json validate failed|output parse failed|failed generation|failed to (?:call a function|generate (?:json|tool))`,
		`(?:error parsing|(?:failed|unable) to parse|could not parse) (?:the )?(?:tool[ -]call|model(?:'s)? (?:output|response)|generated|input at pos)`,
		`tool call (?:validation|parsing) failed|model (?:produced|generated) (?:an? )?(?:invalid|malformed|output that)|tokens remaining in message header`)
	// The server finds fault with a tool's definition.
	badTool = pattern(`invalid (?:json )?schema|input schema|function declarations|\btools(?:\[|\.)\d`)
	// llama-server and Ollama give the status 500 to a request that their model can never take.
	lacksAbility = pattern(`image input is not supported|missing data required for image input|requires --jinja`)
	outOfMoney   = pattern(`insufficient (?:\w+ )?(?:quota|balance|credits?|funds)|billing (?:error|hard limit|not active|unavailable)|arrearage|余额不足`,
		`credit balance|(?:out of|all available) credits|spend(?:ing)?[ -](?:limit|cap)|budget ?(?:has been |limit )?exceeded|exceeded ?budget`,
		`usage limit (?:exceeded|reached)|(?:reached|exceeded|hit) your [a-z ]*usage limit|monthly (?:\w+ ){0,2}(?:limit|quota|budget)`)
	quotaExceeded = pattern(`exceeded your current quota`)
	perDay        = pattern(`per[ -]day|daily (?:\w+ )?(?:limit|quota)`)
	throttled     = pattern(`rate[ -]?limit|too many requests|throttl|resource exhausted|tokens, please wait|tokens?[ -]per[ -]min|\btpm\b`)
	denied        = pattern(`authentication error|permission (?:error|denied)|invalid api key|unauthenticated|api key not valid|incorrect api key`)
	overloaded    = pattern(`overloaded error`)
	// In a stream there is no status, and only the code tells a bad request from an outage.
	invalidCode = pattern(`(?i)^(?:invalid|unsupported)_|image|policy|content_filter|not_found|bad_?request|data_residency`)
)

func (r *report) class() model.Failure {
	switch status := r.status; {
	// These two come first, as they quote the model or a tool, which may use any word.
	case r.says(badSample):
		return model.FailureUnavailable
	case (status == http.StatusBadRequest || status == http.StatusUnprocessableEntity) && r.says(badTool):
		return model.FailureInvalid
	case status == http.StatusInternalServerError && r.says(lacksAbility):
		return model.FailureInvalid
	case r.isQuota():
		return model.FailureQuota
	case r.says(throttled):
		return model.FailureRateLimit
	case r.isOverflow():
		return model.FailureOverflow
	case status == http.StatusTooManyRequests:
		return model.FailureRateLimit
	case status == http.StatusUnauthorized, status == http.StatusForbidden, r.detailsHave("API_KEY_INVALID"), status < 500 && r.says(denied):
		return model.FailureAuth
	case status == http.StatusRequestTimeout, status == http.StatusConflict, status >= 500, r.says(overloaded):
		return model.FailureUnavailable
	case status != 0, slices.ContainsFunc(r.labels, invalidCode().MatchString):
		return model.FailureInvalid
	}
	return model.FailureUnavailable
}

func (r *report) isQuota() bool {
	return r.status == http.StatusPaymentRequired || r.detailsHave("PerDay") || r.says(outOfMoney) && !r.says(namesWindow) ||
		// Gemini says the same of its limits per minute.
		r.says(quotaExceeded) && !slices.Contains(r.labels, "RESOURCE_EXHAUSTED") && r.wait() == 0 ||
		// A day's allowance that refills as it goes comes with a wait.
		r.status == http.StatusTooManyRequests && r.says(perDay) && r.wait() == 0 && !r.says(tokensPerMinute)
}

// lazyPattern compiles its expression on first use, which most programs never reach.
type lazyPattern func() *regexp.Regexp

func pattern(alternatives ...string) lazyPattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(strings.Join(alternatives, "|")) })
}
