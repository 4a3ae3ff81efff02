package history

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/text/textfile"
)

// file is a conversation whose messages have not been read yet.
type file struct {
	system   jsontext.Value
	messages []jsontext.Value
}

// split finds the messages in an array, in an object that has "messages", or one after another.
func split(data []byte) (file, error) {
	values, err := topValues(data)
	if err != nil {
		return file{}, err
	}
	if len(values) == 0 {
		return file{}, errors.New("the history is empty")
	}
	var first struct {
		Role     jsontext.Value `json:"role"`
		Messages jsontext.Value `json:"messages"`
		System   jsontext.Value `json:"system"`
		Export   jsontext.Value `json:"heddle_format"`
	}
	list := values[0]
	if list.Kind() != '[' {
		if err := decode(list, &first); err != nil {
			return file{}, errors.New("the history must be an array of messages, an object with \"messages\", or a message on each line")
		}
		list = first.Messages
	}
	switch {
	case first.Export != nil:
		return file{}, errors.New("this is an export of Heddle, which is imported without a format")
	case list == nil || first.Role != nil:
		return file{messages: values}, nil
	case len(values) > 1:
		return file{}, fmt.Errorf("the file holds %d conversations, and a session is one: import each on its own", len(values))
	case list.Kind() != '[':
		return file{}, errors.New("\"messages\" must be an array")
	}
	f := file{system: first.System}
	return f, decode(list, &f.messages)
}

// topValues returns the JSON values that follow one another in a text file.
func topValues(data []byte) (values []jsontext.Value, _ error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	// Half of a surrogate pair is what JavaScript leaves of an emoji that it has cut.
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for {
		value, err := decoder.ReadValue()
		if syntax, is := errors.AsType[*jsontext.SyntacticError](err); is {
			line := 1 + strings.Count(text[:min(int(syntax.ByteOffset), len(text))], "\n")
			return nil, fmt.Errorf("line %d is not JSON: %w", line, syntax.Err)
		} else if errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		values = append(values, value.Clone())
	}
}

// decode is Unmarshal with errors that name no Go type.
func decode(value jsontext.Value, into any) error {
	err := jsonx.Unmarshal(value, into)
	if wrong, is := errors.AsType[*json.SemanticError](err); is {
		found := map[jsontext.Kind]string{'"': "a string", '0': "a number", '[': "an array", '{': "an object", 't': "true", 'f': "false"}[wrong.JSONKind]
		if wrong.JSONPointer == "" {
			return fmt.Errorf("%s does not belong here", found)
		}
		return fmt.Errorf("%.100q cannot be %s", strings.TrimPrefix(string(wrong.JSONPointer), "/"), found)
	}
	return err
}

func isAbsent(value jsontext.Value) bool { return value == nil || value.Kind() == 'n' }

// textOf returns a string's text, and any other value as compact JSON.
func textOf(value jsontext.Value) string {
	if value.Kind() == '"' {
		text, _ := jsontext.AppendUnquote(nil, value) // the only error reports that invalid UTF-8 was replaced
		return string(text)
	}
	if value == nil {
		return ""
	}
	text, _ := jsonx.Marshal(value) // it has been decoded
	return string(text)
}
