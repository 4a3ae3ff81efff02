package api

import (
	"encoding/json"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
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
	RejectWaits    bool            `json:"reject_waits,omitzero" doc:"Reject what the runs ahead of the prompt wait for. Background calls are left alone."`
	IdempotencyKey string          `json:"idempotency_key,omitzero" doc:"A repeat with the same key returns the first prompt's run."`
	Waiting
}

// PromptOf returns the wire form of p.
func PromptOf(p heddle.Prompt) Prompt {
	return Prompt{
		Input: p.Text, Images: p.Images, Background: p.Background, State: p.State, ResponseSchema: p.OutputSchema,
		ExternalTools: p.ExternalTools, FollowUp: p.FollowUp, RejectWaits: p.RejectWaits, IdempotencyKey: p.IdempotencyKey,
	}
}

// Local undoes [PromptOf].
func (p Prompt) Local() heddle.Prompt {
	return heddle.Prompt{
		Text: p.Input, Images: p.Images, Background: p.Background, State: p.State, OutputSchema: unlessNull(p.ResponseSchema),
		ExternalTools: p.ExternalTools, FollowUp: p.FollowUp, RejectWaits: p.RejectWaits, IdempotencyKey: p.IdempotencyKey,
	}
}

// RetryRequest says which run to retry.
type RetryRequest struct {
	RunID string `json:"run_id,omitzero" minLength:"1" doc:"The run that is meant, so that no later one is retried by mistake. The default is the last."`
	Waiting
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

// unlessNull reads null as absent, which is how many languages send an optional field.
func unlessNull(raw json.RawMessage) json.RawMessage {
	if string(raw) == "null" {
		return nil
	}
	return raw
}
