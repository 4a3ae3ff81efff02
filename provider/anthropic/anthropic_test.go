package anthropic_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/anthropic"
)

func serving(options anthropic.Options, stream string) *anthropic.Model {
	options.APIKey, options.HTTPClient = "key", pt.Serving(stream)
	return anthropic.New(options)
}

// converse takes steps that each think and call a tool, under a changing snapshot.
func converse(t *testing.T, m model.Model, server *apitest.Server, req *model.Request, steps int) error {
	for range steps {
		req.Snapshot = fmt.Sprint("time ", len(req.Messages))
		server.Enqueue(apitest.Reply{Reasoning: "hm", Calls: []apitest.Call{{Name: "f"}}})
		got := pt.Collect(t.Context(), m, req)
		if got.Err != nil {
			return got.Err
		}
		req.Expired = append(req.Expired, model.ExpiredSnapshot{Before: len(req.Messages), Text: req.Snapshot, Trusted: req.SnapshotTrusted})
		req.Messages = append(req.Messages, got.Message(), pt.Results(got.Message()))
	}
	return nil
}

func TestBoundThinkingSurvivesAChangingSnapshot(t *testing.T) {
	server, req := pt.Server(t), pt.Hello()
	server.EnforceBinding()
	req.Memo, req.SnapshotTrusted = new(model.Memo), true
	m := anthropic.New(anthropic.Options{Model: "claude-opus-5-5", BaseURL: server.URL, Headers: map[string]string{"anthropic-beta": "mine"}})
	if err := converse(t, m, server, req, 5); err != nil || server.DroppedThinking() != 0 {
		t.Fatalf("%d blocks dropped, error %v", server.DroppedThinking(), err)
	}
	pt.Contains(t, server.Requests()[0].Header.Get("Anthropic-Beta"), ",mine")
	req.System = "changed"
	if err := converse(t, m, server, req, 1); err != nil || server.DroppedThinking() != 5 {
		t.Fatalf("after a change, %d blocks dropped, error %v", server.DroppedThinking(), err)
	}
}

func TestWithoutBindingTheSameServerRefusesTheThinking(t *testing.T) {
	server := apitest.New()
	defer server.Close()
	server.EnforceBinding()
	m := anthropic.New(anthropic.Options{Model: "claude-opus-5-5", BaseURL: server.URL, PrefixBinding: new(false)})
	if err := converse(t, m, server, pt.Hello(), 2); err != nil || len(server.Requests()) != 3 {
		t.Fatalf("%d requests for two steps, error %v", len(server.Requests()), err)
	}
	pt.Contains(t, string(server.Requests()[1].Body), `"signature"`)
	pt.Contains(t, string(server.Requests()[2].Body), `!"signature"`)
}

func TestDefaultsFollowTheModel(t *testing.T) {
	for name, want := range map[string][]string{
		"claude-fable-5-1":         {`"thinking":{"type":"adaptive","block_binding":{"prefix_mismatch_behavior":"drop_block"}}`},
		"claude-opus-6":            {"block_binding"},
		"claude-opus-5":            {"!thinking"},
		"claude-sonnet-4-20250514": {"!thinking", `"max_tokens":16384`},
		"claude-3-5-haiku-latest":  {"!thinking", `"max_tokens":4096`},
		"qwen3-235b":               {"!thinking", `"max_tokens":16384`},
	} {
		pt.Contains(t, pt.Body(t, serving(anthropic.Options{Model: name}, ""), pt.Hello()), want...)
	}
}

func TestThinkingFromTheExtraBody(t *testing.T) {
	thinking := map[string]any{"type": "enabled", "budget_tokens": 2000}
	m, req := serving(anthropic.Options{Model: "claude-opus-5-5", ExtraBody: map[string]any{"thinking": thinking}}, ""), pt.Hello()
	pt.Contains(t, pt.Body(t, m, req), `{"budget_tokens":2000,"type":"enabled","block_binding"`)
	req.MaxTokens = 1000
	pt.Contains(t, pt.Body(t, m, req), `"max_tokens":1000`, "!budget_tokens")
}

