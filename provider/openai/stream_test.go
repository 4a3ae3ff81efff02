package openai_test

import (
	"fmt"
	"strings"
	"testing"

	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/openai"
)

func serving(style openai.Style, stream string) *openai.Model {
	return openai.New(openai.Options{Model: "m", Style: style, BaseURL: "http://127.0.0.1/v1", HTTPClient: pt.Serving(stream), MaxRetries: -1})
}

func delta(members string) string { return `{"choices":[{"delta":{` + members + `}}]}` }

func finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

// piece is a delta with one fragment of a call.
func piece(members, name, arguments string) string {
	return delta(fmt.Sprintf(`"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]`, members, name, arguments))
}

func TestFraming(t *testing.T) {
	hi, huge := delta(`"content":"hi"`), strings.Repeat("x", 5<<20)
	for name, test := range map[string]struct{ stream, want string }{
		"comments":             {": ping\n\n" + pt.Events(hi) + ":\n\nid: 1\nretry: 5\n\n" + pt.Events(finish("stop"), "[DONE]"), "hi"},
		"CRLF":                 {strings.ReplaceAll(pt.Events(hi, finish("stop"), "[DONE]"), "\n", "\r\n"), "hi"},
		"no space":             {strings.ReplaceAll(pt.Events(hi, finish("stop"), "[DONE]"), "data: ", "data:"), "hi"},
		"byte order mark":      {"\uFEFF" + pt.Events(hi, "[DONE]"), "hi"},
		"data on two lines":    {pt.Events(strings.Replace(hi, "[", "\ndata: [", 1), "[DONE]"), "hi"},
		"a line of 5 MB":       {pt.Events(delta(`"content":"`+huge+`"`), "[DONE]"), huge},
		"no [DONE]":            {pt.Events(hi, finish("stop")), "hi"},
		"no last newline":      {strings.TrimSpace(pt.Events(hi, finish("stop"))), "hi"},
		"cut in the usage":     {pt.Events(hi, finish("stop")) + `data: {"usa`, "hi"},
		"empty choices":        {pt.Events(`{"choices":[]}`, `{"choices":null,"error":null}`, hi, "[DONE]"), "hi"},
		"a second choice":      {pt.Events(hi, `{"choices":[{"index":1,"delta":{"content":"no"}}]}`, "[DONE]"), "hi"},
		"an empty message too": {pt.Events(`{"choices":[{"message":{"content":""},"delta":{"content":"hi"}}]}`, "[DONE]"), "hi"},
		"the message at last":  {pt.Events(hi, `{"choices":[{"message":{"content":"hi"},"delta":{}}]}`, "[DONE]"), "hi"},
		"content as blocks":    {pt.Events(delta(`"content":[{"thinking":[{"text":"hm"}]},{"text":"hi"}]`), "[DONE]"), "hi"},
	} {
		got := pt.Collect(t.Context(), serving("", test.stream), pt.Hello())
		if got.Err != nil || got.Text != test.want || got.Reply.Usage != (model.Usage{}) {
			t.Errorf("%s: text = %.20q, error = %v", name, got.Text, got.Err)
		}
	}
}

func TestUsageAfterTheFinish(t *testing.T) {
	for _, usage := range []string{
		`"usage":{"prompt_tokens":9,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":4}}`,
		`"usage":{"prompt_tokens":9,"completion_tokens":3,"prompt_cache_hit_tokens":4}`,
		`"x_groq":{"usage":{"prompt_tokens":9,"completion_tokens":1,"total_tokens":12,"prompt_tokens_details":{"cached_tokens":4}}}`,
	} {
		stream := pt.Events(delta(`"content":"hi"`), finish("stop"), `{"choices":[],`+usage+`}`, "[DONE]")
		if got := pt.Succeed(t, serving("", stream), pt.Hello()).Reply.Usage; got != (model.Usage{InputTokens: 9, CachedTokens: 4, OutputTokens: 3}) {
			t.Errorf("%s read as %+v", usage, got)
		}
	}
}

