package wire

import (
	"cmp"
	"encoding/base64"
	"net/http"

	"github.com/heddle/heddle/model"
)

// What a limit on tokens per minute says, in the form of [report.text].
var (
	tokensPerMinute = pattern(`tokens?[ -]?(?:per[ -]|/ ?|a )min`, `\bi?tpm\b`, `input token count`)
	outputPerMinute = pattern(`output tokens per min`, `\botpm\b`)
	requestTooLarge = pattern(`(?:request|prompt|input) (?:is )?too (?:large|big)`)
	minuteCaps      = []lazyPattern{
		pattern(`(\d+) (?:input |prompt )?(?:tokens? ?(?:per |/ ?|a )min|i?tpm\b)`),
		pattern(`input token count, limit: (\d+)`),
		pattern(`(?:tokens?[ -]per[ -]min\w*|tpm)\W+(?:\w+\W+){0,2}limit(?: of| is|:|=)? ?(\d+)`),
	}
	requestedTokens = pattern(`(?:requested|needs|requires)(?: about|:|=)? ?~?(\d+)`)
	statedLimit     = pattern(`\blimit[:=]? ?(\d+)`)
)

// minuteSizes returns what a rate limit states of the request's tokens and of those allowed in a minute.
func (r *report) minuteSizes() (requested, allowed int) {
	if r.says(outputPerMinute) || !r.says(tokensPerMinute) && !r.says(requestTooLarge) {
		return 0, 0
	}
	requested, allowed = r.number(requestedTokens), r.number(minuteCaps...)
	if requested > 0 {
		allowed = cmp.Or(allowed, r.number(statedLimit))
	}
	return requested, allowed
}

// exceedsMinute reports whether a rate limit says that this one request is more
// than a minute allows, so that no wait would help.
func (r *report) exceedsMinute() bool {
	if requested, allowed := r.minuteSizes(); requested > 0 {
		return allowed > 0 && requested > allowed
	}
	return !r.says(outputPerMinute) && (r.status == http.StatusRequestEntityTooLarge || r.says(requestTooLarge))
}

// overMinuteCap judges a rate limit that waiting has not cured. Most servers
// state only the tokens that a minute allows, in the message or in a header.
// If the request looks larger than that, it returns an overflow, and otherwise nil.
func overMinuteCap(failure *model.Error, header http.Header, req *model.Request, bodyBytes int) *model.Error {
	const bytesPerToken = 4
	if failure.Failure != model.FailureRateLimit {
		return nil
	}
	requested, allowed := readReport(failure.Status, []byte(failure.Message)).minuteSizes()
	for _, name := range []string{"Anthropic-Ratelimit-Input-Tokens-Limit", "X-Ratelimit-Limit-Tokens-Minute", "X-Ratelimit-Limit-Tokens"} {
		allowed = cmp.Or(allowed, Decode[Number]([]byte(header.Get(name))).Count())
	}
	for _, message := range req.Messages {
		bodyBytes -= encodedImageBytes(message.Parts)
	}
	if requested > 0 || allowed == 0 || bodyBytes/bytesPerToken <= allowed {
		return nil
	}
	overflow := *failure
	overflow.Failure, overflow.WindowTokens, overflow.RetryAfter = model.FailureOverflow, allowed, 0
	return &overflow
}

func encodedImageBytes(parts []model.Part) (size int) {
	for _, part := range parts {
		if part.Image != nil {
			size += base64.StdEncoding.EncodedLen(len(part.Image.Data))
		} else if part.Result != nil {
			size += encodedImageBytes(part.Result.Content)
		}
	}
	return size
}
