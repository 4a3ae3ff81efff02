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
	contains(t, req.System, "<identity>a clerk</identity>")
	contains(t, req.Messages[0].Text(), "<memory_context>", "it is May")
	contains(t, req.Messages[1].Text(), "The gist.")
	equal(t, req.Messages[2].Text(), "the task")
	equal(t, req.Messages[3].Role, model.RoleAssistant)
	contains(t, req.Snapshot, "main.go")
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

	equal(t, h.reliefs(), []string{"overflow", "summary"})
	equal(t, len(scopes), 3) // none for the wait, the retry, the summary or the step past the limit
	for step, scope := range scopes {
		equal(t, []string{scope.SessionID, scope.RunID, scope.Workspace, scope.Input}, []string{"s", waiting.RunID, "/project", "the task"})
		equal(t, scope.Step, step)
	}
	last := lastOf(m.Requests())
	contains(t, last.Snapshot, "key3")
	omits(t, last.Snapshot, "key1", "key2")
	equal(t, summaryRequests(m)[0].Snapshot, "")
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
			contains(t, result.Error.Message, want)
			equal(t, len(m.Requests()), 1)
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
		equal(t, h.explained(0).Dropped, want)
		snapshot := m.Requests()[0].Snapshot
		omits(t, snapshot, want...)
		contains(t, snapshot, filler("required", 1000))
		equal(t, strings.Count(snapshot, "<item"), 5-len(want))
	}
}

func TestPushedContextLastsUntilItIsReplaced(t *testing.T) {
	m := heddletest.Always(say("done"))
	h := start(t, heddle.Options{Model: m, Sources: contributing(window.Contribution{Key: "own", Text: "from the source"})})
	shown := func() string {
		h.complete("go")
		return lastOf(m.Requests()).Snapshot
	}
	check(t, h.session.SetContext(h.ctx, []window.Contribution{{Key: "page", Text: "checkout"}}))
	contains(t, shown(), "checkout", "from the source")
	h = h.restart()
	contains(t, shown(), "checkout")
	equal(t, errors.Is(h.session.SetContext(h.ctx, []window.Contribution{{Key: "a"}, {Key: "a"}}), heddle.ErrInvalid), true)
	check(t, h.session.SetContext(h.ctx, nil))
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
	equal(t, origins, []string{"background", "prompt", "", "", "", "background", "prompt", ""})
	contains(t, messages[0].Text(), "<before_current_input_context>", "be brief", "ticket 7")
	contains(t, messages[5].Text(), "be brief")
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
			check(t, err)
			stored.WriteString(toJSON(t, e))
		}
		equal(t, strings.Count(stored.String(), "an unsaved draft"), copies)
		equal(t, strings.Count(h.explained(1).Snapshot, "an unsaved draft"), copies)
		contains(t, h.results()[0].Text(), `"hits":[]`)
	}
}
