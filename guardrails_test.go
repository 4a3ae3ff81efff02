package heddle_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

const secret = "7355608"

func mask(text string) string { return strings.ReplaceAll(text, secret, "***") }

func beforeStore(handle func(*plugin.Content) error) plugin.Plugin {
	return plugin.Plugin{Name: "before-store", Hooks: []plugin.Hook{
		plugin.BeforeStore.Handle(func(_ context.Context, c plugin.Content) (plugin.Content, error) {
			err := handle(&c)
			return c, err
		}),
	}}
}

func masking() plugin.Plugin {
	return beforeStore(func(c *plugin.Content) error {
		for i, text := range c.Texts {
			c.Texts[i] = mask(text)
		}
		return nil
	})
}

func (h *harness) export() string {
	h.t.Helper()
	var out strings.Builder
	expect.NoError(h.t, h.session.Export(h.ctx, &out))
	return out.String()
}

func lacksSecret(t *testing.T, what, text string) {
	t.Helper()
	if at := strings.Index(text, secret); at >= 0 {
		t.Fatalf("%s has the secret, after %q", what, text[max(0, at-120):at])
	}
}

// plantEverywhere has the secret reach a session by each way in, but for the text of a reply.
func plantEverywhere(t *testing.T, plugins ...plugin.Plugin) (*harness, *heddletest.Model) {
	m := heddletest.NewModel(
		reply(call("look", map[string]string{"q": "arguments " + secret}), call("fail", nil), call("ask", nil), call("outside", nil), call("risky", nil)),
		say("done"),
	)
	risky := simple("risky", func(_ context.Context, c *tool.Call) (string, error) { return "ran", nil })
	risky.Policy, risky.Preview = tool.Always(tool.Confirm), func(context.Context, *tool.Call) string { return "preview " + secret }
	h := start(t, heddle.Options{
		Model: m, Plugins: plugins,
		Sources: []window.Source{func(context.Context, window.Scope) ([]window.Contribution, error) {
			return []window.Contribution{{Key: "crm", Text: "source " + secret}}, nil
		}},
		Tools: []tool.Tool{
			{Name: "look", Run: func(_ context.Context, c *tool.Call) (tool.Result, error) {
				c.Write(state.Put("found", "write "+secret))
				return tool.Result{Content: []model.Part{model.TextPart("result " + secret)}, Raw: json.RawMessage(`{"raw ` + secret + `": [` + secret + `]}`)}, nil
			}},
			simple("fail", func(context.Context, *tool.Call) (string, error) { return "", errors.New("failure " + secret) }),
			simple("ask", func(_ context.Context, c *tool.Call) (string, error) {
				if c.Answer != nil {
					return "told " + c.Answer.Text(), nil
				}
				return "", &tool.Suspension{Prompt: "question " + secret, Payload: json.RawMessage(`"payload ` + secret + `"`)}
			}),
			{Name: "outside"}, risky,
		},
	})
	expect.NoError(t, h.agent.Sessions().Delete(h.ctx, "s"))
	h.session = expect.Value(h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{ID: "s", Instruction: "instruction " + secret}))(t)
	expect.NoError(t, h.session.SetContext(h.ctx, []window.Contribution{{Key: "page", Text: "pushed " + secret}}))
	expect.NoError(t, h.session.Rename(h.ctx, "title "+secret))
	initial := expect.Value(state.New(map[string]any{"given": []string{"state " + secret}}))(t)
	result := h.wait(h.send(heddle.Prompt{Text: "prompt " + secret, Background: "background " + secret, State: initial}))
	answers := map[string]tool.Answer{
		"ask":     tool.TextAnswer("answer " + secret),
		"outside": {Result: json.RawMessage(`{"n":` + secret + `}`), Writes: []state.Write{state.Put("told", "written "+secret)}},
		"risky":   {Decision: tool.Approve, Arguments: json.RawMessage(`{"to":"edited ` + secret + `"}`)},
	}
	for len(result.Pending) > 0 {
		result = h.answer(result.Pending[0], answers[result.Pending[0].Tool])
	}
	ended(t, result, heddle.StopCompleted, "")
	return h, m
}

