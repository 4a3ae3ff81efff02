// Package state is the shared state of a run: one flat, immutable map of JSON
// values that parallel tools read and write without racing.
//
// Every call of a batch reads the same [State] and returns [Write] intents.
// [Apply] then folds the intents in the order of the calls, so the outcome does
// not depend on which call finished first. A [Slot] gives a key a type, an
// initial value and a [Reducer]; any other key keeps the last value written.
package state

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/text/jsonx"
)

// State maps keys to JSON values. It never changes: methods that set a value
// return a new State. The zero value is empty. Compare states with [State.Equal].
type State struct {
	values map[string]value
}

// New returns a state that holds the values, encoded as by encoding/json.
func New(values map[string]any) (State, error) { return State{}.SetMany(values) }

// Get returns the value of key, or fallback if it is absent or not a T.
func Get[T any](s State, key string, fallback T) T {
	raw, found := s.Lookup(key)
	var value T
	if !found || json.Unmarshal(raw, &value) != nil {
		return fallback
	}
	return value
}

// Lookup returns the JSON of key and whether it is present. Null is present.
func (s State) Lookup(key string) (json.RawMessage, bool) {
	v, found := s.values[key]
	if !found {
		return nil, false
	}
	return json.RawMessage(v.json()), true
}

// All yields the keys in order, with their JSON.
func (s State) All() iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		for _, key := range slices.Sorted(maps.Keys(s.values)) {
			if !yield(key, json.RawMessage(s.values[key].json())) {
				return
			}
		}
	}
}

// Set returns a state in which key has the value.
func (s State) Set(key string, value any) (State, error) {
	return s.SetMany(map[string]any{key: value})
}

// SetMany returns a state in which each key has its value.
func (s State) SetMany(values map[string]any) (State, error) {
	next := s.clone()
	for key, v := range values {
		raw, err := encode(key, v)
		if err != nil {
			return s, err
		}
		next.values[key] = value{base: string(raw)}
	}
	return next, nil
}

// ConversationID returns the id of the session that the state belongs to, or "".
func (s State) ConversationID() string { return Get(s, KeyConversationID, "") }

// WithConversationID returns a state that has the given conversation id.
func (s State) WithConversationID(id string) State {
	next, _ := s.Set(KeyConversationID, id) // a string always encodes
	return next
}

// Shown returns the state without the framework's keys and slots.
func (s State) Shown() State {
	shown := s.clone()
	maps.DeleteFunc(shown.values, func(key string, _ value) bool { return isFrameworkKey(key) || key == KeyToolGuard })
	return shown
}

// Equal reports whether two states show the same values.
func (s State) Equal(other State) bool {
	return maps.EqualFunc(s.Shown().values, other.Shown().values, func(a, b value) bool { return a == b || a.json() == b.json() })
}

// MarshalJSON encodes the state as an object, without the framework's keys.
func (s State) MarshalJSON() ([]byte, error) {
	object := make(map[string]json.RawMessage, len(s.values))
	for key, v := range s.values {
		if !isFrameworkKey(key) {
			object[key] = json.RawMessage(v.json())
		}
	}
	return jsonx.Marshal(object)
}

// UnmarshalJSON decodes an object.
func (s *State) UnmarshalJSON(data []byte) error {
	var object map[string]json.RawMessage
	if err := json.Unmarshal(data, &object); err != nil {
		return fmt.Errorf("state must be a JSON object: %w", err)
	}
	values := make(map[string]value, len(object))
	for key, v := range object {
		raw, err := encode(key, v)
		if err != nil {
			return err
		}
		values[key] = value{base: string(raw)}
	}
	s.values = values
	return nil
}

// String returns the state's JSON.
func (s State) String() string {
	data, _ := s.MarshalJSON() // the values are valid JSON
	return string(data)
}

func (s State) clone() State {
	values := make(map[string]value, len(s.values)+1)
	maps.Copy(values, s.values)
	return State{values}
}

func encode(key string, value any) (json.RawMessage, error) {
	if key != strings.ToValidUTF8(key, "") {
		return nil, fmt.Errorf("state key %q is not valid UTF-8", key)
	}
	raw, err := json.Marshal(value)
	if err == nil {
		raw, err = jsonx.Canonical(raw)
	}
	if err != nil {
		return nil, fmt.Errorf("state key %q: %w", key, err)
	}
	return raw, nil
}
