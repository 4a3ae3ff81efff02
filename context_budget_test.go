package heddle_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// reporting adds the input count that count gives for each request.
func reporting(count func(req *model.Request) int, turn heddletest.Turn) heddletest.Turn {
	return func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		answer, err := turn(ctx, req)
		if err == nil {
			answer.Usage = model.Usage{InputTokens: count(req), OutputTokens: 1}
		}
		return answer, err
	}
}

func TestOldResultsAreTrimmedInOneBatch(t *testing.T) {
	notes := simple("notes", func(context.Context, *tool.Call) (string, error) { return filler("notes", 300), nil })
	notes.KeepResults = true
	broken := simple("broken", func(context.Context, *tool.Call) (string, error) { return "", errors.New(filler("failure", 300)) })
	write := simple("write", func(context.Context, *tool.Call) (string, error) { return "ok", nil })
	m := heddletest.NewModel(
		reply(emitting("same", 700), call("notes", nil), call("broken", nil)),
		reply(emitting("plain", 3000), call("write", map[string][]string{"lines": {"short", filler(`a "long" line`, 2500)}})),
		reply(emitting("same", 700)), reply(emitting("newest", 2000)), reply(emitting("small", 5)), say("done"),
	)
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{emit, notes, broken, write}, Budget: window.Budget{InputTokens: 11_000}})
	h.complete("go")
	expect.Equal(t, h.reliefs(), []string{"trim"})
	expect.Equal(t, h.explained(4).Relief[0].Items, []string{"result:2:0", "message:3", "result:4:0"})

	trimmed := m.Requests()[4].Messages
	expect.Contains(t, trimmed[2].Parts[0].Result.Text(), "Same as the later result:6:0")
	expect.Contains(t, shownText(m.Requests()[4]), filler("notes", 300), filler("failure", 300), filler("same", 700), filler("newest", 2000))
	whole := filler("plain", 3000)
	expect.Equal(t, trimmed[4].Parts[0].Result.Text(), whole[:342]+"\n[… 14493 characters omitted; context_read result:4:0 …]\n"+whole[len(whole)-170:])
	var arguments struct{ Lines []string }
	expect.NoError(t, json.Unmarshal([]byte(trimmed[3].Parts[1].Call.Arguments), &arguments))
	expect.Equal(t, arguments.Lines[0], "short")
	expect.Contains(t, arguments.Lines[1], `a "long" line`, "context_read message:3")

	expect.Equal(t, m.Requests()[5].Messages[:len(trimmed)], trimmed)
	expect.Equal(t, h.results()[3].Text(), whole)
}

func TestWithoutReadBackNothingIsTrimmedOrOffered(t *testing.T) {
	m := heddletest.Always(summarising(working(12, 500)))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{emit}, Budget: window.Budget{InputTokens: 6000, DisableReadBack: true}})
	h.complete("go")
	expect.Equal(t, h.reliefs(), []string{"summary"})
	omits(t, toJSON(t, lastOf(m.Requests()).Tools)+shownText(lastOf(m.Requests())), "context_read", "context_search")
}

func TestHugeResultsAreStoredWholeAndShownAsPreviews(t *testing.T) {
	const budget = 12_000
	for name, size := range map[string]int{"each over the limit": 30_000, "too large together": 3000} {
		t.Run(name, func(t *testing.T) {
			calls := []model.Part{emitting("small", 100)}
			for i := range 8 {
				calls = append(calls, emitting(fmt.Sprint("huge-", i), size))
			}
			m := heddletest.NewModel(reply(calls...), reply(call("context_read", `{"ref":"result:2:8","offset":14000,"limit":100}`)), say("done"))
			h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{emit}, Budget: window.Budget{InputTokens: budget}})
			h.complete("go")
			batch := m.Requests()[1].Messages[2]
			if shown := sizeOf(&model.Request{Messages: []*model.Message{batch}}); shown > budget/3+50 {
				t.Errorf("the batch shows %d tokens", shown)
			}
			expect.Equal(t, batch.Parts[0].Result.Text(), filler("small", 100))
			for i := range 8 {
				expect.Contains(t, batch.Parts[i+1].Result.Text(), fmt.Sprint("huge-", i), fmt.Sprint("context_read result:2:", i+1))
				expect.Equal(t, h.results()[i+1].Text() == filler(fmt.Sprint("huge-", i), size), true)
			}
			expect.Contains(t, lastOf(h.results()).Text(), filler("huge-7", size)[14000:14100])
		})
	}
}

