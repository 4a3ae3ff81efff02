package apitest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/heddle/heddle/model"
)

// The models that refuse more than their format does. They are named here, and
// not looked up in the catalog, so that a test also finds a fault in that.
var (
	currentGPT    = regexp.MustCompile(`gpt-(5\.6|6)`)
	currentClaude = regexp.MustCompile(`claude-(opus-5-5|sonnet-5-5|fable-5-[12])`)
	currentGemini = regexp.MustCompile(`gemini-3\.[78]-flash`)
	bedrockClaude = regexp.MustCompile(`anthropic\.claude-`)
	hostedMistral = regexp.MustCompile(`^mistral-\w+-latest$`)
	mistralCallID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)
)

// settings are the fields, of any format, that some models refuse.
type settings struct {
	Temperature      *float64
	MaxTokens        *int            `json:"max_tokens"`
	StreamOptions    json.RawMessage `json:"stream_options"`
	ReasoningEffort  string          `json:"reasoning_effort"`
	Reasoning        struct{ Effort string }
	Thinking         struct{ Type string }
	GenerationConfig struct {
		ThinkingConfig struct{ ThinkingLevel string }
	}
}

// checkModel refuses what the request's model does, in its service's words where they are known.
func (r *Request) checkModel() error {
	var s settings
	if err := json.Unmarshal(r.Body, &s); err != nil {
		return err
	}
	switch {
	case r.Format == Messages:
		return r.checkClaude(s)
	case currentGPT.MatchString(r.Model):
		return r.checkGPT(s)
	case hostedMistral.MatchString(r.Model):
		return r.checkMistral(s)
	case currentGemini.MatchString(r.Model) && s.GenerationConfig.ThinkingConfig.ThinkingLevel == "MINIMAL":
		return errors.New("thinking level MINIMAL is not supported for this model")
	}
	return nil
}

func (r *Request) checkGPT(s settings) error {
	switch reasons := cmp.Or(s.ReasoningEffort, s.Reasoning.Effort) != "none"; {
	case r.Format == Responses && s.ReasoningEffort != "":
		return errors.New("unsupported parameter: 'reasoning_effort' has moved to 'reasoning.effort'")
	case s.MaxTokens != nil:
		return errors.New("unsupported parameter: 'max_tokens' is not supported with this model")
	case reasons && s.Temperature != nil:
		return errors.New("unsupported parameter: 'temperature' is not supported with this model")
	case reasons && r.Format == Chat && len(r.Tools) > 0:
		return fmt.Errorf("function tools with reasoning_effort are not supported for %s in /v1/chat/completions. "+
			"To use function tools, use /v1/responses or set reasoning_effort to 'none'", r.Model)
	}
	return nil
}

func (r *Request) checkClaude(s settings) error {
	current, budgeted := currentClaude.MatchString(r.Model), s.Thinking.Type == "enabled"
	forced := r.ToolChoice != model.ToolChoiceAuto && r.ToolChoice != model.ToolChoiceNone
	switch {
	case current && s.Temperature != nil:
		return errors.New("`temperature` is deprecated for this model")
	case current && forced:
		return errors.New(`tool_choice: type "tool" and "any" are not supported for this model`)
	case current && (budgeted || s.Thinking.Type == "disabled"):
		return fmt.Errorf(`"thinking.type.%s" is not supported for this model`, s.Thinking.Type)
	case budgeted && strings.Contains(r.Model, "claude-") && (forced || s.Temperature != nil):
		return errors.New("thinking may not be enabled with a temperature, or when tool_choice forces tool use")
	case r.OutputSchema == nil:
		return nil
	case bedrockClaude.MatchString(r.Model):
		return errors.New("output_config.format: Extra inputs are not permitted")
	}
	var schema outputSchema
	if err := json.Unmarshal(r.OutputSchema, &schema); err != nil {
		return err
	}
	return schema.check()
}

// outputSchema is as much of a schema as Anthropic's rule on objects needs.
type outputSchema struct {
	Type, AdditionalProperties json.RawMessage
	Properties                 map[string]*outputSchema
	Items                      *outputSchema
}

func (s *outputSchema) check() error {
	if s == nil {
		return nil
	}
	if string(s.Type) == `"object"` && string(s.AdditionalProperties) != "false" {
		return errors.New("output_config.format.schema: for 'object' type, 'additionalProperties' must be explicitly set to false")
	}
	err := s.Items.check()
	for _, property := range s.Properties {
		err = cmp.Or(err, property.check())
	}
	return err
}

func (r *Request) checkMistral(s settings) error {
	if s.StreamOptions != nil {
		return errors.New("stream_options: Extra inputs are not permitted")
	}
	for i, message := range r.Messages {
		switch {
		case message.Role == model.RoleTool && !mistralCallID.MatchString(message.CallID):
			return fmt.Errorf("tool call id was %s but must be a-z, A-Z, 0-9, with a length of 9", message.CallID)
		case message.Role == model.RoleUser && i > 0 && r.Messages[i-1].Role == model.RoleTool:
			return errors.New("unexpected role 'user' after role 'tool'")
		}
	}
	return nil
}
