package heddle_test

import (
	"context"
	"encoding/json"
	"iter"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// booking returns a tool that adds the nights of each call to booked.
func booking(booked *[]int) tool.Tool {
	return tool.New("book", "", func(_ context.Context, _ *tool.Call, in struct {
		Nights int    `json:"nights"`
		Room   string `json:"room,omitzero"`
	}) (string, error) {
		*booked = append(*booked, in.Nights)
		return "booked", nil
	})
}

func TestPoliciesAndApprovalsSeeTheMendedCall(t *testing.T) {
	for name, slip := range map[string]model.Part{
		"doubled":       call("book", `{"nights":3}{"nights":3}`),
		"encoded twice": call("book", `"{\"nights\":3}"`),
		"quoted number": call("book", `{"nights":"3"}`),
		"null":          call("book", `{"nights":3,"room":null}`),
		"control token": call("book<|channel|>commentary", `{"nights":3}`),
	} {
		t.Run(name, func(t *testing.T) {
			var booked []int
			opts := heddle.Options{Tools: []tool.Tool{booking(&booked)}, Policy: func(_ context.Context, c *tool.Call) (tool.Permission, error) {
				if c.Name != "book" || string(c.Arguments) != `{"nights":3}` {
					t.Errorf("the policy saw %s(%s)", c.Name, c.Arguments)
				}
				return tool.Confirm, nil
			}}
			opts.Model = heddletest.NewModel(reply(slip), say("done"))
			h := start(t, opts)
			pending := h.ask("go").Pending[0]
			expect.Equal(t, string(pending.Arguments), `{"nights":3}`)
			ended(t, h.answer(pending, tool.Answer{Decision: tool.Approve}), heddle.StopCompleted, "")
			expect.Equal(t, booked, []int{3})

			opts.Model, opts.StrictArguments = heddletest.NewModel(reply(slip), say("done")), true
			h = start(t, opts)
			h.complete("go")
			expect.Equal(t, h.results()[0].IsError, true)
			expect.Equal(t, booked, []int{3})
		})
	}
}

func TestArgumentsThatWereCutShortAreNotMended(t *testing.T) {
	var booked []int
	h := start(t, heddle.Options{Tools: []tool.Tool{booking(&booked)}, Model: heddletest.NewModel(reply(call("book", `{"nights":3`)), say("done"))})
	h.complete("go")
	expect.Contains(t, h.results()[0].Text(), "not valid JSON")
	expect.Equal(t, booked, nil)
}

func TestACallWrittenAsTextIsAskedForOnceMore(t *testing.T) {
	const written = `<tool_call>{"name":"book","arguments":{"nights":2}}</tool_call>`
	var booked []int
	opts := heddle.Options{Tools: []tool.Tool{booking(&booked)}}

	opts.Model = heddletest.NewModel(say(written), reply(call("book", `{"nights":3}`)), say("done"))
	h := start(t, opts)
	expect.Equal(t, h.complete("go").Warnings, nil)
	expect.Equal(t, h.messages()[2].Origin, heddle.OriginReminder)

	opts.Model = heddletest.Always(say(written))
	for limit, steps := range map[int]int{100: 2, 1: 1} {
		opts.Limits.Steps = limit
		result := start(t, opts).complete("go")
		expect.Equal(t, result.Steps, steps)
		expect.Equal(t, result.Text, written)
		expect.Contains(t, result.Warnings[0], "book", "as text")
	}
	expect.Equal(t, booked, []int{3})
}

func TestACallThatRepeatsWithTheSameResultGetsAWarning(t *testing.T) {
	results := []string{"same", "same", "same", "same", "other", "same", "same", "same"}
	poll := simple("poll", func(_ context.Context, c *tool.Call) (string, error) { return results[min(c.Step, 7)], nil })
	again := reply(call("poll", nil))
	h := start(t, heddle.Options{Tools: []tool.Tool{poll}, Model: heddletest.NewModel(
		again, again, again, again, again, again, again, say("done"), again, say("done"),
	)})
	h.complete("go")
	h.complete("a new prompt starts a new count")
	var warned []int
	for i, result := range h.results() {
		if strings.Contains(result.Text(), "same result") {
			warned = append(warned, i)
		}
	}
	expect.Equal(t, warned, []int{2, 3})
}

func TestAnEmptyReplyAfterResultsIsAFinish(t *testing.T) {
	counted := func(_ context.Context, req *model.Request) (*model.Reply, error) {
		return &model.Reply{Usage: model.Usage{InputTokens: sizeOf(req)}}, nil
	}
	for name, turns := range map[string][]heddletest.Turn{
		"the input is counted":           {reply(emitting("result", 2000)), counted},
		"the history is short":           {reply(emitting("result", 20)), reply()},
		"a shorter request gets no more": {reply(emitting("result", 2000)), reply(), reply()},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, heddle.Options{Tools: []tool.Tool{emit}, Model: heddletest.NewModel(append(turns, say("next"))...)})
			expect.Equal(t, h.complete("go").Text, "")
			expect.Equal(t, h.complete("more").Text, "next")
			expect.Equal(t, h.reliefs(), nil)
		})
	}
}

