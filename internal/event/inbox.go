package event

import (
	"encoding/json"

	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// Entry is one input in an inbox. One of the fields after Run is set, or none if it was unreadable.
type Entry struct {
	N   int64  `json:"-"`
	Key string `json:"-"`
	// Run is the run that a prompt belongs to, or that a stop or an answer is for.
	Run string `json:"run,omitzero"`

	Prompt  *Prompt `json:"prompt,omitzero"`
	Stop    bool    `json:"stop,omitzero"`
	Answer  *Answer `json:"answer,omitzero"`
	Pushed  *Pushed `json:"pushed,omitzero"`
	Compact bool    `json:"compact,omitzero"`
}

// Prompt is a user's input.
type Prompt struct {
	Parts []model.Part `json:"parts"`
	// Background is rendered, ready to be a message.
	Background string          `json:"background,omitzero"`
	State      state.State     `json:"state,omitzero"`
	Schema     json.RawMessage `json:"schema,omitzero"`
	Tools      []model.Tool    `json:"tools,omitempty"`
	// Instance and Version place the prompt among the sender's changes of configuration.
	Instance string `json:"instance,omitzero"`
	Version  int    `json:"version,omitzero"`
}

// Answer is the answer to one wait.
type Answer struct {
	Pending string      `json:"pending"`
	Answer  tool.Answer `json:"answer"`
}

// DecodeInbox decodes entries. One that is damaged comes back with no input,
// so that the writer can discard it and the session goes on.
func DecodeInbox(stored []journal.Entry) []Entry {
	entries := make([]Entry, len(stored))
	for i, raw := range stored {
		if jsonx.Unmarshal(raw.Data, &entries[i]) != nil {
			entries[i] = Entry{}
		}
		entries[i].N, entries[i].Key = raw.N, raw.Key
	}
	return entries
}
