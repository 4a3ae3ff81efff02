package config_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/expect"
)

// checkWarning wants one warning that contains want, or none if that is empty.
// It runs in the year 2000, when no model is near its retirement.
func checkWarning(t *testing.T, file *config.File, want string) {
	t.Helper()
	checkWarningOn(t, "2000-01-01", file, want)
}

func checkWarningOn(t *testing.T, day string, file *config.File, want string) {
	t.Helper()
	today, err := time.Parse(time.DateOnly, day)
	expect.NoError(t, err)
	var got []string
	synctest.Test(t, func(*testing.T) {
		time.Sleep(time.Until(today))
		got = slices.DeleteFunc(file.Warnings(), func(warning string) bool { return strings.Contains(warning, "cannot answer") })
	})
	if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.Contains(got[0], want)) {
		t.Errorf("the warnings are %q, want %q", got, want)
	}
}

func TestRetirementIsWarnedOf(t *testing.T) {
	for _, c := range []struct{ day, text, want string }{
		{"2026-09-01", "model: openai/gpt-5", ""},
		{"2026-12-10", "model: openai/gpt-5", "The model openai/gpt-5 will be retired on 2026-12-11: gpt-6.2-sol can take its place."},
		{"2026-12-11", "model: openai/gpt-5", "The model openai/gpt-5 was retired on 2026-12-11: gpt-6.2-sol can take its place."},
		{"2026-12-31", "model: openai/gpt-6.2-sol", ""},
		{"2026-12-31", "model: ollama/gpt-5", ""},
		{"2026-12-31", "model: {name: m, fallbacks: [gemini/gemini-2.5-flash]}", "The fallback gemini/gemini-2.5-flash was retired"},
		{"2026-12-31", minimal + "compaction: {model: deepseek/deepseek-chat}", "The compaction's model deepseek/deepseek-chat was retired"},
		{"2026-12-31", minimal + "subagents: [old.yaml]", "Sub-agent assistant/old: The model openai/gpt-5-mini was retired"},
		{"2026-12-31", "model: {name: mine, base_model: gpt-5}", "The model openai/mine was retired"},
		{"2026-12-31", "model: {name: gpt-5, base_model: none}", ""},
	} {
		t.Run(c.day+" "+c.text, func(t *testing.T) {
			project(t, map[string]string{"old.yaml": "name: old\nmodel: openai/gpt-5-mini"})
			checkWarningOn(t, c.day, load(t, c.text, config.Overrides{}), c.want)
		})
	}
}

func TestSettingsThatAModelRefusesAreWarnedOf(t *testing.T) {
	const claude, gemini, gpt = "model: {provider: anthropic, name: claude-", "model: {provider: gemini, name: gemini-", "model: {name: gpt-"
	const tools = "\ntools: {builtin: [file.read]}"
	for text, want := range map[string]string{
		claude + "haiku-4-5}\ncompaction: {input_budget_tokens: 200000}":                                 "",
		claude + "haiku-4-5}\ncompaction: {input_budget_tokens: 200001}":                                 "has a window of 200000 tokens, but the budget is 200001",
		claude + "haiku-4-5, context_window_tokens: 1000000}\ncompaction: {input_budget_tokens: 200001}": "",
		"model: {provider: ollama, name: m, context_window_tokens: 8192}":                                "has a window of 8192 tokens, but the budget is 96000",
		"model: {name: m, fallbacks: [openai/gpt-4]}":                                                    "The fallback openai/gpt-4 has a window of 8192",
		claude + "haiku-4-5, max_tokens: 64001}":                                                         "writes at most 64000 tokens",
		"model: {name: mine, base_model: gtp-6-luna}":                                                    `base_model "gtp-6-luna", which the catalog does not know`,

		claude + "sonnet-5-5, temperature: 0}":                             "takes no temperature, so it is left out",
		claude + "sonnet-5-5, extra_body: {temperature: 0}}":               "takes no temperature, but extra_body has one",
		claude + "sonnet-4-6, temperature: 0}":                             "",
		claude + "sonnet-4-6, temperature: 1.5}":                           "takes a temperature of at most 1",
		claude + "sonnet-4-6, temperature: 0, reasoning_effort: low}":      "takes no temperature while it reasons",
		gemini + "3.8-flash, temperature: 0}":                              "takes no temperature",
		gpt + "6-luna, temperature: 0}":                                    "takes no temperature unless reasoning_effort is none",
		gpt + "6-luna, temperature: 0, reasoning_effort: none}":            "",
		gpt + "6-luna, temperature: 0, extra_body: {temperature: 'warm'}}": "takes no temperature",

		gpt + "6-luna, api_style: chat_completions}":                         "refuses tools on Chat Completions unless reasoning_effort is none",
		gpt + "6-luna, api_style: chat_completions, reasoning_effort: none}": "",

		claude + "opus-5-5, tool_choice: required}" + tools:                                       "cannot be forced to call a tool, so",
		claude + "opus-5-5, tool_choice: none}" + tools:                                           "",
		claude + "haiku-5-5, tool_choice: read_file}" + tools:                                     "",
		claude + "sonnet-4-6, tool_choice: read_file, reasoning_effort: low}" + tools:             "",
		claude + "sonnet-4-6, tool_choice: read_file, thinking_budget_tokens: 2000}" + tools:      "cannot be forced to call a tool while it reasons",
		"model: {name: m, tool_choice: required, fallbacks: [anthropic/claude-opus-5-5]}":         "The fallback anthropic/claude-opus-5-5 cannot be forced",
		"model: {name: m, tool_choice: required}\ncompaction: {model: anthropic/claude-opus-5-5}": "",

		claude + "sonnet-5-5, extra_body: {thinking: {type: enabled, budget_tokens: 4000}}}":          `extra_body asks for: remove that, and set "reasoning_effort: low"`,
		claude + "sonnet-5-5, extra_body: {thinking: {type: disabled}}}":                              `set "reasoning_effort: none"`,
		claude + "sonnet-5-5, extra_body: {thinking: {type: adaptive, display: summarized}}}":         "",
		claude + "sonnet-4-6, extra_body: {output_config: {effort: xhigh}}}":                          `set "reasoning_effort: high"`,
		claude + "sonnet-4-6, temperature: 0, extra_body: {output_config: {effort: low}}}":            "",
		claude + "haiku-4-5, extra_body: {thinking: {type: adaptive}}}":                               `set "thinking_budget_tokens: 16384"`,
		gemini + "3.8-flash, extra_body: {generationConfig: {thinkingConfig: {thinkingBudget: 0}}}}":  `set "reasoning_effort: low"`,
		gemini + "3.8-flash, extra_body: {generationConfig: {thinkingConfig: {thinkingBudget: -1}}}}": "",
		gpt + "6.2-sol, extra_body: {reasoning: {effort: none}}}":                                     `set "reasoning_effort: low"`,
		gpt + "4o, extra_body: {reasoning: {effort: low}}}":                                           "does not reason, but extra_body",
	} {
		t.Run(text, func(t *testing.T) {
			project(t, nil)
			checkWarning(t, load(t, text, config.Overrides{}), want)
		})
	}
}
