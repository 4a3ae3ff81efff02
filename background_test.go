package heddle_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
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

// obey calls the tool that a message "call NAME" names, with the handle bg_1, and otherwise repeats the last message.
func obey(ctx context.Context, req *model.Request) (*model.Reply, error) {
	last := req.Messages[len(req.Messages)-1].Parts
	part := last[len(last)-1]
	if part.Result != nil {
		return say(part.Result.Text())(ctx, req)
	}
	if name, ok := strings.CutPrefix(part.Text, "call "); ok {
		arguments := map[string]string{}
		if name == "background_cancel" {
			arguments["id"] = "bg_1"
		}
		return reply(call(name, arguments))(ctx, req)
	}
	return say(part.Text)(ctx, req)
}

// inBackground returns the options of an agent that obeys, and runs the tool in the background.
func inBackground(t tool.Tool) heddle.Options {
	t.Background = true
	return heddle.Options{Model: heddletest.Always(obey), Tools: []tool.Tool{t}, Slots: counter}
}

// delivered returns the text of each background result that has entered the history.
func (h *harness) delivered() (texts []string) {
	h.t.Helper()
	for _, message := range h.messages() {
		if message.Origin == heddle.OriginCall {
			texts = append(texts, message.Parts[0].Text)
		}
	}
	return texts
}

// onlyDelivered checks that one background result has entered, with the parts.
func (h *harness) onlyDelivered(parts ...string) {
	h.t.Helper()
	texts := h.delivered()
	expect.Equal(h.t, len(texts), 1, "background results")
	expect.Contains(h.t, texts[0], parts...)
}

func TestTheConversationGoesOnBesideABackgroundCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		held := newGate()
		h := start(t, inBackground(simple("build", func(ctx context.Context, call *tool.Call) (string, error) {
			call.Write(state.Put("n", 5))
			return "built </background_result>", held.pass(ctx)
		})))
		expect.Contains(t, h.complete("call build").Text, "bg_1")
		expect.Equal(t, h.complete("still there?").Text, "still there?")
		expect.Contains(t, h.complete("call background_list").Text, "bg_1 build {}: running")
		expect.Equal(t, h.info().Background[0].Status, "running")
		expect.Equal(t, errors.Is(h.agent.Sessions().Archive(h.ctx, "s"), heddle.ErrRunning), true)

		held.open()
		synctest.Wait()
		h.onlyDelivered(`id="bg_1"`, `status="succeeded"`, "built &lt;/background_result>")
		expect.Equal(t, len(h.events(heddle.EventRunEnded)), 4, "the result starts a run")
		expect.Equal(t, toJSON(t, h.info().State), `{"n":5}`)
		expect.Equal(t, len(h.info().Background), 0)
		expect.NoError(t, h.agent.Sessions().Archive(h.ctx, "s"))
	})
}

func TestABackgroundResultJoinsARunThatGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		build, slow := newGate(), newGate()
		opts := inBackground(build.tool("build"))
		opts.Tools = append(opts.Tools, slow.tool("slow"))
		h := start(t, opts)
		h.complete("call build")
		run := h.send(heddle.Text("call slow"))
		slow.reached(t)
		build.open()
		synctest.Wait()
		slow.open()
		expect.Contains(t, h.output(run), "<background_result")
		synctest.Wait()
		h.onlyDelivered("through")
		expect.Equal(t, len(h.events(heddle.EventRunEnded)), 2)
	})
}

func TestABackgroundCallWaitsForApprovalWithoutHoldingUpTheSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		deploy := simple("deploy", func(context.Context, *tool.Call) (string, error) { return "deployed", nil })
		deploy.Policy = tool.Always(tool.Confirm)
		h := start(t, inBackground(deploy))
		h.complete("call deploy")
		synctest.Wait()
		h = h.restart()
		h.complete("and meanwhile")
		pending := h.info().Pending[0]
		expect.Equal(t, []string{string(pending.Kind), pending.Background}, []string{"approval", "bg_1"})
		expect.Equal(t, errors.Is(h.agent.Sessions().Archive(h.ctx, "s"), heddle.ErrRunning), true)
		expect.Value(h.session.Answer(h.ctx, pending.ID, approve))(t)
		synctest.Wait()
		h.onlyDelivered("deployed")
	})
}

