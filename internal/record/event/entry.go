package event

import (
	"encoding/json"
	"time"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// Entry is one input in an inbox. One of the fields from Prompt on is set, or none if it is damaged.
type Entry struct {
	N   int64  `json:"-"`
	Key string `json:"-"`
	// Format is as in [Event].
	Format int `json:"format,omitzero"`
	// Run is the run that a prompt belongs to, or that a stop or an answer is for.
	// It is empty for the answer to a background call, which needs format 2.
	Run string `json:"run,omitzero"`
	// At and AppVersion say when the entry was sent, and by which version of the application.
	At         time.Time `json:"at,omitzero"`
	AppVersion string    `json:"app_version,omitzero"`

	Prompt  *Prompt `json:"prompt,omitzero"`
	Stop    bool    `json:"stop,omitzero"`
	Answer  *Answer `json:"answer,omitzero"`
	Pushed  *Pushed `json:"pushed,omitzero"`
	Compact bool    `json:"compact,omitzero"`
	// Retry reopens the run if it has failed, or ends its pause if it is parked. It needs format 2.
	Retry bool `json:"retry,omitzero"`
	// Withdraw, beside Stop, discards a run that has not started, with its prompt. It needs format 2.
	Withdraw bool `json:"withdraw,omitzero"`

	// The other kinds need format 2.
	Signal *Signal `json:"signal,omitzero"`
	Claim  *Claim  `json:"claim,omitzero"`
	// Cancel is the handle of a background call that is to end, or [EveryCall].
	Cancel string `json:"cancel,omitzero"`
	// Rewind may stand beside Prompt, and then comes first.
	Rewind *Rewound `json:"rewind,omitzero"`
	Rename *Renamed `json:"rename,omitzero"`
	// Handoff waits until no batch is open.
	Handoff *Handoff `json:"handoff,omitzero"`
	// Refused, beside Answer, says why the sender has refused that, so that the journal notes it.
	Refused string `json:"refused,omitzero"`
}

// EveryCall, in place of a handle, cancels all background calls that are open.
const EveryCall = "*"

// Prompt is a user's input.
type Prompt struct {
	Parts []model.Part `json:"parts"`
	// Call, in place of Parts, makes the run a workflow. It needs format 2.
	Call *Call `json:"call,omitzero"`
	// Again, in place of Parts, has the model reply anew after the entry's rewind.
	Again *Again `json:"again,omitzero"`
	// RejectWaits rejects the waits that keep the prompt in the inbox. It needs format 2.
	RejectWaits bool `json:"reject_waits,omitzero"`
	// Background is rendered, ready to be a message.
	Background string          `json:"background,omitzero"`
	State      state.State     `json:"state,omitzero"`
	Schema     json.RawMessage `json:"schema,omitzero"`
	Tools      []model.Tool    `json:"tools,omitempty"`
	// Trace is the sender's place in a trace.
	Trace Trace `json:"trace,omitzero"`
	// Instance and Version place the prompt among the sender's changes of configuration.
	Instance string `json:"instance,omitzero"`
	Version  int    `json:"version,omitzero"`
}

// Trace holds the W3C headers traceparent and tracestate.
type Trace struct {
	Parent string `json:"parent"`
	State  string `json:"state,omitzero"`
}

// Answer is the answer to one wait.
type Answer struct {
	Pending string      `json:"pending"`
	Answer  tool.Answer `json:"answer"`
}

// IsPrompt reports whether the entry is a prompt.
func (e Entry) IsPrompt() bool { return e.Prompt != nil }

// StartsRun reports whether the entry has its run started, if that is not in progress.
func (e Entry) StartsRun() bool { return e.Prompt != nil || e.Retry }

// IsAside reports whether a writer can record the entry at any time, with no run at work.
func (e Entry) IsAside() bool {
	return e.Signal != nil || e.Claim != nil || e.Cancel != "" || e.Answer != nil && e.Run == "" || e.IsEdit()
}

// IsEdit reports whether the entry is a title, or a rewind that starts no run.
func (e Entry) IsEdit() bool { return e.Rename != nil || e.Rewind != nil && e.Run == "" }

// ChangesHistory reports whether the entry will change anything that a rewind restores.
func (e Entry) ChangesHistory() bool {
	return e.StartsRun() || e.Compact || e.Rewind != nil || e.Handoff != nil
}

// RejectsWaits reports whether the entry is a prompt that rejects the open waits.
func (e Entry) RejectsWaits() bool { return e.Prompt != nil && e.Prompt.RejectWaits }

// IsPassive reports whether the entry leaves a waiting run waiting, with nothing to record.
func (e Entry) IsPassive(waiting string) bool {
	return e.Prompt != nil || e.Compact || e.Handoff != nil || e.Stop && e.Run != waiting
}

// DecodeEntry returns an entry, or [ErrNewer]. One that is damaged comes back
// with no input, so that the writer can discard it and the session goes on.
func DecodeEntry(stored journal.Entry) (Entry, error) {
	e := Entry{N: stored.N, Key: stored.Key}
	err := jsonx.Unmarshal(stored.Data, &e)
	if err != nil || e.Format > Format || e == (Entry{N: e.N, Key: e.Key, Format: e.Format, Run: e.Run, At: e.At, AppVersion: e.AppVersion}) {
		return Entry{N: stored.N, Key: stored.Key}, checkNewer[Entry](stored.Data)
	}
	return e, nil
}
