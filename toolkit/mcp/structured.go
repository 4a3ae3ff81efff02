package mcp

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// minRepeatBytes is the size from which a repeated string is worth replacing.
const minRepeatBytes = 200

// shown is what a result's content holds, to tell what its structured content adds.
// Servers are meant to repeat that as text, but many send only a headline.
type shown struct {
	// strings has each text, and the base64 of each piece of data.
	strings map[string]bool
	// values has, for each text, the JSON in it or else the text.
	values []any
}

func shownBy(contents []sdk.Content) shown {
	s := shown{strings: map[string]bool{}}
	for _, content := range contents {
		switch content := content.(type) {
		case *sdk.TextContent:
			s.addText(content.Text)
		case *sdk.ImageContent:
			s.addData(content.Data)
		case *sdk.AudioContent:
			s.addData(content.Data)
		case *sdk.EmbeddedResource:
			if content.Resource != nil {
				s.addText(content.Resource.Text)
				s.addData(content.Resource.Blob)
			}
		}
	}
	return s
}

func (s *shown) addData(data []byte) {
	if len(data) > 0 {
		s.strings[base64.StdEncoding.EncodeToString(data)] = true
	}
}

// addText finds JSON after a headline or in a fence, too.
func (s *shown) addText(text string) {
	if text == "" {
		return
	}
	s.strings[text] = true
	var value any
	start, end := strings.IndexAny(text, "{["), strings.LastIndexAny(text, "}]")
	if json.Unmarshal([]byte(text), &value) != nil && (start < 0 || end < start || json.Unmarshal([]byte(text[start:end+1]), &value) != nil) {
		value = text
	}
	s.values = append(s.values, value)
}

// has reports whether the texts give all of a value: in one of them, or as a list with one for each element.
func (s shown) has(value any) bool {
	if text, ok := value.(string); ok && s.strings[text] {
		return true
	}
	if len(s.values) > 0 && reflect.DeepEqual(value, s.values) || slices.ContainsFunc(s.values, func(v any) bool { return reflect.DeepEqual(v, value) }) {
		return true
	}
	members, ok := value.(map[string]any)
	if len(members) == 1 { // SDKs wrap what is not an object, as in {"result": …}
		for _, wrapped := range members {
			return s.has(wrapped)
		}
	}
	return ok && len(members) == 0 && len(s.strings) > 0
}

// abridge copies a value, with a pointer in place of each long string that is shown already.
func (s shown) abridge(value any) any {
	switch value := value.(type) {
	case string:
		if len(value) >= minRepeatBytes && s.strings[value] {
			return "(as above)"
		}
	case map[string]any:
		members := make(map[string]any, len(value))
		for key, member := range value {
			members[key] = s.abridge(member)
		}
		return members
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = s.abridge(element)
		}
		return list
	}
	return value
}
