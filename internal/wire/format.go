// Package wire is what the providers share: the body splicer, the transport,
// the event reader, error classification and the retry layer. A provider adds a
// [Format], which knows one API's field names.
package wire

import (
	"encoding/json"

	"github.com/heddle/heddle/model"
)

// Format is one API's encoding of requests and replies. A body is written as
//
//	Head  Message...  Snapshot  ]  Fields  }
//
// so that what changes from step to step comes last. Message and Snapshot put a
// comma before each list element. The output may depend only on the arguments
// and on the [Params] that the format was made from.
type Format interface {
	// Head opens the body and its list of messages. The tools have their aliases
	// and adapted schemas.
	Head(b *Buffer, system string, tools []model.Tool)
	// Message adds a message that is not blank.
	Message(b *Buffer, message *model.Message)
	// Snapshot adds a step's context, where no cache marker may follow.
	Snapshot(b *Buffer, text string)
	// Fields returns the other members of the body, [Params.ExtraBody] included.
	Fields(settings Settings) (Object, error)
	// Images describes the images that Message takes.
	Images() Images
	// Decoder returns a reader that writes one reply to draft.
	Decoder(draft *Draft) Decoder
}

// Decoder reads one reply. It must not keep the data that it is given. Content
// that does not go through [Draft.Write] or [Draft.Set] must be reported with [Draft.Count].
type Decoder interface {
	// Event reads the data of one server-sent event.
	Event(data []byte) error
	// Whole reads a reply that came as one JSON body.
	Whole(data []byte) error
}

// Formats maps an encoder's name and version to its constructor. The version
// must change whenever the same request would give different bytes.
type Formats map[string]func(Params) Format

// Params is every option that shapes a body. It is stored in the journal, with
// defaults resolved, so that a replay does not depend on today's options.
type Params struct {
	Model string `json:"model"`
	// Issuer labels the opaque data that this endpoint issues and takes back.
	Issuer      string          `json:"issuer"`
	MaxTokens   int             `json:"max_tokens,omitzero"`
	Temperature *float64        `json:"temperature,omitzero"`
	ExtraBody   json.RawMessage `json:"extra_body,omitzero"`
	// Merge joins all that lies between two replies into one message.
	Merge bool `json:"merge,omitzero"`
	// Marker is the kind of cache breakpoint to set, if any.
	Marker Marker `json:"marker,omitzero"`
	// Binding keeps expired snapshots in place.
	Binding bool `json:"binding,omitzero"`
	// Dialect names a variant of the format. Its meaning is the format's own.
	Dialect string `json:"dialect,omitzero"`
	// SchemaInPrompt states the output schema in words, for servers that
	// take no schema, or none together with tools.
	SchemaInPrompt bool `json:"schema_in_prompt,omitzero"`
	// SchemaInSystem moves the output schema to the system text, so the server enforces nothing.
	SchemaInSystem bool `json:"schema_in_system,omitzero"`
	// ThinkingFirst is set if the API may want a loop of calls to open with its own reasoning.
	ThinkingFirst bool `json:"thinking_first,omitzero"`
	// CallInPrompt asks for a call in words, for models that refuse a demand for one.
	CallInPrompt bool `json:"call_in_prompt,omitzero"`
	// NoReasoning is set for models that refuse to be asked for their reasoning.
	NoReasoning bool `json:"no_reasoning,omitzero"`
	// Vertex is set if the request goes to Vertex AI, whose bodies differ a little.
	Vertex bool `json:"vertex,omitzero"`
	// Rules are what this server demands beyond its format.
	Rules Rules `json:"rules,omitzero"`
}

// Own returns the part's opaque data if this endpoint issued it.
func (p *Params) Own(part model.Part) (data string, ok bool) {
	if part.Opaque == nil || part.Opaque.Provider != p.Issuer {
		return "", false
	}
	return part.Opaque.Data, true
}

// Marker is a way to mark the end of a cacheable prefix.
type Marker string

// The markers, named after their fields.
const (
	CacheControl    Marker = "cache_control"
	CacheBreakpoint Marker = "prompt_cache_breakpoint"
)

// Member returns the marker as a member to follow others in a content block.
func (m Marker) Member() string {
	switch m {
	case CacheControl:
		return `,"cache_control":{"type":"ephemeral"}`
	case CacheBreakpoint:
		return `,"prompt_cache_breakpoint":{"mode":"explicit"}`
	}
	return ""
}

// Settings holds the part of a request that [Format.Fields] encodes.
type Settings struct {
	// Choice is auto if there are no tools. A tool's name is its alias.
	Choice       model.ToolChoice
	OutputSchema string
	// MaxTokens is the request's own limit, or 0. It outranks every option.
	MaxTokens int
	CacheKey  string
	HasTools  bool
	// LoopLacksThinking is set, under [Params.ThinkingFirst], if the request goes on
	// with a loop of calls in which there is none of the endpoint's own reasoning.
	LoopLacksThinking bool
}
