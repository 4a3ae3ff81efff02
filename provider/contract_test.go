package provider_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/model"
)

var picture = model.ImagePart("image/png", []byte("\x89PNG"))

func (f format) at(server *apitest.Server) provider {
	return f.open(settings{name: f.model, url: server.URL})
}

func TestReplyIsReadWhole(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		usage := model.Usage{InputTokens: 100, CachedTokens: 60, OutputTokens: 7}
		server := pt.Server(t, apitest.Reply{
			Reasoning: "let me see", Text: "two calls follow", Usage: usage,
			Calls: []apitest.Call{{ID: "a", Name: "one", Arguments: `{"n":1}`}, {ID: "b", Name: "two"}},
		})
		m := f.at(server)
		got := pt.Succeed(t, m, pt.Hello())
		calls := slices.Collect(got.Message().Calls())
		if len(calls) != 2 || *calls[0] != (model.ToolCall{ID: "a", Name: "one", Arguments: `{"n":1}`}) || calls[1].Arguments != "{}" {
			t.Errorf("calls = %+v", calls)
		}
		if got.Text != "two calls follow" || got.Reasoning != "let me see" || got.Reply.Parts[0].Text != got.Reasoning ||
			got.Reply.Usage != usage || got.Reply.Model != m.Name() {
			t.Errorf("outcome = %+v, reply = %+v", got, got.Reply)
		}
	})
}

func TestLimitAndRefusalAreReported(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		for _, want := range []apitest.Reply{
			{Text: "so far", Finish: model.FinishLength},
			{Reasoning: "only this", Finish: model.FinishLength},
			{Finish: model.FinishRefused},
		} {
			got := pt.Succeed(t, f.at(pt.Server(t, want)), pt.Hello())
			if got.Reply.Finish != want.Finish || got.Message().Text() != want.Text {
				t.Errorf("reply = %+v, want %+v", got.Reply, want)
			}
		}
	})
}

func TestStreamThatEndsEarlyIsWithdrawnAndRetried(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		cut := apitest.Calling("erase", "{}")
		cut.Text, cut.Cut = "wrong", true
		server := pt.Server(t, cut, apitest.Error(http.StatusServiceUnavailable, "busy"), apitest.Text("right"))
		got := pt.Succeed(t, f.at(server), pt.Hello())
		if got.Resets != 1 || got.Text != "right" || len(got.Reply.Parts) != 1 {
			t.Errorf("outcome = %+v, reply = %+v", got, got.Reply)
		}
		if requests := server.Requests(); !bytes.Equal(requests[0].Body, requests[2].Body) {
			t.Error("the retry has another body")
		}
	})
}

func TestEmptyReplyIsRetriedOnce(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		m := f.at(pt.Server(t, apitest.Reply{}, apitest.Text("ok"), apitest.Text("\n"), apitest.Reply{Reasoning: "hm"}))
		pt.Succeed(t, m, pt.Hello())
		pt.Fail(t, m, pt.Hello(), model.FailureUnavailable, "empty")
	})
}

func TestErrorEventIsClassifiedByItsBody(t *testing.T) {
	streams := map[apitest.Format][2]string{
		apitest.Chat:      {`{"choices":[{"delta":{"content":"hi"}}]}`, `{"error":{"message":%q,"code":null}}`},
		apitest.Responses: {`{"type":"response.output_text.delta","delta":"hi"}`, `{"type":"response.failed","response":{"error":{"message":%q}}}`},
		apitest.Messages:  {`{"type":"content_block_start","content_block":{"type":"text","text":"hi"}}`, `{"type":"error","error":{"message":%q}}`},
		apitest.Gemini:    {`{"candidates":[{"content":{"parts":[{"text":"hi"}]}}]}`, `[{"error":{"message":%q}}]`},
	}
	eachFormat(t, func(t *testing.T, f format) {
		failing := func(message string) apitest.Reply {
			return apitest.Raw(pt.Events(streams[f.name][0], fmt.Sprintf(streams[f.name][1], message)))
		}
		m := f.at(pt.Server(t, failing("Overloaded"), apitest.Text("ok"), failing("prompt is too long")))
		if got := pt.Succeed(t, m, pt.Hello()); got.Resets != 1 || got.Text != "ok" {
			t.Errorf("outcome = %+v", got)
		}
		pt.Fail(t, m, pt.Hello(), model.FailureOverflow)

		// Gemini breaks a stream off with a plain error body.
		plain := pt.Events(streams[f.name][0]) + "{\n  \"error\": {\n    \"code\": 429,\n    \"message\": \"slow down\"\n  }\n}\n"
		pt.Fail(t, f.serving(plain), pt.Hello(), model.FailureRateLimit, "slow down")
	})
}

