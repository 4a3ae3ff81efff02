package config

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/tools/builtin"
	"github.com/heddle/heddle/model"
)

// loadBody returns the fields that are merged into an endpoint's requests.
func (l *loader) loadBody(key string, keys endpointKeys) map[string]any {
	body := map[string]any{}
	if keys.ExtraBody != nil {
		decoder := json.NewDecoder(bytes.NewReader(l.yaml.JSON(key+".extra_body", keys.ExtraBody, true)))
		decoder.UseNumber()
		if decoder.Decode(&body) != nil {
			l.yaml.Report(key+".extra_body", "must be a mapping of the request's fields")
		}
		exactNumbers(body)
	}
	switch budget := keys.ThinkingBudgetTokens; {
	case budget == nil:
	case keys.ReasoningEffort != "":
		l.yaml.Report(key+".thinking_budget_tokens", "cannot be set together with reasoning_effort")
	case keys.format() == formatMessages && *budget > 0 && keys.MaxTokens > 0 && *budget >= keys.MaxTokens:
		l.yaml.Report(key+".thinking_budget_tokens", "must be less than max_tokens, which includes it")
	}
	for path, value := range keys.reasoningFields() {
		setDefault(body, strings.Split(path, "."), value)
	}
	return body
}

// exactNumbers replaces each json.Number with its digits, which any encoder writes unchanged.
func exactNumbers(value any) any {
	switch value := value.(type) {
	case json.Number:
		return json.RawMessage(value)
	case []any:
		for i, element := range value {
			value[i] = exactNumbers(element)
		}
	case map[string]any:
		for name, member := range value {
			value[name] = exactNumbers(member)
		}
	}
	return value
}

// setDefault sets the field at path, unless object has something there already.
func setDefault(object map[string]any, path []string, value any) {
	if _, set := object[path[0]]; !set && len(path) == 1 {
		object[path[0]] = value
	} else if !set {
		object[path[0]] = map[string]any{}
	}
	if inner, ok := object[path[0]].(map[string]any); ok && len(path) > 1 {
		setDefault(inner, path[1:], value)
	}
}

func (l *loader) loadToolChoice() {
	const key = "model.tool_choice"
	choice := l.keys.Model.ToolChoice
	if choice == nil {
		return
	}
	known := l.toolNames()
	switch name := firstText(choice, choice.Get("function", "name"), choice.Get("name"), choice.Get("type")); {
	case name == "auto":
	case name == "none":
		l.base.ToolChoice = model.ToolChoiceNone
	case name == "required" || name == "any":
		l.base.ToolChoice = model.ToolChoiceRequired
	case slices.Contains(known, builtin.ToolName(name)) || l.mayMatchMCP(name):
		l.base.ToolChoice = model.ToolChoice(builtin.ToolName(name))
	default:
		l.yaml.Report(key, "must be auto, none, required or the name of one of the agent's tools%s",
			yamlfile.Suggest(name, append(known, "auto", "none", "required")))
	}
}

func (l *loader) loadResponseFormat() {
	const key = "model.response_format"
	format := l.keys.Model.ResponseFormat
	if format == nil {
		return
	}
	source := format
	switch firstText(format, format.Get("type")) {
	case "text":
		return
	case "json_object", "json":
		l.base.OutputSchema = json.RawMessage(`{"type":"object"}`)
		return
	case "json_schema", "":
		for _, inner := range []*yamlfile.Value{format.Get("json_schema"), format.Get("schema"), format.Get("json_schema", "schema")} {
			if inner != nil {
				source = inner
			}
		}
	}
	if firstText(source.Get("type")) == "json_schema" || source == format.Get("json_schema") && source.Get("type") == nil || !jsonx.IsObject(l.yaml.JSON(key, source, false)) {
		l.yaml.Report(key, "must be text, json_object, a JSON Schema, or {type: json_schema, json_schema: {schema: …}}")
		return
	}
	l.base.OutputSchema = l.loadSchema(key, source)
}

// firstText returns the text of the first value that is a scalar.
func firstText(values ...*yamlfile.Value) string {
	for _, value := range values {
		if value == nil {
			continue
		}
		if text, ok := value.Text(); ok {
			return text
		}
	}
	return ""
}