// Each stream ends with the reason "stop", which must not hide its calls.
func TestCallFragments(t *testing.T) {
	const a, b, first, second = `"id":"a",`, `"id":"b",`, `"index":0,`, `"index":1,`
	for name, test := range map[string]struct {
		pieces []string
		want   string // "?" is a minted id
	}{
		"interleaved":          {[]string{piece(first+a, "f", "{"), piece(second+b, "g", "{"), piece(first, "", "}"), piece(second, "", " }")}, "a f{} b g{ }"},
		"one index, two ids":   {[]string{piece(first+a, "f", "{}"), piece(first+b, "f", "{"), piece(first, "", " }")}, "a f{} b f{ }"},
		"two indexes, one id":  {[]string{piece(first+a, "f", "{}"), piece(second+a, "f", "{}")}, "a f{} ? f{}"},
		"no index":             {[]string{piece(a, "f", "{"), piece("", "", "}"), piece(b, "g", "{ "), piece("", "", "}")}, "a f{} b g{ }"},
		"no id":                {[]string{piece(first, "f", "{}"), piece(second, "f", "{}")}, "? f{} ? f{}"},
		"neither":              {[]string{piece("", "f", "{"), piece("", "", "}"), piece("", "f", "{}")}, "? f{} ? f{}"},
		"id and name repeated": {[]string{piece(first+a, "f", "{"), piece(first+a, "f", "}"), piece(first+a, "f", "")}, "a f{}"},
		"an id for each piece": {[]string{piece(first+a, "f", "{"), piece(first+b, "", "}")}, "a f{}"},
		"name in pieces":       {[]string{piece(first+a, "get_", ""), piece(first, "time", "{}")}, "a get_time{}"},
		"empty arguments":      {[]string{piece(first+a, "f", ""), piece(second+b, "g", " ")}, "a f{} b g{}"},
		"invalid arguments":    {[]string{piece(first+a, "f", `{"x":`)}, `a f{"x":`},
	} {
		var calls []string
		for call := range pt.Succeed(t, serving("", pt.Events(append(test.pieces, finish("stop"))...)), pt.Hello()).Message().Calls() {
			if strings.HasPrefix(call.ID, "call_") {
				call.ID = "?"
			}
			calls = append(calls, call.ID+" "+call.Name+call.Arguments)
		}
		if got := strings.Join(calls, " "); got != test.want {
			t.Errorf("%s: calls = %s, want %s", name, got, test.want)
		}
	}
}

func TestMintedIDsDoNotRecur(t *testing.T) {
	m := serving("", pt.Events(piece("", "f", "{}"), "[DONE]"))
	if a, b := pt.Succeed(t, m, pt.Hello()).Reply.Parts[0].Call, pt.Succeed(t, m, pt.Hello()).Reply.Parts[0].Call; a.ID == b.ID {
		t.Errorf("both calls have the id %s", a.ID)
	}
}

func TestCutCallIsPassedOnAsCut(t *testing.T) {
	got := pt.Succeed(t, serving("", pt.Events(delta(`"content":"kept"`), piece("", "f", `{"pa`), finish("length"))), pt.Hello())
	if got.Reply.Finish != model.FinishLength || got.Text != "kept" || got.Reply.Parts[1].Call.Arguments != `{"pa` {
		t.Errorf("reply = %+v", got.Reply)
	}
}

func TestRefusalKeepsItsText(t *testing.T) {
	for style, stream := range map[openai.Style]string{
		openai.ChatCompletions: pt.Events(delta(`"refusal":"No."`), finish("stop")),
		openai.Responses:       pt.Events(`{"type":"response.refusal.delta","delta":"No."}`, `{"type":"response.completed"}`),
	} {
		if got := pt.Succeed(t, serving(style, stream), pt.Hello()); got.Reply.Finish != model.FinishRefused || got.Text != "No." {
			t.Errorf("%s: reply = %+v", style, got.Reply)
		}
	}
}

func TestBadEndings(t *testing.T) {
	hi := pt.Events(delta(`"content":"hi"`))
	for ending, want := range map[string]model.Failure{
		"":                         model.FailureUnavailable,
		pt.Events("not JSON"):      model.FailureUnavailable,
		pt.Events(finish("error")): model.FailureUnavailable,
		pt.Events(finish("model_context_window_exceeded")):              model.FailureOverflow,
		pt.Events(`{"choices":[{"error":{"code":429}}]}`):               model.FailureRateLimit,
		pt.Events(`{"object":"error","code":400}`, "[DONE]"):            model.FailureInvalid,
		`{"error":"it crashed"}` + "\n" + pt.Events("[DONE]"):           model.FailureUnavailable,
		pt.Events(finish("stop"), `{"error":"late"}`):                   model.FailureUnavailable,
		"event: error\n" + pt.Events(`{"code":"insufficient_quota"}`):   model.FailureQuota,
		`error: {"code":400,"type":"exceed_context_size_error"}` + "\n": model.FailureOverflow,
	} {
		pt.Fail(t, serving("", hi+ending), pt.Hello(), want)
	}
}

