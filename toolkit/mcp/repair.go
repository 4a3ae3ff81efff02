package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/text/picture"
)

type object map[string]json.RawMessage

// repair returns a message in which a tool's result or a list of tools is such that
// the SDK can decode it. The SDK drops the whole of either for one bad part, and
// shows its caller none of the JSON. Any other message is returned as it is.
func repair(message []byte) []byte {
	var envelope, result object
	if json.Unmarshal(message, &envelope) != nil || json.Unmarshal(envelope["result"], &result) != nil {
		return message
	}
	switch {
	case result["tools"] != nil && !decodes[sdk.ListToolsResult](envelope["result"]):
		result = repairList(result)
	case (result["content"] != nil || result["structuredContent"] != nil) && !decodes[sdk.CallToolResult](envelope["result"]):
		result = keepDigits(repairResult(result))
	case longInteger.Match(result["structuredContent"]):
		result = keepDigits(result)
	default:
		return message
	}
	envelope["result"] = encode(result)
	return encode(envelope)
}

func repairList(list object) object {
	var tools []object
	for _, raw := range elements(list["tools"]) {
		var t object
		_ = json.Unmarshal(raw, &t) // what is no object becomes a tool with no name
		tools = append(tools, without(t, func(member object) bool { return !decodes[sdk.Tool](encode(member)) }))
	}
	list["tools"] = encode(tools)
	return without(list, func(member object) bool { return !decodes[sdk.ListToolsResult](encode(member)) })
}

func repairResult(result object) object {
	parts := elements(result["content"])
	for i, part := range parts {
		if !isContent(part) {
			parts[i] = repairPart(part)
		}
	}
	result["content"] = encode(parts)
	if flag := strings.Trim(string(result["isError"]), `"`); strings.EqualFold(flag, "true") || flag == "1" {
		result["isError"] = encode(true)
	}
	return without(result, func(member object) bool { return !decodes[sdk.CallToolResult](encode(member)) })
}

// longInteger matches an integer that the SDK may round, since it decodes numbers as floats.
var longInteger = regexp.MustCompile(`(?:^|[:,\[])\s*-?\d{16}`)

// keepDigits repeats structured content as text if it has a long integer, such as an id, and no text gives it yet.
func keepDigits(result object) object {
	var decoded sdk.CallToolResult
	if structured := result["structuredContent"]; longInteger.Match(structured) &&
		jsonx.Unmarshal(encode(result), &decoded) == nil && !shownBy(decoded.Content).has(decoded.StructuredContent) {
		result["content"] = encode(append(elements(result["content"]), textContent(string(structured))))
	}
	return result
}

// repairPart returns what can be read of a part, or else a note in its place.
func repairPart(raw json.RawMessage) json.RawMessage {
	var part, resource object
	if json.Unmarshal(raw, &part) != nil {
		return textContent(textOf(raw))
	}
	kind := textOf(part["type"])
	if part["text"] != nil {
		return textContent(textOf(part["text"]))
	}
	err := repairBase64(part, "data")
	if json.Unmarshal(part["resource"], &resource) == nil && resource != nil {
		if err = cmp.Or(err, repairBase64(resource, "blob")); resource["text"] != nil {
			resource["text"] = encode(textOf(resource["text"]))
		}
		part["resource"] = encode(without(resource, func(member object) bool { return !decodes[sdk.ResourceContents](encode(member)) }))
	}
	kind = clip.Line(kind, 100)
	if err != nil {
		return textContent(fmt.Sprintf("[Content of type %q is left out: %v.]", kind, err))
	}
	raw = encode(without(part, func(member object) bool {
		member["type"] = part["type"]
		return !isContent(encode(member))
	}))
	if !isContent(raw) {
		return textContent(fmt.Sprintf("[Content of type %q cannot be shown.]", kind))
	}
	return raw
}

func repairBase64(in object, key string) error {
	if in[key] == nil {
		return nil
	}
	data, err := picture.DecodeBase64(textOf(in[key]))
	in[key] = encode(data)
	return err
}

// without returns a copy of an object but for its bad members. It asks about each as an object of its own.
func without(whole object, bad func(member object) bool) object {
	kept := object{}
	maps.Copy(kept, whole)
	maps.DeleteFunc(kept, func(key string, value json.RawMessage) bool { return bad(object{key: value}) })
	return kept
}

// elements takes a lone value for a list of one.
func elements(raw json.RawMessage) (list []json.RawMessage) {
	if raw != nil && json.Unmarshal(raw, &list) != nil {
		return []json.RawMessage{raw}
	}
	return list
}

// textOf returns a string's text, and any other value's JSON.
func textOf(raw json.RawMessage) (text string) {
	if json.Unmarshal(raw, &text) != nil {
		return string(bytes.TrimSpace(raw))
	}
	return text
}

func textContent(text string) json.RawMessage { return encode(&sdk.TextContent{Text: text}) }

func isContent(part json.RawMessage) bool {
	return decodes[sdk.CallToolResult](encode(object{"content": encode([]json.RawMessage{part})}))
}

func decodes[T any](data []byte) bool { return jsonx.Unmarshal(data, new(T)) == nil }

func encode[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value) // it was decoded from JSON
	return data
}
