package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/jsonx"
)

// lenient reads an escaped half of a surrogate pair, which JavaScript sends for a
// string cut in mid-character, as U+FFFD.
var lenient = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// refuseBadJSON returns the error for a body that is not UTF-8, or fails [jsonx.CheckWithin].
func refuseBadJSON(data []byte, envelope int) error {
	if !utf8.Valid(data) {
		return api.Errorf(api.CodeMalformed, "the JSON is not valid UTF-8")
	}
	switch err := jsonx.CheckWithin(data, envelope); {
	case errors.Is(err, jsonx.ErrTooDeep):
		return api.Errorf(api.CodeTooDeep, "the JSON is nested deeper than the limit of %d, which HEDDLE_MAX_JSON_DEPTH raises", jsonx.MaxDepth)
	case err != nil:
		return api.Errorf(api.CodeMalformed, "the JSON is malformed: %s", clip.Head(strings.TrimPrefix(err.Error(), "jsontext: "), 300))
	}
	return nil
}

// shape is the schema of what a caller sends.
type shape struct {
	registry huma.Registry
	schema   *huma.Schema
}

// decode checks well-formed JSON against the schema and stores it. No data stands for {}.
func (s shape) decode(data []byte, into any) error {
	if len(data) == 0 {
		data = []byte("{}")
	}
	var value any
	loose := json.NewDecoder(bytes.NewReader(data))
	loose.UseNumber()
	if err := loose.Decode(&value); err != nil {
		return api.Errorf(api.CodeMalformed, "the JSON is malformed: %v", err)
	}
	var found huma.ValidateResult
	huma.Validate(s.registry, s.schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, value, &found)
	if len(found.Errors) > 0 {
		return invalid(found.Errors)
	}
	// The schema lets "Text" pass for "text", which would then be left empty.
	err := jsonv2.Unmarshal(data, into, jsonv2.RejectUnknownMembers(true), lenient)
	if wrong, is := errors.AsType[*jsonv2.SemanticError](err); is { // whose text names Go types
		field := strings.Join(slices.Collect(wrong.JSONPointer.Tokens()), ".")
		if wrong.Err == nil {
			return api.Errorf(heddle.CodeInvalid, "%.100s: the value has the wrong type", field)
		}
		return api.Errorf(heddle.CodeInvalid, "%.100s: %.300s", field, wrong.Err.Error())
	}
	if err != nil {
		return api.Errorf(heddle.CodeInvalid, "%.300s", err.Error())
	}
	return nil
}

// invalid names the first few faults, and none of their values, which may be secret.
func invalid(errs []error) error {
	faults := make([]string, len(errs))
	for i, err := range errs {
		if detail, is := errors.AsType[*huma.ErrorDetail](err); is {
			faults[i] = strings.TrimPrefix(clip.Head(detail.Location, 100)+": "+detail.Message, ": ")
		}
	}
	slices.Sort(faults)
	return api.Errorf(heddle.CodeInvalid, "%s", strings.Join(faults[:min(len(faults), 10)], "; "))
}
