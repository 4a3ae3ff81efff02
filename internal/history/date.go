package history

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// dated has the names under which programs save a message's date. No format but that of AI SDK 4 has one of its own.
type dated struct {
	CreatedAt      jsontext.Value `json:"created_at"`
	CreatedAtCamel jsontext.Value `json:"createdAt"`
	Created        jsontext.Value `json:"created"`
	Timestamp      jsontext.Value `json:"timestamp"`
	Metadata       jsontext.Value `json:"metadata"`
}

// date returns the first date that is set, or zero. It also reports whether that says which zone it is in.
func (d dated) date() (_ time.Time, zoned bool, _ error) {
	var inner dated
	if d.Metadata.Kind() == '{' {
		_ = decode(d.Metadata, &inner) // its fields take any value
	}
	for _, d := range [...]dated{d, inner} {
		for _, value := range [...]jsontext.Value{d.CreatedAt, d.CreatedAtCamel, d.Created, d.Timestamp} {
			if text := strings.TrimSpace(textOf(value)); !isAbsent(value) && text != "" && text != "0" {
				return parseDate(text)
			}
		}
	}
	return time.Time{}, true, nil
}

// The range of dates. A number is in the one unit, from seconds to nanoseconds, that puts it there.
var (
	earliest = time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)
)

func inRange(at time.Time) bool { return at.After(earliest) && at.Before(latest) }

// layouts are RFC 3339, and ISO 8601 as databases write it. A fraction of a second needs no layout.
var layouts = [...]string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

func parseDate(text string) (_ time.Time, zoned bool, _ error) {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		for _, micros := range [...]float64{1e6, 1e3, 1, 1e-3} {
			if scaled := math.Round(number * micros); scaled > float64(earliest.UnixMicro()) && scaled < float64(latest.UnixMicro()) {
				return time.UnixMicro(int64(scaled)).UTC(), true, nil
			}
		}
	}
	for _, layout := range layouts {
		if at, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil && inRange(at) {
			return at.UTC().Truncate(time.Microsecond), strings.Contains(layout, "Z"), nil
		}
	}
	return time.Time{}, false, fmt.Errorf("the date %.60q must be like 2025-03-01T09:30:00Z, or Unix time, and between the years %d and %d", text, earliest.Year(), latest.Year())
}