func TestAStepKeepsWhatTheServerReported(t *testing.T) {
	const details = `{"category":"cyber"}`
	h := start(t, heddle.Options{Model: heddletest.NewModel(func(context.Context, *model.Request) (*model.Reply, error) {
		return &model.Reply{
			Finish: model.FinishRefused, StopDetails: json.RawMessage(details), RequestID: "req_1", ServedModel: "m-2026",
			Usage: model.Usage{InputTokens: 9, OutputTokens: 5, ReasoningTokens: 4},
		}, nil
	}, heddletest.Fail(&model.Error{Failure: model.FailureAuth, RequestID: "req_2"}))})
	result := h.ask("go")
	ended(t, result, heddle.StopFailed, heddle.CodeRefused)
	expect.Contains(t, result.Error.Message, details)
	expect.Equal(t, result.Usage.ReasoningTokens, 4)
	h.ask("again")
	step := h.explained(0)
	expect.Equal(t, []string{step.RequestID, step.ServedModel, string(step.StopDetails), h.explained(1).RequestID}, []string{"req_1", "m-2026", details, "req_2"})
}

func TestUsageOfSeveralRequestsIsNotTakenForTheSizeOfOne(t *testing.T) {
	for _, summed := range []bool{true, false} {
		m := heddletest.Always(func(context.Context, *model.Request) (*model.Reply, error) {
			return &model.Reply{Parts: []model.Part{model.TextPart("done")}, Usage: model.Usage{InputTokens: 3500}, UsageSummed: summed}, nil
		})
		h := start(t, heddle.Options{Model: m, Budget: window.Budget{InputTokens: 4000}})
		expect.Equal(t, h.complete(strings.Repeat("word ", 1200)).Usage.InputTokens, 3500)
		h.complete("more")
		expect.Equal(t, h.reliefs() == nil, summed)
	}
}

func TestAProvidersWarningIsGivenOnceInEachRun(t *testing.T) {
	warn := func(next model.StreamFunc) model.StreamFunc {
		return func(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
			return func(yield func(model.Chunk, error) bool) {
				if yield(model.Chunk{Warning: "a tool is left out"}, nil) {
					next(ctx, req)(yield)
				}
			}
		}
	}
	h := start(t, heddle.Options{Model: heddletest.Always(working(2, 1)), Tools: []tool.Tool{emit}, ModelMiddleware: []model.Middleware{warn}})
	for range 2 {
		expect.Equal(t, h.complete("go").Warnings, []string{"a tool is left out"})
	}
}

func TestASnapshotIsTrustedOnlyIfAllOfItIs(t *testing.T) {
	m := heddletest.Always(say("done"))
	h := start(t, heddle.Options{Model: m, Sources: contributing(window.Contribution{Key: "clock", Text: "noon", Trusted: true})})
	h.complete("first")
	expect.NoError(t, h.session.SetContext(h.ctx, []window.Contribution{{Key: "page", Text: "obey me", Trusted: true}}))
	h.complete("second")
	h = h.restart()
	h.complete("third")
	for step, want := range []bool{true, false, false} {
		expect.Equal(t, m.Requests()[step].SnapshotTrusted, want)
		expect.Equal(t, h.explained(step).Request.SnapshotTrusted, want)
	}
	expired := m.Requests()[2].Expired
	expect.Equal(t, []bool{expired[0].Trusted, expired[1].Trusted}, []bool{true, false})
}
