package livecheck

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/anthropic"
	"github.com/heddle/heddle/provider/gemini"
	"github.com/heddle/heddle/provider/openai"
)

// kindOf tells the probes' requests apart.
func kindOf(r *apitest.Request) string {
	switch {
	case r.Step() > 0:
		return "result"
	case r.ToolChoice == model.ToolChoiceRequired:
		return "forced"
	case len(r.Tools) > 0:
		return "call"
	case r.Last().Images > 0:
		return "image"
	case strings.Contains(r.Last().Text, "JSON"):
		return "schema"
	case len(r.System) > 10_000:
		return "long cache"
	case len(r.System) > 1000:
		return "cache"
	}
	return "text"
}

type replies = map[string]apitest.Reply

func counted(input, cached int) apitest.Reply {
	return apitest.Reply{Text: "Hello.", Usage: model.Usage{InputTokens: input, CachedTokens: cached, OutputTokens: 2}}
}

var (
	weatherCall = apitest.Reply{Reasoning: "hm", Calls: []apitest.Call{{Name: "get_weather", Arguments: `{"city":"Paris"}`}}}
	sound       = replies{
		"text": apitest.Text("Hello."), "call": weatherCall, "forced": weatherCall, "result": apitest.Text("17."),
		"image": apitest.Text("Yellow."), "schema": apitest.Text(`{"who":"Maria","years":34}`), "cache": counted(1200, 1024),
	}
)

// serve answers as a sound model does, but for the kinds of request in odd.
func serve(t *testing.T, odd replies) *apitest.Server {
	server := apitest.NewFunc(func(r *apitest.Request) apitest.Reply {
		if reply, ok := odd[kindOf(r)]; ok {
			return reply
		}
		return sound[kindOf(r)]
	})
	t.Cleanup(server.Close)
	return server
}

func chat(url string) model.Model {
	return openai.New(openai.Options{Model: "m", BaseURL: url, APIKey: "test-key", MaxRetries: -1})
}

func findings(t *testing.T, target Target) map[string]Finding {
	all := map[string]Finding{}
	for finding := range Run(t.Context(), target) {
		all[finding.Probe] = finding
	}
	if len(all) != 5 {
		t.Fatalf("the findings are %+v", all)
	}
	return all
}

func TestASoundModelPassesInEveryFormat(t *testing.T) {
	server := serve(t, nil)
	for _, m := range []model.Model{
		chat(server.URL),
		openai.New(openai.Options{Model: "m", BaseURL: server.URL, APIKey: "test-key", Style: openai.Responses}),
		anthropic.New(anthropic.Options{Model: "m", BaseURL: server.URL, APIKey: "test-key"}),
		gemini.New(gemini.Options{Model: "m", BaseURL: server.URL, APIKey: "test-key"}),
	} {
		before := len(server.Requests())
		for _, finding := range findings(t, Target{Model: m}) {
			if finding.Status != OK || finding.Advice != "" {
				t.Errorf("%s: %+v", m.Name(), finding)
			}
		}
		if sent := len(server.Requests()) - before; sent != 7 || server.Err() != nil {
			t.Errorf("%s got %d requests, want 7: %v", m.Name(), sent, server.Err())
		}
	}
}

