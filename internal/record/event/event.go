// Package event is the stored format: what a session's journal and inbox hold.
//
// A record is one JSON object. Fields may be added, and none may change its
// meaning. Events record results, not how to compute them, so folding them needs no
// user code and gives the same result in every version.
package event

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// Event is one record of a journal. Exactly one of the pointers from Created on is set.
type Event struct {
	Seq int64     `json:"-"`
	At  time.Time `json:"at"`
	Run string    `json:"run,omitzero"`
	// Background is the handle of the background call that the event is about. Such an event has no Run.
	Background string `json:"background,omitzero"`
	// Agent names the one that was at work, if the session's agent has specialists.
	Agent string `json:"agent,omitzero"`
	// Format is set on an event that readers of an older format would get wrong.
	Format int `json:"format,omitzero"`
	// Omitted is set on a start, wait or end that leaves out what earlier events hold.
	Omitted *Omitted `json:"omitted,omitzero"`

	Created *Created `json:"created,omitzero"`
	Action  *Action  `json:"action,omitzero"`
	Pushed  *Pushed  `json:"pushed,omitzero"`
	Rewound *Rewound `json:"rewound,omitzero"`
	Renamed *Renamed `json:"renamed,omitzero"`

	HandedOff *HandedOff `json:"handed_off,omitzero"`

	RunStarted *RunStarted `json:"run_started,omitzero"`
	Input      *Input      `json:"input,omitzero"`
	Discarded  *Discarded  `json:"discarded,omitzero"`
	Parked     *Outcome    `json:"parked,omitzero"`
	Ended      *Outcome    `json:"ended,omitzero"`
	Reopened   *Reopened   `json:"reopened,omitzero"`

	Retrying  *Delay     `json:"retrying,omitzero"`
	Postponed *Postponed `json:"postponed,omitzero"`

	Trimmed    *Trimmed    `json:"trimmed,omitzero"`
	Compacting *Compacting `json:"compacting,omitzero"`
	Compacted  *Compacted  `json:"compacted,omitzero"`
	Aborted    *Aborted    `json:"compaction_failed,omitzero"`
	Overflowed *Overflowed `json:"overflowed,omitzero"`

	Step  *Step  `json:"step,omitzero"`
	Reply *Reply `json:"reply,omitzero"`

	CallStarted *CallStarted `json:"call_started,omitzero"`
	CallUndone  *CallStarted `json:"call_undone,omitzero"`
	CallWaiting *CallWaiting `json:"call_waiting,omitzero"`
	Answered    *Answered    `json:"answered,omitzero"`
	CallEnded   *CallEnded   `json:"call_ended,omitzero"`
	Merged      *Merged      `json:"merged,omitzero"`

	Called      *Called      `json:"called,omitzero"`
	StepStarted *StepStarted `json:"call_step_started,omitzero"`
	StepEnded   *StepEnded   `json:"call_step_ended,omitzero"`
	// CallPaused puts a durable call away until one of its waits has ended.
	CallPaused *CallRef `json:"call_paused,omitzero"`
	// Cancelled asks a background call to end. Its result then starts no run.
	Cancelled *CallRef `json:"cancelled,omitzero"`
	Signaled  *Signal  `json:"signaled,omitzero"`
	Claimed   *Claim   `json:"claimed,omitzero"`
	// Lapsed offers an idempotent call again, after its claim has run out.
	Lapsed *Claim `json:"lapsed,omitzero"`
}

// IsAside reports whether the event can come while a reply streams, and leaves that reply as it is.
func (e *Event) IsAside() bool {
	return e.Background != "" || e.Signaled != nil || e.Discarded != nil || e.Renamed != nil
}

// Created is a session's first event.
type Created struct {
	Format      int               `json:"format"`
	Meta        map[string]string `json:"meta,omitempty"`
	Instruction string            `json:"instruction,omitzero"`
	// Model names one of the agent's listed models. It needs format 2.
	Model string `json:"model,omitzero"`
	// Tools is the subset of tools that the session has. Nil means all.
	Tools    []string     `json:"tools,omitzero"`
	External []model.Tool `json:"external,omitempty"`
	CacheKey string       `json:"cache_key"`
	Config   Config       `json:"config"`
	Forked   Forked       `json:"forked,omitzero"`
	// Caller names the agent, among those of the parent session, whose call made this one.
	Caller string `json:"caller,omitzero"`
}

