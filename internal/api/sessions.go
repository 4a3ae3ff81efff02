package api

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/tools/builtin"
	"github.com/heddle/heddle/model"
)

// SessionOptions is the wire form of [heddle.SessionOptions].
type SessionOptions struct {
	ID            string            `json:"id,omitzero" minLength:"1" doc:"Up to 128 printable characters. The default is a new id."`
	Meta          map[string]string `json:"meta,omitempty"`
	Instruction   string            `json:"instruction,omitzero" doc:"An instruction in place of the agent's."`
	Model         string            `json:"model,omitzero" doc:"One of the agent's models, in place of its default."`
	Tools         []SessionTool     `json:"tools,omitzero" doc:"Names, or an empty list, limit the agent's tools. An object declares an external tool."`
	ExternalTools []model.Tool      `json:"external_tools,omitempty" doc:"Further tools, which the caller runs."`
}

// SessionOptionsOf returns the wire form of o, which has no parent.
func SessionOptionsOf(o heddle.SessionOptions) SessionOptions {
	wire := SessionOptions{ID: o.ID, Meta: o.Meta, Instruction: o.Instruction, Model: o.Model, ExternalTools: o.ExternalTools}
	if o.Tools != nil {
		wire.Tools = []SessionTool{}
	}
	for _, name := range o.Tools {
		wire.Tools = append(wire.Tools, SessionTool{name: name})
	}
	return wire
}

// Local undoes [SessionOptionsOf].
func (o SessionOptions) Local() heddle.SessionOptions {
	local := heddle.SessionOptions{ID: o.ID, Meta: o.Meta, Instruction: o.Instruction, Model: o.Model, ExternalTools: o.ExternalTools}
	if o.Tools != nil && len(o.Tools) == 0 {
		local.Tools = []string{}
	}
	for _, t := range o.Tools {
		if t.external != nil {
			local.ExternalTools = append(local.ExternalTools, *t.external)
		} else {
			local.Tools = append(local.Tools, builtin.ToolName(t.name))
		}
	}
	return local
}

// SessionTool is the name of one of the agent's tools, or the declaration of an external one.
type SessionTool struct {
	name     string
	external *model.Tool
}

// MarshalJSONTo writes a string or an object.
func (t SessionTool) MarshalJSONTo(out *jsontext.Encoder) error {
	if t.external != nil {
		return json.MarshalEncode(out, t.external)
	}
	return json.MarshalEncode(out, t.name)
}

// UnmarshalJSONFrom reads a string or an object.
func (t *SessionTool) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	switch in.PeekKind() {
	case '"':
		return json.UnmarshalDecode(in, &t.name)
	case '{':
		return json.UnmarshalDecode(in, &t.external)
	default:
		return errors.New("a tool is a name or an object of name, description and parameters")
	}
}

// RenameParams are those of [Rename].
type RenameParams struct {
	Session
	RenameRequest `body:""`
}

// RenameRequest is a session's new title.
type RenameRequest struct {
	Title string `json:"title" doc:"1 to 200 characters."`
}

// ForkOptions is the wire form of [heddle.ForkOptions].
type ForkOptions struct {
	ID     string `json:"id,omitzero" minLength:"1" doc:"The copy's id. The default is a new one."`
	Steps  int    `json:"steps,omitzero" doc:"How many of the first steps to keep. The default is all that are finished."`
	Before *int   `json:"before,omitzero" doc:"In place of steps, keeps what came before the message with this index. -1 is the last prompt."`
}

// EraseParams are those of [Erase].
type EraseParams struct {
	EraseOptions `body:""`
}

// EraseOptions is the wire form of [heddle.EraseOptions].
type EraseOptions struct {
	Meta   map[string]string `json:"meta" doc:"Names the owner. A session must have all of these values."`
	DryRun bool              `json:"dry_run,omitzero" doc:"Report what would be removed, and change nothing."`
}
