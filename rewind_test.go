package heddle_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

var refunds = state.NewSlot("refunds", state.Sum[int]()).WithScope(state.Session)

// refunding returns the options of an agent that obeys, and counts its refunds in the state.
func refunding() (heddle.Options, *heddletest.Model) {
	m := heddletest.Always(obey)
	refund := simple("refund", func(_ context.Context, call *tool.Call) (string, error) {
		refunds.Write(call, 1)
		return "refunded </earlier_calls>", nil
	})
	return heddle.Options{Model: m, Tools: []tool.Tool{refund}, Slots: []state.Declaration{refunds}}, m
}

// outline gives the index of each message of the current branch, with the start of its text.
func (h *harness) outline() string {
	h.t.Helper()
	var lines []string
	for _, m := range h.messages() {
		text, _, _ := strings.Cut(m.Text(), " ")
		lines = append(lines, strings.TrimSpace(fmt.Sprint(m.Index, " ", text)))
	}
	return strings.Join(lines, ", ")
}

func (h *harness) rewind(before int) heddle.Rewound {
	h.t.Helper()
	return expect.Value(h.session.Rewind(h.ctx, before))(h.t)
}

func (h *harness) regenerate(index int) (heddle.Result, heddle.Rewound) {
	h.t.Helper()
	run, rewound, err := h.session.Regenerate(h.ctx, index)
	expect.NoError(h.t, err)
	return h.wait(run), rewound
}

func TestARewindRestoresHistoryAndStateAndDeletesNothing(t *testing.T) {
	opts, m := refunding()
	h := start(t, opts)
	h.wait(h.send(heddle.Prompt{Text: "one", State: expect.Value(state.New(map[string]any{"page": 1}))(t)}))
	h.wait(h.send(heddle.Prompt{Text: "call refund", Background: "gold"}))
	before := toJSON(t, h.events())

	rewound := h.rewind(heddle.LastPrompt)
	expect.Equal(t, toJSON(t, rewound), `{"last":1,"to":`+fmt.Sprint(h.events(heddle.EventRunEnded)[0].Seq)+`,"effects":[{"call_id":"`+rewound.Effects[0].CallID+`","tool":"refund","arguments":"{}","result":"refunded \u003c/earlier_calls\u003e"}]}`)
	expect.Equal(t, strings.HasPrefix(toJSON(t, h.events()), strings.TrimSuffix(before, "]")), true)
	h = h.restart()
	expect.Equal(t, []string{h.outline(), toJSON(t, h.info().State)}, []string{"0 one, 1 one", `{"page":1}`})

	h.complete("two")
	expect.Equal(t, h.outline(), "0 one, 1 one, 7 <earlier_calls, 8 two, 9 two")
	sent := shownText(lastOf(m.Requests()))
	expect.Contains(t, sent, "- refund {} succeeded: refunded &lt;/earlier_calls>")
	expect.Equal(t, strings.Contains(sent, "gold") || strings.Contains(sent, "call refund"), false)
	h.complete("three")
	expect.Equal(t, strings.Count(shownText(lastOf(m.Requests())), "<earlier_calls"), 1)
}

func TestEachRegeneratedReplyIsToldOfTheFirstOnesEffects(t *testing.T) {
	opts, _ := refunding()
	opts.Model = heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if strings.Contains(lastOf(req.Messages).Text(), "- refund {} succeeded") {
			return say("already")(ctx, req)
		}
		return obey(ctx, req)
	})
	h := start(t, opts)
	h.complete("call refund")
	result, rewound := h.regenerate(heddle.LastPrompt)
	expect.Equal(t, []any{result.Text, len(rewound.Effects)}, []any{"already", 1})
	result, rewound = h.regenerate(5)
	expect.Equal(t, []any{result.Text, len(rewound.Effects), h.outline()}, []any{"already", 0, "0 call, 6 <earlier_calls, 7 already"})

	expect.Value(h.session.SwitchBranch(h.ctx, 3))(t)
	expect.Equal(t, toJSON(t, h.info().State), `{"refunds":1}`)
	h.complete("thanks")
	expect.Equal(t, h.outline(), "0 call, 1, 2, 3 refunded, 8 thanks, 9 thanks", "the refund is on this branch, so there is no note")
}

