package heddle_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

type numbered struct {
	N int `json:"n"`
}

func numberedCalls(name string, n int) (calls []model.Part) {
	for i := range n {
		calls = append(calls, call(name, numbered{i}))
	}
	return calls
}

func (h *harness) exported() string {
	var export strings.Builder
	expect.NoError(h.t, h.session.Export(h.ctx, &export))
	return export.String()
}

func confirmAll(context.Context, *tool.Call) (tool.Permission, error) { return tool.Confirm, nil }

func TestUnchangedStateIsStoredOnceAndShownEveryTime(t *testing.T) {
	long := strings.Repeat("x", 30_000)
	log := state.NewSlot("log", state.Append[string]()).WithScope(state.Session)
	note := tool.New("note", "", func(_ context.Context, call *tool.Call, in numbered) (string, error) {
		log.Write(call, []string{fmt.Sprint(in.N)})
		call.Write(state.Put("scratch", in.N))
		return "ok", nil
	})
	const runs = 12
	turns := []heddletest.Turn{say("done"), say("done")}
	for i := range runs {
		turns = append(turns, reply(call("note", numbered{i})), say("done"))
	}
	h := start(t, heddle.Options{Model: heddletest.NewModel(turns...), Tools: []tool.Tool{note}, Slots: []state.Declaration{log}, Policy: confirmAll})
	stateOf := func(values map[string]any) string { return expect.Value(state.New(values))(t).String() }

	entries := []string{long}
	first := stateOf(map[string]any{"log": entries})
	h.wait(h.send(heddle.Prompt{Text: "go", State: expect.Value(state.New(map[string]any{"log": entries}))(t)}))
	copies := strings.Count(h.exported(), long)
	h = h.restart()
	expect.Equal(t, h.complete("again").State.String(), first)
	expect.Equal(t, strings.Count(h.exported(), long), copies, "copies after a run that changes nothing")

	want := []string{"{}", first, first, first}
	for i := range runs {
		before := stateOf(map[string]any{"log": entries})
		entries = append(entries, fmt.Sprint(i))
		after := stateOf(map[string]any{"log": entries, "scratch": i})
		waiting := h.ask("note")
		expect.Equal(t, waiting.State.String(), before)
		expect.Equal(t, h.answer(waiting.Pending[0], tool.Answer{Decision: tool.Approve}).State.String(), after)
		want = append(want, before, before, after)
	}
	export := h.exported()
	if again := strings.Count(export, long) - copies; again == 0 || again > runs/3 {
		t.Errorf("%d small changes stored the state whole %d times", runs, again)
	}

	imported := expect.Value(h.agent.Sessions().Import(h.ctx, strings.NewReader(export), "imported"))(t)
	forked := expect.Value(h.session.Fork(h.ctx, heddle.ForkOptions{ID: "forked"}))(t)
	for _, h.session = range []*heddle.Session{h.session, imported, forked} {
		var got []string
		for _, e := range h.events(heddle.EventRunStarted, heddle.EventRunWaiting, heddle.EventRunEnded) {
			if e.Result != nil {
				e.State = &e.Result.State
			}
			got = append(got, e.State.String())
		}
		if !slices.Equal(got, want) {
			t.Errorf("the events of %s show other states than the runs had", h.session.ID())
		}
	}

	expect.Contains(t, export, `"heddle_format":2`)
	damaged := strings.Replace(export, `"omitted":{"state":[`, `"omitted":{"state":[1,`, 1)
	_, err := h.agent.Sessions().Import(h.ctx, bytes.NewBufferString(damaged), "damaged")
	expect.Contains(t, fmt.Sprint(err), "is damaged")
}

func TestOpenWaitsAreNotStoredAgainForEachAnswer(t *testing.T) {
	const n = 100
	var asked atomic.Int64
	refund := tool.New("refund", "", func(context.Context, *tool.Call, numbered) (string, error) { return "ok", nil })
	refund.Resource = func(arguments json.RawMessage) string { asked.Add(1); return string(arguments) }
	h := start(t, heddle.Options{Model: heddletest.NewModel(reply(numberedCalls("refund", n)...), say("done")), Tools: []tool.Tool{refund}, Policy: confirmAll})
	result := h.ask("go")
	want := [][]tool.Pending{result.Pending}
	for open := result.Pending; len(open) > 1; {
		i := len(open) * 2 / 3
		result = h.answer(open[i], tool.Answer{Decision: tool.Approve})
		open = slices.Delete(slices.Clone(open), i, i+1)
		expect.Equal(t, result.Pending, open)
		want = append(want, open)
	}
	ended(t, h.answer(result.Pending[0], tool.Answer{Decision: tool.Approve}), heddle.StopCompleted, "")
	var got [][]tool.Pending
	for _, e := range h.events(heddle.EventRunWaiting) {
		got = append(got, e.Result.Pending)
	}
	expect.Equal(t, got, want)
	if stored := strings.Count(h.exported(), `"id":"w_`); stored > 12*n {
		t.Errorf("%d waits are stored %d times", n, stored)
	}
	if asked.Load() > 10*n { // a reader that races the writer makes it load the session again
		t.Errorf("%d calls were asked for their resource %d times", n, asked.Load())
	}
}

