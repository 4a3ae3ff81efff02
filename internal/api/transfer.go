package api

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/text/jsonx"
)

// ExportParams are those of [Export].
type ExportParams struct {
	Session
	ExportOptions
}

// ExportOptions is the wire form of [heddle.ExportOptions].
type ExportOptions struct {
	Children   bool `json:"children,omitzero" doc:"Include the session's descendants."`
	Jobs       bool `json:"jobs,omitzero" doc:"Include the jobs that are scheduled for the sessions."`
	PluginData bool `json:"plugin_data,omitzero" doc:"Include what plugins keep for the sessions."`
}

// HistoryParams are those of [ImportHistory].
type HistoryParams struct {
	History `body:""`
}

// History is a conversation from another system, with the options of its session.
type History struct {
	Format     heddle.HistoryFormat `json:"format" enum:"openai,anthropic,ai-sdk"`
	Messages   json.RawMessage      `json:"messages" doc:"An array of messages, an object that has them as messages, or a string with the text of a file."`
	KeepSystem bool                 `json:"keep_system,omitzero" doc:"Make the system text that opens the history the session's instruction."`
	SessionOptions
}

// File returns the messages as the text of a file.
func (h History) File() io.Reader {
	var text string
	if jsonx.Unmarshal(h.Messages, &text) == nil {
		return strings.NewReader(text)
	}
	return bytes.NewReader(h.Messages)
}

// Imported is a session that was created with a history.
type Imported struct {
	Session heddle.SessionInfo `json:"session"`
	Repairs []heddle.Repair    `json:"repairs" doc:"The ways in which its history differs from what was sent."`
}
