package heddle_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

func TestARequestHasItsStablePartsFirst(t *testing.T) {
	slot := func(name, text string) window.Section {
		return window.Section{Slots: []window.Slot{{Name: name, Content: text}}}
	}
	m := heddletest.Always(summarising(working(6, 300)))
	h := start(t, heddle.Options{
		Model: m, Tools: []tool.Tool{emit}, Budget: window.Budget{InputTokens: 2000, DisableTrim: true},
		Sections: window.Sections{System: slot("identity", "a clerk"), Memory: slot("facts", "it is May")},
		Sources:  contributing(window.Contribution{Key: "file", Text: "main.go"}),
	})
	h.complete("the task")
	req := lastOf(m.Requests())
	expect.Contains(t, req.System, "<identity>a clerk</identity>")
	expect.Contains(t, req.Messages[0].Text(), "<memory_context>", "it is May")
	expect.Contains(t, req.Messages[1].Text(), "The gist.")
	expect.Equal(t, req.Messages[2].Text(), "the task")
	expect.Equal(t, req.Messages[3].Role, model.RoleAssistant)
	expect.Contains(t, req.Snapshot, "main.go")
	omits(t, toJSON(t, h.messages()), "main.go", "it is May")
}

func TestASourceIsAskedOnceAStep(t *testing.T) {
	var scopes []window.Scope
	source := func(_ context.Context, scope window.Scope) ([]window.Contribution, error) {
		scopes = append(scopes, scope)
		return []window.Contribution{{Key: fmt.Sprint("key", len(scopes)), Text: "state"}}, nil
	}
	overflow := &model.Error{Failure: model.FailureOverflow}
	m := heddletest.Always(summarising(inTurn(
		reply(emitting("a", 900)), reply(call("outside", nil)), heddletest.Fail(overflow), reply(emitting("b", 1)),
	)))
	h := start(t, heddle.Options{
		Model: m, Tools: []tool.Tool{emit, {Name: "outside"}}, Sources: []window.Source{source},
		Workspace: "/project", Limits: heddle.Limits{Steps: 3}, Budget: window.Budget{InputTokens: 4000},
	})
	waiting := h.ask("the task")
	h = h.restart()
	ended(t, h.answer(waiting.Pending[0], tool.Answer{Result: []byte(`"ok"`)}), heddle.StopLimitReached, heddle.CodeStepLimit)

	expect.Equal(t, h.reliefs(), []string{"overflow", "summary"})
	expect.Equal(t, len(scopes), 3) // none for the wait, the retry, the summary or the step past the limit
	for step, scope := range scopes {
		expect.Equal(t, []string{scope.SessionID, scope.RunID, scope.Workspace, scope.Input}, []string{"s", waiting.RunID, "/project", "the task"})
		expect.Equal(t, scope.Step, step)
	}
	last := lastOf(m.Requests())
	expect.Contains(t, last.Snapshot, "key3")
	omits(t, last.Snapshot, "key1", "key2")
	expect.Equal(t, summaryRequests(m)[0].Snapshot, "")
}

func TestABadSourceFailsTheRunBeforeTheModelIsAsked(t *testing.T) {
	for want, bad := range map[string]window.Source{
		"the editor is gone": func(context.Context, window.Scope) ([]window.Contribution, error) {
			return nil, errors.New("the editor is gone")
		},
		"no editor":       func(context.Context, window.Scope) ([]window.Contribution, error) { panic("no editor") },
		`the key "first"`: contributing(window.Contribution{Key: "first", Text: "again"})[0],
		"has no key":      contributing(window.Contribution{Text: "nameless"})[0],
	} {
		t.Run(want, func(t *testing.T) {
			m := heddletest.Always(say("done"))
			later := func(ctx context.Context, scope window.Scope) ([]window.Contribution, error) {
				if scope.Input == "two" {
					return bad(ctx, scope)
				}
				return nil, nil
			}
			h := start(t, heddle.Options{Model: m, Sources: append(contributing(window.Contribution{Key: "first", Text: "state"}), later)})
			h.complete("one")
			result := h.ask("two")
			ended(t, result, heddle.StopFailed, heddle.CodeContext)
			expect.Contains(t, result.Error.Message, want)
			expect.Equal(t, len(m.Requests()), 1)
			h.complete("three")
		})
	}
}