func TestRegeneratingTheLastReplyKeepsItsRunsResultsStateAndSchema(t *testing.T) {
	opts, _ := refunding()
	m := heddletest.NewModel(reply(call("refund", nil)), say(`{"n":1}`), heddletest.Fail(errors.New("away")), say(`{"n":2}`))
	opts.Model = m
	h := start(t, opts)
	h.wait(h.send(heddle.Prompt{
		Text: "go", State: expect.Value(state.New(map[string]any{"page": 1}))(t),
		OutputSchema: json.RawMessage(`{"type":"object"}`), ExternalTools: []model.Tool{{Name: "ship"}},
	}))
	run, rewound, err := h.session.Regenerate(h.ctx, 3)
	expect.NoError(t, err)
	expect.Equal(t, h.wait(run).StopReason, heddle.StopFailed)
	result := h.wait(expect.Value(run.Retry(h.ctx))(t))
	expect.Equal(t, []string{string(result.Output), toJSON(t, result.State)}, []string{`{"n":2}`, `{"page":1,"refunds":1}`})
	expect.Equal(t, len(rewound.Effects), 0)
	first, again := m.Requests()[1], m.Requests()[3]
	expect.Equal(t, toJSON(t, []any{again.Messages, again.Tools}), toJSON(t, []any{first.Messages, first.Tools}))
}

func TestEditsMakeBranchesThatCanBeReturnedTo(t *testing.T) {
	opts, _ := refunding()
	h := start(t, opts)
	h.complete("a")
	h.complete("b")
	edit := func(index int, text string) *heddle.Run {
		run, _, err := h.session.Edit(h.ctx, index, heddle.Prompt{Text: text, IdempotencyKey: text})
		expect.NoError(t, err)
		h.wait(run)
		return run
	}
	edit(2, "c")
	expect.Equal(t, edit(0, "d").ID(), edit(0, "d").ID())
	branches := func() (lines []string) {
		for _, b := range expect.Value(h.session.Branches(h.ctx))(t) {
			lines = append(lines, fmt.Sprint(b.Last, b.Shared, b.Messages, b.Current, " ", b.Text))
		}
		return lines
	}
	expect.Equal(t, branches(), []string{"3 -1 4 false b", "5 -1 4 false c", "7 7 2 true d"})

	expect.Value(h.session.SwitchBranch(h.ctx, 5))(t)
	expect.Equal(t, branches(), []string{"3 1 4 false b", "5 5 4 true c", "7 -1 2 false d"})
	h.complete("e")
	expect.Equal(t, h.outline(), "0 a, 1 a, 4 c, 5 c, 8 e, 9 e")
	h.rewind(8)
	h.rewind(1)
	expect.Equal(t, branches(), []string{"0 0 1 true a", "3 0 4 false b", "7 -1 2 false d", "9 0 6 false e"})
}

func TestTheBranchTimelineHasTheEventsOfTheCurrentHistory(t *testing.T) {
	opts, _ := refunding()
	h := start(t, opts)
	h.complete("a")
	h.complete("b")
	h.regenerate(0)
	h.complete("c")
	last := h.rewind(heddle.LastPrompt)
	for after, want := range map[int64]string{0: "0 rewound 4 rewound ", last.To: "rewound ", h.info().Seq: ""} {
		var got strings.Builder
		for e, err := range h.session.BranchTimeline(h.ctx, after) {
			if expect.NoError(t, err); e.Message != nil {
				fmt.Fprint(&got, e.Message.Index, " ")
			} else if e.Type == heddle.EventRewound {
				got.WriteString("rewound ")
			}
		}
		expect.Equal(t, got.String(), want)
	}
}

func TestAStepIsNotExplainedByASummaryThatWasLeft(t *testing.T) {
	h := start(t, heddle.Options{Model: heddletest.Always(say(filler("reply", 300))), Budget: window.Budget{InputTokens: 8000, SummaryModel: forgetful{say("gist")}}})
	for range 8 {
		h.complete("more")
	}
	expect.NoError(t, h.session.Compact(h.ctx))
	expect.Equal(t, len(h.events(heddle.EventCompactionCompleted)), 1)
	h.regenerate(0)
	expect.Equal(t, len(h.explained(8).Relief), 0)
}

func TestAnEditWithNoModelRewindsNothing(t *testing.T) {
	opts, _ := refunding()
	h := start(t, opts)
	h.complete("a")
	h = h.restart(func(o *heddle.Options) { o.Model = nil })
	_, _, err := h.session.Edit(h.ctx, 0, heddle.Text("b"))
	expect.Equal(t, []any{errors.Is(err, &heddle.Error{Code: heddle.CodeNoModel}), h.outline()}, []any{true, "0 a, 1 a"})
}

