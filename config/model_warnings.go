package config

import (
	"cmp"
	"fmt"
	"reflect"
	"time"

	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/model/catalog"
)

// retirementNotice is how long before a model's retirement the warning starts.
const retirementNotice = 90 * 24 * time.Hour

// modelWarnings compares the file with what the catalog knows of its models.
func (f *File) modelWarnings() []string {
	var warnings []string
	for i, e := range f.endpoints() {
		c := modelCheck{endpoint: e, facts: e.facts(e.Provider, e.Name), sent: readSettings(e.body)}
		role, problems := "model", []string{
			c.baseModel(), c.retirement(), c.window(f.base.Budget.InputTokens), c.output(), c.reasoning(), c.temperature(),
		}
		if i > 0 && i <= len(f.fallbacks) {
			role = "fallback"
		}
		if i > len(f.fallbacks)+len(f.listedModels) {
			role = "compaction's model" // It gets no tools.
		} else {
			problems = append(problems, c.chatTools(), c.toolChoice(f.base.ToolChoice))
		}
		for _, problem := range problems {
			if problem != "" {
				warnings = append(warnings, fmt.Sprintf("The %s %s/%s %s.", role, e.Provider, e.Name, problem))
			}
		}
	}
	return warnings
}

// modelCheck checks one endpoint. Each method returns the rest of a sentence
// that starts with the model's name, or "" if all is well.
type modelCheck struct {
	endpoint endpoint
	facts    catalog.Facts
	sent     bodySettings
}

func (c modelCheck) baseModel() string {
	name := c.endpoint.BaseModel
	if name == "" || name == noBaseModel || !reflect.ValueOf(catalog.Lookup(c.endpoint.Provider, name)).IsZero() {
		return ""
	}
	return fmt.Sprintf("has the base_model %q, which the catalog does not know at this provider", name)
}

func (c modelCheck) retirement() string {
	left := time.Until(c.facts.Retires)
	if c.facts.Retires.IsZero() || left > retirementNotice {
		return ""
	}
	text := "was retired on "
	if left > 0 {
		text = "will be retired on "
	}
	text += c.facts.Retires.Format(time.DateOnly)
	if c.facts.Successor != "" {
		text += ": " + c.facts.Successor + " can take its place"
	}
	return text
}

func (c modelCheck) window(budget int) string {
	if c.facts.Window == 0 || budget <= c.facts.Window {
		return ""
	}
	return fmt.Sprintf("has a window of %d tokens, but the budget is %d: lower compaction.input_budget_tokens", c.facts.Window, budget)
}

func (c modelCheck) output() string {
	if c.facts.MaxOutput == 0 || c.endpoint.MaxTokens <= c.facts.MaxOutput {
		return ""
	}
	return fmt.Sprintf("writes at most %d tokens, but max_tokens is %d: lower it", c.facts.MaxOutput, c.endpoint.MaxTokens)
}

func (c modelCheck) reasoning() string {
	asked, sent := c.endpoint.askedReasoning(), c.sent.reasoning()
	// What the two keys stand for is always taken, so anything else is from extra_body.
	taken := c.endpoint.closestReasoning(sent)
	thinking := c.sent.Thinking.Type
	wrongOff := c.facts.Family == catalog.Claude && thinkingIsOff(thinking) && (thinking == "between_tools") != c.facts.ThinksBetweenTools
	switch {
	case c.facts.NoReasoning && sent != reasoning{} && !thinkingIsOff(thinking):
		return "does not reason, but extra_body has a setting for reasoning: remove it"
	case c.facts.NoReasoning && asked != reasoning{} && asked != reasoningOff:
		return fmt.Sprintf("does not reason, so %q is left out", asked)
	case c.facts.NoReasoning:
		return ""
	case taken != sent || wrongOff:
		return fmt.Sprintf("does not take the reasoning that extra_body asks for: remove that, and set %q", taken)
	case sent != asked && sent == c.endpoint.closestReasoning(asked):
		return fmt.Sprintf("does not take %q, so it gets %q", asked, sent)
	}
	return ""
}

func (c modelCheck) temperature() string {
	extra := cmp.Or(c.sent.Temperature, c.sent.GenerationConfig.Temperature)
	temperature, refused := cmp.Or(extra, c.endpoint.Temperature), c.facts.Temperature.Applies(c.sent.effort())
	switch {
	case refused && extra != nil:
		return "takes no temperature" + condition(c.facts.Temperature) + ", but extra_body has one: remove it"
	case refused && temperature != nil:
		return "takes no temperature" + condition(c.facts.Temperature) + ", so it is left out"
	case temperature != nil && *temperature > 1 && c.facts.Family == catalog.Claude && c.endpoint.format() == formatMessages:
		return fmt.Sprintf("takes a temperature of at most 1, but it is %v: lower it", *temperature)
	}
	return ""
}

func (c modelCheck) chatTools() string {
	if wireFormat(c.endpoint.APIStyle) != formatChat || !c.facts.ChatTools.Applies(c.sent.effort()) {
		return ""
	}
	return "refuses tools on Chat Completions" + condition(c.facts.ChatTools) + ": remove api_style"
}

func (c modelCheck) toolChoice(choice model.ToolChoice) string {
	refusal := c.facts.ForcedCall
	if c.facts.Family == catalog.Claude && c.sent.Thinking.Type == "enabled" {
		refusal = max(refusal, catalog.WithReasoning)
	}
	if choice == "" || choice == model.ToolChoiceNone || !refusal.Applies(c.sent.effort()) {
		return ""
	}
	return "cannot be forced to call a tool" + condition(refusal) + ", so tool_choice becomes a request in the prompt"
}

func condition(refusal catalog.Refusal) string {
	switch refusal {
	case catalog.WithReasoning:
		return " while it reasons"
	case catalog.UnlessReasoningOff:
		return " unless reasoning_effort is none"
	default:
		return ""
	}
}