func TestOptionalContributionsGoByPriorityAndOnlyAsFarAsNeeded(t *testing.T) {
	part := func(key string, optional bool, priority *int) window.Contribution {
		return window.Contribution{Key: key, Text: filler(key, 1000), Optional: optional, Priority: priority}
	}
	sources := contributing(
		part("high", true, new(200)), part("earlier", true, nil), part("required", false, new(-5)),
		part("later", true, new(100)), part("zero", true, new(0)),
	)
	for budget, want := range map[int][]string{
		7000: nil, 6000: {"zero"}, 4500: {"zero", "later"}, 3300: {"zero", "later", "earlier"}, 1500: {"zero", "later", "earlier", "high"},
	} {
		m := heddletest.Always(say("done"))
		h := start(t, heddle.Options{Model: m, Sources: sources, Budget: window.Budget{InputTokens: budget}})
		h.complete("go")
		expect.Equal(t, h.explained(0).Dropped, want)
		snapshot := m.Requests()[0].Snapshot
		omits(t, snapshot, want...)
		expect.Contains(t, snapshot, filler("required", 1000))
		expect.Equal(t, strings.Count(snapshot, "<item"), 5-len(want))
	}
}

func TestPushedContextLastsUntilItIsReplaced(t *testing.T) {
	m := heddletest.Always(say("done"))
	h := start(t, heddle.Options{Model: m, Sources: contributing(window.Contribution{Key: "own", Text: "from the source"})})
	shown := func() string {
		h.complete("go")
		return lastOf(m.Requests()).Snapshot
	}
	expect.NoError(t, h.session.SetContext(h.ctx, []window.Contribution{{Key: "page", Text: "checkout"}}))
	expect.Contains(t, shown(), "checkout", "from the source")
	h = h.restart()
	expect.Contains(t, shown(), "checkout")
	expect.Equal(t, errors.Is(h.session.SetContext(h.ctx, []window.Contribution{{Key: "a"}, {Key: "a"}}), heddle.ErrInvalid), true)
	expect.NoError(t, h.session.SetContext(h.ctx, nil))
	omits(t, shown(), "checkout")
}

func TestBackgroundIsStoredOnceAheadOfEachRunsInput(t *testing.T) {
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(reply(call("outside", nil)), say("done"), say("done")), Tools: []tool.Tool{{Name: "outside"}},
		Sections: window.Sections{BeforeInput: window.Section{Slots: []window.Slot{{Name: "policy", Content: "be brief"}}}},
	})
	waiting := h.wait(h.send(heddle.Prompt{Text: "one", Background: "ticket 7"}))
	h = h.restart()
	h.answer(waiting.Pending[0], tool.Answer{Result: []byte(`"ok"`)})
	h.complete("two")
	var origins []string
	messages := h.messages()
	for _, message := range messages {
		origins = append(origins, string(message.Origin))
	}
	expect.Equal(t, origins, []string{"background", "prompt", "", "", "", "background", "prompt", ""})
	expect.Contains(t, messages[0].Text(), "<before_current_input_context>", "be brief", "ticket 7")
	expect.Contains(t, messages[5].Text(), "be brief")
	omits(t, messages[5].Text(), "ticket 7")
}

func TestTheJournalKeepsASnapshotOnceOrNotAtAll(t *testing.T) {
	for forget, copies := range map[bool]int{false: 1, true: 0} {
		search := call("context_search", `{"query":"unsaved"}`)
		h := start(t, heddle.Options{
			Model:   heddletest.NewModel(reply(search), say("done")),
			Sources: contributing(window.Contribution{Key: "buffer", Text: "an unsaved draft"}), Budget: window.Budget{ForgetSnapshots: forget},
		})
		h.complete("go")
		var stored strings.Builder
		for e, err := range event.Read(h.ctx, h.opts.Store, journal.ID{Agent: "default", Session: "s"}, 0) {
			expect.NoError(t, err)
			stored.WriteString(toJSON(t, e))
		}
		expect.Equal(t, strings.Count(stored.String(), "an unsaved draft"), copies)
		expect.Equal(t, strings.Count(h.explained(1).Snapshot, "an unsaved draft"), copies)
		expect.Contains(t, h.results()[0].Text(), `"hits":[]`)
	}
}
