package state

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Write is the intent to change one key.
type Write struct {
	Key string `json:"key"`
	// Value goes to the key's reducer. Null is a value like any other.
	Value  json.RawMessage `json:"value,omitzero"`
	Delete bool            `json:"delete,omitzero"`
	err    error
	// bySlot marks a write that would mean something else without its slot's declaration.
	bySlot bool
}

// Writer collects intents. A tool's call is one.
type Writer interface{ Write(Write) }

// Put returns the intent to write value, encoded as by encoding/json, to key.
func Put(key string, value any) Write {
	raw, err := encode(key, value)
	return Write{Key: key, Value: raw, err: err}
}

// Delete returns the intent to remove key.
func Delete(key string) Write { return Write{Key: key, Delete: true} }

// Check reports why the write cannot be applied: its key is the framework's, its
// value is not JSON, or it is for a slot with a reducer or a session's scope that
// is not among the declared.
func (w Write) Check(declared ...Declaration) error {
	if w.bySlot && !slices.ContainsFunc(declared, func(slot Declaration) bool { return slot.Name() == w.Key }) {
		return fmt.Errorf("the slot %q is not declared to the agent", w.Key)
	}
	_, err := w.operand()
	return err
}

func (w Write) operand() (json.RawMessage, error) {
	switch {
	case w.err != nil:
		return nil, w.err
	case isFrameworkKey(w.Key):
		return nil, fmt.Errorf("state key %q belongs to the framework and cannot be written", w.Key)
	default:
		return encode(w.Key, w.Value)
	}
}