var wholeBodies = map[apitest.Format]string{
	apitest.Chat: `{"choices":[{"message":{"content":"hi","tool_calls":[{"function":{"name":"f","arguments":{"n":1}}}]}}],
		"usage":{"prompt_tokens":5}}`,
	apitest.Responses: `{"status":"completed","error":null,"usage":{"input_tokens":5},"output":[
		{"type":"message","content":[{"type":"output_text","text":"hi"}]},{"type":"function_call","name":"f","arguments":"{\"n\":1}"}]}`,
	apitest.Messages: `{"content":[{"type":"text","text":"hi"},{"type":"tool_use","name":"f","input":{"n":1}}],
		"stop_reason":"tool_use","usage":{"input_tokens":5}}`,
	apitest.Gemini: `[{"candidates":[{"content":{"parts":[{"text":"hi"}]}}]},{"usageMetadata":{"promptTokenCount":5},
		"candidates":[{"content":{"parts":[{"functionCall":{"name":"f","args":{"n":1}}}]},"finishReason":"STOP"}]}]`,
}

func TestOneJSONBodyIsParsed(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		got := pt.Succeed(t, f.serving("\n"+wholeBodies[f.name]), pt.Hello())
		if call := got.Reply.Parts[1].Call; got.Text != "hi" || call.ID == "" || call.Arguments != `{"n":1}` || got.Reply.Usage.InputTokens != 5 {
			t.Errorf("text = %q, call = %+v, usage = %+v", got.Text, call, got.Reply.Usage)
		}
		pt.Fail(t, f.serving(`{"error":{"code":401,"message":"who?"}}`), pt.Hello(), model.FailureAuth, "who?")
	})
}

func TestAwkwardRequestIsValid(t *testing.T) {
	names := []string{"mcp.files/read", "mcp_files_read", "读文件", "9lives", strings.Repeat("long", 30)}
	calls := pt.Assistant(
		model.Part{Kind: model.KindReasoning, Text: "foreign", Opaque: &model.Opaque{Provider: "other", Data: "foreign"}},
		model.TextPart("\n"), pt.Call("functions.read:0", names[0], `{"big":12345678901234567890}`),
		pt.Call("functions_read_0", "withdrawn", "{}"), pt.Call(strings.Repeat("x", 200), names[2], "{ }"),
	)
	results := pt.Results(calls)
	results.Parts[0].Result.Content = []model.Part{model.TextPart("bad \xff byte"), picture}
	results.Parts[1].Result.IsError = true
	req := &model.Request{
		System: "Be brief.", Snapshot: "It is noon.", SnapshotTrusted: true, MaxTokens: 99, ToolChoice: model.ToolChoice(names[0]),
		OutputSchema: []byte(`{"type":"object","properties":{"answer":{"type":"string"}}}`),
		Messages:     []*model.Message{pt.User("look", picture), pt.Assistant(), pt.User("again"), calls, results},
	}
	for _, name := range names {
		req.Tools = append(req.Tools, model.Tool{Name: name, Parameters: []byte(`{"oneOf":[{"required":["a"]},{"required":["b"]}]}`)})
	}
	eachFormat(t, func(t *testing.T, f format) {
		server := pt.Server(t, apitest.Calling(wire.Alias(names[2]), "{}"))
		if call := pt.Succeed(t, f.at(server), req).Reply.Parts[0].Call; call.Name != names[2] {
			t.Errorf("the call is to %q, want the tool's own name", call.Name)
		}
		sent, images := server.Requests()[0], 0
		for _, message := range sent.Messages {
			images += message.Images
		}
		if images != 2 || sent.System != req.System || sent.Last().Text != req.Snapshot || sent.MaxTokens != 99 || string(sent.ToolChoice) != sent.Tools[0] {
			t.Errorf("the server read %+v", sent.Messages)
		}
		pt.Contains(t, string(sent.Body), "12345678901234567890", "!foreign", "iVBORw==")
		pt.Contains(t, strings.ToLower(string(sent.Body)), `"error"`)
		pt.Contains(t, string(sent.OutputSchema), `"answer"`)
	})
}

func TestToolChoice(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		for _, choice := range []model.ToolChoice{model.ToolChoiceAuto, model.ToolChoiceNone, model.ToolChoiceRequired, "f"} {
			server, req := pt.Server(t, apitest.Text("ok")), pt.Hello()
			req.Tools, req.ToolChoice = []model.Tool{{Name: "f"}}, choice
			pt.Succeed(t, f.at(server), req)
			if got := server.Requests()[0].ToolChoice; got != choice {
				t.Errorf("choice = %q, want %q", got, choice)
			}
		}
	})
}