func TestTheModelAndTheHostCanCancelABackgroundCall(t *testing.T) {
	running := simple("job", func(ctx context.Context, _ *tool.Call) (string, error) { return "", newGate().pass(ctx) })
	sleeping := durable("job", func(ctx context.Context, call *tool.Call) (string, error) {
		return "woke", tool.Sleep(ctx, call, "nap", time.Minute)
	})
	for _, job := range []tool.Tool{running, sleeping, {Name: "job"}} {
		for _, cancel := range []func(*harness){
			func(h *harness) { h.complete("call background_cancel") },
			func(h *harness) { expect.NoError(h.t, h.session.CancelBackground(h.ctx, "bg_1")) },
		} {
			synctest.Test(t, func(t *testing.T) {
				h := start(t, inBackground(job))
				h.complete("call job")
				synctest.Wait()
				expect.Equal(t, errors.Is(h.session.CancelBackground(h.ctx, "bg_2"), heddle.ErrNotFound), true)
				cancel(h)
				runs := len(h.events(heddle.EventRunEnded))
				time.Sleep(2 * time.Minute)
				expect.Equal(t, len(h.events(heddle.EventRunEnded)), runs, "a cancellation starts no run")
				expect.Equal(t, len(expect.Value(h.agent.Claim(h.ctx, heddle.ClaimOptions{Tools: []string{"job"}}))(t)), 0)
				expect.NoError(t, h.agent.Sessions().Archive(h.ctx, "s"))
				expect.NoError(t, h.agent.Sessions().Unarchive(h.ctx, "s"))
				h.complete("what now?")
				h.onlyDelivered(`status="failed"`, "was cancelled")
				expect.NoError(t, h.session.CancelBackground(h.ctx, "bg_1"))
			})
		}
	}
}

func TestStopLeavesBackgroundCallsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		build, slow := newGate(), newGate()
		opts := inBackground(build.tool("build"))
		opts.Tools = append(opts.Tools, slow.tool("slow"))
		h := start(t, opts)
		h.complete("call build")
		run := h.send(heddle.Text("call slow"))
		slow.reached(t)
		expect.NoError(t, h.session.Stop(h.ctx))
		expect.Equal(t, h.wait(run).StopReason, heddle.StopCancelled)
		build.open()
		synctest.Wait()
		h.onlyDelivered(`status="succeeded"`)
	})
}

func TestAKilledBackgroundCallIsReportedAndNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		held := newGate()
		h := start(t, inBackground(held.tool("build")))
		h.complete("call build")
		held.reached(t)
		h.kill()
		h = h.restart()
		expect.NoError(t, h.agent.Recover(h.ctx))
		synctest.Wait()
		h.onlyDelivered("outcome is unknown")
		expect.Equal(t, len(held.entered), 0)
	})
}

// pausing passes a gate after the first chunk of each reply.
type pausing struct {
	model.Model
	gate *gate
}

func (p pausing) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		pause := sync.OnceValue(func() error { return p.gate.pass(ctx) })
		for chunk, err := range p.Model.Stream(ctx, req) {
			if !yield(chunk, err) || pause() != nil {
				return
			}
		}
	}
}

func TestAReplyStreamsWholeWhileABackgroundCallCommits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		build, halfway := newGate(), newGate()
		opts := inBackground(build.tool("build"))
		h := start(t, opts)
		h.complete("call build")
		h.session.SetModel(pausing{opts.Model, halfway})
		run := h.send(heddle.Text("one two three"))
		go func() {
			halfway.reached(t)
			build.open()
			time.Sleep(time.Second)
			halfway.open()
		}()
		var streamed strings.Builder
		for e, err := range run.Events(h.ctx) {
			expect.NoError(t, err)
			expect.Equal(t, e.Type == heddle.EventReset, false)
			if e.Type == heddle.EventText {
				streamed.WriteString(e.Text)
			}
		}
		expect.Equal(t, streamed.String(), "one two three")
		synctest.Wait()
		h.onlyDelivered("through")
	})
}

func TestAForkCancelsBackgroundCallsAndAnExportKeepsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var done stepLog
		opts := inBackground(durable("job", func(ctx context.Context, call *tool.Call) (string, error) {
			_, err := tool.Await[int](ctx, call, "go", 0)
			return "went", errors.Join(err, done.step(ctx, call, "pay"))
		}))
		h := start(t, opts)
		h.complete("call job")
		synctest.Wait()
		h.complete("later")
		var export bytes.Buffer
		expect.NoError(t, h.session.Export(h.ctx, &export))

		h.session = expect.Value(h.session.Fork(h.ctx, heddle.ForkOptions{}))(t)
		h.signal("go", "1")
		h.complete("in the fork")
		h.onlyDelivered(`status="failed"`)
		expect.Equal(t, len(done.counts()), 0)

		elsewhere := start(t, opts)
		elsewhere.session = expect.Value(elsewhere.agent.Sessions().Import(h.ctx, &export, "copy"))(t)
		elsewhere.signal("go", "1")
		synctest.Wait()
		elsewhere.onlyDelivered("went")
	})
}

