package api

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// Prompt is the wire form of [heddle.Prompt].
type Prompt struct {
	Input          string          `json:"input,omitzero" doc:"The user's text. A prompt needs text or an image."`
	Images         []model.Image   `json:"images,omitempty"`
	Background     string          `json:"background,omitzero" doc:"Text that is stored ahead of the input."`
	State          state.State     `json:"state,omitzero" doc:"Values for the run's state."`
	ResponseSchema json.RawMessage `json:"response_schema,omitzero" doc:"A JSON Schema that the result's output must match."`
	ExternalTools  []model.Tool    `json:"external_tools,omitempty" doc:"Tools for this run only, which the caller runs."`
	FollowUp       bool            `json:"follow_up,omitzero" doc:"Queue a run of its own instead of joining the one in progress."`
	IdempotencyKey string          `json:"idempotency_key,omitzero" doc:"A repeat with the same key returns the first prompt's run."`
	Waiting
}

// PromptOf returns the wire form of p.
func PromptOf(p heddle.Prompt) Prompt {
	return Prompt{
		Input: p.Text, Images: p.Images, Background: p.Background, State: p.State, ResponseSchema: p.OutputSchema,
		ExternalTools: p.ExternalTools, FollowUp: p.FollowUp, IdempotencyKey: p.IdempotencyKey,
	}
}

// Local undoes [PromptOf].
func (p Prompt) Local() heddle.Prompt {
	return heddle.Prompt{
		Text: p.Input, Images: p.Images, Background: p.Background, State: p.State, OutputSchema: unlessNull(p.ResponseSchema),
		ExternalTools: p.ExternalTools, FollowUp: p.FollowUp, IdempotencyKey: p.IdempotencyKey,
	}
}

// AnswerRequest is an answer as it is sent.
type AnswerRequest struct {
	Answer
	Waiting
}

// Answer is the wire form of [tool.Answer].
type Answer struct {
	Decision      tool.Decision              `json:"decision,omitzero" enum:"approve,approve_always,reject"`
	Arguments     json.RawMessage            `json:"arguments,omitzero" doc:"Arguments in place of those of an approved call."`
	Result        json.RawMessage            `json:"result,omitzero" doc:"A question's answer or an external tool's result. A string is taken as text."`
	Error         string                     `json:"error,omitzero" doc:"The reason for a rejection, or an external tool's failure."`
	Writes        map[string]json.RawMessage `json:"writes,omitzero" doc:"An external tool's writes to the state, by key."`
	OrderedWrites []state.Write              `json:"ordered_writes,omitempty" doc:"Further writes, which may delete a key or write it twice."`
	By            string                     `json:"by,omitzero" doc:"Who answered."`
}

// AnswerOf returns the wire form of a. Its writes become an object as far as that keeps their order.
func AnswerOf(a tool.Answer) Answer {
	wire := Answer{Decision: a.Decision, Arguments: a.Arguments, Result: a.Result, Error: a.Error, By: a.By}
	for i, write := range a.Writes {
		if write.Delete || i > 0 && write.Key <= a.Writes[i-1].Key {
			wire.OrderedWrites = a.Writes[i:]
			break
		}
		if i == 0 {
			wire.Writes = map[string]json.RawMessage{}
		}
		wire.Writes[write.Key] = write.Value
	}
	return wire
}

// Local undoes [AnswerOf].
func (a Answer) Local() tool.Answer {
	local := tool.Answer{Decision: a.Decision, Arguments: unlessNull(a.Arguments), Result: a.Result, Error: a.Error, By: a.By}
	if a.Decision != "" || a.Error != "" { // otherwise null is the result
		local.Result = unlessNull(a.Result)
	}
	for _, key := range slices.Sorted(maps.Keys(a.Writes)) {
		local.Writes = append(local.Writes, state.Write{Key: key, Value: a.Writes[key]})
	}
	local.Writes = append(local.Writes, a.OrderedWrites...)
	return local
}

// Context is what a host pushes to a session.
type Context struct {
	Contributions []Contribution `json:"contributions"`
}

// Contribution is the wire form of [window.Contribution].
type Contribution struct {
	Key      string `json:"key"`
	Text     string `json:"text"`
	Required *bool  `json:"required,omitzero" default:"true" doc:"False lets it be dropped when the budget is tight."`
	Priority *int   `json:"priority,omitzero" default:"100" doc:"Of those that are not required, the lowest is dropped first."`
}

// ContextOf returns the wire form of the contributions.
func ContextOf(contributions []window.Contribution) (wire Context) {
	for _, c := range contributions {
		wire.Contributions = append(wire.Contributions, Contribution{c.Key, c.Text, new(!c.Optional), c.Priority})
	}
	return wire
}

// Local undoes [ContextOf].
func (c Context) Local() (local []window.Contribution) {
	for _, c := range c.Contributions {
		optional := c.Required != nil && !*c.Required
		local = append(local, window.Contribution{Key: c.Key, Text: c.Text, Optional: optional, Priority: c.Priority})
	}
	return local
}

// Event is the wire form of [heddle.Event]. It shows answers and contributions as they are sent.
type Event struct {
	heddle.Event
	Answer        *Answer        `json:"answer,omitzero"`
	Contributions []Contribution `json:"contributions,omitempty"`
}

// EventOf returns the wire form of e.
func EventOf(e heddle.Event) Event {
	wire := Event{Event: e, Contributions: ContextOf(e.Contributions).Contributions}
	if e.Answer != nil {
		wire.Answer = new(AnswerOf(*e.Answer))
	}
	return wire
}

// Local undoes [EventOf].
func (e Event) Local() heddle.Event {
	local := e.Event
	local.Contributions = Context{e.Contributions}.Local()
	if e.Answer != nil {
		local.Answer = new(e.Answer.Local())
	}
	return local
}

// unlessNull reads null as absent, which is how many languages send an optional field.
func unlessNull(raw json.RawMessage) json.RawMessage {
	if string(raw) == "null" {
		return nil
	}
	return raw
}
