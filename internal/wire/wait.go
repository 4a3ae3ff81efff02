package wire

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// RetryAfter reads the wait that a response's headers ask for, or 0.
func RetryAfter(header http.Header) time.Duration {
	if wait := cmp.Or(duration(header.Get("Retry-After-Ms"), time.Millisecond), duration(header.Get("Retry-After"), time.Second)); wait > 0 {
		return wait
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}

// duration returns a positive number of units, or 0.
func duration(number string, unit time.Duration) time.Duration {
	const longest = 365 * 24 * time.Hour
	if n, err := strconv.ParseFloat(number, 64); err == nil && n > 0 {
		return time.Duration(min(n*float64(unit), float64(longest)))
	}
	return 0
}

const (
	waitUnit = `(milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d|秒|分钟)`
	// waitAmounts is "20ms", "1m2.5s" or "1 minute and 30 seconds".
	waitAmounts = `((?:\d+(?:\.\d+)? ?` + waitUnit + `,? ?(?:and )?)+)`
)

var (
	waitAmount  = pattern(`(\d+(?:\.\d+)?) ?` + waitUnit)
	waitPhrases = []lazyPattern{
		pattern(`(?:again|retry\w*|wait\w*|resets?|available|back|cool\w*)(?:[ -](?:in|after|for|about|another|at least|approximately|around|down|delay|time|is|of))*[\s:="'~\\]*` + waitAmounts + `(?:[^a-z]|$)`),
		pattern(waitAmounts + `(?:后|後|before (?:retry|try))`),
	}
	waitSeconds = pattern(`retry[ -]?after(?: seconds)?[\s:="'\\]+(\d+(?:\.\d+)?)(?:$|[^\d:-])`)
	waitOneUnit = pattern(`(?:again in|retry in|retry after|wait(?: for)?) (?:an?|one) (second|minute|hour)`)
)

// wait returns the wait that the body asks for, in its fields or in words, or 0.
func (r *report) wait() time.Duration {
	wait := r.waitInWords()
	for _, name := range []string{"retry_after", "retry_after_seconds", "retryAfter"} {
		wait = max(wait, duration(strings.Trim(string(r.Get(name)), `"`), time.Second))
	}
	for _, detail := range Decode[[]struct {
		RetryDelay string `json:"retryDelay"`
	}](r.Get("details")) {
		wait = max(wait, duration(strings.TrimSuffix(detail.RetryDelay, "s"), time.Second))
	}
	return wait
}

func (r *report) waitInWords() (wait time.Duration) {
	for _, phrase := range waitPhrases {
		if match := phrase().FindStringSubmatch(r.text); match != nil {
			const mostUnits = 4
			for _, amount := range waitAmount().FindAllStringSubmatch(match[1], mostUnits) {
				wait += duration(amount[1], unitNamed(amount[2]))
			}
			return wait
		}
	}
	if match := waitSeconds().FindStringSubmatch(r.text); match != nil {
		return duration(match[1], time.Second)
	}
	if match := waitOneUnit().FindStringSubmatch(r.text); match != nil {
		return unitNamed(match[1])
	}
	return 0
}

func unitNamed(name string) time.Duration {
	switch {
	case name == "ms", strings.HasPrefix(name, "milli"):
		return time.Millisecond
	case name[0] == 'm', name == "分钟":
		return time.Minute
	case name[0] == 'h':
		return time.Hour
	case name[0] == 'd':
		return 24 * time.Hour
	}
	return time.Second
}