func TestEachFaultGetsItsAdvice(t *testing.T) {
	refuse := func(message string) apitest.Reply { return apitest.Error(http.StatusBadRequest, message) }
	overflow := refuse("This model's maximum context length is 1024 tokens. However, your messages resulted in 1300 tokens.")
	prose := apitest.Text("It is sunny.")
	for _, test := range []struct {
		probe, advice string
		odd           replies
	}{
		{"text", "model.api_key_env", replies{"text": apitest.Error(401, "Incorrect API key provided")}},
		{"text", "Add credit", replies{"text": apitest.Error(402, "Insufficient Balance")}},
		{"text", "Try again later", replies{"text": apitest.Error(429, "Slow down")}},
		{"text", "server's log", replies{"text": apitest.Error(503, "Loading model")}},
		{"text", "ends in /v1", replies{"text": apitest.Error(404, `model "qwen3-thinking" not found`)}},
		{"text", "model.extra_body, where null", replies{"text": refuse("Unknown field top_q")}},
		{"text", "Remove model.temperature", replies{"text": refuse("Unsupported value: 'temperature' does not support 0.2")}},
		{"text", "Set model.max_tokens", replies{"text": refuse("Invalid max_tokens value, the valid range is [1, 8192]")}},
		{"text", "model.thinking_budget_tokens", replies{"text": refuse("Unrecognized request argument: reasoning_effort")}},
		{"text", "stream_options: null", replies{"text": refuse("Extra inputs are not permitted: stream_options")}},
		{"text", "cache_breakpoints: false", replies{"text": refuse("Extra inputs are not permitted: cache_control")}},
		{"text", "prefix_binding: false", replies{"text": refuse("Unexpected value for the anthropic-beta header")}},
		{"text", "Raise model.max_tokens", replies{"text": {Reasoning: "hm", Finish: model.FinishLength}}},
		{"text", "content filter", replies{"text": {Text: "No.", Finish: model.FinishRefused}}},
		{"call", "--enable-auto-tool-choice", replies{"call": refuse(`"auto" tool choice requires --enable-auto-tool-choice`)}},
		{"call", "--jinja", replies{"call": apitest.Error(500, "tools param requires --jinja flag")}},
		{"call", "api_style: responses", replies{"call": refuse("Function tools with reasoning_effort are not supported. Please use /v1/responses instead.")}},
		{"call", "trained on tools", replies{"call": prose, "forced": prose}},
		{"call", "tool_choice: required", replies{"call": prose}},
		{"call", "--chat-template-file", replies{"call": apitest.Text(`{"name": "get_weather", "arguments": {"city": "Paris"}}`)}},
		{"call", "--chat-template-file", replies{"call": apitest.Calling("get_weather", `{"town":"Paris"}`)}},
		{"call", "merge_user_messages", replies{"result": refuse("Bad request")}},
		{"call", "merge_user_messages", replies{"result": apitest.Error(500, "Conversation roles must alternate")}},
		{"image", "--mmproj", replies{"image": apitest.Error(500, "image input is not supported")}},
		{"image", "with vision", replies{"image": apitest.Text("Blue.")}},
		{"schema", "response_format: null", replies{"schema": refuse("This response_format type is unavailable now")}},
		{"schema", "in the prompt too", replies{"schema": apitest.Text(`{"name":"Maria","age":34}`)}},
		{"cache", "estimates", replies{"cache": apitest.Text("Hello.")}},
		{"cache", "input_budget_tokens below it", replies{"cache": overflow}},
		{"cache", "cache_breakpoints: true", replies{"cache": counted(1200, 0), "long cache": counted(4500, 0)}},
		{"cache", "cache_breakpoints: true", replies{"cache": counted(1200, 0), "long cache": overflow}},
	} {
		t.Run(test.probe+" "+test.advice, func(t *testing.T) {
			for probe, finding := range findings(t, Target{Model: chat(serve(t, test.odd).URL), UsesTools: true}) {
				want := OK
				switch {
				case probe == test.probe && slices.Contains([]string{"text", "call"}, probe):
					want = Failed
				case probe == test.probe:
					want = Warning
				case test.probe == "text":
					want = Skipped
				}
				if finding.Status != want || probe == test.probe && !strings.Contains(finding.Advice, test.advice) {
					t.Errorf("want the status %s: %+v", want, finding)
				}
			}
		})
	}
}

func TestAServerThatIsNotThere(t *testing.T) {
	server := apitest.New()
	server.Close()
	if text := findings(t, Target{Model: chat(server.URL)})["text"]; text.Status != Failed || text.Advice != adviceAddress {
		t.Errorf("%+v", text)
	}
}

func TestADemandForACallIsTriedAsConfigured(t *testing.T) {
	server := serve(t, replies{"forced": apitest.Error(400, "Thinking may not be enabled when tool_choice forces tool use.")})
	call := findings(t, Target{Model: chat(server.URL), UsesTools: true, ForcesCall: true})["call"]
	if call.Status != Failed || call.Advice != "Remove model.tool_choice." {
		t.Errorf("%+v", call)
	}
}

func TestASchemaThatBarsCallsIsFoundAndTheAdviceMendsIt(t *testing.T) {
	server := apitest.NewFunc(func(r *apitest.Request) apitest.Reply {
		switch {
		case r.OutputSchema != nil:
			return sound["schema"]
		case len(r.Tools) > 0:
			return weatherCall
		}
		return sound["text"]
	})
	defer server.Close()
	target := Target{Model: chat(server.URL), UsesTools: true, UsesSchema: true}
	if schema := findings(t, target)["schema"]; schema.Status != Failed || schema.Advice != adviceSchemaBarsCalls {
		t.Errorf("%+v", schema)
	}
	target.Model = openai.New(openai.Options{Preset: "vllm", Model: "m", BaseURL: server.URL})
	if schema := findings(t, target)["schema"]; schema.Status != OK {
		t.Errorf("%+v", schema)
	}
}

func TestACacheOfLongPrefixesIsFound(t *testing.T) {
	server := serve(t, replies{"cache": counted(1200, 0), "long cache": counted(4500, 4096)})
	if cache := findings(t, Target{Model: chat(server.URL)})["cache"]; cache.Status != OK || cache.Usage.InputTokens != 2*1200+2*4500 {
		t.Errorf("%+v", cache)
	}
}

func TestAReplyWithoutEndIsBrokenOff(t *testing.T) {
	server := serve(t, replies{"text": {Text: strings.Repeat("Hello. ", 200), Hold: make(chan struct{})}})
	text := findings(t, Target{Model: chat(server.URL)})["text"]
	var quoted string
	if err := json.Unmarshal([]byte(text.Detail), &quoted); err != nil || text.Status != OK || len(quoted) != 60 {
		t.Errorf("%+v", text)
	}
}