func TestResultsGoBackWithTheirCalls(t *testing.T) {
	opts, _ := refunding()
	h := start(t, opts)
	h.complete("call refund")
	expect.Equal(t, h.rewind(2).Last, 0)
}

func TestOnlyCallsThatRanAreEffects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts, _ := refunding()
		opts.Tools[0].Policy = tool.Always(tool.Confirm)
		opts.Tools = append(opts.Tools, tool.Tool{Name: "ship"}, inBackground(simple("build", func(context.Context, *tool.Call) (string, error) { return "built", nil })).Tools[0])
		h := start(t, opts)
		h.answer(h.ask("call refund").Pending[0], tool.Answer{Decision: tool.Reject})
		h.answer(h.ask("call refund").Pending[0], tool.Answer{Decision: tool.ApproveAlways, Arguments: json.RawMessage(`{"cents":5}`)})
		h.answer(h.ask("call refund").Pending[0], tool.Answer{Decision: tool.ApproveAlways})
		h.complete("call background_list")
		h.complete("call missing")
		h.ask("call ship")
		expect.NoError(t, h.session.Stop(h.ctx))
		h.complete("call build")
		synctest.Wait()
		h.wait(h.begin("build"))
		var effects []string
		for _, e := range h.rewind(0).Effects {
			effects = append(effects, fmt.Sprint(e.Tool, e.Arguments, e.OutcomeUnknown))
		}
		expect.Equal(t, effects, []string{`refund{"cents":5}false`, "refund{}false", "ship{}true", "build{}false", "build{}false"})
		expect.Equal(t, h.ask("call refund").Phase, heddle.PhaseWaiting, "a lasting approval goes back too")
	})
}

func TestARewindIsRefusedWithItsCause(t *testing.T) {
	held := newGate()
	opts := inBackground(held.tool("build"))
	opts.Tools = append(opts.Tools, tool.Tool{Name: "ship"})
	h := start(t, opts)
	refuses := func(before int, want error) {
		t.Helper()
		_, err := h.session.Rewind(h.ctx, before)
		expect.Equal(t, errors.Is(err, want), true, fmt.Sprint(err))
	}
	refuses(heddle.LastPrompt, heddle.ErrNotFound)
	waiting := h.ask("call ship")
	refuses(0, heddle.ErrRunning)
	h.answer(waiting.Pending[0], tool.TextAnswer("shipped"))
	refuses(4, heddle.ErrNotFound)
	refuses(-2, heddle.ErrNotFound)
	_, err := h.session.SwitchBranch(h.ctx, 1)
	expect.Equal(t, errors.Is(err, heddle.ErrNotFound), true)
	h.complete("call build")
	refuses(0, heddle.ErrRunning)
	expect.Equal(t, len(h.events(heddle.EventRewound)), 0)
}

func TestReadBackSeesOnlyTheCurrentBranch(t *testing.T) {
	m := heddletest.NewModel(say("kept"), say("left"),
		reply(call("context_search", map[string]string{"query": "left"}), call("context_read", map[string]string{"ref": "message:3"})), say("done"))
	h := start(t, heddle.Options{Model: m})
	h.complete("one")
	h.complete("two")
	h.rewind(2)
	h.complete("three")
	expect.Equal(t, strings.Contains(h.results()[0].Text(), "message:3"), false)
	expect.Contains(t, h.results()[1].Text(), "no such message")
}

func TestARewindThatIsStillQueuedSurvivesAnExport(t *testing.T) {
	opts, _ := refunding()
	h := start(t, opts)
	h.complete("a")
	h = h.restart(func(o *heddle.Options) { o.Dispatcher = idleDispatcher{} })
	_, _, err := h.session.Edit(h.ctx, 0, heddle.Text("b"))
	expect.NoError(t, err)
	_, err = h.session.Rewind(h.ctx, 0)
	expect.Equal(t, errors.Is(err, heddle.ErrRunning), true)
	var export bytes.Buffer
	expect.NoError(t, h.session.Export(h.ctx, &export))

	h = start(t, opts)
	h.session = expect.Value(h.agent.Sessions().Import(h.ctx, &export, "copy"))(t)
	h.resume()
	expect.Equal(t, h.outline(), "2 b, 3 b")
}

