package config

import (
	"cmp"
	"encoding/json"
	"strings"
)

// bodySettings holds the extra fields, of every format, that some model refuses.
type bodySettings struct {
	Temperature     *float64 `json:"temperature"`
	ReasoningEffort string   `json:"reasoning_effort"`
	Reasoning       struct {
		Effort string `json:"effort"`
	} `json:"reasoning"`
	Thinking struct {
		Type   string `json:"type"`
		Budget int    `json:"budget_tokens"`
	} `json:"thinking"`
	OutputConfig struct {
		Effort string `json:"effort"`
	} `json:"output_config"`
	GenerationConfig struct {
		Temperature *float64 `json:"temperature"`
		Thinking    struct {
			Level  string `json:"thinkingLevel"`
			Budget *int   `json:"thinkingBudget"`
		} `json:"thinkingConfig"`
	} `json:"generationConfig"`
}

func readSettings(body map[string]any) bodySettings {
	var settings bodySettings
	// A field of another type is the server's business, and the rest are still read.
	text, _ := json.Marshal(body)
	_ = json.Unmarshal(text, &settings)
	return settings
}

// reasoning is the reverse of [endpointKeys.reasoningFields].
func (s bodySettings) reasoning() reasoning {
	switch gemini := s.GenerationConfig.Thinking; {
	case thinkingIsOff(s.Thinking.Type), gemini.Budget != nil && *gemini.Budget == 0:
		return reasoningOff
	case s.Thinking.Type == "enabled":
		return reasoning{budget: s.Thinking.Budget}
	case s.Thinking.Type == "adaptive":
		return reasoning{effort: cmp.Or(s.OutputConfig.Effort, "high")}
	case gemini.Budget != nil && *gemini.Budget > 0: // -1 leaves it to the model.
		return reasoning{budget: *gemini.Budget}
	default:
		return reasoning{effort: cmp.Or(s.Reasoning.Effort, s.ReasoningEffort, s.OutputConfig.Effort, strings.ToLower(gemini.Level))}
	}
}

// effort returns the reasoning in the terms of [catalog.Refusal.Applies].
func (s bodySettings) effort() string {
	switch r := s.reasoning(); {
	case r.budget > 0:
		return "budget"
	case s.OutputConfig.Effort != "" && s.Thinking.Type == "":
		return "" // Claude takes an effort without thinking.
	default:
		return r.effort
	}
}

func thinkingIsOff(kind string) bool { return kind == "disabled" || kind == "between_tools" }
