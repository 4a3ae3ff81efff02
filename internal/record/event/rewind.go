package event

import (
	"encoding/json"

	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
)

// RewindKey finds the latest rewind.
const RewindKey = "rewind"

// Rewound puts the conversation back as it was after an earlier event. It holds all
// that a fold needs for that. Messages and steps go on with numbers that are new.
type Rewound struct {
	// To numbers that event, and Last the last message that there was then, or is -1.
	To   int64 `json:"to"`
	Last int   `json:"last"`
	// Earlier counts the rewinds before this one, and Messages the messages.
	Earlier  int `json:"earlier"`
	Messages int `json:"messages"`

	Window RestoredWindow `json:"window"`
	State  state.State    `json:"state"`
	// These are as in the fold.
	Lasting    []string       `json:"lasting,omitempty"`
	Revealed   map[string]int `json:"revealed,omitempty"`
	Approved   []string       `json:"approved,omitempty"`
	Prompted   int            `json:"prompted,omitzero"`
	Specialist string         `json:"specialist,omitzero"`

	// Effects lists the latest calls that ran on other branches. Others counts earlier ones.
	Effects []Effect `json:"effects,omitempty"`
	Others  int      `json:"others,omitzero"`
}

// RestoredWindow is an earlier window, given as its difference from the present one.
type RestoredWindow struct {
	// Summary is nil if it stays as it is.
	Summary *string `json:"summary,omitzero"`
	From    int     `json:"from,omitzero"`
	Sent    int     `json:"sent,omitzero"`
	// Kept has the first and last numbers of each stretch of entries that stays as it is.
	Kept [][2]int `json:"kept,omitempty"`
	// Entries has the others, and Snapshots the text of those snapshots that the present window lacks.
	Entries   []RestoredEntry   `json:"entries,omitempty"`
	Snapshots map[string]string `json:"snapshots,omitempty"`
}

// RestoredEntry is a message as the model saw it. Its fields are those of the fold's entries.
type RestoredEntry struct {
	N               int           `json:"n"`
	Message         model.Message `json:"message"`
	Origin          Origin        `json:"origin,omitzero"`
	Run             string        `json:"run,omitzero"`
	Snapshot        string        `json:"snapshot,omitzero"`
	SnapshotTrusted bool          `json:"snapshot_trusted,omitzero"`
	Cut             []int         `json:"cut,omitempty"`
	Refused         []int         `json:"refused,omitempty"`
	Whole           map[int]int   `json:"whole,omitempty"`
}

// Effect is a call that ran.
type Effect struct {
	// Seq numbers the event by which the conversation learned of its end.
	Seq       int64  `json:"seq"`
	CallID    string `json:"call_id"`
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
	Result    string `json:"result"`
	Failed    bool   `json:"failed,omitzero"`
	Unknown   bool   `json:"unknown,omitzero"`
	// Workflow marks a call that was no part of the conversation. Such a call is not stored with a rewind.
	Workflow bool `json:"-"`
}

// Again is what a run with no prompt takes over from the run whose reply it makes anew.
type Again struct {
	Input  string          `json:"input,omitzero"`
	Schema json.RawMessage `json:"schema,omitzero"`
	Tools  []model.Tool    `json:"tools,omitempty"`
}

// Forked says that a session starts with the events of another, up to Seq.
type Forked struct {
	Session string `json:"session"`
	Seq     int64  `json:"seq"`
}