var maskedEverywhere = []string{
	"instruction ***", "pushed ***", "source ***", "prompt ***", "background ***", "state ***", "arguments ***", "result ***", `{"raw ***":["***"]}`,
	"write ***", "failure ***", "question ***", "payload ***", "preview ***", "answer ***", `{"n":"***"}`, "written ***", "edited ***",
}

func TestBeforeStoreCoversEveryWayIntoASession(t *testing.T) {
	h, m := plantEverywhere(t, masking())
	lacksSecret(t, "the export", h.export())
	expect.Contains(t, h.export(), maskedEverywhere...)
	for _, req := range m.Requests() {
		lacksSecret(t, "a request", req.System+req.Snapshot+toJSON(t, req.Messages))
	}
}

func TestAnImportPassesBeforeStore(t *testing.T) {
	source, _ := plantEverywhere(t)
	source = source.restart(func(o *heddle.Options) { o.Dispatcher = idleDispatcher{} })
	source.send(heddle.Text("queued " + secret))
	h := start(t, heddle.Options{Model: heddletest.Always(say("hello")), Plugins: []plugin.Plugin{masking()}})
	h.session = expect.Value(h.agent.Sessions().Import(h.ctx, strings.NewReader(source.export()), "copy"))(t)
	lacksSecret(t, "the copy", h.export())
	expect.Contains(t, h.export(), append(maskedEverywhere, "queued ***")...)
	expect.Equal(t, expect.Value(h.session.Info(h.ctx))(t).Title, "title ***")
	expect.Equal(t, h.resume().Text, "hello")
}

// idleDispatcher leaves all input in the inbox.
type idleDispatcher struct{}

func (idleDispatcher) DispatchSession(context.Context, string, time.Time) error { return nil }
func (idleDispatcher) DispatchJob(context.Context, string, time.Time) error     { return nil }

func TestTheInboxJobsAndActionsGetOnlyWhatBeforeStoreLeaves(t *testing.T) {
	type note struct {
		SessionID string `json:"session_id"`
		Text      string `json:"text"`
	}
	notes := plugin.Plugin{Name: "notes", Actions: []plugin.Action{
		plugin.NewAction("add", "", func(_ context.Context, n note) (note, error) { return n, nil }),
	}}
	h := start(t, heddle.Options{Model: heddletest.Always(say("hello")), Plugins: []plugin.Plugin{masking(), notes}, Dispatcher: idleDispatcher{}})
	h.send(heddle.Text("queued " + secret))
	expect.Value(h.agent.PluginHost().Prompt(h.ctx, plugin.Prompt{SessionID: "s", Text: "from a plugin " + secret}))(t)
	lacksSecret(t, "the inbox", h.export())
	expect.Contains(t, h.export(), "queued ***", "from a plugin ***")

	payload := json.RawMessage(`{"session_id":"s","text":"note ` + secret + `"}`)
	expect.Equal(t, string(expect.Value(h.agent.Plugins().RunAction(h.ctx, "notes", "add", payload))(t)), mask(string(payload)))
	expect.Value(h.agent.Schedule().Add(h.ctx, schedule.Spec{SessionID: "s", Text: "later " + secret, Cron: "@daily"}))(t)
	expect.Value(h.agent.Schedule().Add(h.ctx, schedule.Spec{Plugin: "notes", Action: "add", Payload: payload, Cron: "@daily"}))(t)
	jobs := toJSON(t, expect.Value(h.agent.Schedule().List(h.ctx, schedule.Query{}))(t))
	expect.Contains(t, jobs, "later ***", "note ***")
}

