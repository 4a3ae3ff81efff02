package baseline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"image"
	"image/png"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/goal"
	"github.com/heddle/heddle/window"
)

// fill plays the scenario that a fixture records. It may gain sessions, but
// those that it has must stay, for the tests continue them in every fixture.
func fill(t *testing.T, storage storage) {
	s := openShop(t, storage, func(options *heddle.Options) {
		options.Budget.SummaryModel = failingOnce()
		options.ToolMiddleware = []tool.Middleware{putOffUlysses}
	})
	s.converse()
	s.outgrowTheBudget()
	s.outliveARefusal()
	s.leaveRunsWaiting()
	s.meetOutages()
	s.usePlugins()
	s.goBack()
	s.close()

	s = openShop(t, storage, withReturnsDesk)
	s.handOff()
	s.close()

	s = openShop(t, storage, withDurableTools)
	lapsed := s.leaveDurableCalls()
	s.close()

	crashing := storage
	crashing.store = crashingStore{storage.store}
	s = openShop(t, crashing, working)
	for id, call := range map[string]string{"interrupted": "buy", "repeatable": "reserve"} {
		s.server.Enqueue(apitest.Calling(call, `{"book":"Emma"}`))
		run := expect.Value(expect.Value(s.agent.Sessions().Open(t.Context(), id))(t).Prompt(t.Context(), heddle.Text("Emma, please")))(t)
		if _, err := run.Wait(t.Context()); !errors.Is(err, &heddle.Error{Code: heddle.CodeStore}) {
			t.Fatalf("the run in %s was not interrupted: %v", id, err)
		}
	}
	s.crash()

	s = openShop(t, storage, withoutWorkers)
	s.leaveInputUnread()
	s.leaveDurableInputUnread(lapsed)
	s.close()
}

func failingOnce() model.Model {
	var failed atomic.Bool
	return heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if !failed.Swap(true) {
			return nil, errors.New("the summary model is away")
		}
		return heddletest.Say("The customer browsed.")(ctx, req)
	})
}

// converse has a conversation in each wire format, and copies and archives them.
func (s *shop) converse() {
	t, ctx := s.t, s.t.Context()
	for id := range s.models {
		expect.Value(s.agent.Sessions().Create(ctx, heddle.SessionOptions{ID: id, Meta: map[string]string{"user": "张三"}}))(t)
		first := heddle.Prompt{
			Text: "Dune and 三体, please", Background: "A regular customer.", IdempotencyKey: "first",
			Images: s.cover(),
			State:  expect.Value(state.New(map[string]any{"coupon": "WINTER"}))(t),
		}
		calls := apitest.Reply{Reasoning: "Two books.", Usage: model.Usage{InputTokens: 1500, OutputTokens: 30}, Calls: []apitest.Call{
			{Name: "buy", Arguments: `{"book":"Dune"}`}, {Name: "buy", Arguments: `{"book":"三体"}`}, {Name: "buy", Arguments: `{"book":3}`},
		}}
		s.completes(s.run(id, first, calls, apitest.Text("Both are ordered.")))
	}

	expect.NoError(t, s.agent.SetInstruction("You take book orders, politely."))
	expect.NoError(t, s.session("chat").SetContext(ctx, []window.Contribution{{Key: "page", Text: "The customer is at the checkout."}}))
	typed := heddle.Prompt{Text: "How many?", OutputSchema: json.RawMessage(`{"type":"object","required":["count"]}`)}
	s.completes(s.run("chat", typed, apitest.Text("Two."), apitest.Text(`{"count":2}`)))
	expect.Equal(t, s.run("chat", heddle.Text("spam")).StopReason, heddle.StopFailed, "the end of a refused prompt")
	expect.Equal(t, s.run("chat", heddle.Text("Return Dune"), apitest.Calling("refund", `{"book":"Dune"}`)).Phase, heddle.PhaseWaiting, "the wait")
	s.completes(s.wait(s.answer("chat", tool.Answer{Decision: tool.ApproveAlways, By: "manager"})))

	expect.Value(s.session("chat").Fork(ctx, heddle.ForkOptions{ID: "forked", Steps: 1}))(t)
	s.completes(s.run("archived", heddle.Text("Just looking")))
	expect.NoError(t, s.agent.Sessions().Archive(ctx, "archived"))
}

func (s *shop) cover() []model.Image {
	var data bytes.Buffer
	expect.NoError(s.t, png.Encode(&data, image.NewGray(image.Rect(0, 0, 1, 1))))
	return []model.Image{{MediaType: "image/png", Data: data.Bytes()}}
}

