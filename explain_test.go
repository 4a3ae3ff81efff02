package heddle_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/budget/summary"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/anthropic"
	"github.com/heddle/heddle/provider/gemini"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// busyServer thinks at every step, calls emit in nine of ten, and writes summaries.
func busyServer(t *testing.T) *apitest.Server {
	steps := 0
	server := apitest.NewFunc(func(req *apitest.Request) apitest.Reply {
		if isSummaryBody(req) {
			return apitest.Text("The gist.")
		}
		answer := apitest.Calling("emit", fmt.Sprintf(`{"label":"é<%d>","size":500}`, steps))
		if steps++; steps%10 == 0 {
			answer = apitest.Text("done")
		}
		answer.Reasoning = fmt.Sprint("thought ", steps)
		return answer
	})
	t.Cleanup(server.Close)
	return server
}

func isSummaryBody(req *apitest.Request) bool {
	return strings.Contains(req.Last().Text, summary.Instruction)
}

func busyOptions(m model.Model) heddle.Options {
	return heddle.Options{
		Model: m, Instruction: "Work.", Tools: []tool.Tool{emit}, Budget: window.Budget{InputTokens: 8000},
		Sections: window.Sections{Memory: window.Section{Slots: []window.Slot{{Name: "facts", Content: "It is May."}}}},
		Sources: []window.Source{func(_ context.Context, scope window.Scope) ([]window.Contribution, error) {
			return []window.Contribution{{Key: "clock", Text: fmt.Sprint("tick ", scope.Step/2), Trusted: true}}, nil
		}},
	}
}

func TestExplainGivesTheBytesThatTheServerReceived(t *testing.T) {
	for name, connect := range map[string]func(url string) model.Model{
		"chat": func(url string) model.Model { return openai.New(openai.Options{Model: "m", BaseURL: url}) },
		"responses": func(url string) model.Model {
			return openai.New(openai.Options{Model: "m", BaseURL: url, Style: openai.Responses})
		},
		"messages": func(url string) model.Model {
			return anthropic.New(anthropic.Options{Model: "m", BaseURL: url, PrefixBinding: new(true)})
		},
		"gemini": func(url string) model.Model { return gemini.New(gemini.Options{Model: "m", BaseURL: url}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, dir := busyServer(t), t.TempDir()
			opts := busyOptions(connect(server.URL))
			opts.Store = openSQLite(t, dir)
			h := start(t, opts)
			for i := range 4 {
				h.complete("go")
				h = h.restart(func(o *heddle.Options) { o.Instruction, o.Model = fmt.Sprint("Work, take ", i/2), connect(server.URL) })
			}
			expect.NoError(t, server.Err())
			expect.Contains(t, strings.Join(h.reliefs(), " "), "trim", "summary")

			// The reader has none of the configuration, and a model with other options.
			h = start(t, heddle.Options{Store: openSQLite(t, dir)})
			received := slices.DeleteFunc(server.Requests(), isSummaryBody)
			expect.Equal(t, len(received), 40)
			for step, req := range received {
				x, err := h.session.Explain(h.ctx, step, openai.New(openai.Options{}), anthropic.New(anthropic.Options{}), gemini.New(gemini.Options{}))
				expect.NoError(t, err)
				expect.Equal(t, x.Body, string(req.Body))
				expect.Equal(t, x.Exact, true)
			}
		})
	}
}

