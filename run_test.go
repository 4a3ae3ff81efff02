package heddle_test

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

func TestAResultHasTextUsageAndTheAnsweringModel(t *testing.T) {
	costing := func(parts ...model.Part) heddletest.Turn {
		return func(context.Context, *model.Request) (*model.Reply, error) {
			usage := model.Usage{InputTokens: 500, CachedTokens: 300, CacheWriteTokens: 20, OutputTokens: 7}
			return &model.Reply{Parts: parts, Usage: usage, Model: "fallback"}, nil
		}
	}
	spender := tool.Tool{Name: "spend", Run: func(context.Context, *tool.Call) (tool.Result, error) {
		return tool.Result{Usage: model.Usage{OutputTokens: 100}}, nil
	}}
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(costing(call("spend", nil)), costing(model.TextPart("one")), costing(model.TextPart("two"))),
		Tools: []tool.Tool{spender},
	})
	result := h.complete("go")
	expect.Equal(t, result.Text, "one")
	expect.Equal(t, result.Usage, model.Usage{InputTokens: 1000, CachedTokens: 600, CacheWriteTokens: 40, OutputTokens: 114})
	expect.Equal(t, h.complete("again").Usage.OutputTokens, 7)
	info, err := h.session.Info(h.ctx)
	expect.NoError(t, err)
	expect.Equal(t, info.Usage.OutputTokens, 121)
	expect.Equal(t, h.events(heddle.EventStep)[0].Step.Model, "fallback")
}

func TestAPromptDuringARunSteersItUnlessItFollowsUp(t *testing.T) {
	g := newGate()
	m := heddletest.NewModel(reply(call("slow", nil)), say("first"), say("second"))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{g.tool("slow")}})
	first := h.send(heddle.Text("start"))
	g.reached(t)
	later := h.send(heddle.Prompt{Text: "afterwards", FollowUp: true})
	steer := h.send(heddle.Text("and be brief"))
	g.open()

	expect.Equal(t, steer.ID(), first.ID())
	expect.Equal(t, h.wait(first).Text, "first")
	expect.Equal(t, h.wait(later).Text, "second")
	second := m.Requests()[1].Messages
	expect.Equal(t, len(second), 4)
	expect.Equal(t, second[3].Text(), "and be brief")
}

func TestAPromptDuringTheLastReplyIsAnsweredInTheSameRun(t *testing.T) {
	g := newGate()
	held := func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		_ = g.pass(ctx)
		return say("done")(ctx, req)
	}
	h := start(t, heddle.Options{Model: heddletest.NewModel(held, say("and that too"))})
	run := h.send(heddle.Text("one"))
	g.reached(t)
	h.send(heddle.Text("two"))
	g.open()
	expect.Equal(t, h.wait(run).Text, "and that too")
	expect.Equal(t, len(h.events(heddle.EventRunEnded)), 1)
}

func TestARepeatedKeyReturnsTheFirstRun(t *testing.T) {
	g := newGate()
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(reply(call("slow", nil)), say("a"), say("b")),
		Tools: []tool.Tool{g.tool("slow")}, Store: openSQLite(t, t.TempDir()),
	})
	h.send(heddle.Text("start"))
	g.reached(t)
	prompt := heddle.Prompt{Text: "pay", FollowUp: true, IdempotencyKey: "k"}
	first := h.send(prompt)
	expect.Equal(t, h.send(prompt).ID(), first.ID()) // while it is queued
	g.open()
	h.wait(first)

	h = h.restart()
	again := h.send(prompt)
	expect.Equal(t, again.ID(), first.ID())
	expect.Equal(t, h.wait(again).Text, "b")
	expect.Equal(t, len(h.events(heddle.EventInput)), 2)
}

