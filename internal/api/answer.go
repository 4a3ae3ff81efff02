package api

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// AnswerRequest is [tool.Answer] as a caller sends it.
type AnswerRequest struct {
	Decision  tool.Decision   `json:"decision,omitzero" enum:"approve,approve_always,reject"`
	Arguments json.RawMessage `json:"arguments,omitzero" doc:"Arguments in place of those of an approved call."`
	Result    json.RawMessage `json:"result,omitzero" doc:"A question's answer or an external tool's result. A string is taken as text."`
	Error     string          `json:"error,omitzero" doc:"The reason for a rejection, or an external tool's failure."`
	Writes    Writes          `json:"writes,omitempty" doc:"An external tool's writes to the state: values by key, or a list, which may delete a key or write it twice."`
	By        string          `json:"by,omitzero" doc:"Who answered."`
	Claim     string          `json:"claim,omitzero" doc:"The claim under which a worker ran the call. If it has run out, the answer is refused."`
	Waiting
}

// AnswerOf returns the wire form of a.
func AnswerOf(a tool.Answer) AnswerRequest {
	return AnswerRequest{Decision: a.Decision, Arguments: a.Arguments, Result: a.Result, Error: a.Error, Writes: a.Writes, By: a.By, Claim: a.Claim}
}

// Local undoes [AnswerOf].
func (a AnswerRequest) Local() tool.Answer {
	local := tool.Answer{Decision: a.Decision, Arguments: unlessNull(a.Arguments), Result: a.Result, Error: a.Error, Writes: a.Writes, By: a.By, Claim: a.Claim}
	if a.Decision != "" || a.Error != "" { // otherwise null is the result
		local.Result = unlessNull(a.Result)
	}
	return local
}

// Writes is a list of writes, which may also be sent as an object of values by key.
type Writes []state.Write

// UnmarshalJSONFrom reads an object, in the order of its keys, or a list.
func (w *Writes) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	switch in.PeekKind() {
	case '[', 'n':
		err := jsonv2.UnmarshalDecode(in, (*[]state.Write)(w))
		if err == nil && slices.ContainsFunc(*w, func(write state.Write) bool { return write.Delete == (write.Value != nil) }) {
			return errors.New(`a write has either a value or "delete": true`)
		}
		return err
	case '{':
		var values map[string]json.RawMessage
		err := jsonv2.UnmarshalDecode(in, &values)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			*w = append(*w, state.Write{Key: key, Value: values[key]})
		}
		return err
	default:
		return errors.New("expected an object of values by key, or a list of key and value")
	}
}
