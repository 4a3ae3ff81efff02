package schedule

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/jsonx"
)

// Spec says what a job does and when. It has either Plugin and Action or
// SessionID and Text, and exactly one of At, Delay and Cron.
type Spec struct {
	// ID has up to 128 printable characters. Without one, the job gets a new one.
	ID string `json:"id,omitzero"`

	Plugin  string          `json:"plugin,omitzero"`
	Action  string          `json:"action,omitzero"`
	Payload json.RawMessage `json:"payload,omitzero"`

	// SessionID names an existing session. Deleting the session erases the job.
	SessionID string `json:"session_id,omitzero"`
	Text      string `json:"text,omitzero"`

	// At runs the job once. A time in the past means now.
	At time.Time `json:"at,omitzero"`
	// Delay runs the job once, that long after it is added.
	Delay Duration `json:"delay,omitzero"`
	// Cron has five fields, from minute to day of week, or is a name such as
	// "@daily" or "@every 90s".
	Cron string `json:"cron,omitzero"`
	// TimeZone is the IANA name of the zone in which Cron is read. The default is UTC.
	TimeZone string `json:"time_zone,omitzero"`
}

// Duration is a [time.Duration] whose JSON is text, such as "1h30m".
type Duration time.Duration

// MarshalText formats the duration as [time.Duration.String] does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads what [time.ParseDuration] does.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a duration such as 90s or 1h30m", text)
	}
	*d = Duration(parsed)
	return nil
}

// State is where a job stands.
type State string

// The states of a job. A cron job is pending again after each firing, even a failed one.
const (
	Pending   State = "pending"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

func (s State) finished() bool { return s != Pending && s != Running }

// Job is a stored [Spec] and its progress.
type Job struct {
	Spec
	State State `json:"state"`
	// NextAt is the time of the firing that is pending or running.
	NextAt time.Time `json:"next_at,omitzero"`
	// Firings counts those that have ended, well or not.
	Firings int `json:"firings"`
	// Attempts counts the starts of the firing that has not ended yet.
	Attempts int `json:"attempts"`
	// LastRunAt is when the latest attempt started.
	LastRunAt time.Time `json:"last_run_at,omitzero"`
	// LastError is that of the last firing to end.
	LastError string    `json:"last_error,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

func validID(id string) bool {
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError }
	return id != "" && utf8.RuneCountInString(id) <= 128 && !strings.ContainsFunc(id, unprintable)
}

// check reports what is wrong with the spec, its time aside.
func (s Spec) check() error {
	acts := s.Plugin != "" || s.Action != "" || len(s.Payload) > 0
	prompts := s.SessionID != "" || s.Text != ""
	switch {
	case s.ID != "" && !validID(s.ID):
		return errors.New("an id has up to 128 printable characters")
	case acts == prompts:
		return errors.New("give either a plugin and an action, or a session and a text")
	case acts && (s.Plugin == "" || s.Action == ""):
		return errors.New("give both a plugin and an action")
	case prompts && (s.SessionID == "" || strings.TrimSpace(s.Text) == ""):
		return errors.New("give both a session and a text")
	case len(s.Payload) > 0:
		if err := jsonx.Check(s.Payload); err != nil {
			return fmt.Errorf("the payload is not JSON: %w", err)
		}
	}
	return nil
}

// first returns the time of the first firing of a job that is added now.
func (s Spec) first(now time.Time) (time.Time, error) {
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

// equal compares two checked specs.
func (s Spec) equal(other Spec) bool {
	canonical := func(s Spec) []byte {
		s.At = s.At.UTC()
		data, _ := json.Marshal(s) // a checked spec always encodes
		data, _ = jsonx.Canonical(data)
		return data
	}
	return bytes.Equal(canonical(s), canonical(other))
}
