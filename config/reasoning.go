package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/model/catalog"
)

// reasoning is an effort or a budget of tokens. The zero value leaves it to the model.
type reasoning struct {
	effort string
	budget int
}

var reasoningOff = reasoning{effort: "none"}

// effortBudgets lists the efforts from the least up, each with the budget that stands for it.
var effortBudgets = []reasoning{{"minimal", 1024}, {"low", 2048}, {"medium", 8192}, {"high", 16384}, {"xhigh", 24576}, {"max", 32768}}

// replyTokens is the default of max_tokens in Anthropic's format.
const replyTokens = 16384

func effortRank(effort string) int {
	return slices.IndexFunc(effortBudgets, func(r reasoning) bool { return r.effort == effort })
}

// String returns the setting as it is written in a file.
func (r reasoning) String() string {
	if r.budget > 0 {
		return fmt.Sprint("thinking_budget_tokens: ", r.budget)
	}
	return "reasoning_effort: " + r.effort
}

// askedReasoning returns what reasoning_effort or thinking_budget_tokens says.
func (k endpointKeys) askedReasoning() reasoning {
	switch budget := k.ThinkingBudgetTokens; {
	case budget == nil:
		return reasoning{effort: k.ReasoningEffort}
	case *budget == 0:
		return reasoningOff
	default:
		return reasoning{budget: *budget}
	}
}

// closestReasoning returns the setting closest to asked that the model takes in the endpoint's format.
func (k endpointKeys) closestReasoning(asked reasoning) reasoning {
	facts, format := k.facts(k.Provider, k.Name), k.format()
	levels := slices.DeleteFunc(slices.Clone(facts.Efforts), func(effort string) bool {
		// OpenAI has max only in the Responses API.
		return effort == "none" || effort == "max" && facts.Family == catalog.GPT && format == formatChat
	})
	takesBudget := facts.MaxThinkingBudget > 0
	switch {
	case asked == reasoning{} || facts.NoReasoning:
		return reasoning{}
	case len(facts.Efforts) == 0 && !takesBudget:
		return asked // Nothing is known of the model.
	case asked == reasoningOff && slices.Contains(facts.Efforts, "none"):
		return asked
	case asked != reasoningOff && k.Provider == "openrouter":
		return asked // It finds the closest level itself.
	case takesBudget && (format == formatMessages || format == formatGemini) && (asked.budget > 0 || len(levels) == 0):
		return k.closestBudget(asked, facts)
	case len(levels) > 0:
		return closestEffort(asked, levels)
	case asked == reasoningOff:
		return reasoning{effort: "low"}
	default:
		return asked // A gateway turns the level into a budget.
	}
}

// closestEffort returns the highest level that is not above the one asked for, or else the lowest.
func closestEffort(asked reasoning, levels []string) reasoning {
	rank := effortRank(asked.effort)
	for i, level := range effortBudgets {
		// A budget counts as the level that it is nearest to.
		if asked.budget > 0 && (i == 0 || 2*asked.budget > effortBudgets[i-1].budget+level.budget) {
			rank = i
		}
	}
	for _, level := range slices.Backward(levels) {
		if effortRank(level) <= rank {
			return reasoning{effort: level}
		}
	}
	return reasoning{effort: levels[0]}
}

// closestBudget returns a budget within the model's bounds. One that stands for
// an effort leaves half of max_tokens for the answer.
func (k endpointKeys) closestBudget(asked reasoning, facts catalog.Facts) reasoning {
	budget := asked.budget
	if rank := effortRank(asked.effort); rank >= 0 {
		budget = effortBudgets[rank].budget
		if k.MaxTokens > 0 {
			budget = min(budget, k.MaxTokens/2)
		}
	}
	budget = max(facts.MinThinkingBudget, min(budget, facts.MaxThinkingBudget))
	if k.format() == formatMessages && k.MaxTokens > 0 && budget >= k.MaxTokens {
		return reasoningOff
	}
	return reasoning{budget: budget}
}

// reasoningFields spells the reasoning in the endpoint's format, by each field's path.
func (k endpointKeys) reasoningFields() map[string]any {
	sent, facts := k.closestReasoning(k.askedReasoning()), k.facts(k.Provider, k.Name)
	switch format := k.format(); {
	case sent == reasoning{}:
		return nil
	case format == formatMessages && sent == reasoningOff && facts.ThinksBetweenTools:
		return map[string]any{"thinking.type": "between_tools"}
	case format == formatMessages && sent == reasoningOff:
		return map[string]any{"thinking.type": "disabled"}
	case format == formatMessages && sent.budget > 0:
		fields := map[string]any{"thinking.type": "enabled", "thinking.budget_tokens": sent.budget}
		// The budget counts towards max_tokens, and must be less.
		if k.MaxTokens == 0 && sent.budget >= replyTokens && facts.MaxThinkingBudget > 0 {
			fields["max_tokens"] = min(sent.budget+replyTokens, cmp.Or(facts.MaxOutput, facts.MaxThinkingBudget+1))
		}
		return fields
	case format == formatMessages:
		return map[string]any{"thinking.type": "adaptive", "output_config.effort": sent.effort}
	case format == formatGemini && (sent == reasoningOff || sent.budget > 0):
		return map[string]any{"generationConfig.thinkingConfig.thinkingBudget": sent.budget}
	case format == formatGemini:
		return map[string]any{"generationConfig.thinkingConfig.thinkingLevel": strings.ToUpper(sent.effort)}
	case format == formatResponses || k.Provider == "openrouter":
		return map[string]any{"reasoning.effort": sent.effort}
	default:
		return map[string]any{"reasoning_effort": sent.effort}
	}
}
