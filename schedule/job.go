package schedule

import (
	"encoding/json"
	"fmt"
	"time"
)

// Spec says what a job does and when. It has Plugin and Action, SessionID and
// Text, or SessionID and Tool, and exactly one of At, Delay and Cron.
type Spec struct {
	// ID has up to 128 printable characters. Without one, the job gets a new one.
	ID string `json:"id,omitzero"`

	Plugin  string          `json:"plugin,omitzero"`
	Action  string          `json:"action,omitzero"`
	Payload json.RawMessage `json:"payload,omitzero"`

	// SessionID names an existing session. Deleting the session erases the job.
	SessionID string `json:"session_id,omitzero"`
	Text      string `json:"input,omitzero"`
	// Tool is run in the session as a workflow, with no model. Arguments is a JSON object.
	Tool      string          `json:"tool,omitzero"`
	Arguments json.RawMessage `json:"arguments,omitzero"`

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
	// LastError is that of the last firing to end, or why the pending one was put off.
	LastError string    `json:"last_error,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Query selects jobs for a list. Its zero value selects all.
type Query struct {
	State     State
	SessionID string
	// After is the id of the last job of the page before.
	After string
	// Limit is the most jobs to return, or 0 for all.
	Limit int
}
