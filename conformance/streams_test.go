package conformance

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	anthropicsdk "github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	openaisdk "github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"

	"github.com/heddle/heddle/internal/testkit/expect"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
)

// nowhere is never dialled: every client here answers from memory.
const nowhere = "https://127.0.0.1/"

// reading is what an SDK makes of a stream.
type reading struct {
	text, reasoning string
	calls           []model.ToolCall
	usage           model.Usage
	// signatures must all be in the next request.
	signatures []string
}

func TestSDKsReadTheRecordingsAsWeDo(t *testing.T) {
	for _, f := range formats {
		for _, recording := range pt.Recordings(t, string(f.name)) {
			t.Run(recording.Name, func(t *testing.T) {
				client := pt.Serving(recording.Stream)
				m := f.open(f.models[0], nowhere, client)
				got, want := pt.Succeed(t, m, pt.Hello()), f.read(t, client)
				if got.Message().Text() != want.text || got.Reply.Usage != want.usage {
					t.Errorf("we read %q and %+v, the SDK %q and %+v", got.Text, got.Reply.Usage, want.text, want.usage)
				}
				if want.reasoning != "" && got.Reasoning != want.reasoning {
					t.Errorf("we read the reasoning %q, the SDK %q", got.Reasoning, want.reasoning)
				}
				if !slices.EqualFunc(slices.Collect(got.Message().Calls()), want.calls, sameCall) {
					t.Errorf("we read %+v, the SDK %+v", got.Reply.Parts, want.calls)
				}

				next := pt.Body(t, m, &model.Request{Messages: []*model.Message{pt.User("hello"), got.Message(), pt.Results(got.Message())}})
				pt.Contains(t, next, want.signatures...)
				// Reasoning in Chat Completions comes from other vendors' servers.
				if err := f.check(next); err != nil && !strings.Contains(err.Error(), "ChatCompletionAssistantMessageParam has no member reasoning") {
					t.Errorf("%v\n%s", err, next)
				}
			})
		}
	}
}

func sameCall(got *model.ToolCall, want model.ToolCall) bool {
	return got.ID == cmp.Or(want.ID, got.ID) && got.Name == want.Name && pt.SameJSON(got.Arguments, want.Arguments)
}

func openAIClient(client *http.Client) *openaisdk.Client {
	return new(openaisdk.NewClient(openaioption.WithHTTPClient(client), openaioption.WithBaseURL(nowhere), openaioption.WithAPIKey("key")))
}

