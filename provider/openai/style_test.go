package openai_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/openai"
)

// gateway stands before a test server. It refuses some paths, and records the last word of each.
type gateway struct {
	url   string
	mu    sync.Mutex
	paths []string
}

func newGateway(t *testing.T, refusals map[string]apitest.Reply) *gateway {
	behind := apitest.NewFunc(func(*apitest.Request) apitest.Reply { return apitest.Text("ok") })
	t.Cleanup(behind.Close)
	target, err := url.Parse(behind.URL)
	if err != nil {
		t.Fatal(err)
	}
	g := new(gateway)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		g.paths = append(g.paths, path.Base(r.URL.Path))
		g.mu.Unlock()
		if refusal, refused := refusals[path.Base(r.URL.Path)]; refused {
			http.Error(w, refusal.Body, refusal.Status)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	g.url = front.URL
	return g
}

func (g *gateway) seen() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return strings.Join(g.paths, " ")
}

func helloWithATool() *model.Request {
	req := pt.Hello()
	req.Tools = []model.Tool{{Name: "f"}}
	return req
}

func TestResponsesIsChosenWhereChatWouldFail(t *testing.T) {
	effort := func(level string) map[string]any { return map[string]any{"reasoning_effort": level} }
	chatOnly := map[string]apitest.Reply{"responses": apitest.Error(http.StatusNotFound, "no such route")}
	badGateway := map[string]apitest.Reply{"responses": apitest.Error(http.StatusBadGateway, "no upstream")}
	pointsOn := map[string]apitest.Reply{"completions": apitest.Error(http.StatusBadRequest,
		"Function tools with reasoning_effort are not supported for gpt-6.2-sol in /v1/chat/completions. To use function tools, use /v1/responses.")}
	for name, test := range map[string]struct {
		options  openai.Options
		refusals map[string]apitest.Reply
		want     string
	}{
		"a current GPT":             {openai.Options{Model: "gpt-6.2-sol", MaxTokens: 9}, nil, "responses responses"},
		"under a gateway's name":    {openai.Options{Model: "openai/gpt-5.6-sol", ExtraBody: effort("high")}, nil, "responses responses"},
		"without reasoning":         {openai.Options{Model: "gpt-5.6-sol", ExtraBody: effort("none")}, nil, "completions completions"},
		"an older GPT":              {openai.Options{Model: "gpt-4.1"}, nil, "completions completions"},
		"another model":             {openai.Options{Model: "qwen3"}, nil, "completions completions"},
		"an alias of a current GPT": {openai.Options{Model: "smart"}, pointsOn, "completions responses responses"},
		"a server with only Chat":   {openai.Options{Model: "gpt-5.4", ExtraBody: effort("high")}, chatOnly, "responses completions completions"},
		"a gateway with only Chat":  {openai.Options{Model: "gpt-5.4", ExtraBody: effort("high"), MaxRetries: -1}, badGateway, "responses completions completions"},
		"a deployment at Azure":     {openai.Options{Preset: "azure", Model: "prod"}, nil, "responses responses"},
		"another model at Azure":    {openai.Options{Preset: "azure", Model: "DeepSeek-V4"}, chatOnly, "responses completions completions"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGateway(t, test.refusals)
			test.options.BaseURL = g.url
			m := openai.New(test.options)
			for range 2 {
				pt.Succeed(t, m, helloWithATool())
			}
			if g.seen() != test.want {
				t.Errorf("the requests went to %s, want %s", g.seen(), test.want)
			}
		})
	}
}

func TestChosenStyleIsNotSecondGuessed(t *testing.T) {
	g := newGateway(t, nil)
	m := openai.New(openai.Options{Model: "gpt-6.2-sol", BaseURL: g.url, Style: openai.ChatCompletions})
	pt.Fail(t, m, helloWithATool(), model.FailureInvalid, "/v1/responses")
	if g.seen() != "completions" {
		t.Errorf("the requests went to %s", g.seen())
	}
}

func TestWhenBothStylesFailTheErrorNamesTheCause(t *testing.T) {
	for want, refusal := range map[string]apitest.Reply{
		"the real cause": apitest.Error(http.StatusBadRequest, "the real cause"),
		"function tools": apitest.Error(http.StatusNotFound, "no such route"),
	} {
		g := newGateway(t, map[string]apitest.Reply{"responses": refusal})
		pt.Fail(t, openai.New(openai.Options{Model: "gpt-6.2-sol", BaseURL: g.url}), helloWithATool(), model.FailureInvalid, want)
	}
}

func TestRegionalHostGetsResponsesForACurrentModel(t *testing.T) {
	for name, want := range map[string]string{"gpt-6.2-sol": `"input"`, "gpt-4.1": `"messages"`} {
		m := openai.New(openai.Options{Model: name, BaseURL: "https://eu.api.openai.com/v1", APIKey: "key", HTTPClient: pt.Serving("")})
		pt.Contains(t, pt.Body(t, m, pt.Hello()), want)
	}
}

func TestFirstResponsesEncoderStillReadsTheName(t *testing.T) {
	m := openai.New(openai.Options{Model: "m", HTTPClient: pt.Serving("")})
	for name, want := range map[string]string{"gpt-4o": "!include", "my-chat": "!include", "gpt-5": "include", "ft:gpt-4o:x": "include"} {
		body, _, err := m.Replay(model.Wire{Encoder: "openai.responses/1", Params: []byte(`{"model":"` + name + `"}`)}, pt.Hello())
		if err != nil {
			t.Fatal(err)
		}
		pt.Contains(t, string(body), want)
	}
}
