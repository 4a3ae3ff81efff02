// Package jsonx is the JSON of hot paths, with the settings that all of Heddle
// shares: output is deterministic, and input from models and tools is read as
// leniently as encoding/json would read it.
package jsonx

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var options = json.JoinOptions(
	json.Deterministic(true),
	jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true),
)

// Marshal encodes v, with map keys sorted and invalid UTF-8 replaced.
func Marshal(v any) ([]byte, error) { return json.Marshal(v, options) }

// Unmarshal decodes data into v. Names are case-sensitive.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, options) }