func TestACallIsAskedForItsResourceOnceAfterTheSerialCallsBeforeIt(t *testing.T) {
	const n = 50
	var linked atomic.Bool
	var asked atomic.Int64
	link := tool.New("link", "", func(context.Context, *tool.Call, numbered) (string, error) { linked.Store(true); return "ok", nil })
	link.Serial = true
	edit := tool.New("edit", "", func(context.Context, *tool.Call, numbered) (string, error) { return "ok", nil })
	edit.Resource = func(json.RawMessage) string {
		if asked.Add(1); !linked.Load() {
			t.Error("a resource was resolved before the serial call had ended")
		}
		return "file"
	}
	calls := slices.Concat(numberedCalls("link", 1), numberedCalls("edit", n))
	start(t, heddle.Options{Model: heddletest.NewModel(reply(calls...), say("done")), Tools: []tool.Tool{link, edit}}).complete("go")
	expect.Equal(t, asked.Load(), n)
}

// tailCounter counts the inbox entries that a store hands out.
type tailCounter struct {
	journal.Store
	entries atomic.Int64
}

func (s *tailCounter) InboxAfter(ctx context.Context, id journal.ID, mark journal.Mark) (journal.Head, journal.Tail, error) {
	head, tail, err := s.Store.(journal.InboxTailer).InboxAfter(ctx, id, mark)
	s.entries.Add(int64(len(tail.Entries)))
	return head, tail, err
}

func (s *tailCounter) SubmitAfter(ctx context.Context, id journal.ID, mark journal.Mark, key string, admit func(journal.Head, journal.Tail) ([]byte, error)) (journal.Receipt, error) {
	return s.Store.(journal.InboxTailer).SubmitAfter(ctx, id, mark, key, func(head journal.Head, tail journal.Tail) ([]byte, error) {
		s.entries.Add(int64(len(tail.Entries)))
		return admit(head, tail)
	})
}

func TestALongQueueIsNotReadAgainForEachPrompt(t *testing.T) {
	const n = 200
	store := &tailCounter{Store: journal.NewMemory()}
	refund := tool.New("refund", "", func(context.Context, *tool.Call, numbered) (string, error) { return "ok", nil })
	turns := append([]heddletest.Turn{reply(call("refund", numbered{}))}, slices.Repeat([]heddletest.Turn{say("done")}, n+1)...)
	h := start(t, heddle.Options{Store: store, Model: heddletest.NewModel(turns...), Tools: []tool.Tool{refund}, Policy: confirmAll})
	waiting := h.ask("go")
	send := func(i int) *heddle.Run {
		return h.send(heddle.Prompt{Text: fmt.Sprint(i), FollowUp: true, IdempotencyKey: fmt.Sprint(i)})
	}
	var runs []*heddle.Run
	for i := range n {
		runs = append(runs, send(i))
	}
	for i, run := range runs {
		expect.Equal(t, send(i).ID(), run.ID(), "the run of a repeated prompt")
	}
	h.answer(waiting.Pending[0], tool.Answer{Decision: tool.Approve})
	for _, run := range runs {
		ended(t, h.wait(run), heddle.StopCompleted, "")
	}
	for i, input := range h.events(heddle.EventInput)[1:] {
		expect.Equal(t, input.RunID, runs[i].ID())
	}
	if read := store.entries.Load(); read < n || read > 15*n {
		t.Errorf("%d prompts cost %d entries read", n, read)
	}
}

func TestLookingAtABusySessionDoesNotFoldItAgainAfterEachWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 60
		var h *harness
		refund := simple("refund", func(ctx context.Context, _ *tool.Call) (string, error) { return "ok", errorOf(h.session.Info(ctx)) })
		refund.Policy = confirmAll
		var turns []heddletest.Turn
		for i := range n {
			turns = append(turns, reply(call("refund", map[string]int{"order": i})))
		}
		store := &readMeter{Store: journal.NewMemory()}
		h = start(t, heddle.Options{Store: store, Model: heddletest.NewModel(append(turns, say("done"))...), Tools: []tool.Tool{refund}})
		result := h.ask("go")
		for range n {
			synctest.Wait()
			result = h.answer(result.Pending[0], tool.Answer{Decision: tool.Approve})
		}
		expect.Equal(t, result.Text, "done")
		if read := store.records.Load(); read > 30*n {
			t.Errorf("%d approvals cost %d records read", n, read)
		}
	})
}