func TestAGuardrailForOneKindCleansTheCopiesThatARewindHolds(t *testing.T) {
	const file = `{"role":"user","content":"go"}
		{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"look","arguments":{"q":"<arguments>"}}}]}
		{"role":"tool","tool_call_id":"a","content":"<result>"}`
	for _, kinds := range [][]plugin.ContentKind{{plugin.ContentArguments}, {plugin.ContentResult}, {plugin.ContentArguments, plugin.ContentResult}} {
		t.Run(fmt.Sprint(kinds), func(t *testing.T) {
			planted := file
			for _, kind := range kinds {
				planted = strings.ReplaceAll(planted, "<"+string(kind)+">", string(kind)+" "+secret)
			}
			h := start(t, heddle.Options{Model: heddletest.Always(say("done"))})
			h.importHistory(planted, heddle.HistoryOptions{})
			h.regenerate(heddle.LastPrompt)
			last := h.info().Messages - 1
			h.rewind(0)
			expect.Value(h.session.SwitchBranch(h.ctx, last))(t)

			guarded := start(t, heddle.Options{Plugins: []plugin.Plugin{beforeStore(func(c *plugin.Content) error {
				for i, text := range c.Texts {
					if slices.Contains(kinds, c.Kind) {
						c.Texts[i] = strings.ReplaceAll(text, string(c.Kind)+" "+secret, "***")
					}
				}
				return nil
			})}})
			expect.Contains(t, h.export(), secret)
			guarded.session = expect.Value(guarded.agent.Sessions().Import(h.ctx, strings.NewReader(h.export()), "copy"))(t)
			lacksSecret(t, "the copy", guarded.export())
		})
	}
}

func TestAForkKnowsItsOriginAndKeepsInheritedUsageApart(t *testing.T) {
	h := start(t, heddle.Options{Model: heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		answer, err := obey(ctx, req)
		answer.Usage = model.Usage{InputTokens: 100, OutputTokens: 1}
		return answer, err
	})})
	h.complete("a")
	h.complete("b")
	source := h.session
	for before, want := range map[int]string{0: "0 c, 1 c", 2: "0 a, 1 a, 2 c, 3 c"} {
		h.session = expect.Value(source.Fork(h.ctx, heddle.ForkOptions{Before: &before}))(t)
		h.complete("c")
		info := h.info()
		expect.Equal(t, []string{h.outline(), info.ForkedFrom.SessionID}, []string{want, "s"})
		expect.Equal(t, []int{info.Usage.OutputTokens, info.InheritedUsage.OutputTokens}, []int{1, before / 2})
	}
	h.session = expect.Value(source.Fork(h.ctx, heddle.ForkOptions{ID: "first"}))(t)
	h.complete("c")
	h.session = expect.Value(h.session.Fork(h.ctx, heddle.ForkOptions{}))(t)
	info := h.info()
	expect.Equal(t, []any{info.ForkedFrom, info.Usage.OutputTokens, info.InheritedUsage.OutputTokens}, []any{heddle.ForkPoint{SessionID: "first", Seq: info.Seq}, 0, 3})
}

// BenchmarkRewind goes back by up to 200 steps and returns, in a session of summaries and tool calls.
func BenchmarkRewind(b *testing.B) {
	for _, steps := range []int{1000, 10000} {
		b.Run(fmt.Sprint("steps=", steps), func(b *testing.B) {
			taken := 0
			h := start(b, heddle.Options{
				Store: openSQLite(b, b.TempDir()), Tools: []tool.Tool{emit}, Limits: heddle.Limits{Steps: steps},
				Budget: window.Budget{InputTokens: 8000, SummaryModel: forgetful{say("gist")}},
				Model: forgetful{func(ctx context.Context, req *model.Request) (*model.Reply, error) {
					if taken++; taken == steps {
						return say("done")(ctx, req)
					}
					return reply(model.TextPart(filler("reply", 50)), emitting(fmt.Sprint("result-", taken), 100))(ctx, req)
				}},
			})
			h.complete("go")
			last, i := h.info().Messages-1, 0
			for b.Loop() {
				i++
				h.rewind(last - 37*i%400)
				expect.Value(h.session.SwitchBranch(h.ctx, last))(b)
			}
		})
	}
}

// forgetful is a model that keeps no requests.
type forgetful struct{ turn heddletest.Turn }

func (forgetful) Name() string { return "forgetful" }

func (f forgetful) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return heddletest.Always(f.turn).Stream(ctx, req)
}
