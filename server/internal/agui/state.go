package agui

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/heddle/heddle/state"
)

// operation is one step of a JSON Patch (RFC 6902).
type operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitzero"`
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// sendState brings the client's state up to date: whole the first time, then key by key.
func (s *stream) sendState() {
	before, now := s.sentState, s.state.Shown()
	s.sentState = &now
	if before == nil {
		s.send(Event{Type: "STATE_SNAPSHOT", Snapshot: json.RawMessage(now.String())})
	} else if patch := diff(*before, now); len(patch) > 0 {
		delta, _ := json.Marshal(patch) // a state holds valid JSON only
		s.send(Event{Type: "STATE_DELTA", Delta: delta})
	}
}

func diff(before, after state.State) (patch []operation) {
	for key := range before.All() {
		if _, kept := after.Lookup(key); !kept {
			patch = append(patch, operation{Op: "remove", Path: "/" + pointerEscaper.Replace(key)})
		}
	}
	for key, value := range after.All() {
		if old, _ := before.Lookup(key); !bytes.Equal(old, value) {
			patch = append(patch, operation{Op: "add", Path: "/" + pointerEscaper.Replace(key), Value: value})
		}
	}
	return patch
}
