package scheduler

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/schedule"
)

func validID(id string) bool {
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError }
	return id != "" && utf8.RuneCountInString(id) <= 128 && !strings.ContainsFunc(id, unprintable)
}

// Check reports what is wrong with a spec, as far as the spec alone shows.
func Check(s schedule.Spec) error {
	_, err := firstFiring(s, now())
	return cmp.Or(checkSpec(s), err)
}

// checkSpec reports what is wrong with the spec, its time aside.
func checkSpec(s schedule.Spec) error {
	acts := s.Plugin != "" || s.Action != "" || len(s.Payload) > 0
	calls := s.Tool != "" || len(s.Arguments) > 0
	inSession := s.SessionID != "" || s.Text != "" || calls
	switch {
	case s.ID != "" && !validID(s.ID):
		return errors.New("an id has up to 128 printable characters")
	case acts == inSession:
		return errors.New("give either a plugin and an action, or a session and an input or a tool")
	case acts && (s.Plugin == "" || s.Action == ""):
		return errors.New("give both a plugin and an action")
	case calls && s.Text != "":
		return errors.New("give either an input, or a tool with its arguments")
	case calls && (s.SessionID == "" || s.Tool == ""):
		return errors.New("give both a session and a tool")
	case inSession && !calls && (s.SessionID == "" || strings.TrimSpace(s.Text) == ""):
		return errors.New("give both a session and an input")
	case len(s.Payload) > 0:
		if err := jsonx.Check(s.Payload); err != nil {
			return fmt.Errorf("the payload is not JSON: %w", err)
		}
	}
	return nil
}

// firstFiring returns the time of the first firing of a job that is added now.
func firstFiring(s schedule.Spec, now time.Time) (time.Time, error) {
	given := 0
	for _, set := range []bool{!s.At.IsZero(), s.Delay != 0, s.Cron != ""} {
		if set {
			given++
		}
	}
	switch {
	case given != 1:
		return time.Time{}, errors.New("give exactly one of a time, a delay above zero and a cron schedule")
	case s.Cron != "":
		return nextCron(s.Cron, s.TimeZone, now, now)
	case s.TimeZone != "":
		return time.Time{}, errors.New("a time zone goes with a cron schedule only: a time carries its own offset")
	case s.Delay < 0:
		return time.Time{}, errors.New("the delay is negative")
	case s.Delay > 0:
		return now.Add(time.Duration(s.Delay)), nil
	case s.At.UTC().Year() > 9999:
		return time.Time{}, errors.New("the time is after the year 9999")
	case s.At.Before(now):
		return now, nil
	}
	return s.At.UTC(), nil
}

// sameSpec compares two checked specs.
func sameSpec(s, other schedule.Spec) bool {
	canonical := func(s schedule.Spec) []byte {
		s.At = s.At.UTC()
		data, _ := json.Marshal(s) // a checked spec always encodes
		data, _ = jsonx.Canonical(data)
		return data
	}
	return bytes.Equal(canonical(s), canonical(other))
}
