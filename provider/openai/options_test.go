package openai_test

import (
	"errors"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/openai"
)

func TestBodyFollowsTheOptions(t *testing.T) {
	const local, chat = "http://127.0.0.1/v1", openai.ChatCompletions
	const marked = `"text":"result","prompt_cache_breakpoint":{"mode":"explicit"}}]},{"role":"user","content":"now"}]`
	call := pt.Assistant(pt.Call("a", "f", "{}"))
	req := &model.Request{
		System: "system", Snapshot: "now", CacheKey: "s1",
		Messages:     []*model.Message{pt.User("hi"), call, pt.Results(call, model.TextPart("result"))},
		OutputSchema: []byte(`{"type":"object","properties":{"z":{"type":"string"}},"required":["z"],"additionalProperties":false}`),
	}
	for name, test := range map[string]struct {
		options openai.Options
		want    []string
	}{
		"Responses at OpenAI": {openai.Options{Model: "gpt-5", MaxTokens: 9}, []string{
			`"instructions":"system"`, `"store":false`, "encrypted_content", `"max_output_tokens":9`, `"prompt_cache_key":"s1"`, `"strict":true`, "!breakpoint",
		}},
		"no reasoning to include": {openai.Options{Model: "gpt-4o"}, []string{`"input"`, "!include"}},
		"Chat at OpenAI":          {openai.Options{Model: "gpt-4o", Style: chat, MaxTokens: 9}, []string{`"max_completion_tokens":9`, "prompt_cache_key"}},
		"Chat elsewhere": {openai.Options{Model: "m", BaseURL: local, MaxTokens: 9, Temperature: new(0.0)}, []string{
			`"messages"`, `"max_tokens":9`, `"temperature":0`, "include_usage", "!prompt_cache",
		}},
		"breakpoints in Responses": {openai.Options{Model: "gpt-5.6-sol"}, []string{marked, `"prompt_cache_options":{"mode":"explicit"}`}},
		"breakpoints in Chat":      {openai.Options{Model: "gpt-6-luna", Style: chat}, []string{marked}},
		"breakpoints turned off":   {openai.Options{Model: "gpt-6-luna", CacheBreakpoints: new(false)}, []string{"!breakpoint"}},
		"Claude on OpenRouter":     {openai.Options{Model: "anthropic/claude-opus-5", Preset: "openrouter"}, []string{`"result","cache_control"`}},
		"DeepSeek": {openai.Options{Model: "deepseek-chat", Preset: "deepseek"}, []string{
			`"reasoning_content":""`, `{"type":"json_object"}`, `now\n\nGive your final answer as JSON`,
		}},
		"extra body": {openai.Options{Model: "m", BaseURL: local, ExtraBody: map[string]any{
			"top_k": 5, "stream_options": nil, "response_format": map[string]any{"json_schema": map[string]any{"name": "mine"}},
		}}, []string{`"top_k":5`, "!stream_options", `"name":"mine","schema"`}},
	} {
		t.Run(name, func(t *testing.T) {
			test.options.APIKey = "key"
			pt.Contains(t, pt.Body(t, openai.New(test.options), req), test.want...)
		})
	}
}

func TestSchemaWithOptionalPropertiesIsNotStrict(t *testing.T) {
	req := pt.Hello()
	req.OutputSchema = []byte(`{"type":"object","properties":{"z":{"type":"string"}},"additionalProperties":false}`)
	pt.Contains(t, pt.Body(t, serving("", ""), req), `"strict":false`, string(req.OutputSchema))
}

func TestBadOptionsAreNamed(t *testing.T) {
	for phrase, options := range map[string]openai.Options{
		"no model":     {},
		"base URL":     {Model: "m", BaseURL: "localhost:8080"},
		`"soap"`:       {Model: "m", Style: "soap"},
		"deepseek, ":   {Model: "m", Preset: "deepsea"},
		"temperature":  {Model: "m", Temperature: new(math.NaN())},
		"output limit": {Model: "m", MaxTokens: -1},
		`"messages"`:   {Model: "m", ExtraBody: map[string]any{"messages": 1}},
		"not JSON":     {Model: "m", ExtraBody: map[string]any{"f": func() {}}},
		`"X-Trace"`:    {Model: "m", Headers: map[string]string{"X-Trace": "a\nb"}},
	} {
		options.HTTPClient = pt.Serving("")
		m := openai.New(options)
		if failure := pt.Fail(t, m, pt.Hello(), model.FailureInvalid, phrase); m.Check(nil).Error() != failure.Error() {
			t.Errorf("Check says %v, and a request %v", m.Check(nil), failure)
		}
	}
}

func TestMissingKeyNamesItsVariable(t *testing.T) {
	for _, preset := range append(openai.Presets(), openai.Preset{APIKeyEnv: "OPENAI_API_KEY"}) {
		t.Setenv(preset.APIKeyEnv, "")
		m := openai.New(openai.Options{Model: "m", Preset: preset.Name})
		failure, missing := errors.AsType[*model.Error](m.Check(nil))
		if missing == preset.KeyOptional || missing && (failure.Failure != model.FailureMissingKey || !strings.Contains(failure.Message, preset.APIKeyEnv)) {
			t.Errorf("%+v: error = %v", preset, failure)
		}
		if err := m.Check(map[string]string{preset.APIKeyEnv: "key"}); err != nil {
			t.Error(err)
		}
	}
}

func TestKeyIsLookedUpForEachRequest(t *testing.T) {
	server := pt.Server(t)
	m := openai.New(openai.Options{Model: "m", BaseURL: server.URL + "/?v=1", APIKeyEnv: "MY_KEY", Headers: map[string]string{"x-team": "a"}})
	for i, test := range []struct{ process, step, want string }{{"", "", ""}, {"p\n", "", "Bearer p"}, {"p", "s", "Bearer s"}} {
		t.Setenv("MY_KEY", test.process)
		server.Enqueue(apitest.Text("ok"))
		req := pt.Hello()
		req.Env = map[string]string{"MY_KEY": test.step}
		pt.Succeed(t, m, req)
		if sent := server.Requests()[i]; sent.Header.Get("Authorization") != test.want || sent.Header.Get("X-Team") != "a" || sent.Path != "/v1/chat/completions?v=1" {
			t.Errorf("%+v: sent %v to %s", test, sent.Header, sent.Path)
		}
	}
}

func TestErrorsHoldNoKey(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "")
	echo := apitest.Error(http.StatusUnauthorized, "bad keys sk-secret-1 and sk-secret-2")
	server := pt.Server(t, echo, echo)
	options := openai.Options{Model: "m", BaseURL: server.URL}
	pt.Fail(t, openai.New(options), pt.Hello(), model.FailureAuth, "OPENAI_API_KEY is not set")
	options.APIKey, options.Headers = "sk-secret-1", map[string]string{"api-key": "sk-secret-2"}
	pt.Fail(t, openai.New(options), pt.Hello(), model.FailureAuth, "openai: HTTP 401: bad keys [redacted] and [redacted]")
}
