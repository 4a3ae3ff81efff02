package heddle_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/budget/tokens"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// randomRun is a prompt and the replies that it gets.
type randomRun struct {
	Prompt int
	// Batches holds the size of each result of each step, and Talk that of each reply's text.
	Batches [][]int
	Talk    int
	Restart bool
	Compact bool
}

func drawBudget(t *rapid.T) window.Budget {
	return window.Budget{
		InputTokens:        rapid.IntRange(2000, 5000).Draw(t, "budget"),
		KeepRecentRatio:    float64(rapid.IntRange(1, 60).Draw(t, "keep")) / 100,
		SummaryRatio:       float64(rapid.IntRange(2, 15).Draw(t, "summary")) / 100,
		PreserveToolGroups: new(rapid.IntRange(0, 4).Draw(t, "groups")),
		PreviewChars:       rapid.IntRange(16, 1000).Draw(t, "preview"),
		DisableTrim:        rapid.IntRange(0, 4).Draw(t, "trim") == 4,
	}
}

func drawRuns(t *rapid.T, budget int) []randomRun {
	size := rapid.Map(rapid.SampledFrom([]int{3, 8, 1, 15, 0, 30, 200}), func(percent int) int { return budget * percent / 100 })
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) randomRun {
		return randomRun{
			Prompt:  rapid.IntRange(0, budget/4).Draw(t, "prompt"),
			Batches: rapid.SliceOfN(rapid.SliceOfN(size, 1, 4), 0, 10).Draw(t, "batches"),
			Talk:    rapid.IntRange(0, budget/5).Draw(t, "talk"),
			Restart: rapid.Bool().Draw(t, "restart"),
			Compact: rapid.IntRange(0, 7).Draw(t, "compact") == 7,
		}
	}), 2, 6).Draw(t, "runs")
}

// failing lets the harness, which takes a testing.TB, fail one case of a property.
type failing struct {
	testing.TB
	of *rapid.T
}

func (f failing) Fatal(args ...any)                 { f.of.Fatal(args...) }
func (f failing) Fatalf(format string, args ...any) { f.of.Fatalf(format, args...) }
func (f failing) Cleanup(clean func())              { f.of.Cleanup(clean) }

// The scripted model refuses a request that splits a call from its result, so no run with one would complete.
func TestAnyHistoryStaysInBudgetAndKeepsWhatMustStay(outer *testing.T) {
	outer.Parallel()
	seen := map[string]int{}
	rapid.Check(outer, func(rt *rapid.T) {
		t, budget := failing{outer, rt}, drawBudget(rt)
		required := filler("required", rapid.IntRange(0, budget.InputTokens*2/5).Draw(rt, "required"))
		optional := filler("optional", rapid.IntRange(0, budget.InputTokens/2).Draw(rt, "optional"))
		runs := drawRuns(rt, budget.InputTokens)

		var turns []heddletest.Turn
		var prompts []string // of each step's run
		for i, run := range runs {
			for _, sizes := range append(run.Batches, nil) {
				parts := []model.Part{model.TextPart(filler("reply", run.Talk))}
				for _, size := range sizes {
					parts = append(parts, emitting(fmt.Sprint("result-", len(turns)%3), size))
				}
				turns, prompts = append(turns, reply(parts...)), append(prompts, filler(fmt.Sprint("prompt-", i), run.Prompt))
			}
		}
		// The summary is as long as its instruction allows, at two tokens a word.
		write := func(ctx context.Context, req *model.Request) (*model.Reply, error) {
			var words int
			instruction := lastOf(req.Messages).Text()
			_, _ = fmt.Sscanf(instruction[strings.LastIndex(instruction, "Use at most"):], "Use at most %d", &words)
			return say(filler("gist", min(2*words, req.MaxTokens-1)))(ctx, req)
		}
		m := heddletest.Always(summarisingWith(write, inTurn(turns...)))
		h := start(t, heddle.Options{
			Model: m, Tools: []tool.Tool{emit}, Budget: budget,
			Sources: contributing(window.Contribution{Key: "a", Text: optional, Optional: true}, window.Contribution{Key: "b", Text: required}),
		})
		for i, run := range runs {
			ended(t, h.wait(h.send(heddle.Prompt{Text: prompts[len(stepRequests(m))], Background: fmt.Sprint("background-", i)})), heddle.StopCompleted, "")
			if run.Restart {
				h = h.restart()
			}
			if run.Compact {
				expect.NoError(t, h.session.Compact(h.ctx))
			}
		}

		for _, req := range m.Requests() {
			if size := sizeOf(req); size > budget.InputTokens {
				rt.Fatalf("a request has %d tokens", size)
			}
		}
		requests := stepRequests(m)
		step, relieved := 0, false
		for _, e := range h.events(heddle.EventStep, heddle.EventTrimmed, heddle.EventCompactionCompleted) {
			if seen[string(e.Type)]++; e.Step == nil {
				relieved = true
				continue
			}
			req := requests[step]
			expect.Contains(t, req.Snapshot, required)
			expect.Contains(t, shownText(req), prompts[step]+"\n", "background-"+prompts[step][len("prompt-"):][:1])
			expect.Equal(t, e.Step.Estimate, sizeOf(req)+tokens.Message(&model.Message{}))
			if previous := requests[max(step-1, 0)]; !relieved && !extends(req, previous) {
				rt.Fatalf("step %d does not extend the one before", step)
			}
			step, relieved = step+1, false
		}
		expect.Equal(t, step, len(turns))
	})
	if !outer.Failed() && (seen["trimmed"] == 0 || seen["compaction_completed"] == 0) {
		outer.Errorf("the cases had only %v", seen)
	}
}

func extends(req, previous *model.Request) bool {
	return req.System == previous.System && reflect.DeepEqual(req.Tools, previous.Tools) && len(req.Messages) >= len(previous.Messages) &&
		slices.EqualFunc(req.Messages[:len(previous.Messages)], previous.Messages, func(a, b *model.Message) bool { return reflect.DeepEqual(a, b) })
}
