package provider_test

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/model/catalog"
	"github.com/heddle/heddle/provider/anthropic"
	"github.com/heddle/heddle/provider/gemini"
	"github.com/heddle/heddle/provider/openai"
)

func TestSettingsFollowTheModelsFamily(t *testing.T) {
	server, warm := pt.Server(t), new(0.5)
	claude := func(name string, extra map[string]any) model.Model {
		return anthropic.New(anthropic.Options{Model: name, BaseURL: server.URL, Temperature: warm, ExtraBody: extra})
	}
	google := func(name string) model.Model {
		return gemini.New(gemini.Options{Model: name, BaseURL: server.URL, Temperature: warm})
	}
	gpt := func(name string, extra map[string]any) model.Model {
		return openai.New(openai.Options{Model: name, BaseURL: server.URL, Temperature: warm, ExtraBody: extra})
	}
	alias := anthropic.New(anthropic.Options{Model: "prod", Facts: new(catalog.Lookup("anthropic", "claude-opus-5-5")), BaseURL: server.URL, Temperature: warm})
	budget := map[string]any{"thinking": map[string]any{"type": "enabled", "budget_tokens": 2000}}
	for _, test := range []struct {
		model               model.Model
		temperature, forced bool
	}{
		{claude("claude-opus-5-5", nil), false, false},
		{claude("claude-sonnet-5-5", nil), false, false},
		{claude("claude-opus-4-7", nil), false, true},
		{claude("claude-sonnet-4-6", nil), true, true},
		{claude("claude-sonnet-4-6", budget), false, false},
		{claude("qwen3", budget), true, true},
		{alias, false, false},
		{google("gemini-3.8-flash"), false, true},
		{google("gemini-3.1-pro-preview"), true, true},
		{gpt("gpt-5.6-sol", nil), false, true},
		{gpt("gpt-5.6-sol", map[string]any{"reasoning_effort": "none"}), true, true},
		{gpt("gpt-4.1", nil), true, true},
	} {
		for choice, words := range map[model.ToolChoice]string{model.ToolChoiceRequired: "Call at least one tool", "f": "Call the tool f"} {
			req := pt.Hello()
			req.Tools, req.ToolChoice = []model.Tool{{Name: "f"}}, choice
			server.Enqueue(apitest.Calling("f", "{}"))
			pt.Succeed(t, test.model, req)
			sent := server.Requests()[len(server.Requests())-1]
			if strings.Contains(string(sent.Body), `"temperature":0.5`) != test.temperature ||
				(sent.ToolChoice == choice) != test.forced || strings.Contains(sent.Last().Text, words) == test.forced {
				t.Errorf("%s got %s", test.model.Name(), sent.Body)
			}
		}
	}
}

func TestMistralTakesASessionFromAnotherProvider(t *testing.T) {
	server := pt.Server(t, apitest.Text("ok"))
	calls := pt.Assistant(pt.Call("toolu_01-long-enough", "f", "{}"), pt.Call("a", "f", "{}"), pt.Call("Ab3dEf6h9", "f", "{}"))
	req := &model.Request{Snapshot: "noon", Messages: []*model.Message{pt.User("go"), calls, pt.Results(calls, picture), pt.User("stop")}}
	m := openai.New(openai.Options{Preset: "mistral", Model: "mistral-large-latest", BaseURL: server.URL})
	req.Env = map[string]string{"MISTRAL_API_KEY": "the-key"}
	pt.Succeed(t, m, req)
	sent := server.Requests()[0]
	if last := sent.Last(); last.Role != model.RoleUser || last.Images != 3 || sent.Header.Get("Authorization") != "Bearer the-key" {
		t.Errorf("sent %s with %v", sent.Body, sent.Header)
	}
	pt.Contains(t, string(sent.Body), `"tool_call_id":"Ab3dEf6h9"`, "stop", "noon")
}
