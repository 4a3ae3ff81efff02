package toolcall

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/text/jsonx"
)

// InText reports whether a reply is nothing but a call of a known tool, or
// several calls, written as text. It returns the first known tool's name.
//
// A call in a chat template's own markup also counts after an announcement such
// as "I will book it.", if it starts a line and ends the reply.
func InText(text string, known func(string) bool) (name string, ok bool) {
	text = strings.TrimSpace(text)
	body := unfence(text)
	names := slices.Concat(jsonCalls(body), pythonCalls(body), markupCalls(body))
	if names == nil {
		names = markupCalls(afterPreamble(text))
	}
	for _, name := range names {
		if name = RepairName(name, known); known(name) {
			return name, true
		}
	}
	return "", false
}

var fenceLanguage = regexp.MustCompile(`^\w*\s`)

// unfence returns the content of text that is one code block, and any other text as it is.
func unfence(text string) string {
	body, opens := strings.CutPrefix(text, "```")
	body, closes := strings.CutSuffix(body, "```")
	if !opens || !closes {
		return text
	}
	return strings.TrimSpace(body[len(fenceLanguage.FindString(body)):])
}

// The members that the JSON of a call has, in the formats that models are trained on.
var (
	nameKeys     = []string{"name", "tool", "tool_name", "function", "function_name", "action", "recipient_name"}
	argumentKeys = []string{"arguments", "parameters", "args", "params", "input", "tool_input", "action_input"}
	wrapperKeys  = []string{"function", "function_call", "functionCall", "tool_call", "tool_calls", "tool_uses"}
	otherKeys    = []string{"type", "id", "index", "call_id", "tool_call_id", "role", "content"}
)

// jsonCalls returns the names in text that holds only calls in JSON.
func jsonCalls(text string) (names []string) {
	for strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		in := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		data, err := in.ReadValue()
		if err != nil {
			return nil
		}
		value, _ := jsonx.Decode(data) // what it refuses is nil, and so no call
		found := callsIn(value)
		if found == nil {
			return nil
		}
		names = append(names, found...)
		if text = strings.TrimLeft(text[in.InputOffset():], " \t\r\n,;"); onlyTags.MatchString(text) {
			return names
		}
	}
	return nil
}

// callsIn returns the names in a decoded call or list of calls.
func callsIn(value any) (names []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			found := callsIn(item)
			if found == nil {
				return nil
			}
			names = append(names, found...)
		}
	case map[string]any:
		return callsInObject(value)
	}
	return names
}

func callsInObject(object map[string]any) []string {
	var names, wrapped []string
	hasArguments := false
	for key, value := range object {
		text, isText := value.(string)
		members, isObject := value.(map[string]any)
		switch {
		case isText && slices.Contains(nameKeys, key):
			names = append(names, text)
		case slices.Contains(argumentKeys, key):
			isDefinition := key == "parameters" && members["type"] == "object" && members["properties"] != nil
			hasArguments = isObject && !isDefinition || strings.HasPrefix(text, "{") || value == nil
			if !hasArguments {
				return nil
			}
		case slices.Contains(wrapperKeys, key) && wrapped == nil:
			if wrapped = callsIn(value); wrapped == nil {
				return nil
			}
		case !slices.Contains(otherKeys, key):
			return nil
		}
	}
	if len(names) == 1 && hasArguments {
		return names
	}
	return wrapped
}

// pythonCall matches the start of a call whose arguments, if any, are named or are one object.
var pythonCall = regexp.MustCompile(`^(?:print\()?([\pL_][\pL\pN_.-]*)\(\s*(?:\)|\{|[\pL_][\pL\pN_]*\s*[=:])`)

// pythonCalls returns the names in text that holds only calls such as book(room="Birch"), in a list or not.
func pythonCalls(text string) (names []string) {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = strings.TrimSpace(text[1 : len(text)-1])
	}
	if !strings.HasSuffix(text, ")") {
		return nil
	}
	for text != "" {
		match := pythonCall.FindStringSubmatch(text)
		if match == nil {
			return nil
		}
		rest, closed := afterParentheses(text)
		if !closed {
			return nil
		}
		names, text = append(names, match[1]), strings.TrimLeft(rest, " \t\r\n,;")
	}
	return names
}

// afterParentheses returns what follows the first balanced pair of parentheses outside quotes.
func afterParentheses(text string) (rest string, closed bool) {
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"', c == '\'':
			quote = c
		case c == '(':
			depth++
		case c == ')':
			if depth--; depth == 0 {
				return text[i+1:], true
			}
		}
	}
	return "", false
}
