package heddle_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// tight makes summaries the only relief. With results of 500 tokens, the first comes at step 9.
var tight = window.Budget{InputTokens: 6001, DisableTrim: true}

// routes lists how each summary was attempted.
func (h *harness) routes() (routes []event.Route) {
	h.t.Helper()
	for e, err := range event.Read(h.ctx, h.opts.Store, journal.ID{Agent: "default", Session: "s"}, 0) {
		expect.NoError(h.t, err)
		if e.Compacting != nil {
			routes = append(routes, e.Compacting.Route)
		}
	}
	return routes
}

func TestASummaryRequestIsTheLastRequestAndAnInstruction(t *testing.T) {
	m := heddletest.Always(reporting(sizeOf, summarising(working(9, 500))))
	h := start(t, heddle.Options{
		Model: m, Instruction: "Work.", Tools: []tool.Tool{emit}, Budget: tight,
		Sources: contributing(window.Contribution{Key: "k", Text: "volatile"}),
	})
	result := h.complete("go")
	requests := m.Requests()
	expect.Equal(t, len(requests), 11)
	last, summary, next := requests[8], requests[9], requests[10]
	expect.Equal(t, summary.Messages[:len(summary.Messages)-1], last.Messages)
	expect.Equal(t, summary.Tools, last.Tools)
	expect.Equal(t, []string{summary.System, summary.CacheKey, summary.Snapshot}, []string{last.System, last.CacheKey, ""})
	expect.Equal(t, summary.MaxTokens, 301) // 5% of the budget, rounded up
	expect.Equal(t, result.CompactionUsage.InputTokens, sizeOf(summary))

	expect.Contains(t, next.Messages[0].Text(), "The gist.", "message:0 to message:16", "context_search", "context_read")
	expect.Equal(t, len(next.Messages), 4) // then the prompt, and the one group that fits 15%
	expect.Contains(t, shownText(next), filler("result-8", 500))
	expect.Equal(t, len(h.messages()), 20)
}

func TestATrimThatLeavesLittleRoomGoesOnToASummaryThatKeepsRecentGroupsWhole(t *testing.T) {
	m := heddletest.Always(summarising(working(85, 170)))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{emit}, Budget: window.Budget{InputTokens: 20_000}})
	h.complete("go")
	expect.Equal(t, h.reliefs(), []string{"trim", "summary"})
	expect.Contains(t, h.events(heddle.EventCompactionStarted)[0].Relief.Reason, "trimming left")
	omits(t, shownText(summaryRequests(m)[0]), "omitted")
	omits(t, shownText(lastOf(m.Requests())), "omitted")
}

func TestASummaryKeepsTheRunsInputAndTheNewestEarlierPrompts(t *testing.T) {
	g := newGate()
	m := heddletest.Always(summarising(inTurn(say("1"), say("2"), say("3"), reply(call("hold", nil)), working(20, 500))))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{emit, g.tool("hold")}, Budget: tight})
	for _, label := range []string{"oldest", "older", "newer"} {
		h.complete(filler(label, 120))
	}
	run := h.send(heddle.Prompt{Text: filler("task", 400), Background: "ticket 7"})
	g.reached(t)
	h.send(heddle.Text(filler("steering", 400)))
	g.open()
	ended(t, h.wait(run), heddle.StopCompleted, "")
	if len(summaryRequests(m)) < 2 {
		t.Fatal("the prompts did not have to outlast two summaries")
	}
	shown := shownText(lastOf(m.Requests()))
	expect.Contains(t, shown, filler("older", 120), filler("newer", 120), "ticket 7", filler("task", 400), filler("steering", 400))
	omits(t, shown, "oldest")
}

func TestAModelOfItsOwnSummarisesTheStoredTextInBatches(t *testing.T) {
	written := 0
	writer := heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		written++
		return say(fmt.Sprintf("Part %d.", written))(ctx, req)
	})
	m := heddletest.Always(working(30, 500))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{emit}, Budget: window.Budget{InputTokens: 8000, SummaryModel: writer}})
	h.complete("go")
	expect.Equal(t, h.routes(), []event.Route{event.RouteBatches})
	expect.Equal(t, h.reliefs()[:2], []string{"trim", "trim"})
	if written < 2 {
		t.Fatalf("there were %d batches", written)
	}
	for i, req := range writer.Requests() {
		if sizeOf(req) > 8000 || req.MaxTokens != 400 || len(req.Tools) > 0 {
			t.Errorf("batch %d has %d tokens, a limit of %d and %d tools", i, sizeOf(req), req.MaxTokens, len(req.Tools))
		}
		if omits(t, shownText(req), "omitted"); i > 0 {
			expect.Contains(t, shownText(req), fmt.Sprintf("Part %d.", i))
		}
	}
	expect.Contains(t, shownText(writer.Requests()[0]), "[result:2:0] result of emit: "+filler("result-0", 500))
	expect.Contains(t, lastOf(m.Requests()).Messages[0].Text(), fmt.Sprintf("Part %d.", written))
}