func TestWhatCannotBeRewrittenIsBlocked(t *testing.T) {
	h := start(t, heddle.Options{Model: heddletest.Always(say("hello")), Plugins: []plugin.Plugin{masking()}})
	create := func(opts heddle.SessionOptions) error { return errorOf(h.agent.Sessions().Create(h.ctx, opts)) }
	prompt := func(p heddle.Prompt) error { p.Text = "hi"; return errorOf(h.session.Prompt(h.ctx, p)) }
	for name, err := range map[string]error{
		"id":          create(heddle.SessionOptions{ID: secret}),
		"meta":        create(heddle.SessionOptions{Meta: map[string]string{"note": secret}}),
		"fork":        errorOf(h.session.Fork(h.ctx, heddle.ForkOptions{ID: secret})),
		"key":         prompt(heddle.Prompt{IdempotencyKey: secret}),
		"state key":   prompt(heddle.Prompt{State: expect.Value(state.New(map[string]any{secret: 1}))(t)}),
		"schema":      prompt(heddle.Prompt{OutputSchema: json.RawMessage(`{"type":"object","description":"` + secret + `"}`)}),
		"tool":        prompt(heddle.Prompt{ExternalTools: []model.Tool{{Name: "t", Description: secret}}}),
		"context key": h.session.SetContext(h.ctx, []window.Contribution{{Key: secret, Text: "x"}}),
		"job id":      errorOf(h.agent.Schedule().Add(h.ctx, schedule.Spec{ID: secret, SessionID: "s", Text: "x", Cron: "@daily"})),
	} {
		if !errors.Is(err, heddle.ErrBlocked) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	lacksSecret(t, "the export", h.export())
	expect.NoError(t, create(heddle.SessionOptions{Meta: map[string]string{"user": secret}}))
}

func TestAnInputThatBeforeStoreRefusesIsNotStored(t *testing.T) {
	for name, c := range map[string]struct {
		handle func(*plugin.Content) error
		code   heddle.Code
		says   string
	}{
		"block":       {func(c *plugin.Content) error { c.Block = "off topic"; return nil }, heddle.CodeBlocked, "off topic"},
		"error":       {func(*plugin.Content) error { return errors.New("scanner down") }, heddle.CodeHook, "scanner down"},
		"panic":       {func(*plugin.Content) error { panic("bug") }, heddle.CodeHook, "bug"},
		"wrong count": {func(c *plugin.Content) error { c.Texts = nil; return nil }, heddle.CodeHook, "got 1 texts and returned 0"},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, heddle.Options{Model: heddletest.Always(say("hello"))})
			expect.NoError(t, h.agent.Plugins().Register(h.ctx, beforeStore(c.handle)))
			before := h.export()
			refusal, _ := errors.AsType[*heddle.Error](errorOf(h.session.Prompt(h.ctx, heddle.Text("hi"))))
			expect.Equal(t, refusal.Code, c.code)
			expect.Contains(t, refusal.Message, c.says)
			expect.Equal(t, h.export(), before)
			expect.NoError(t, h.session.Stop(h.ctx))
		})
	}
}

func TestBeforeStoreSeesTheSessionAndImagesOnceForARepeatedPrompt(t *testing.T) {
	var seen []plugin.Content
	h := start(t, heddle.Options{Model: heddletest.Always(say("hello")), Dispatcher: idleDispatcher{}})
	h.session = expect.Value(h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{ID: "hers", Meta: map[string]string{"user": "ada"}}))(t)
	expect.NoError(t, h.agent.Plugins().Register(h.ctx, beforeStore(func(c *plugin.Content) error {
		if _, err := h.session.Info(h.ctx); c.Kind != plugin.ContentPrompt { // no lock of the store is held
			return err
		}
		seen = append(seen, *c)
		return nil
	})))
	dot := model.Image{MediaType: "image/gif", Data: []byte("GIF89a\x01\x00\x01\x00\x80\x00\x00\x00\x00\x00\xff\xff\xff,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02D\x01\x00;")}
	prompt := heddle.Prompt{Text: "look", Images: []model.Image{dot}, IdempotencyKey: "k"}
	expect.Equal(t, h.send(prompt).ID(), h.send(prompt).ID())
	expect.Equal(t, seen, []plugin.Content{{SessionID: "hers", Meta: map[string]string{"user": "ada"}, Kind: plugin.ContentPrompt, Texts: []string{"look"}, Images: []model.Image{dot}}})
}

