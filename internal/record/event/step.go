package event

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"

	"github.com/heddle/heddle/model"
)

// Step records what one request held and cost. A [Reply] follows if the model answered.
type Step struct {
	Index int    `json:"index"`
	Model string `json:"model"`
	// Answered names the model that answered, if that is another.
	Answered string `json:"answered,omitzero"`
	// Served and RequestID are the server's own names for the model and the request.
	Served    string `json:"served,omitzero"`
	RequestID string `json:"request_id,omitzero"`
	// AppVersion is that of the process that made the request.
	AppVersion string `json:"app_version,omitzero"`

	System   Blob `json:"system,omitzero"`
	Memory   Blob `json:"memory,omitzero"`
	Tools    Blob `json:"tools,omitzero"`
	Schema   Blob `json:"schema,omitzero"`
	Params   Blob `json:"params,omitzero"`
	Snapshot Blob `json:"snapshot,omitzero"`
	// SnapshotTrusted reports that all of the snapshot came from trusted sources.
	SnapshotTrusted bool `json:"snapshot_trusted,omitzero"`
	// Messages is the half-open range of messages that followed the last summary and those that it pinned.
	Messages   [2]int           `json:"messages"`
	ToolChoice model.ToolChoice `json:"tool_choice,omitzero"`
	Encoder    string           `json:"encoder,omitzero"`
	Digest     string           `json:"digest,omitzero"`

	// Tokens is the estimate before it was corrected by earlier reports, and Size after.
	Tokens  Tokens   `json:"tokens"`
	Size    int      `json:"size"`
	Budget  int      `json:"budget"`
	Dropped []string `json:"dropped,omitempty"`

	Usage model.Usage `json:"usage,omitzero"`
	// Trusted reports that Usage holds a plausible count of this request.
	Trusted bool `json:"trusted,omitzero"`
	// Estimated reports that the provider gave no usage.
	Estimated bool `json:"estimated,omitzero"`
	// StopDetails is the provider's explanation of a refusal.
	StopDetails json.RawMessage `json:"stop_details,omitzero"`
	// Warnings holds those that no earlier step of the run had.
	Warnings []string `json:"warnings,omitempty"`
}

// Tokens is the estimated size of each part of a request.
type Tokens struct {
	Tools    int `json:"tools,omitzero"`
	System   int `json:"system,omitzero"`
	Memory   int `json:"memory,omitzero"`
	Summary  int `json:"summary,omitzero"`
	History  int `json:"history,omitzero"`
	Snapshot int `json:"snapshot,omitzero"`
	Schema   int `json:"schema,omitzero"`
}

// Total is the size of the whole request.
func (t Tokens) Total() int {
	return t.Tools + t.System + t.Memory + t.Summary + t.History + t.Snapshot + t.Schema
}

// ScaledTo scales the parts of an estimate so that they add up to size.
func (t Tokens) ScaledTo(size int) Tokens {
	total := max(t.Total(), 1)
	t.History = size
	for _, part := range [...]*int{&t.Tools, &t.System, &t.Memory, &t.Summary, &t.Snapshot, &t.Schema} {
		*part = int(float64(*part) * float64(size) / float64(total))
		t.History -= *part
	}
	return t
}

// Blob is text that is stored once. Later events give only its hash.
type Blob struct {
	Hash string `json:"hash"`
	Text string `json:"text,omitzero"`
}

// NewBlob returns the blob of text, which is zero if text is empty.
func NewBlob(text string) Blob {
	if text == "" {
		return Blob{}
	}
	sum := sha256.Sum256([]byte(text))
	return Blob{Hash: base64.RawURLEncoding.EncodeToString(sum[:15]), Text: text}
}

// Blobs returns the step's blobs, apart from the snapshot.
func (s *Step) Blobs() [5]*Blob {
	return [5]*Blob{&s.System, &s.Memory, &s.Tools, &s.Schema, &s.Params}
}

// Reply is the model's answer. Without parts it adds no message.
type Reply struct {
	Message int          `json:"message"`
	Parts   []model.Part `json:"parts"`
	Finish  model.Finish `json:"finish,omitzero"`
	// Stopped marks the text that had arrived when the run was stopped.
	Stopped bool `json:"stopped,omitzero"`
	// Key, with a call's index, makes the call's key.
	Key string `json:"key,omitzero"`
	// Problems says, by call index, why a call cannot run.
	Problems map[int]string `json:"problems,omitempty"`
	// CallInText names the tool whose call the model wrote as text, if it is to be asked again.
	CallInText string `json:"call_in_text,omitzero"`
}