func TestStreamedDetailsGoBackAsWholeBlocks(t *testing.T) {
	detail := func(members string) string { return delta(`"reasoning_details":[{"index":0,` + members + `}]`) }
	m := serving("", pt.Events(
		detail(`"type":"reasoning.text","text":"a","signature":""`), detail(`"type":"reasoning.text","text":"b"`),
		detail(`"type":"reasoning.text","signature":"S"`), detail(`"type":"reasoning.encrypted","data":"E"`),
		piece(`"id":"a","extra_content":{"google":{"thought_signature":"G"}},`, "f", "{}"), "[DONE]",
	))
	got := pt.Succeed(t, m, pt.Hello())
	pt.Contains(t, pt.Body(t, m, &model.Request{Messages: []*model.Message{got.Message()}}),
		`"reasoning_details":[{"index":0,"type":"reasoning.text","text":"ab","signature":"S"},{"index":0,"type":"reasoning.encrypted","data":"E"}]`,
		`"extra_content":{"google":{"thought_signature":"G"}}`)
}

func TestPhaseGoesBack(t *testing.T) {
	m := serving(openai.Responses, pt.Events(
		`{"type":"response.output_item.done","item":{"type":"message","phase":"commentary","content":[{"text":"hi"}]}}`,
		`{"type":"response.completed"}`,
	))
	got := pt.Succeed(t, m, pt.Hello())
	pt.Contains(t, pt.Body(t, m, &model.Request{Messages: []*model.Message{got.Message()}}), `"phase":"commentary"`)
}

func TestResponsesCallsWithoutIndexes(t *testing.T) {
	item := func(stage, members string) string {
		return `{"type":"response.output_item.` + stage + `","item":{"type":"function_call","name":"f",` + members + `}}`
	}
	got := pt.Succeed(t, serving(openai.Responses, pt.Events(
		item("added", `"call_id":"a"`), item("added", `"call_id":"b"`),
		`{"type":"response.function_call_arguments.delta","item_id":"a","delta":"{\"n\":1}"}`,
		item("done", `"call_id":"a","arguments":"{\"n\":1}"`), item("done", `"id":"fc","call_id":"b","arguments":"{\"n\":2}"`),
		`{"type":"response.completed"}`,
	)), pt.Hello())
	if parts := got.Reply.Parts; len(parts) != 2 || parts[0].Call.Arguments != `{"n":1}` || parts[1].Call.Arguments != `{"n":2}` {
		t.Errorf("parts = %+v", parts)
	}
}

func TestResponsesLastEventSuppliesWhatWasNotStreamed(t *testing.T) {
	const (
		text      = `{"type":"response.output_text.delta","output_index":0,"delta":"hi"}`
		added     = `{"type":"response.output_item.added","output_index":1,"item":{"type":"function_call","call_id":"a","name":"f"}}`
		arguments = `{"type":"response.function_call_arguments.delta","output_index":1,"delta":"{\"n\":1}"}`
	)
	completed := func(id string) string {
		return `{"type":"response.completed","response":{"output":[{"type":"message","content":[{"text":"hi"}]},` +
			`{"type":"function_call","call_id":"` + id + `","name":"f","arguments":"{\"n\":1}"}]}}`
	}
	for name, stream := range map[string]string{
		"the call":          pt.Events(text, completed("a")),
		"its arguments":     pt.Events(text, added, completed("a")),
		"nothing":           pt.Events(text, added, arguments, completed("a")),
		"only a changed id": pt.Events(text, added, arguments, completed("b")),
	} {
		got := pt.Succeed(t, serving(openai.Responses, stream), pt.Hello())
		if parts := got.Reply.Parts; got.Text != "hi" || len(parts) != 2 || *parts[1].Call != (model.ToolCall{ID: "a", Name: "f", Arguments: `{"n":1}`}) {
			t.Errorf("%s: parts = %+v", name, parts)
		}
	}
}

// The codes are those of ResponseErrorCode in OpenAI's SDK.
func TestResponsesErrorCodes(t *testing.T) {
	for want, codes := range map[model.Failure]string{
		model.FailureUnavailable: "server_error vector_store_timeout",
		model.FailureRateLimit:   "rate_limit_exceeded",
		model.FailureInvalid: `invalid_prompt data_residency_mismatch bio_policy misalignment_policy_violation invalid_image
			invalid_image_format invalid_base64_image invalid_image_url image_too_large image_too_small image_parse_error
			image_content_policy_violation invalid_image_mode image_file_too_large unsupported_image_media_type
			empty_image_file failed_to_download_image image_file_not_found`,
	} {
		for code := range strings.FieldsSeq(codes) {
			t.Run(code, func(t *testing.T) {
				failed := `{"type":"response.failed","response":{"error":{"code":"` + code + `","message":"The request failed."}}}`
				pt.Fail(t, serving(openai.Responses, pt.Events(failed)), pt.Hello(), want)
			})
		}
	}
}