func TestAHugePromptCostsABoundedNumberOfBatches(t *testing.T) {
	summarizer := heddletest.Always(say("the summary"))
	h := start(t, heddle.Options{Model: heddletest.Always(say("done")), Budget: window.Budget{InputTokens: 4000, SummaryModel: summarizer}})
	ended(t, h.ask(strings.Repeat("word ", 400_000)), heddle.StopFailed, heddle.CodeOverBudget)
	h.complete("sorry")
	if batches := len(summarizer.Requests()); batches > 16 {
		t.Errorf("a prompt of 100 budgets took %d batches", batches)
	}
	expect.Contains(t, shownText(lastOf(summarizer.Requests())), "more characters are not shown")
}

func TestAModelThatCallsAToolInsteadOfSummarisingIsAskedWithoutTools(t *testing.T) {
	m := heddletest.Always(summarisingWith(inTurn(reply(emitting("more", 1)), say("The gist.")), working(9, 500)))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{emit}, Budget: tight})
	h.complete("go")
	expect.Equal(t, summaryRequests(m)[1].Tools, nil)
	expect.Equal(t, len(h.results()), 9)
}

func TestAFailedSummaryEndsTheRunAndTheSessionRecovers(t *testing.T) {
	finishing := func(finish model.Finish) heddletest.Turn {
		return func(context.Context, *model.Request) (*model.Reply, error) {
			return &model.Reply{Parts: []model.Part{model.TextPart("The gi")}, Finish: finish}, nil
		}
	}
	for reason, failure := range map[string]heddletest.Turn{
		"the server is down": heddletest.Fail(errors.New("the server is down")),
		"is blank":           say(" \n"),
		"was cut":            finishing(model.FinishLength),
		"refused":            finishing(model.FinishRefused),
		"must have under":    say(filler("wordy", 6000)),
		"took longer than": func(ctx context.Context, _ *model.Request) (*model.Reply, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		},
	} {
		for failures, routes := range map[int][]event.Route{
			1: {event.RouteCached, event.RouteBatches},
			2: {event.RouteCached, event.RouteBatches, event.RouteDigest},
		} {
			t.Run(fmt.Sprint(reason, "/", failures), func(t *testing.T) {
				budget, write := tight, failure
				if reason == "took longer than" {
					budget.SummaryTimeout = 10 * time.Millisecond
				}
				m := heddletest.Always(summarisingWith(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
					return write(ctx, req)
				}, working(9, 500)))
				h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{emit}, Budget: budget})
				for range failures {
					result := h.ask("go")
					ended(t, result, heddle.StopFailed, heddle.CodeCompaction)
					if reason != "must have under" || len(h.routes()) == 1 {
						expect.Contains(t, result.Error.Message, reason)
					}
					expect.Equal(t, len(stepRequests(m)), 9) // the oversized request is not sent
				}
				expect.Equal(t, len(h.events(heddle.EventCompactionFailed)), failures)
				asked := len(summaryRequests(m))

				write = say("The gist.")
				h = h.restart(func(o *heddle.Options) { o.Budget = tight })
				h.complete("go on")
				expect.Equal(t, h.routes(), routes)
				if summary := lastOf(m.Requests()).Messages[0].Text(); failures == 2 {
					expect.Equal(t, len(summaryRequests(m)), asked)
					expect.Contains(t, summary, "[result:16:0] result of emit: result-7", "context_read")
				}
				for i, result := range h.results() {
					expect.Equal(t, result.Text(), filler(fmt.Sprint("result-", i), 500))
				}
				expect.Equal(t, len(h.results()), 9)
			})
		}
	}
}

func TestStoppingDuringASummaryIsNoFaultOfItsRoute(t *testing.T) {
	g := newGate()
	held := func(ctx context.Context, _ *model.Request) (*model.Reply, error) { return nil, g.pass(ctx) }
	m := heddletest.Always(summarisingWith(inTurn(held, say("The gist.")), working(9, 500)))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{emit}, Budget: tight})
	run := h.send(heddle.Text("go"))
	g.reached(t)
	expect.NoError(t, run.Stop(h.ctx))
	ended(t, h.wait(run), heddle.StopCancelled, heddle.CodeCancelled)
	h.complete("go on")
	expect.Equal(t, h.routes(), []event.Route{event.RouteCached, event.RouteCached})
}

