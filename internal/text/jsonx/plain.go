package jsonx

import (
	"bytes"
	"encoding/json"
)

// MarshalPlain encodes a user's value as encoding/json does, but without HTML
// escapes, which cost a model tokens.
func MarshalPlain(v any) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(data.Bytes(), []byte("\n")), nil
}
