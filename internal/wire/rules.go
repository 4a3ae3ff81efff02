package wire

import (
	"maps"
	"slices"

	"github.com/heddle/heddle/model"
)

// Rules are a server's demands on a request, beyond those of its format. A
// provider may set some from the start, and a client learns others from refusals.
// They are stored with each request, so what one does to a body must never change.
type Rules struct {
	// Alternate makes the user and the model take turns, the user first. No user
	// message follows a tool's result.
	Alternate bool `json:"alternate,omitzero"`
	// NoSystem puts the system text at the start of the first user message.
	NoSystem bool `json:"no_system,omitzero"`

	// NoReasoning sends no reasoning or signature back.
	NoReasoning bool `json:"no_reasoning,omitzero"`
	// NoReasoningBefore does so for the messages before this index only.
	NoReasoningBefore int `json:"no_reasoning_before,omitzero"`
	// ReasoningField names a member that replies must have. See [ReasoningFiller].
	ReasoningField string `json:"reasoning_field,omitzero"`

	// MaxImages, if set, is the most images in a request. The oldest become notes.
	MaxImages *int `json:"max_images,omitzero"`

	// MaxTools, if positive, is the most tools in a request.
	MaxTools int `json:"max_tools,omitzero"`
	// Tools holds, by name, the tools that are not sent as they were declared.
	Tools map[string]toolForm `json:"tools,omitempty"`
	// RealNames gives a tool's name in its description, if it is sent under an alias.
	RealNames bool `json:"real_names,omitzero"`
}

// ReasoningFiller is a [Format] that can meet [Rules.ReasoningField].
type ReasoningFiller interface {
	// FillReasoning returns a reply's parts such that they encode with the field.
	// It may change the slice, but nothing that the parts point to.
	FillReasoning(parts []model.Part, field string) []model.Part
}

// PlaceholderReasoning stands in for reasoning that a reply lacks. It is not
// empty, as some servers treat an empty text as a missing one.
const PlaceholderReasoning = " "

// IsOwnReasoning reports whether a part is reasoning that this endpoint issued.
func (p *Params) IsOwnReasoning(part model.Part) bool {
	_, own := p.Own(part)
	return own && part.Kind == model.KindReasoning
}

// The texts of the turns that are added where a server demands one.
const (
	openingText = "(The conversation begins.)"
	bridgeText  = "(I have the results.)"
)

// clone returns a copy whose Tools can be changed.
func (r *Rules) clone() Rules {
	clone := *r
	clone.Tools = make(map[string]toolForm, len(r.Tools))
	maps.Copy(clone.Tools, r.Tools)
	return clone
}

// dropsReasoning reports whether the message at an index goes without its reasoning.
func (r *Rules) dropsReasoning(index int) bool { return r.NoReasoning || index < r.NoReasoningBefore }

// adaptReply returns the reply at an index with the reasoning and the argument
// keys that the server takes.
func (e *encoder) adaptReply(reply *model.Message, index int, h *head) *model.Message {
	rules := &e.params.Rules
	if !rules.dropsReasoning(index) && rules.ReasoningField == "" && len(h.keys) == 0 {
		return reply
	}
	parts := slices.Clone(reply.Parts)
	for i, part := range parts {
		if rules.dropsReasoning(index) {
			parts[i].Opaque = nil // Formats send only the reasoning that has some.
		}
		if part.Call != nil && len(h.keys[part.Call.Name]) > 0 {
			parts[i].Call = new(*part.Call)
			parts[i].Call.Arguments = string(h.keys[part.Call.Name].apply([]byte(part.Call.Arguments)))
		}
	}
	if filler, ok := e.format.(ReasoningFiller); ok && rules.ReasoningField != "" {
		parts = filler.FillReasoning(parts, rules.ReasoningField)
	}
	return &model.Message{Role: reply.Role, Parts: parts}
}

// firstTurn adapts a request's first turn. It adds the system text, if that is
// given, and a user message if the server wants the user to begin.
func (r *Rules) firstTurn(turn []*model.Message, system string) []*model.Message {
	switch byUser := turn[0].Role == model.RoleUser; {
	case system != "" && byUser:
		return []*model.Message{merge(append([]*model.Message{UserText(system)}, turn...))}
	case system != "":
		return append([]*model.Message{UserText(system)}, turn...)
	case r.Alternate && !byUser:
		return append([]*model.Message{UserText(openingText)}, turn...)
	}
	return turn
}

// alternate merges one side's messages and the snapshot. If the user wrote after
// tool results, a short reply is put between them, so that the user's text keeps
// the user role. The results' images move to that user message, since most APIs
// take images only from the user.
func alternate(messages []*model.Message, snapshot string) []*model.Message {
	var results, said []*model.Message
	for _, message := range messages {
		if message.Role != model.RoleTool {
			said = append(said, message)
			continue
		}
		results = append(results, replaceImages(message, func() string { return "[The image follows.]" }))
		said = append(said, &model.Message{Role: model.RoleUser, Parts: ResultImages(message)})
	}
	bridged := len(results) > 0 && !saysNothing(merge(said).Parts)
	said = append(said, UserText(snapshot))
	if bridged {
		bridge := &model.Message{Role: model.RoleAssistant, Parts: []model.Part{model.TextPart(bridgeText)}}
		return []*model.Message{merge(results), bridge, merge(said)}
	}
	return []*model.Message{merge(append(results, said...))}
}