func TestAResultIsShownWholeUpTo50000Characters(t *testing.T) {
	m := heddletest.NewModel(reply(emitting("12345", 9999), emitting("123456", 9999)), say("done"))
	start(t, heddle.Options{Model: m, Tools: []tool.Tool{emit}}).complete("go")
	results := lastOf(m.Requests()).Messages[2].Parts
	expect.Equal(t, len(results[0].Result.Text()), 50_000)
	expect.Contains(t, results[1].Result.Text(), "46001 characters omitted")
}

func TestAPreviewIsTrimmedOnceItIsOld(t *testing.T) {
	m := heddletest.NewModel(reply(emitting("12345", 19_999)), reply(emitting("a", 1500)), reply(emitting("b", 1500)),
		reply(emitting("c", 1500)), reply(emitting("d", 1500)), say("done"))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{emit}, Budget: window.Budget{InputTokens: 8000}})
	h.complete("go")
	expect.Equal(t, h.reliefs(), []string{"preview", "trim"})
	shown := lastOf(m.Requests()).Messages[2].Parts[0].Result.Text()
	expect.Contains(t, shown, "12345 word", "99488 characters omitted; context_read result:2:0")
	expect.Equal(t, strings.Count(shown, "omitted"), 1)
}

func TestRequiredContentAboveThePressureLineKeepsTheSessionGoing(t *testing.T) {
	m := heddletest.Always(summarising(inTurn(say("noted"), working(40, 150))))
	h := start(t, heddle.Options{
		Model: m, Tools: []tool.Tool{emit}, Budget: window.Budget{InputTokens: 10_000},
		Sources: contributing(window.Contribution{Key: "big", Text: filler("big", 8200)}),
	})
	h.complete("an earlier wish")
	h.complete("go")
	for _, req := range stepRequests(m) {
		expect.Contains(t, req.Snapshot+shownText(req), filler("big", 8200), "an earlier wish")
		if size := sizeOf(req); size < 8000 || size > 10_000 {
			t.Fatalf("a request has %d tokens", size)
		}
	}
	if summaries := len(summaryRequests(m)); summaries == 0 || summaries > 10 {
		t.Errorf("40 steps had %d summaries", summaries)
	}
}

func TestAPromptOverTheBudgetFailsWithTheSizesAndTheSessionRecovers(t *testing.T) {
	m := heddletest.Always(summarising(say("done")))
	h := start(t, heddle.Options{Model: m, Instruction: filler("rules", 99), Budget: window.Budget{InputTokens: 4000}})
	result := h.ask(filler("huge", 20_000))
	ended(t, result, heddle.StopFailed, heddle.CodeOverBudget)
	expect.Contains(t, result.Error.Message, "the budget is 4000", "tools ", "system 10", "history 20", "snapshot 0")
	expect.Equal(t, len(m.Requests()), 0)

	h.complete("something shorter")
	words := 0
	for _, req := range m.Requests() {
		if words += strings.Count(shownText(req), " word"); sizeOf(req) > 4000 {
			t.Errorf("a request has %d tokens", sizeOf(req))
		}
	}
	if words < 19_990 { // a batch may end inside a word
		t.Errorf("the summariser read %d words of the prompt", words)
	}
	expect.Equal(t, h.messages()[0].Text(), filler("huge", 20_000))
}

func TestTheProvidersCountCorrectsTheEstimate(t *testing.T) {
	dearer := func(req *model.Request) int { return sizeOf(req) * 3 / 2 }
	m := heddletest.Always(reporting(dearer, summarising(working(40, 200))))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{emit}, Budget: window.Budget{InputTokens: 8000}})
	h.complete("go")
	for step, err := range h.session.Steps(h.ctx, 6) {
		expect.NoError(t, err)
		if count := step.Usage.InputTokens; count > 6600 || step.Estimate < count*95/100 || step.Estimate > count*105/100 {
			t.Fatalf("step %d was estimated at %d and counted at %d", step.Index, step.Estimate, count)
		}
	}
}