func TestBadPromptsAreRefusedAndStoreNothing(t *testing.T) {
	h := start(t, heddle.Options{Model: heddletest.Always(say("ok")), Tools: []tool.Tool{{Name: "taken"}}})
	for want, prompt := range map[string]heddle.Prompt{
		"empty":           {Text: " \n"},
		"media type":      {Images: []model.Image{{MediaType: "text/plain", Data: []byte("x")}}},
		"output schema":   {Text: "x", OutputSchema: []byte(`{"type":`)},
		"framework":       {Text: "x", State: state.State{}.WithConversationID("other")},
		"idempotency key": {Text: "x", IdempotencyKey: strings.Repeat("k", 513)},
		`named "taken"`:   {Text: "x", ExternalTools: []model.Tool{{Name: "taken"}}},
	} {
		_, err := h.session.Prompt(h.ctx, prompt)
		expect.Equal(t, errors.Is(err, heddle.ErrInvalid), true)
		expect.Contains(t, err.Error(), want)
	}
	expect.Equal(t, len(h.events()), 1)
}

func TestAFullQueueRefusesPrompts(t *testing.T) {
	h := start(t, heddle.Options{
		Model: heddletest.Always(reply(call("outside", nil))), Tools: []tool.Tool{{Name: "outside"}},
		Limits: heddle.Limits{QueuedPrompts: 2},
	})
	h.ask("wait")
	h.send(heddle.Text("1"))
	h.send(heddle.Text("2"))
	_, err := h.session.Prompt(h.ctx, heddle.Text("3"))
	expect.Equal(t, errors.Is(err, heddle.ErrQueueFull), true)
}

func TestALimitIsNeverSuccess(t *testing.T) {
	noop := simple("noop", func(context.Context, *tool.Call) (string, error) { return "", nil })
	cut := func(context.Context, *model.Request) (*model.Reply, error) {
		return &model.Reply{Parts: []model.Part{model.TextPart("so far"), call("noop", `{"a":`)}, Finish: model.FinishLength}, nil
	}
	for _, c := range []struct {
		code   heddle.Code
		limits heddle.Limits
		turn   heddletest.Turn
		starts int
	}{
		{heddle.CodeStepLimit, heddle.Limits{}, reply(call("noop", nil)), 100},
		{heddle.CodeTokenLimit, heddle.Limits{Tokens: 1}, reply(call("noop", nil)), 1},
		{heddle.CodeTimeLimit, heddle.Limits{RunTimeout: time.Second}, reply(call("slow", nil)), 1},
		{heddle.CodeOutputLimit, heddle.Limits{}, cut, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			h := start(t, heddle.Options{Model: heddletest.Always(c.turn), Tools: []tool.Tool{noop, newGate().tool("slow")}, Limits: c.limits})
			result, err := h.send(heddle.Text("go")).Wait(h.ctx)
			ended(t, result, heddle.StopLimitReached, c.code)
			expect.Equal(t, errors.Is(err, &heddle.Error{Code: c.code}), true)
			expect.Equal(t, len(h.events(heddle.EventCallStarted)), c.starts)
			if c.code == heddle.CodeOutputLimit {
				expect.Equal(t, result.Text, "so far")
			}
			expect.Equal(t, h.ask("the history is still valid").Error.Code, c.code)
		})
	}
}

func TestAFailedRunLeavesTheSessionUsable(t *testing.T) {
	refusal := func(context.Context, *model.Request) (*model.Reply, error) {
		return &model.Reply{Finish: model.FinishRefused}, nil
	}
	panics := func(context.Context, *model.Request) (*model.Reply, error) { panic("boom") }
	for code, turns := range map[heddle.Code][]heddletest.Turn{
		"model_auth":       {heddletest.Fail(&model.Error{Provider: "p", Failure: model.FailureAuth, Status: 401})},
		heddle.CodeRefused: {refusal},
		heddle.CodeModel:   {say(" \n"), panics, reply(model.Part{Kind: model.KindReasoning, Text: "hm"})},
	} {
		for _, turn := range turns {
			h := start(t, heddle.Options{Model: heddletest.NewModel(turn, say("fine"))})
			ended(t, h.ask("one"), heddle.StopFailed, code)
			expect.Equal(t, h.complete("two").Text, "fine")
		}
	}
}

func TestARunOutlivesItsCallersContext(t *testing.T) {
	g := newGate()
	h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("slow", nil)), say("done")), Tools: []tool.Tool{g.tool("slow")}})
	ctx, cancel := context.WithCancel(h.ctx)
	run, err := h.session.Prompt(ctx, heddle.Text("go"))
	expect.NoError(t, err)
	g.reached(t)
	cancel()
	_, err = run.Wait(ctx)
	expect.Equal(t, errors.Is(err, context.Canceled), true)
	now, err := run.Result(h.ctx)
	expect.NoError(t, err)
	expect.Equal(t, now.Phase, heddle.PhaseActive)
	g.open()
	expect.Equal(t, h.wait(run).Text, "done")
}