// Config says which of an agent's configurations a session has seen. It holds no env value.
type Config struct {
	// Instance identifies the agent in memory whose changes Version counts.
	Instance    string   `json:"instance"`
	Version     int      `json:"version,omitzero"`
	Instruction string   `json:"instruction_hash,omitzero"`
	Env         []string `json:"env,omitempty"`
	Plugins     []string `json:"plugins,omitempty"`
}

// Action is a change of configuration taking effect.
type Action struct {
	Kind  string   `json:"kind"`
	Names []string `json:"names,omitempty"`
	// Config is the session's configuration after the change.
	Config Config `json:"config"`
}

// Pushed replaces the contributions that the host pushed.
type Pushed struct {
	Contributions []window.Contribution `json:"contributions"`
}

// Renamed gives the session a title. It has no Run, even during one.
type Renamed struct {
	Title string `json:"title"`
}

// RunStarted opens a run with its initial state.
type RunStarted struct {
	State state.State `json:"state"`
	// Lasting lists the keys that have session scope.
	Lasting []string `json:"lasting,omitempty"`
	// Changes leads from the last run's state to State.
	Changes []state.Change `json:"changes,omitempty"`
	// Trace is that of the run's first prompt.
	Trace Trace `json:"trace,omitzero"`
	// AppVersion is that of the process that started the run.
	AppVersion string `json:"app_version,omitzero"`
	// Again is set if the run follows a rewind, and has no prompt.
	Again *Again `json:"again,omitzero"`
}

// Reopened takes up the last run again, after it has failed.
type Reopened struct {
	AppVersion string `json:"app_version,omitzero"`
}

// Origin says where a message in the user's role came from.
type Origin string

// The origins of an [Input].
const (
	FromPrompt     Origin = "prompt"
	FromBackground Origin = "background"
	// FromPlugin is a plugin's request to continue the run.
	FromPlugin Origin = "plugin"
	// FromValidation says that the output did not match its schema.
	FromValidation Origin = "validation"
	// FromReminder asks for a real call in place of one that was written as text.
	FromReminder Origin = "reminder"
	// FromGuardrail asks for another reply, in place of one that was not stored.
	FromGuardrail Origin = "guardrail"
	// FromCall is the result of a background call.
	FromCall Origin = "call"
	// FromRewind lists the calls that ran on other branches.
	FromRewind Origin = "rewind"
)

// Input is a message in the user's role.
type Input struct {
	Message int          `json:"message"`
	Origin  Origin       `json:"origin"`
	Parts   []model.Part `json:"parts"`
	// Key is the inbox key of the prompt.
	Key string `json:"key,omitzero"`
	// Changes, Schema and Tools are what the prompt brought to the run.
	Changes []state.Change  `json:"changes,omitempty"`
	Schema  json.RawMessage `json:"schema,omitzero"`
	Tools   []model.Tool    `json:"tools,omitempty"`
	// Delivers is the handle of the background call whose result this is. Cuts shorten the message, if it is too large to show.
	Delivers string `json:"delivers,omitzero"`
	Cuts     []Cut  `json:"cuts,omitempty"`
}

// Discarded is an inbox entry that could not be used.
type Discarded struct {
	Key    string `json:"key,omitzero"`
	Reason string `json:"reason"`
}

// CodeInvalidRequest is the code of a run whose request the provider refused.
const CodeInvalidRequest = "model_invalid_request"

// Outcome describes a run when it waits or ends.
type Outcome struct {
	Reason     string          `json:"reason,omitzero"`
	Code       string          `json:"code,omitzero"`
	Message    string          `json:"message,omitzero"`
	Text       string          `json:"text,omitzero"`
	Output     json.RawMessage `json:"output,omitzero"`
	State      state.State     `json:"state"`
	Conflicts  []string        `json:"conflicts,omitempty"`
	Failures   []state.Failure `json:"failures,omitempty"`
	Warnings   []string        `json:"warnings,omitempty"`
	Pending    []tool.Pending  `json:"pending,omitempty"`
	Steps      int             `json:"steps"`
	Usage      model.Usage     `json:"usage"`
	Compaction model.Usage     `json:"compaction_usage,omitzero"`
	// Workflow names the tool of a run that has no model.
	Workflow string `json:"workflow,omitzero"`
}

// NewID returns a prefix followed by 100 random bits.
func NewID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:20]) }

// Now returns the current time, at the precision that every store keeps.
func Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }
