package config_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

func TestModelKeysReachTheServer(t *testing.T) {
	for keys, fragments := range map[string][]string{
		"temperature: 0, max_tokens: 77, extra_body: {seed: 12345678901234567890, a: [true, '1', 0x10]}": {
			"/chat/completions", `"temperature":0`, `"max_tokens":77`, `"seed":12345678901234567890`, `"a":[true,"1",16]`,
		},
		"reasoning_effort: low":                       {`"reasoning_effort":"low"`},
		"provider: openrouter, reasoning_effort: low": {`"reasoning":{"effort":"low"}`},
		"api_style: responses, reasoning_effort: low, extra_body: {reasoning: {summary: auto}}": {"/responses", `"effort":"low"`, `"summary":"auto"`},
		"reasoning_effort: low, extra_body: {reasoning_effort: high}":                           {`"reasoning_effort":"high"`},
		"provider: anthropic, thinking_budget_tokens: 2000":                                     {"/messages", `"budget_tokens":2000`, `"type":"enabled"`},
		"provider: anthropic, thinking_budget_tokens: 0":                                        {`"thinking":{"type":"disabled"}`},
		"provider: anthropic, reasoning_effort: high":                                           {`"thinking":{"type":"adaptive"}`, `"effort":"high"`},
		"provider: gemini, thinking_budget_tokens: 0, max_tokens: 77":                           {`"thinkingBudget":0`, `"maxOutputTokens":77`},
		"provider: gemini, reasoning_effort: low":                                               {`"thinkingLevel":"LOW"`},
		"api_key_env: MY_KEY, headers: {X-Team: 7}, headers_env: {X-Token: MY_TOKEN}":           {"Bearer k1", "X-Team:[7]", "X-Token:[t1]"},
	} {
		t.Run(keys, func(t *testing.T) {
			project(t, map[string]string{".env": "MY_KEY=k1\nMY_TOKEN=t1"})
			server, _ := serve(t, apitest.Text("ok"))
			run(t, "session: none\nmodel: {name: m, base_url: "+server.URL+", "+keys+"}")
			request := server.Requests()[0]
			sent := fmt.Sprint(request.Path, request.Header, string(request.Body))
			for _, fragment := range fragments {
				if !strings.Contains(sent, fragment) {
					t.Errorf("%s is not in %s", fragment, sent)
				}
			}
		})
	}
}

func TestZeroRetriesGoStraightToTheFallback(t *testing.T) {
	project(t, nil)
	first, _ := serve(t, apitest.Error(http.StatusServiceUnavailable, "busy"))
	second, _ := serve(t, apitest.Text("from the fallback"))
	result := run(t, fmt.Sprintf("model: {name: a, base_url: %s, max_retries: 0, fallbacks: [{provider: anthropic, name: b, base_url: %s}]}", first.URL, second.URL))
	expect.Equal(t, result.Text, "from the fallback", "text")
	expect.Equal(t, len(first.Requests()), 1, "attempts")
}

func TestAnotherProviderGetsNoneOfTheFilesSecrets(t *testing.T) {
	project(t, map[string]string{".env": "MY_KEY=k1"})
	server, _ := serve(t, apitest.Text("a"), apitest.Text("b"))
	const text = "model: {name: m, api_key_env: MY_KEY, max_tokens: 77, headers: {X-Team: k1}}"
	for i, name := range []string{"openai/org/other", "ollama/other"} {
		file := load(t, text, config.Overrides{Model: name, BaseURL: server.URL})
		expect.Equal(t, file.ModelName(), name, "name")
		_, err := prompt(t, open(t, file, config.OpenOptions{}).Agent)
		expect.NoError(t, err)
		request := server.Requests()[i]
		expect.Equal(t, request.MaxTokens, 77, "max_tokens")
		expect.Equal(t, strings.Contains(fmt.Sprint(request.Header), "k1"), i == 0, name+" has the key")
	}
}

func TestBadOverridesNameTheirFlag(t *testing.T) {
	project(t, nil)
	for flag, o := range map[string]config.Overrides{
		"--model": {Model: "m"}, "--base-url": {BaseURL: "nowhere"}, "--workspace": {Workspace: "gone"},
		"--allow": {Allow: []string{"exec"}}, "--deny": {Deny: []string{"nothing"}},
	} {
		if got := problems(t, minimal, o); len(got.Problems) != 1 || got.Problems[0].Key != flag {
			t.Errorf("%s gave %v", flag, got)
		}
	}
}

func TestCheckModelNamesTheMissingVariable(t *testing.T) {
	project(t, map[string]string{"sub/child.yaml": "model: {name: m, api_key_env: ABSENT_KEY}"})
	for _, text := range []string{
		"model: {name: m, api_key_env: ABSENT_KEY}",
		"model: {provider: ollama, name: m, headers_env: {X-Key: ABSENT_KEY}}",
		minimal + "compaction: {model: {name: m, api_key_env: ABSENT_KEY}}",
		minimal + "subagents: [sub/child.yaml]",
	} {
		write(t, ".env", "")
		if err := load(t, text, config.Overrides{}).CheckModel(); err == nil || !strings.Contains(err.Error(), "set ABSENT_KEY") {
			t.Errorf("%s gave %v", text, err)
		}
		write(t, ".env", "ABSENT_KEY=k")
		expect.NoError(t, load(t, text, config.Overrides{}).CheckModel())
	}
}

func TestReplyLimitsReachEachFormat(t *testing.T) {
	project(t, nil)
	for _, provider := range []string{"openai", "anthropic", "gemini"} {
		server, _ := serve(t, apitest.Text(strings.Repeat("word ", 100)), apitest.Reply{Text: "a", Hold: make(chan struct{})})
		for _, limit := range [][2]string{{"max_reply_bytes: 100", "limit of 100 bytes"}, {"max_retries: 0, progress_timeout_seconds: 0.2", "for 200ms"}} {
			file := load(t, fmt.Sprintf("session: none\nmodel: {provider: %s, name: m, base_url: %s, %s}", provider, server.URL, limit[0]), config.Overrides{})
			if _, err := prompt(t, open(t, file, config.OpenOptions{}).Agent); err == nil || !strings.Contains(err.Error(), limit[1]) {
				t.Errorf("%s with %s: got %v", provider, limit[0], err)
			}
		}
	}
}