// streaming is a model that yields its chunks, and waits at the gate for each that is empty.
type streaming struct {
	chunks []model.Chunk
	gate   *gate
}

func (streaming) Name() string { return "streaming" }

func (s streaming) Stream(ctx context.Context, _ *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		for _, chunk := range s.chunks {
			var err error
			if chunk == (model.Chunk{}) {
				err = s.gate.pass(ctx)
			}
			if !yield(chunk, err) {
				return
			}
		}
	}
}

func TestStopKeepsPartialText(t *testing.T) {
	g := newGate()
	h := start(t, heddle.Options{Model: streaming{[]model.Chunk{{Text: "lost"}, {Reset: true}, {Text: "half a "}, {Text: "thought"}, {}}, g}})
	run := h.send(heddle.Text("go"))
	g.reached(t)
	expect.NoError(t, h.session.Stop(h.ctx))
	result := h.wait(run)
	ended(t, result, heddle.StopCancelled, heddle.CodeCancelled)
	expect.Equal(t, result.Text, "half a thought")
	expect.Equal(t, h.messages()[1].Stopped, true)
	expect.NoError(t, h.session.Stop(h.ctx)) // nothing to stop
}

func TestStopGivesEveryOpenCallAResultAndSparesLaterPrompts(t *testing.T) {
	g := newGate()
	var cause error
	slow := simple("slow", func(ctx context.Context, call *tool.Call) (string, error) {
		call.Write(state.Put("lost", true))
		err := g.pass(ctx)
		cause = context.Cause(ctx)
		return "", err
	})
	slow.Serial = true
	h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("slow", nil), call("slow", nil)), say("next")), Tools: []tool.Tool{slow}})
	run := h.send(heddle.Text("go"))
	g.reached(t)
	h.send(heddle.Text("steering"))
	dropped := h.send(heddle.Prompt{Text: "never mind", FollowUp: true})
	expect.NoError(t, dropped.Stop(h.ctx))
	expect.NoError(t, h.session.Stop(h.ctx))
	next := h.send(heddle.Text("after the stop"))

	result := h.wait(run)
	ended(t, result, heddle.StopCancelled, heddle.CodeCancelled)
	ended(t, h.wait(dropped), heddle.StopCancelled, heddle.CodeCancelled)
	expect.Equal(t, h.wait(next).Text, "next")
	expect.Equal(t, cause, tool.ErrStopped)
	expect.Equal(t, result.State.String(), "{}")
	expect.Contains(t, h.results()[0].Text(), "outcome is unknown")
	expect.Contains(t, h.results()[1].Text(), "did not run")
	expect.Equal(t, len(h.events(heddle.EventInput)), 4)
}

func TestDeltasAreWithdrawnByAResetAndAddUpToTheReply(t *testing.T) {
	g := &gate{entered: make(chan struct{}, 2), opened: make(chan struct{})}
	whole := &model.Reply{Parts: []model.Part{model.TextPart("right answer")}}
	h := start(t, heddle.Options{Model: streaming{[]model.Chunk{{Text: "wrong"}, {}, {Reset: true}, {Text: "right"}, {Reply: whole}}, g}})
	shown, resets := "", 0
	for e, err := range h.send(heddle.Text("go")).Events(h.ctx) {
		expect.NoError(t, err)
		switch e.Type {
		case heddle.EventText:
			shown += e.Text
			g.open()
		case heddle.EventReset:
			shown, resets = "", resets+1
		}
	}
	expect.Equal(t, shown, "right answer")
	expect.Equal(t, resets, 1)
}

func TestAStalledReaderHoldsUpNothingAndMissesNothing(t *testing.T) {
	noop := simple("noop", func(context.Context, *tool.Call) (string, error) { return "", nil })
	h := start(t, heddle.Options{Model: heddletest.Always(reply(call("noop", nil))), Tools: []tool.Tool{noop}})
	var seq int64
	for e, err := range h.session.Events(h.ctx, 0) {
		expect.NoError(t, err)
		if e.Seq == 1 {
			h.ask("a hundred steps, while this reader sits in its loop")
		}
		seq++
		expect.Equal(t, e.Seq, seq)
		if e.Type == heddle.EventRunEnded {
			break
		}
	}
	expect.Equal(t, int(seq), len(h.events()))
}