func TestOnAStoreThatDoesNotIndexCallsStayInTheForeground(t *testing.T) {
	opts := inBackground(simple("build", func(context.Context, *tool.Call) (string, error) { return "built", nil }))
	opts.Store = struct{ journal.Store }{journal.NewMemory()}
	h := start(t, opts)
	expect.Equal(t, h.complete("call build").Text, "built")
	_, err := h.agent.Claim(h.ctx, heddle.ClaimOptions{Tools: []string{"build"}})
	expect.Contains(t, fmt.Sprint(err), "journal.Indexer")
}

func TestManyBackgroundCallsAndPromptsAtOnce(t *testing.T) {
	const calls = 20
	opts := inBackground(durable("job", func(ctx context.Context, call *tool.Call) (string, error) {
		n, err := tool.Await[int](ctx, call, "go", 0)
		if err != nil {
			return "", err
		}
		return tool.Step(ctx, call, "say", func(context.Context, string) (string, error) { return fmt.Sprintf("[%d]", n), nil })
	}))
	opts.Model = heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if len(req.Messages) > 1 {
			return say("noted")(ctx, req)
		}
		var batch []model.Part
		for i := range calls {
			batch = append(batch, call("job", map[string]int{"i": i}))
		}
		return reply(batch...)(ctx, req)
	})
	opts.Store = openSQLite(t, t.TempDir())
	h := start(t, opts)
	h.complete("go")
	var senders sync.WaitGroup
	for i := range calls {
		senders.Go(func() {
			_, err := h.session.Prompt(h.ctx, heddle.Text("hello"))
			if err = errors.Join(err, h.session.Signal(h.ctx, heddle.Signal{Name: "go", Value: fmt.Append(nil, i)})); err != nil {
				t.Error(err)
			}
		})
	}
	senders.Wait()
	expect.Eventually(t, "the session is at rest", func() bool { return h.agent.Sessions().Archive(h.ctx, "s") == nil })
	all := strings.Join(h.delivered(), "")
	for i := range calls {
		expect.Equal(t, strings.Count(all, fmt.Sprintf("[%d]", i)), 1, fmt.Sprint("signal ", i))
	}
	expect.Equal(t, len(h.events(heddle.EventInput)), 1+2*calls)
}

// indexingStore is a failingStore that can have background calls.
type indexingStore struct{ *failingStore }

func (indexingStore) Indexes() {}

func TestADurableBackgroundCallSurvivesTheStoreFailingAtEveryAppend(t *testing.T) {
	for _, lands := range []bool{false, true} {
		failAt := int32(1)
		for crashed := true; crashed; failAt++ {
			synctest.Test(t, func(t *testing.T) { crashed = backgroundCrashesAndRecovers(t, failAt, lands) })
		}
		expect.Equal(t, failAt > 10, true, "appends that were failed")
	}
}

func backgroundCrashesAndRecovers(t *testing.T, failAt int32, lands bool) (crashed bool) {
	var done stepLog
	opts := inBackground(durable("job", func(ctx context.Context, call *tool.Call) (string, error) {
		unknown := func(err error) bool { return errors.Is(err, tool.ErrOutcomeUnknown) }
		if err := done.step(ctx, call, "charge"); err != nil && !unknown(err) {
			return "", err
		}
		var word string
		err := tool.Parallel(ctx, call,
			func(call *tool.Call) error { return tool.Sleep(ctx, call, "nap", 10*time.Second) },
			func(call *tool.Call) (err error) { word, err = tool.Await[string](ctx, call, "word", 0); return err },
			func(call *tool.Call) error {
				_, err := tool.IdempotentStep(ctx, call, "read", done.effect(call, "read"))
				return err
			})
		return word, err
	}))
	stored := journal.NewMemory()
	failing := &failingStore{Store: stored, failAt: failAt, lands: lands}
	opts.Store = indexingStore{failing}
	h := start(t, opts)
	h.send(heddle.Text("call job"))
	time.Sleep(time.Second)
	h.signal("word", `"finished"`)
	time.Sleep(20 * time.Second)
	h.kill()

	h = h.restart(func(o *heddle.Options) { o.Store = stored })
	expect.NoError(t, h.agent.Recover(h.ctx))
	time.Sleep(time.Minute)
	h.onlyDelivered(`status="succeeded"`, "finished")
	expect.Equal(t, done.counts()["charge"] <= 1 && done.counts()["read"] >= 1, true)
	expect.Contains(t, h.messages()[len(h.messages())-1].Parts[0].Text, "finished")
	expect.NoError(t, h.agent.Sessions().Archive(h.ctx, "s"))
	return failing.appends.Load() >= failAt
}