// outgrowTheBudget makes a session that needs each kind of relief, and a snapshot.
func (s *shop) outgrowTheBudget() {
	browse := func(lines string) {
		s.completes(s.run("long", heddle.Text("What do you have?"), apitest.Calling("catalogue", `{"lines":`+lines+`}`)))
	}
	browse("12000")
	for range 8 {
		browse("100")
	}
	if err := s.session("long").Compact(s.t.Context()); err == nil {
		s.t.Fatal("the first summary did not fail")
	}
	expect.NoError(s.t, s.session("long").Compact(s.t.Context()))
	browse("100")

	s.completes(s.run("overflowed", heddle.Text("What do you have?"), apitest.Calling("catalogue", `{"lines":150}`)))
	s.run("overflowed", heddle.Text("And now?"), apitest.Error(400, "this exceeds the maximum context length"))
}

// outliveARefusal makes a history that the provider takes only with every kind of cut.
func (s *shop) outliveARefusal() {
	refusal := apitest.Error(400, "this is not allowed")
	call := apitest.Reply{Reasoning: "A barred thought.", Calls: []apitest.Call{{Name: "buy", Arguments: `{"book":"barred"}`}}}
	s.run("refused", heddle.Prompt{Text: "This one, please", Images: s.cover()}, call, refusal)
	// The whole history is refused twice, then each of the three smaller cuts, and the whole once more.
	replies := append(slices.Repeat([]apitest.Reply{refusal}, 5), apitest.Text("Very well."), refusal)
	s.completes(s.run("refused", heddle.Text("Never mind"), replies...))
	s.continueWithoutWhatWasRefused()
}

func (s *shop) leaveRunsWaiting() {
	refund := apitest.Calling("refund", `{"book":"Emma"}`)
	prompt := heddle.Prompt{Text: "Return Emma", ExternalTools: []model.Tool{{Name: "ship", Description: "Ships a parcel."}}}
	for id, replies := range map[string][]apitest.Reply{
		"approval": {refund},
		"question": {apitest.Calling("ask_question", `{"question":"Why?"}`)},
		"external": {apitest.Calling("ship", `{}`)},
		"parent":   {apitest.Calling("clerk", `{"task":"Take Emma back."}`), refund},
		"answered": {refund},
		"stopped":  {refund},
	} {
		expect.Equal(s.t, s.run(id, prompt, replies...).Phase, heddle.PhaseWaiting, "the phase of "+id)
	}
}

// putOffUlysses parks a run that asks for that book, before its call has any effect.
func putOffUlysses(next tool.Handler) tool.Handler {
	return func(ctx context.Context, call *tool.Call) (tool.Result, error) {
		if bytes.Contains(call.Arguments, []byte("Ulysses")) {
			return tool.Result{}, heddle.TryLater(errors.New("the warehouse is shut"), time.Hour)
		}
		return next(ctx, call)
	}
}

// meetOutages leaves a run that was retried, one that has failed and one that is parked.
func (s *shop) meetOutages() {
	t, ctx := s.t, s.t.Context()
	buy, lapsed := apitest.Calling("buy", `{"book":"Emma"}`), apitest.Error(401, "the key has lapsed")
	s.run("retried", heddle.Text("Emma, please"), apitest.Error(503, "we are down"), buy, lapsed)
	s.completes(s.wait(s.retry("retried")))
	expect.Equal(t, s.run("failed", heddle.Text("Emma, please"), buy, lapsed).StopReason, heddle.StopFailed, "the end of the failed run")

	s.server.Enqueue(apitest.Calling("buy", `{"book":"Ulysses"}`))
	run := expect.Value(expect.Value(s.agent.Sessions().Open(ctx, "parked"))(t).Prompt(ctx, heddle.Text("Ulysses, please")))(t)
	expect.Eventually(t, "the parked run", func() bool { return expect.Value(run.Result(ctx))(t).Parked != nil })
}

// goBack leaves a session with two branches, the first of which has an effect.
func (s *shop) goBack() {
	s.completes(s.run("rewound", heddle.Text("Emma, please"), apitest.Calling("buy", `{"book":"Emma"}`)))
	run, _, err := s.session("rewound").Regenerate(s.t.Context(), heddle.LastPrompt)
	s.completes(s.wait(run, err))
	expect.NoError(s.t, s.session("rewound").Rename(s.t.Context(), "Emma, twice"))
}

func withReturnsDesk(options *heddle.Options) {
	options.Handoffs, options.Specialists = []heddle.Handoff{{To: "returns"}}, []heddle.Specialist{{Name: "returns", Tools: options.Tools}}
}

// handOff leaves a session that its model has handed off, and that the host's hand-off waits for.
func (s *shop) handOff() {
	waiting := s.run("handed", heddle.Text("Return Emma"), apitest.Calling("transfer_to_returns", `{"reason":"a return"}`), apitest.Calling("refund", `{"book":"Emma"}`))
	expect.Equal(s.t, []string{string(waiting.Phase), waiting.Agent}, []string{"waiting", "returns"})
	expect.NoError(s.t, s.session("handed").HandOff(s.t.Context(), "shop", "it is settled"))
}