func TestBoundThinkingIsLostOnlyWhereThePrefixHadToChange(t *testing.T) {
	server := busyServer(t)
	server.EnforceBinding()
	var dropped []int // by the server, at each step
	opts := busyOptions(anthropic.New(anthropic.Options{Model: "m", BaseURL: server.URL, PrefixBinding: new(true)}))
	opts.ModelMiddleware = []model.Middleware{func(next model.StreamFunc) model.StreamFunc {
		return func(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
			return func(yield func(model.Chunk, error) bool) {
				before := server.DroppedThinking()
				next(ctx, req)(yield)
				if !asksForSummary(req) {
					dropped = append(dropped, server.DroppedThinking()-before)
				}
			}
		}
	}}
	h := start(t, opts)
	for range 4 {
		h.complete("go")
		h = h.restart()
	}
	h.restart(func(o *heddle.Options) { o.Instruction = "Work harder." }).complete("go")
	expect.NoError(t, server.Err())
	h = h.restart()
	expect.Contains(t, strings.Join(h.reliefs(), " "), "trim", "summary")
	expect.Equal(t, dropped[0], 0)
	for step := 1; step < len(dropped); step++ {
		if changed := len(h.explained(step).Relief) > 0 || step == 40; dropped[step] != dropped[step-1] && !changed {
			t.Errorf("step %d lost %d blocks, and the one before %d", step, dropped[step], dropped[step-1])
		}
	}
	if slices.Max(dropped) == 0 {
		t.Error("the server bound nothing")
	}
}

func TestExplainSaysWhatWasLeftOutAndWhy(t *testing.T) {
	counted := func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		return &model.Reply{Parts: []model.Part{model.TextPart("done")}, Usage: model.Usage{InputTokens: sizeOf(req) + 7, CachedTokens: 64}}, ctx.Err()
	}
	m := heddletest.Always(summarising(inTurn(
		reply(emitting("a", 300), model.TextPart(filler("thinking aloud", 2000))), reply(emitting("b", 1)), reply(emitting("c", 1500)), counted,
	)))
	h := start(t, heddle.Options{
		Model: m, Instruction: filler("rules", 500), Tools: []tool.Tool{emit}, Budget: window.Budget{InputTokens: 5200},
		Sources: contributing(window.Contribution{Key: "must", Text: "stay"}, window.Contribution{Key: "may", Text: filler("go", 200), Optional: true}),
	})
	h.complete("go")
	expect.Equal(t, h.explained(2).Relief, []heddle.Relief{})
	x, sent := h.explained(3), lastOf(m.Requests())
	var stages []string
	for _, relief := range x.Relief {
		stages = append(stages, string(relief.Stage))
		expect.Contains(t, relief.Reason, "pressure line")
	}
	expect.Equal(t, stages, []string{"trim", "drop", "summary"})
	expect.Equal(t, x.Relief[1].Items, []string{"may"})
	expect.Equal(t, x.Request.Messages, sent.Messages)
	expect.Equal(t, x.Snapshot, sent.Snapshot)
	parts := x.Tokens
	expect.Equal(t, parts.Tools+parts.System+parts.Summary+parts.History+parts.Snapshot, x.Estimate)
	expect.Equal(t, x.Estimate, sizeOf(sent)+4) // the snapshot is framed as a message
	expect.Equal(t, []int{x.Usage.InputTokens, x.Usage.CachedTokens, x.Budget, x.PressureLine}, []int{sizeOf(sent) + 7, 64, 5200, 4160})
	expect.Contains(t, x.Note, "did not encode")

	for _, step := range []int{-1, 4} {
		_, err := h.session.Explain(h.ctx, step)
		expect.Equal(t, errors.Is(err, heddle.ErrNotFound), true)
	}
}

func TestExplainSaysWhenItOnlyReconstructs(t *testing.T) {
	rewrite := func(next model.StreamFunc) model.StreamFunc {
		return func(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
			changed := *req
			changed.System += " Quickly."
			return next(ctx, &changed)
		}
	}
	for note, change := range map[string]func(*heddle.Options){
		"snapshot was not kept": func(o *heddle.Options) { o.Budget.ForgetSnapshots = true },
		"middleware":            func(o *heddle.Options) { o.ModelMiddleware = []model.Middleware{rewrite} },
	} {
		opts := busyOptions(openai.New(openai.Options{Model: "m", BaseURL: busyServer(t).URL}))
		change(&opts)
		h := start(t, opts)
		h.complete("go")
		x := h.explained(1)
		expect.Equal(t, x.Exact, false)
		expect.Contains(t, x.Note, note)
		expect.Contains(t, x.Body, "It is May.")
	}
}
