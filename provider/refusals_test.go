package provider_test

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/openai"
)

// These are requests that a hosted API is known to refuse. As the history goes
// with every request, one such message would end its session for good.

func afterCall(content ...model.Part) *model.Request {
	call := pt.Assistant(pt.Call("a", "f", "{}"))
	return &model.Request{Messages: []*model.Message{pt.User("go"), call, pt.Results(call, content...)}}
}

func TestResultImageThatCannotBeSentBecomesANote(t *testing.T) {
	req := afterCall(model.TextPart("drawn"), model.ImagePart("image/svg+xml", []byte("<svg/>")), picture)
	req.Snapshot = "noon"
	eachFormat(t, func(t *testing.T, f format) {
		for _, merge := range []bool{false, true} {
			server := pt.Server(t, apitest.Text("ok"))
			pt.Succeed(t, f.open(settings{name: f.model, url: server.URL, merge: merge}), req)
			pt.Contains(t, string(server.Requests()[0].Body), "drawn", "An image is left out", "image/svg+xml", "!PHN2Zy8+", "iVBORw==")
		}
	})
	if req.Messages[2].Parts[0].Result.Content[1].Image == nil {
		t.Error("the request's own message was changed")
	}
}

func TestPromptImageThatCannotBeSentFailsOnlyItsOwnRequest(t *testing.T) {
	scan := pt.User("see", model.ImagePart("image/tiff", []byte("II")))
	eachFormat(t, func(t *testing.T, f format) {
		server := pt.Server(t, apitest.Text("ok"))
		pt.Succeed(t, f.at(server), &model.Request{Messages: []*model.Message{scan, pt.User("never mind")}})
		pt.Contains(t, string(server.Requests()[0].Body), "An image is left out", "image/tiff", "never mind")
	})
}

func TestAnthropicGetsNoResultImageOverItsLimit(t *testing.T) {
	m := openAnthropic(settings{name: "claude-sonnet-4-6"})
	pt.Contains(t, pt.Body(t, m, afterCall(model.ImagePart("image/png", make([]byte, 4<<20)))), "An image is left out", "!base64")
}

func TestFailedResultWithAnImageIsValid(t *testing.T) {
	req := afterCall(model.TextPart("no such button"), picture)
	req.Messages[2].Parts[0].Result.IsError = true
	eachFormat(t, func(t *testing.T, f format) {
		server := pt.Server(t, apitest.Text("ok"))
		pt.Succeed(t, f.at(server), req)
		pt.Contains(t, strings.ToLower(string(server.Requests()[0].Body)), `"error`, "no such button", "ivborw==")
	})
}

func TestThinkingBudgetWaitsForTheEndOfALoopThatHasNoThinking(t *testing.T) {
	m := openAnthropic(settings{name: "claude-sonnet-4-5", extra: map[string]any{
		"thinking": map[string]any{"type": "enabled", "budget_tokens": 2000},
	}})
	thought := func(issuer string) model.Part {
		return model.Part{Kind: model.KindReasoning, Text: "hm", Opaque: &model.Opaque{Provider: issuer, Data: "thinking:S"}}
	}
	user, answer := pt.User("go"), pt.Assistant(thought("anthropic"), model.TextPart("done"))
	own, foreign := pt.Assistant(thought("anthropic"), pt.Call("a", "f", "{}")), pt.Assistant(thought("gemini"), pt.Call("b", "f", "{}"))
	bare := pt.Assistant(pt.Call("c", "f", "{}"))
	memo := new(model.Memo)
	for name, test := range map[string]struct {
		messages []*model.Message
		thinks   bool
	}{
		"a first step":            {[]*model.Message{user}, true},
		"its own loop":            {[]*model.Message{user, own, pt.Results(own), bare, pt.Results(bare)}, true},
		"another provider's loop": {[]*model.Message{user, answer, user, foreign, pt.Results(foreign)}, false},
		"a loop cut by a summary": {[]*model.Message{user, bare, pt.Results(bare)}, false},
		"the turn after":          {[]*model.Message{user, bare, pt.Results(bare), pt.Assistant(model.TextPart("done")), user}, true},
	} {
		if body := pt.Body(t, m, &model.Request{Messages: test.messages, Memo: memo}); strings.Contains(body, "budget_tokens") != test.thinks {
			t.Errorf("%s is sent as %s", name, body)
		}
	}
}

func TestSchemaGoesInThePromptWhereJSONModeRulesOutTools(t *testing.T) {
	for field, m := range map[string]model.Model{
		"responseMimeType": openGemini(settings{name: "gemini-2.5-flash"}),
		"response_format":  openai.New(openai.Options{Preset: "groq", Model: "m", APIKey: "test-key"}),
	} {
		req := pt.Hello()
		req.OutputSchema, req.Memo = []byte(`{"type":"object","properties":{"answer":{"type":"string"}}}`), new(model.Memo)
		pt.Contains(t, pt.Body(t, m, req), field)
		req.Tools = []model.Tool{{Name: "f"}}
		pt.Contains(t, pt.Body(t, m, req), "!"+field, "!responseJsonSchema", `matches this schema`, `\"answer\"`)
	}
}
