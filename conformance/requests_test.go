package conformance

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"

	anthropicsdk "github.com/anthropics/anthropic-sdk-go/v2"
	openaisdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/anthropic"
	"github.com/heddle/heddle/provider/gemini"
	"github.com/heddle/heddle/provider/openai"
)

// geminiRequest is the body that the SDK assembles from these types.
type geminiRequest struct {
	Contents          []*genai.Content        `json:"contents"`
	SystemInstruction *genai.Content          `json:"systemInstruction"`
	Tools             []*genai.Tool           `json:"tools"`
	ToolConfig        *genai.ToolConfig       `json:"toolConfig"`
	GenerationConfig  *genai.GenerationConfig `json:"generationConfig"`
}

// format pairs a provider with its vendor's SDK.
type format struct {
	name    apitest.Format
	request reflect.Type
	// models names one model of each generation that is encoded differently.
	models []string
	open   func(name, url string, client *http.Client) model.Model
	read   func(t *testing.T, client *http.Client) reading
}

func openAI(style openai.Style) func(name, url string, client *http.Client) model.Model {
	return func(name, url string, client *http.Client) model.Model {
		options := openai.Options{Style: style, Model: name, BaseURL: url, HTTPClient: client, MaxTokens: 99, Temperature: new(0.5)}
		if style == openai.ChatCompletions { // There, a current GPT takes tools only without reasoning.
			options.ExtraBody = map[string]any{"reasoning_effort": "none"}
		}
		return openai.New(options)
	}
}

// openAnthropic sets no temperature: the SDK has dropped that field, which
// Heddle sends only when asked to, for older models and compatible servers.
func openAnthropic(name, url string, client *http.Client) model.Model {
	return anthropic.New(anthropic.Options{Model: name, BaseURL: url, HTTPClient: client})
}

func openGemini(name, url string, client *http.Client) model.Model {
	return gemini.New(gemini.Options{Model: name, BaseURL: url, HTTPClient: client, MaxTokens: 99, Temperature: new(0.5)})
}

var gpts = []string{"gpt-4o", "gpt-5", "gpt-5.6-sol"}

var formats = []format{
	{apitest.Chat, reflect.TypeFor[openaisdk.ChatCompletionNewParams](), gpts, openAI(openai.ChatCompletions), readChat},
	{apitest.Responses, reflect.TypeFor[responses.ResponseNewParams](), gpts, openAI(openai.Responses), readResponses},
	{apitest.Messages, reflect.TypeFor[anthropicsdk.BetaMessageNewParams](), []string{"claude-sonnet-4-6", "claude-opus-5-5"}, openAnthropic, readMessages},
	{apitest.Gemini, reflect.TypeFor[geminiRequest](), []string{"gemini-2.5-flash", "gemini-3-pro"}, openGemini, readGemini},
}

func (f format) check(body string) error {
	var object map[string]any
	if err := json.Unmarshal([]byte(body), &object); err != nil {
		return err
	}
	if f.name != apitest.Gemini {
		delete(object, "stream") // The SDKs add it in their streaming methods.
	}
	return fits(object, f.request, "body")
}

// exchange holds a conversation that uses every feature, and returns its requests.
func (f format) exchange(t *testing.T, name string) []*apitest.Request {
	picture := model.ImagePart("image/png", []byte("png"))
	schema := json.RawMessage(`{"type":"object","properties":{"a":{"type":"string"}}}`)
	req := &model.Request{
		System: "system", Snapshot: "now", SnapshotTrusted: true, CacheKey: "session", OutputSchema: schema,
		Tools:    []model.Tool{{Name: "look", Description: "Look.", Parameters: schema}, {Name: "bare"}},
		Messages: []*model.Message{pt.User("hello", picture)},
	}
	server := pt.Server(t)
	for _, choice := range []model.ToolChoice{model.ToolChoiceAuto, model.ToolChoiceNone, model.ToolChoiceRequired, "look"} {
		scripted := apitest.Reply{Text: "text", Calls: []apitest.Call{{Name: "look"}, {Name: "look"}, {Name: "bare"}}}
		if f.name != apitest.Chat { // OpenAI sends no reasoning in that format, and its SDK has no field for it.
			scripted.Reasoning = "reasoning"
		}
		server.Enqueue(scripted)
		req.ToolChoice = choice
		reply := pt.Succeed(t, f.open(name, server.URL, nil), req).Message()
		results := pt.Results(reply)
		results.Parts[0].Result.IsError = true
		results.Parts[1].Result.Content = []model.Part{model.TextPart("seen"), picture}
		req.Expired = append(req.Expired, model.ExpiredSnapshot{Before: len(req.Messages), Text: req.Snapshot, Trusted: true})
		req.Messages = append(req.Messages, reply, results)
	}
	return server.Requests()
}

func TestEveryFieldExistsInTheSDK(t *testing.T) {
	for _, f := range formats {
		for _, name := range f.models {
			for _, sent := range f.exchange(t, name) {
				if err := f.check(string(sent.Body)); err != nil {
					t.Fatalf("%s, %s:\n%v\n%s", f.name, name, err, sent.Body)
				}
			}
		}
	}
}

func TestMisspeltFieldsAreFound(t *testing.T) {
	nested := map[apitest.Format][]string{
		apitest.Chat:      {"tool_call_id", "prompt_cache_breakpoint", "image_url", "explicit"},
		apitest.Responses: {"encrypted_content", "prompt_cache_breakpoint", "input_image"},
		apitest.Messages:  {"clear_at", "prefix_mismatch_behavior", "cache_control", "media_type", "tool_result"},
		apitest.Gemini:    {"thoughtSignature", "parametersJsonSchema", "mimeType"},
	}
	for _, f := range formats {
		body := string(f.exchange(t, f.models[len(f.models)-1])[3].Body)
		for _, name := range nested[f.name] {
			if f.check(strings.Replace(body, `"`+name+`"`, `"misspelt"`, 1)) == nil {
				t.Errorf("%s: %s is not sent, or could be misspelt unnoticed", f.name, name)
			}
		}
	}
}

func TestBetaHeadersAreTheSDKs(t *testing.T) {
	sent := formats[2].exchange(t, "claude-opus-5-5")[0]
	pt.Contains(t, sent.Header.Get("Anthropic-Beta"),
		anthropicsdk.AnthropicBetaMidConversationSystemClearAt2026_08_21,
		anthropicsdk.AnthropicBetaThinkingBindingControls2026_08_01)
	pt.Contains(t, string(sent.Body),
		string(anthropicsdk.BetaSystemMessageParamClearAtNextUserMessage),
		string(anthropicsdk.BetaThinkingPrefixMismatchBehaviorDropBlock))
}