func TestACountThatCannotBeTrueIsIgnored(t *testing.T) {
	for name, c := range map[string]struct {
		count    func(req *model.Request) int
		warnings int
	}{
		"missing":   {func(*model.Request) int { return 0 }, 0},
		"far low":   {func(req *model.Request) int { return sizeOf(req) / 10 }, 1},
		"truncated": {func(req *model.Request) int { return min(sizeOf(req), 3000) }, 1},
		"truncated by whole messages": {func(req *model.Request) int {
			return min(sizeOf(req), 3000-len(req.Messages)%7*20)
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			m := heddletest.Always(reporting(c.count, summarising(working(90, 80))))
			h := start(t, heddle.Options{
				Model: m, Tools: []tool.Tool{emit}, Budget: window.Budget{InputTokens: 8000}, Logger: slog.New(slog.NewTextHandler(&log, nil)),
			})
			h.complete("go")
			for _, req := range m.Requests() {
				if size := sizeOf(req); size > 7200 {
					t.Fatalf("a request has %d tokens", size)
				}
			}
			expect.Equal(t, strings.Count(log.String(), "truncating"), c.warnings)
		})
	}
}

func TestAProviderThatLeavesReasoningOutIsBelieved(t *testing.T) {
	var log bytes.Buffer
	thought := model.Part{Kind: model.KindReasoning, Text: filler("hmm", 1000)}
	count := func(req *model.Request) int { return sizeOf(req) - 1000*strings.Count(shownText(req), "hmm") }
	h := start(t, heddle.Options{
		Model:  heddletest.Always(reporting(count, reply(thought, model.TextPart("done")))),
		Budget: window.Budget{InputTokens: 8000}, Logger: slog.New(slog.NewTextHandler(&log, nil)),
	})
	for range 20 {
		h.complete("go")
	}
	expect.Equal(t, log.String(), "")
	expect.Equal(t, h.reliefs(), nil)
	// The low counts say nothing about text that is new.
	ended(t, h.ask(filler("huge", 9000)), heddle.StopFailed, heddle.CodeOverBudget)
	h.complete("something shorter")
}

// limitedTo refuses the requests that are larger than a window, with or without saying by how much.
func limitedTo(limit int, states bool, turn heddletest.Turn) heddletest.Turn {
	return func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		size := sizeOf(req) * 5 / 4
		if size <= limit {
			return turn(ctx, req)
		}
		overflow := &model.Error{Provider: "test", Failure: model.FailureOverflow, Message: "too long"}
		if states {
			overflow.InputTokens, overflow.WindowTokens = size, limit
		}
		return nil, overflow
	}
}

func TestABudgetThatIsTooHighRecoversFromAnOverflow(t *testing.T) {
	for _, states := range []bool{true, false} {
		t.Run(fmt.Sprint("sizes stated: ", states), func(t *testing.T) {
			h := start(t, heddle.Options{Model: heddletest.Always(limitedTo(4000, states, summarising(working(60, 300)))), Tools: []tool.Tool{emit}})
			expect.Equal(t, h.complete("go").Steps, 61)
			expect.Equal(t, len(h.events(heddle.EventOverflowed)), 1)
			h = h.restart()
			h.complete("again")
			// A stated window is remembered, and a guess is not.
			expect.Equal(t, h.explained(61).Budget, map[bool]int{true: 3600, false: 96_000}[states])
		})
	}
}

func TestAnOverflowIsRetriedOnce(t *testing.T) {
	m := heddletest.Always(limitedTo(2000, true, summarising(say("done"))))
	h := start(t, heddle.Options{Model: m})
	ended(t, h.ask(filler("large", 5000)), heddle.StopFailed, "model_overflow")
	expect.Equal(t, len(m.Requests()), 2)
	h.complete("something shorter")
}

// Some models count an image at thirty times the usual price.
func TestACountFarAboveTheEstimateDoesNotEndTheSession(t *testing.T) {
	count := func(req *model.Request) int { return sizeOf(req) + 25_000*strings.Count(shownText(req), "costly") }
	m := heddletest.Always(reporting(count, summarising(inTurn(reply(emitting("costly", 300)), say("done")))))
	h := start(t, heddle.Options{Model: m, Instruction: filler("rules", 4000), Tools: []tool.Tool{emit}, Budget: window.Budget{InputTokens: 8000}})
	h.complete("look")
	for range 3 {
		h.complete("go on")
	}
	expect.Equal(t, h.reliefs(), []string{"summary"})
	omits(t, shownText(lastOf(m.Requests())), "costly")
}