func (s *shop) usePlugins() {
	t, ctx := s.t, s.t.Context()
	s.completes(s.run("plugins", heddle.Text("Remember where I live"),
		apitest.Calling("memory_remember", `{"text":"The customer orders deliveries to 北京."}`),
		apitest.Calling("todo_write", `{"items":[{"text":"Wrap the books","status":"pending"}]}`),
		apitest.Calling("clerk", `{"task":"Say hello."}`),
	))
	expect.Value(s.agent.Sessions().Open(ctx, "goal"))(t)
	control := goal.Of(s.agent.Plugins(), "goal")
	expect.Value(control.Set(ctx, "Sell a book.", goal.Limits{MaxRounds: 1}))(t)
	expect.Eventually(t, "the goal's limit", func() bool { return expect.Value(control.Status(ctx))(t).State == goal.LimitReached })

	expect.NoError(t, s.stock().Put(ctx, "Dune", 7))
	expect.NoError(t, s.stock().OwnedBy("plugins").Put(ctx, "Emma", 1))
	expect.NoError(t, s.agent.PluginHost().SaveSettings(ctx, order{"Dune"}))

	jobs := s.agent.Schedule()
	expect.Value(jobs.Add(ctx, restock("done", time.Now())))(t)
	expect.Eventually(t, "the job", func() bool { return expect.Value(jobs.Get(ctx, "done"))(t).State == schedule.Succeeded })
	expect.Value(jobs.Add(ctx, schedule.Spec{ID: "future", SessionID: "plugins", Text: "Any news?", At: time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)}))(t)
	expect.Value(jobs.Add(ctx, schedule.Spec{ID: "cancelled", SessionID: "plugins", Text: "Good morning", Cron: "0 9 1 1 *", TimeZone: "UTC"}))(t)
	expect.Value(jobs.Cancel(ctx, "cancelled"))(t)
}

func restock(id string, at time.Time) schedule.Spec {
	return schedule.Spec{ID: id, Plugin: "ledger", Action: "restock", Payload: json.RawMessage(`{"book":"Dune"}`), At: at}
}

// leaveInputUnread puts each kind of entry in an inbox, and leaves a job overdue.
func (s *shop) leaveInputUnread() {
	t, ctx := s.t, s.t.Context()
	expect.Value(s.answer("answered", tool.Answer{Decision: tool.Approve}))(t)
	expect.NoError(t, s.session("stopped").Stop(ctx))
	expect.NoError(t, s.session("answered").SetContext(ctx, []window.Contribution{{Key: "page", Text: "The customer is at the door."}}))
	expect.Value(s.retry("failed"))(t)
	_, _, err := s.session("rewound").Edit(ctx, 0, heddle.Text("Dune, please"))
	expect.NoError(t, err)
	s.leaveTitleUnread("rewound")
	queued := expect.Value(s.agent.Sessions().Open(ctx, "queued"))(t)
	expect.Value(queued.Prompt(ctx, heddle.Prompt{Text: "Are you open?", IdempotencyKey: "queued"}))(t)
	expect.NoError(t, s.session("repeatable").Compact(ctx))
	expect.Value(s.agent.Schedule().Add(ctx, restock("overdue", time.Now())))(t)
}

// leaveTitleUnread renames a session whose writer is held up.
func (s *shop) leaveTitleUnread(session string) {
	t, id := s.t, journal.ID{Agent: "shop", Session: session}
	lease, before := expect.Value(s.store.Acquire(t.Context(), id))(t), expect.Value(s.store.Head(t.Context(), id))(t)
	ctx, cancel := context.WithCancel(t.Context())
	var renaming sync.WaitGroup
	renaming.Go(func() { _ = s.session(session).Rename(ctx, "Dune") }) // which waits until it is cancelled
	expect.Eventually(t, "the title", func() bool { return expect.Value(s.store.Head(ctx, id))(t).Inbox > before.Inbox })
	cancel()
	renaming.Wait()
	expect.NoError(t, lease.Release())
}

func (s *shop) completes(result heddle.Result) heddle.Result {
	s.t.Helper()
	if result.StopReason != heddle.StopCompleted {
		s.t.Fatalf("the run in %s did not complete: %s, %v", result.SessionID, result.Phase, result.Error)
	}
	return result
}

// crashingStore stores no call's result, as if the process died during each call.
type crashingStore struct{ journal.Store }

func (s crashingStore) Acquire(ctx context.Context, id journal.ID) (journal.Writer, error) {
	writer, err := s.Store.Acquire(ctx, id)
	return crashingWriter{writer}, err
}

type crashingWriter struct{ journal.Writer }

func (w crashingWriter) Append(ctx context.Context, commit journal.Commit) error {
	for _, record := range commit.Records {
		if e, err := event.Decode(record); err != nil || e.CallEnded != nil {
			return errors.New("the process died")
		}
	}
	return w.Writer.Append(ctx, commit)
}
