// Package jsonx calls the JSON library with the settings that all of Heddle
// shares: output is deterministic, and input from models and tools is read as
// leniently as encoding/json would read it.
package jsonx

import (
	"bytes"
	"errors"
	"io"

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

// MarshalWrite is [Marshal] to a writer.
func MarshalWrite(to io.Writer, v any) error { return json.MarshalWrite(to, v, options) }

// MarshalLarge is [Marshal] for a value that takes about size bytes. It writes to one
// buffer, where Marshal would grow a buffer step by step and then copy it.
func MarshalLarge(v any, size int) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, size+size/3)) // the encoder wants a quarter to spare
	err := MarshalWrite(data, v)
	return data.Bytes(), err
}

// Unmarshal decodes data into v. Names are case-sensitive.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, options) }

// UnknownName returns the first name in a JSON object that is not a field of the struct v, or "".
func UnknownName(data []byte, v any) string {
	err, _ := errors.AsType[*json.SemanticError](json.Unmarshal(data, v, options, json.RejectUnknownMembers(true)))
	if err == nil || !errors.Is(err, json.ErrUnknownName) || err.JSONPointer.Parent() != "" {
		return ""
	}
	return err.JSONPointer.LastToken()
}

// AppendQuote appends text as [Marshal] would write it.
func AppendQuote(data []byte, text string) []byte {
	data, _ = jsontext.AppendQuote(data, text) // the only error reports that invalid UTF-8 was replaced
	return data
}