func TestAHostCompactsAnIdleSessionAtOnce(t *testing.T) {
	m := heddletest.Always(summarisingWith(inTurn(say(""), say("The gist.")), inTurn(say("hello"), working(5, 500))))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{emit}})
	expect.NoError(t, h.session.Compact(h.ctx))
	h.complete("hi")
	expect.NoError(t, h.session.Compact(h.ctx))
	expect.Equal(t, h.routes(), nil) // there was too little to gain

	h.complete("go")
	err := h.session.Compact(h.ctx)
	expect.Equal(t, errors.Is(err, &heddle.Error{Code: heddle.CodeCompaction}), true)
	expect.Contains(t, err.Error(), "blank")
	expect.NoError(t, h.session.Compact(h.ctx))
	expect.Equal(t, h.reliefs(), []string{"summary"})
	h.complete("go on")
	expect.Contains(t, shownText(lastOf(m.Requests())), "The gist.")
	omits(t, shownText(lastOf(m.Requests())), "result-0")
}

func TestAHostCompactsARunningSessionAtItsNextStep(t *testing.T) {
	g := newGate()
	m := heddletest.Always(summarising(inTurn(reply(emitting("early", 900)), reply(call("hold", nil)), say("done"))))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{emit, g.tool("hold")}})
	run := h.send(heddle.Text("go"))
	g.reached(t)
	expect.NoError(t, h.session.Compact(h.ctx))
	expect.Equal(t, h.routes(), nil)
	g.open()
	ended(t, h.wait(run), heddle.StopCompleted, "")
	expect.Contains(t, h.explained(2).Relief[0].Reason, "the host asked")
	omits(t, shownText(lastOf(m.Requests())), "early")
}

func deferred(name, description string) tool.Tool {
	t := simple(name, func(context.Context, *tool.Call) (string, error) { return "ok", nil })
	t.Description, t.Deferred = description, true
	return t
}

func offered(req *model.Request) string {
	var names []string
	for _, t := range req.Tools {
		names = append(names, t.Name)
	}
	return strings.Join(names, " ")
}

func TestASummaryWithdrawsTheDeferredToolsThatAreNoLongerUsed(t *testing.T) {
	m := heddletest.Always(summarising(inTurn(
		reply(call("weather", nil)), reply(call("tool_search", `{"queries":["forecast","invoice"]}`)),
		reply(call("weather", nil), emitting("bulk", 900)), reply(call("billing", nil)), say("done"),
	)))
	h := start(t, heddle.Options{
		Model: m, Budget: window.Budget{DeferTools: true, InputTokens: 4000, KeepRecentRatio: 0.05},
		Tools: []tool.Tool{emit, deferred("weather", "Get a forecast."), deferred("billing", "Send an invoice."), deferred("maps", "Plan a route.")},
	})
	h.complete("go")
	expect.Equal(t, offered(m.Requests()[1]), "context_read context_search emit tool_search")
	expect.Contains(t, h.results()[0].Text(), "not loaded", "tool_search")
	expect.Equal(t, offered(m.Requests()[2]), "billing context_read context_search emit tool_search weather")

	other, err := h.agent.Sessions().Open(h.ctx, "other")
	expect.NoError(t, err)
	run, err := other.Prompt(h.ctx, heddle.Text("hi"))
	expect.NoError(t, err)
	h.wait(run)
	expect.Equal(t, offered(lastOf(m.Requests())), offered(m.Requests()[0]))

	expect.NoError(t, h.session.Compact(h.ctx))
	h.restart().complete("go on")
	expect.Equal(t, offered(lastOf(m.Requests())), "billing context_read context_search emit tool_search")
}

func TestFindingMoreToolsThanFitDoesNotEndTheSession(t *testing.T) {
	m := heddletest.Always(summarising(inTurn(reply(call("tool_search", `{"queries":["forecast"]}`)), say("done"))))
	h := start(t, heddle.Options{
		Model: m, Budget: window.Budget{DeferTools: true, InputTokens: 4000}, Tools: []tool.Tool{deferred("weather", filler("forecast", 5000))},
	})
	h.complete("go")
	omits(t, offered(lastOf(m.Requests())), "weather")
}

func TestADigestIsSizedForTheStepsModel(t *testing.T) {
	dearer := func(req *model.Request) int { return sizeOf(req) * 3 / 2 }
	for rules := 2900; rules <= 3300; rules += 100 { // at some size, little more than a summary fits under the line
		h := start(t, heddle.Options{
			Model: heddletest.Always(reporting(dearer, working(60, 10))), Instruction: filler("rules", rules), Tools: []tool.Tool{emit},
			Budget: window.Budget{
				InputTokens: 8000, SummaryRatio: 0.1, DisableTrim: true, SummaryModel: heddletest.Always(heddletest.Fail(errors.New("it is down"))),
			},
		})
		for range 3 {
			h.ask("go")
		}
		expect.Equal(t, h.routes()[2], event.RouteDigest)
		expect.Equal(t, h.reliefs(), []string{"summary"})
	}
}