func readChat(t *testing.T, client *http.Client) (r reading) {
	stream := openAIClient(client).Chat.Completions.NewStreaming(t.Context(), openaisdk.ChatCompletionNewParams{})
	defer stream.Close()
	var whole openaisdk.ChatCompletionAccumulator
	for stream.Next() {
		chunk := stream.Current()
		if !whole.AddChunk(chunk) {
			t.Fatalf("the SDK refused %s", chunk.RawJSON())
		}
		// The accumulator would add up a usage that is repeated.
		if u := chunk.Usage; u.PromptTokens > 0 {
			r.usage = model.Usage{
				InputTokens: int(u.PromptTokens), OutputTokens: int(u.TotalTokens - u.PromptTokens),
				CachedTokens: int(u.PromptTokensDetails.CachedTokens), CacheWriteTokens: int(u.PromptTokensDetails.CacheWriteTokens),
				ReasoningTokens: int(u.CompletionTokensDetails.ReasoningTokens),
			}
		}
	}
	expect.NoError(t, stream.Err())
	r.text = whole.Choices[0].Message.Content
	for _, call := range whole.Choices[0].Message.ToolCalls {
		r.calls = append(r.calls, model.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
	}
	return r
}

func readResponses(t *testing.T, client *http.Client) (r reading) {
	stream := openAIClient(client).Responses.NewStreaming(t.Context(), responses.ResponseNewParams{})
	defer stream.Close()
	for stream.Next() {
		switch event := stream.Current().AsAny().(type) {
		case responses.ResponseOutputItemDoneEvent:
			switch item := event.Item.AsAny().(type) {
			case responses.ResponseFunctionToolCall:
				r.calls = append(r.calls, model.ToolCall{ID: item.CallID, Name: item.Name, Arguments: item.Arguments})
			case responses.ResponseReasoningItem:
				r.signatures = append(r.signatures, item.EncryptedContent)
				for _, summary := range item.Summary {
					r.reasoning = strings.TrimPrefix(r.reasoning+"\n\n"+summary.Text, "\n\n")
				}
			}
		case responses.ResponseCompletedEvent:
			u := event.Response.Usage
			r.text = event.Response.OutputText()
			r.usage = model.Usage{
				InputTokens: int(u.InputTokens), CachedTokens: int(u.InputTokensDetails.CachedTokens), OutputTokens: int(u.OutputTokens),
				ReasoningTokens: int(u.OutputTokensDetails.ReasoningTokens),
			}
		}
	}
	expect.NoError(t, stream.Err())
	return r
}

func readMessages(t *testing.T, client *http.Client) (r reading) {
	sdk := anthropicsdk.NewClient(anthropicoption.WithHTTPClient(client), anthropicoption.WithBaseURL(nowhere), anthropicoption.WithAPIKey("key"))
	stream := sdk.Messages.NewStreaming(t.Context(), anthropicsdk.MessageNewParams{})
	defer stream.Close()
	var whole anthropicsdk.Message
	for stream.Next() {
		expect.NoError(t, whole.Accumulate(stream.Current()))
	}
	expect.NoError(t, stream.Err())
	for _, block := range whole.Content {
		r.text, r.reasoning, r.signatures = r.text+block.Text, r.reasoning+block.Thinking, append(r.signatures, block.Signature)
		if block.Type == "tool_use" {
			r.calls = append(r.calls, model.ToolCall{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
		}
	}
	u := whole.Usage
	r.usage = model.Usage{
		InputTokens:  int(u.InputTokens + u.CacheReadInputTokens + u.CacheCreationInputTokens),
		CachedTokens: int(u.CacheReadInputTokens), CacheWriteTokens: int(u.CacheCreationInputTokens), OutputTokens: int(u.OutputTokens),
		ReasoningTokens: int(u.OutputTokensDetails.ThinkingTokens),
	}
	return r
}

func readGemini(t *testing.T, client *http.Client) (r reading) {
	sdk, err := genai.NewClient(t.Context(), &genai.ClientConfig{
		APIKey: "key", Backend: genai.BackendGeminiAPI, HTTPClient: client, HTTPOptions: genai.HTTPOptions{BaseURL: nowhere},
	})
	expect.NoError(t, err)
	for response, err := range sdk.Models.GenerateContentStream(t.Context(), "m", genai.Text("hello"), nil) {
		expect.NoError(t, err)
		u := response.UsageMetadata
		r.usage = model.Usage{
			InputTokens: int(u.PromptTokenCount), CachedTokens: int(u.CachedContentTokenCount), OutputTokens: int(u.TotalTokenCount - u.PromptTokenCount),
			ReasoningTokens: int(u.ThoughtsTokenCount),
		}
		for _, part := range cmp.Or(response.Candidates[0].Content, &genai.Content{}).Parts {
			r.signatures = append(r.signatures, base64.StdEncoding.EncodeToString(part.ThoughtSignature))
			if call := part.FunctionCall; call != nil {
				arguments, err := json.Marshal(call.Args)
				expect.NoError(t, err)
				r.calls = append(r.calls, model.ToolCall{ID: call.ID, Name: call.Name, Arguments: string(arguments)})
			} else if part.Thought {
				r.reasoning += part.Text
			} else {
				r.text += part.Text
			}
		}
	}
	return r
}