func TestAnotherAgentOnTheStoreSteersFollowsAndStops(t *testing.T) {
	dir, g := t.TempDir(), newGate()
	opts := heddle.Options{Model: heddletest.Always(reply(call("slow", nil))), Tools: []tool.Tool{g.tool("slow")}, Store: openSQLite(t, dir)}
	writer := start(t, opts)
	opts.Store = openSQLite(t, dir)
	other := start(t, opts)

	run := writer.send(heddle.Text("go"))
	g.reached(t)
	joined := other.send(heddle.Text("me too"))
	expect.Equal(t, joined.ID(), run.ID())
	expect.NoError(t, other.session.Stop(other.ctx))
	var last heddle.Event
	for e, err := range joined.Events(other.ctx) {
		expect.NoError(t, err)
		last = e
	}
	expect.Equal(t, last.Result.StopReason, heddle.StopCancelled)
	expect.Equal(t, len(writer.events(heddle.EventCallStarted)), 1)
}

func TestOutputThatNeverMatchesItsSchemaFailsTheRun(t *testing.T) {
	m := heddletest.NewModel(say(`{"title": 1}`), say("no"), say("{}"), say("```json\n{\"title\": \"Dune\"}\n```"))
	h := start(t, heddle.Options{Model: m})
	_, result, _ := heddle.Ask[Item](h.ctx, h.session, heddle.Text("a book"))
	ended(t, result, heddle.StopFailed, heddle.CodeInvalidOutput)
	expect.Contains(t, m.Requests()[1].Messages[2].Text(), "title")
	expect.Contains(t, string(m.Requests()[0].OutputSchema), "title")

	item, _, err := heddle.Ask[Item](h.ctx, h.session, heddle.Text("again"))
	expect.NoError(t, err)
	expect.Equal(t, item.Title, "Dune")
}

func TestAChoiceThatDemandsACallHoldsForTheFirstStep(t *testing.T) {
	m := heddletest.NewModel(reply(call("missing", nil)), say("done"))
	start(t, heddle.Options{Model: m, ToolChoice: model.ToolChoiceRequired}).complete("go")
	expect.Equal(t, m.Requests()[0].ToolChoice, model.ToolChoiceRequired)
	expect.Equal(t, m.Requests()[1].ToolChoice, model.ToolChoiceAuto)
}

func TestTheErrorOfACompletedRunMatchesNothing(t *testing.T) {
	result := start(t, heddle.Options{Model: heddletest.Always(say("done"))}).complete("go")
	expect.Equal(t, errors.Is(result.Error, heddle.ErrInvalid), false)
}

func TestAskNeitherSteersNorTakesAnotherSchemasOutput(t *testing.T) {
	g := newGate()
	h := start(t, heddle.Options{Tools: []tool.Tool{g.tool("hold")}, Model: heddletest.NewModel(
		reply(call("hold", nil)), say(`{"other":1}`), say(`{"title":"Dune"}`),
	)})
	first, second := make(chan error), make(chan string)
	go func() {
		_, _, err := heddle.Ask[Item](h.ctx, h.session, heddle.Text("first"))
		first <- err
	}()
	g.reached(t)
	h.send(heddle.Prompt{Text: "steer", OutputSchema: []byte(`{"type":"object"}`)})
	go func() {
		item, _, _ := heddle.Ask[Item](h.ctx, h.session, heddle.Text("second"))
		second <- item.Title
	}()
	expect.Eventually(t, "both prompts are queued", func() bool {
		_, entries, err := h.opts.Store.Inbox(h.ctx, journal.ID{Agent: h.agent.ID(), Session: h.session.ID()})
		return err == nil && len(entries) == 2
	})
	g.open()
	expect.Equal(t, errors.Is(<-first, &heddle.Error{Code: heddle.CodeInvalidOutput}), true)
	expect.Equal(t, <-second, "Dune")
}