func TestCacheMarkersEndBeforeTheSnapshot(t *testing.T) {
	const marker = `,"cache_control":{"type":"ephemeral"}}`
	req := &model.Request{System: "system", Snapshot: "now", Expired: []model.ExpiredSnapshot{{Before: 1, Text: "earlier"}}}
	for i := range 3 {
		req.Messages = append(req.Messages, pt.User(fmt.Sprint("user ", i)), pt.Assistant(model.TextPart("reply")))
	}
	req.Messages = append(req.Messages, pt.User("last"))
	body := pt.Body(t, serving(anthropic.Options{Model: "claude-opus-4-6"}, ""), req)
	pt.Contains(t, body, `"system"`+marker, `"user 2"`+marker, `"last"`+marker, `"now"}`, "!earlier")
	if n := strings.Count(body, marker); n != 3 {
		t.Errorf("%d markers, want 3", n)
	}
	pt.Contains(t, pt.Body(t, serving(anthropic.Options{Model: "m", CacheBreakpoints: new(false)}, ""), req), "!cache_control")
}

func TestOutputSchemaIsNarrowed(t *testing.T) {
	m, req := serving(anthropic.Options{Model: "m"}, ""), pt.Hello()
	req.OutputSchema = []byte(`{"type":"object","properties":{"minimum":{"oneOf":[{"type":"integer","minimum":1}]}}}`)
	pt.Contains(t, pt.Body(t, m, req),
		`{"type":"object","properties":{"minimum":{"anyOf":[{"type":"integer","description":"{\"minimum\":1}"}]}},"additionalProperties":false}`)
}

func TestRedactedThinkingGoesBack(t *testing.T) {
	m := serving(anthropic.Options{Model: "m"}, pt.Events(
		`{"type":"message_start","message":{"usage":{"input_tokens":1,"cache_read_input_tokens":20,"cache_creation_input_tokens":300}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"redacted_thinking","data":"R"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"of_the_future"}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"unseen"}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"text","text":"hi"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":4}}`,
	))
	got := pt.Succeed(t, m, pt.Hello())
	if want := (model.Usage{InputTokens: 321, CachedTokens: 20, CacheWriteTokens: 300, OutputTokens: 4}); got.Reply.Usage != want || got.Text != "hi" {
		t.Errorf("reply = %+v", got.Reply)
	}
	pt.Contains(t, pt.Body(t, m, &model.Request{Messages: []*model.Message{got.Message()}}), `[{"type":"redacted_thinking","data":"R"},`)
}

func TestStopReasonCanBeAnOverflow(t *testing.T) {
	stream := pt.Events(`{"type":"message_delta","delta":{"stop_reason":"model_context_window_exceeded"},"usage":{"input_tokens":9}}`)
	if failure := pt.Fail(t, serving(anthropic.Options{Model: "m"}, stream), pt.Hello(), model.FailureOverflow); failure.InputTokens != 9 {
		t.Errorf("input tokens = %d", failure.InputTokens)
	}
}

func TestAddressAndKey(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "")
	pt.Contains(t, fmt.Sprint(anthropic.New(anthropic.Options{Model: "m"}).Check(nil)), "ANTHROPIC_API_KEY")
	server := pt.Server(t)
	for i, base := range []string{server.URL, server.URL + "/", strings.TrimSuffix(server.URL, "/v1")} {
		server.Enqueue(apitest.Text("ok"))
		pt.Succeed(t, anthropic.New(anthropic.Options{Model: "m", BaseURL: base, APIKey: "key"}), pt.Hello())
		if sent := server.Requests()[i]; sent.Path != "/v1/messages" || sent.Header.Get("X-Api-Key") != "key" {
			t.Errorf("%s: sent %v to %s", base, sent.Header, sent.Path)
		}
	}
}