func TestInputWaitsForAGuardThatIsStartingAndForNoOtherPlugin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, guard := newGate(), masking()
		h := start(t, heddle.Options{Model: heddletest.Always(say("hello"))})
		guard.Start = func(ctx context.Context, _ *plugin.Host) error { return g.pass(ctx) }
		eager := plugin.Plugin{Name: "eager", Start: func(ctx context.Context, host *plugin.Host) error {
			return errorOf(host.Prompt(ctx, plugin.Prompt{SessionID: "s", Text: "early " + secret}))
		}}
		never := plugin.Plugin{Name: "never", Start: func(ctx context.Context, _ *plugin.Host) error { return newGate().pass(ctx) }}
		h = h.restart(func(o *heddle.Options) { o.Plugins = []plugin.Plugin{eager, guard, never} })
		var sent sync.WaitGroup
		sent.Go(func() { h.send(heddle.Text("prompt " + secret)) })
		synctest.Wait()
		g.open()
		sent.Wait()
		synctest.Wait()
		expect.Contains(t, h.export(), "early ***", "prompt ***")
	})
}

func TestAResultThatBeforeStoreBlocksIsWithheldWithItsWrites(t *testing.T) {
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(reply(call("look", nil)), say("done")),
		Tools: []tool.Tool{simple("look", func(_ context.Context, c *tool.Call) (string, error) {
			c.Write(state.Put("found", secret))
			return secret, nil
		})},
		Plugins: []plugin.Plugin{beforeStore(func(c *plugin.Content) error {
			if slices.Contains(c.Texts, secret) {
				c.Block = "it is secret"
			}
			return nil
		})},
	})
	h.complete("go")
	expect.Contains(t, h.results()[0].Text(), "withheld", "it is secret")
	lacksSecret(t, "the export", h.export())
}

func TestASummaryPassesBeforeStore(t *testing.T) {
	h := start(t, heddle.Options{
		Model: heddletest.Always(say("fine")), Plugins: []plugin.Plugin{masking()},
		Budget: window.Budget{InputTokens: 20_000, SummaryModel: heddletest.Always(say("summary " + secret))},
	})
	for range 8 {
		h.complete(strings.Repeat("many words ", 400))
	}
	expect.NoError(t, h.session.Compact(h.ctx))
	expect.Contains(t, h.export(), "summary ***")
	lacksSecret(t, "the export", h.export())
}

func TestAResultHooksChangeCoversRaw(t *testing.T) {
	const raw = `{"pin":"` + secret + `"}`
	var (
		replace = func(r *tool.Result) { r.Content = []model.Part{model.TextPart("pin ***")} }
		inPlace = func(r *tool.Result) { r.Content[0].Text = "in place" }
		extend  = func(r *tool.Result) { r.Content = append(r.Content, model.TextPart("a note")) }
		both    = func(r *tool.Result) { replace(r); r.Raw = bytes.ReplaceAll(r.Raw, []byte("pin"), []byte("key")) }
	)
	for name, c := range map[string]struct {
		edits []func(*tool.Result)
		keeps bool
	}{
		"replaced":                    {[]func(*tool.Result){replace}, false},
		"changed in place":            {[]func(*tool.Result){inPlace}, false},
		"added to":                    {[]func(*tool.Result){extend}, true},
		"changed with raw":            {[]func(*tool.Result){both}, true},
		"changed with and then alone": {[]func(*tool.Result){both, inPlace}, false},
	} {
		t.Run(name, func(t *testing.T) {
			editor := plugin.Plugin{Name: "editor"}
			for _, edit := range c.edits {
				editor.Hooks = append(editor.Hooks, plugin.ToolResult.Handle(func(_ context.Context, o plugin.Outcome) (plugin.Outcome, error) {
					edit(&o.Result)
					return o, nil
				}))
			}
			h := start(t, heddle.Options{
				Model: heddletest.NewModel(reply(call("look", nil)), say("done")), Plugins: []plugin.Plugin{editor},
				Tools: []tool.Tool{{Name: "look", Run: func(context.Context, *tool.Call) (tool.Result, error) {
					return tool.Result{Content: []model.Part{model.TextPart("a pin")}, Raw: json.RawMessage(raw)}, nil
				}}},
			})
			h.complete("go")
			expect.Equal(t, strings.Contains(h.export(), secret), c.keeps)
		})
	}
}
