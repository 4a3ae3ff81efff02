package config_test

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/apitest"
)

func TestReasoningIsSentAsEachModelTakesIt(t *testing.T) {
	const claude, gemini, chat = "provider: anthropic, name: claude-", "provider: gemini, name: gemini-", "name: "
	for _, c := range []struct {
		keys string
		// sent and absent hold fragments of the request, separated by spaces.
		sent, absent string
		warning      string
	}{
		{claude + "sonnet-5-5, reasoning_effort: xhigh", `"type":"adaptive" "effort":"xhigh"`, "", ""},
		{claude + "sonnet-5-5, thinking_budget_tokens: 4000", `"type":"adaptive" "effort":"low"`, "budget_tokens",
			`does not take "thinking_budget_tokens: 4000", so it gets "reasoning_effort: low"`},
		{claude + "opus-4-7, thinking_budget_tokens: 15000", `"effort":"high"`, "budget_tokens", `gets "reasoning_effort: high"`},
		{claude + "sonnet-5-5, reasoning_effort: minimal", `"effort":"low"`, "", `gets "reasoning_effort: low"`},
		{claude + "sonnet-4-6, reasoning_effort: xhigh", `"effort":"high"`, "", `gets "reasoning_effort: high"`},
		{claude + "sonnet-4-6, thinking_budget_tokens: 4000", `"budget_tokens":4000`, "effort", ""},
		{claude + "haiku-5-5, reasoning_effort: none", `"type":"disabled"`, "effort", ""},
		{claude + "sonnet-5-5, thinking_budget_tokens: 0", `"type":"between_tools"`, "effort", ""},
		{claude + "sonnet-5-6, reasoning_effort: none", `"type":"adaptive" "effort":"low"`, "", `gets "reasoning_effort: low"`},
		{claude + "opus-5-5, reasoning_effort: none", `"type":"adaptive" "effort":"low"`, "", `gets "reasoning_effort: low"`},
		{claude + "haiku-4-5, reasoning_effort: medium", `"type":"enabled" "budget_tokens":8192`, "effort", `gets "thinking_budget_tokens: 8192"`},
		{claude + "haiku-4-5, reasoning_effort: high", `"budget_tokens":16384 "max_tokens":32768`, "", "gets"},
		{claude + "haiku-4-5, reasoning_effort: high, max_tokens: 6000", `"budget_tokens":3000 "max_tokens":6000`, "", "gets"},
		{claude + "haiku-4-5, reasoning_effort: high, max_tokens: 1024", `"type":"disabled"`, "", `gets "reasoning_effort: none"`},
		{claude + "haiku-4-5, thinking_budget_tokens: 100", `"budget_tokens":1024`, "", "gets"},
		{claude + "haiku-4-5, thinking_budget_tokens: 99000", `"budget_tokens":63999 "max_tokens":64000`, "", "gets"},

		{gemini + "3.8-flash, reasoning_effort: medium", `"thinkingLevel":"MEDIUM"`, "", ""},
		{gemini + "3.8-flash, reasoning_effort: minimal", `"thinkingLevel":"LOW"`, "", "gets"},
		{gemini + "3.8-flash, reasoning_effort: max", `"thinkingLevel":"HIGH"`, "", "gets"},
		{gemini + "3.8-flash, thinking_budget_tokens: 0", `"thinkingLevel":"LOW"`, "thinkingBudget", "gets"},
		{gemini + "3.5-flash-lite, reasoning_effort: none", `"thinkingLevel":"MINIMAL"`, "thinkingBudget", "gets"},
		{gemini + "3.1-pro-preview, reasoning_effort: none", `"thinkingLevel":"LOW"`, "thinkingBudget", "gets"},
		{gemini + "2.5-flash-lite, reasoning_effort: low", `"thinkingBudget":2048`, "thinkingLevel", "gets"},
		{gemini + "2.5-flash-lite, reasoning_effort: none", `"thinkingBudget":0`, "", ""},
		{gemini + "2.5-pro, reasoning_effort: none", `"thinkingBudget":128`, "", "gets"},

		{"api_style: responses, name: gpt-6.2-sol, reasoning_effort: max", `"effort":"max"`, "", ""},
		{"api_style: responses, name: gpt-6.2-sol, reasoning_effort: none", `"effort":"low"`, "", "gets"},
		{chat + "gpt-6-luna, reasoning_effort: max", `"reasoning_effort":"xhigh"`, "", "gets"},
		{chat + "gpt-6-luna, reasoning_effort: minimal", `"reasoning_effort":"low"`, "", "gets"},
		{chat + "gpt-4o, reasoning_effort: low", "", "reasoning", `does not reason, so "reasoning_effort: low" is left out`},
		{chat + "claude-haiku-4-5, reasoning_effort: xhigh", `"reasoning_effort":"xhigh"`, "", ""},
		{"provider: openrouter, name: google/gemini-3.8-flash, reasoning_effort: max", `"effort":"max"`, "", ""},
		{"provider: openrouter, name: google/gemini-2.5-pro, reasoning_effort: none", `"effort":"low"`, "", "gets"},

		// Whether a temperature is taken depends on the reasoning that is sent.
		{claude + "sonnet-5-5, temperature: 0", "", "temperature", "takes no temperature"},
		{claude + "sonnet-4-6, temperature: 0, reasoning_effort: none", `"temperature":0`, "", ""},
		{chat + "gpt-6-luna, temperature: 0, reasoning_effort: none", `"temperature":0`, "", ""},
		{chat + "gpt-6-luna, temperature: 0, reasoning_effort: low", "", "temperature", "takes no temperature"},

		// The user overrides the catalog.
		{"provider: anthropic, name: mine, base_model: claude-opus-5-5, temperature: 0", "", "temperature", "takes no temperature"},
		{"provider: anthropic, name: mine, base_model: claude-opus-5-5, thinking_budget_tokens: 8000", `"model":"mine" "effort":"medium"`, "", "gets"},
		{claude + "opus-4-7, base_model: none, thinking_budget_tokens: 4000", `"budget_tokens":4000`, "effort", ""},
		{"name: mine, base_model: gpt-6.2-sol, reasoning_effort: none, extra_body: {reasoning_effort: none}", `"reasoning_effort":"none"`, "", "extra_body"},
	} {
		t.Run(c.keys, func(t *testing.T) {
			project(t, nil)
			server, _ := serve(t, apitest.Text("ok"))
			// With no tools, a server that takes both of OpenAI's formats gets Chat Completions.
			text := "session: none\ntools: {builtin: []}\ncontext_policy: {enabled: false}\nmodel: {base_url: " + server.URL + ", " + c.keys + "}"
			run(t, text)
			body := string(server.Requests()[0].Body)
			for fragment := range strings.FieldsSeq(c.sent) {
				if !strings.Contains(body, fragment) {
					t.Errorf("%s is not in %s", fragment, body)
				}
			}
			for fragment := range strings.FieldsSeq(c.absent) {
				if strings.Contains(body, fragment) {
					t.Errorf("%s is in %s", fragment, body)
				}
			}
			checkWarning(t, load(t, text, config.Overrides{}), c.warning)
		})
	}
}