func TestWhatCannotBeSentIsAnError(t *testing.T) {
	hello := pt.Hello().Messages
	eachFormat(t, func(t *testing.T, f format) {
		m := f.at(pt.Server(t))
		for phrase, req := range map[string]*model.Request{
			"no message":     {Messages: []*model.Message{pt.User(" ")}},
			"image/tiff":     {Messages: []*model.Message{pt.User("see", model.ImagePart("image/tiff", []byte("II")))}},
			`kind "audio"`:   {Messages: []*model.Message{pt.User("hear", model.Part{Kind: "audio"})}},
			"message 0":      {Messages: []*model.Message{nil}},
			`tool "scalar"`:  {Messages: hello, Tools: []model.Tool{{Name: "scalar", Parameters: []byte(`{"type":"string"}`)}}},
			`sent as "twin"`: {Messages: hello, Tools: []model.Tool{{Name: "twin"}, {Name: "twin"}}},
			`names "absent"`: {Messages: hello, ToolChoice: "absent"},
			"no tools":       {Messages: hello, ToolChoice: model.ToolChoiceRequired},
			"output schema":  {Messages: hello, OutputSchema: []byte("{")},
		} {
			pt.Fail(t, m, req, model.FailureInvalid, phrase)
		}
	})
}

func TestMergingLeavesStrictAlternation(t *testing.T) {
	call := pt.Assistant(pt.Call("a", "f", "{}"))
	req := &model.Request{Snapshot: "noon", Messages: []*model.Message{
		pt.User("one"), pt.Assistant(), pt.User("two"), call, pt.Results(call, model.TextPart("result")), pt.User("steer"),
	}}
	eachFormat(t, func(t *testing.T, f format) {
		server := pt.Server(t, apitest.Text("ok"))
		pt.Succeed(t, f.open(settings{name: "plain", url: server.URL, merge: true}), req)
		if sent := server.Requests()[0].Messages; len(sent) != 3 || sent[0].Text != "one\n\ntwo" || sent[2].Text != "result\n\nsteer\n\nnoon" {
			t.Errorf("the server read %+v", sent)
		}
	})
}

func TestReplayGivesTheBytesThatWereSent(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		server := pt.Server(t, apitest.Text("ok"))
		req := &model.Request{
			System: "<b>", Snapshot: "now", CacheKey: "s1", Memo: new(model.Memo),
			Tools:    []model.Tool{{Name: "f", Parameters: []byte(`{ "description": "a < b", "type": "object" }`)}},
			Messages: []*model.Message{pt.User(strings.Repeat("é\xff", 50_000), picture)},
		}
		extra := map[string]any{"seed": int64(1<<60 + 1), "metadata": map[string]any{"b": 0.5, "a": "<"}}
		got := pt.Succeed(t, f.open(settings{name: f.model, url: server.URL, extra: extra}), req)
		sent := server.Requests()[0].Body
		pt.Contains(t, string(sent), `"seed":1152921504606846977`)
		pt.Contains(t, string(got.Wire.Params), "!test-key")

		other := f.open(settings{name: "another", merge: true})
		body, digest, err := other.Replay(*got.Wire, pt.Restored(t, req))
		if !bytes.Equal(body, sent) || digest != got.Wire.Digest || digest != fmt.Sprintf("sha256:%x", sha256.Sum256(sent)) {
			t.Errorf("the replay differs: digest %s, sent as %s, error %v", digest, got.Wire.Digest, err)
		}
		if _, _, err := other.Replay(model.Wire{Encoder: "elsewhere/1"}, req); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("error = %v, want ErrUnsupported", err)
		}
	})
}

func TestConnectionIsKeptAcrossRepliesAndErrors(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		m := f.at(pt.Server(t, apitest.Text("a"), apitest.Error(http.StatusBadGateway, "oops"), apitest.Text("b")))
		fresh := 0
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
			if !info.Reused {
				fresh++
			}
		}})
		if err := errors.Join(pt.Collect(ctx, m, pt.Hello()).Err, pt.Collect(ctx, m, pt.Hello()).Err); err != nil || fresh != 1 {
			t.Errorf("%d connections, error %v", fresh, err)
		}
	})
}

func TestConsumerCanLeaveOrCancel(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		endless := apitest.Reply{Text: "one two three", Hold: make(chan struct{})}
		m := f.at(pt.Server(t, endless, endless))
		for chunk := range m.Stream(t.Context(), pt.Hello()) {
			if chunk.Text != "" {
				break
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var last error
		for chunk, err := range m.Stream(ctx, pt.Hello()) {
			if last = err; chunk.Text != "" {
				cancel()
			}
		}
		if !errors.Is(last, context.Canceled) {
			t.Errorf("error = %v, want the context's", last)
		}
	})
}
