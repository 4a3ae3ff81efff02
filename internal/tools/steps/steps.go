// Package steps is what passes between package tool and the engine when a durable tool runs.
package steps

import (
	"context"
	"encoding/json"

	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
)

// Key is the context key under which a durable tool finds its journal.
type Key struct{}

// Value is what a step that succeeded leaves in the journal.
type Value struct {
	JSON   json.RawMessage `json:"json,omitzero"`
	Writes []state.Write   `json:"writes,omitempty"`
	Usage  model.Usage     `json:"usage,omitzero"`
}

// Step is a step to take, unless the journal has its outcome.
type Step struct {
	Name       string
	Idempotent bool
	Run        func(ctx context.Context, key string) (Value, error)
}
