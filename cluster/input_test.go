package cluster_test

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// endless is a model that streams some words and then waits to be stopped.
type endless struct{ words []string }

func (endless) Name() string { return "endless" }

func (e endless) Stream(ctx context.Context, _ *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		for _, word := range e.words {
			if !yield(model.Chunk{Text: word}, nil) {
				return
			}
		}
		<-ctx.Done()
		yield(model.Chunk{}, ctx.Err())
	}
}

func TestAnotherNodeStreamsLiveTextAndStopsTheRun(t *testing.T) {
	url, words := pgtest.URL(t), []string{"one ", "二 ", strings.Repeat("\x01long", 4000)}
	far := join(t, url, setup{role: front})
	session := far.session("s")
	var live strings.Builder
	for event, err := range session.Events(far.ctx, 0) {
		expect.NoError(t, err)
		switch event.Type {
		case heddle.EventCreated:
			far.send("s", "talk")
			join(t, url, setup{role: hinted, Options: heddle.Options{Model: endless{words}}})
		case heddle.EventText:
			if live.WriteString(event.Text); live.String() == strings.Join(words, "") {
				expect.NoError(t, session.Stop(far.ctx))
			}
		case heddle.EventRunEnded:
			if event.Result.StopReason != heddle.StopCancelled || event.Result.Text != live.String() {
				t.Errorf("the run ended as %s with %d bytes, after %d live", event.Result.StopReason, len(event.Result.Text), live.Len())
			}
			return
		default:
		}
	}
	t.Error("the events ended early")
}

// callsOnce returns a model that calls a tool, and then says "done".
func callsOnce(name, arguments string) model.Model {
	return heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if len(req.Messages) == 1 {
			return reply(call(name, arguments))(ctx, req)
		}
		return say("done")(ctx, req)
	})
}

// confirming returns options whose model calls a tool that needs approval.
func confirming(do func()) heddle.Options {
	return heddle.Options{Tools: []tool.Tool{action("act", do)}, Policy: tool.Always(tool.Confirm), Model: callsOnce("act", "{}")}
}

func TestARunThatWaitsHoldsNoWorker(t *testing.T) {
	url := pgtest.URL(t)
	var calls atomic.Int32
	join(t, url, setup{role: hinted, workers: 1, Options: confirming(func() { calls.Add(1) })})
	far := join(t, url, setup{role: front})
	waits := map[string]string{}
	for _, id := range []string{"a", "b", "c", "d"} {
		result := far.wait(far.send(id, "go"))
		if result.Phase != heddle.PhaseWaiting {
			t.Fatalf("got %+v, want a wait", result)
		}
		waits[id] = result.Pending[0].ID
	}
	expect.Eventually(t, "no hint and no lease is left", func() bool {
		var leases int
		expect.NoError(t, far.store.Pool().QueryRow(far.ctx, `SELECT count(*) FROM heddle_leases`).Scan(&leases))
		return leases == 0 && far.queued() == 0
	})
	for id, wait := range waits {
		run, err := far.session(id).Answer(far.ctx, wait, tool.Answer{Decision: tool.Approve})
		expect.NoError(t, err)
		far.expect(run, "done")
	}
	if calls.Load() != 4 {
		t.Errorf("4 approvals ran the tool %d times", calls.Load())
	}
}

func TestAWaitExpiresWithoutTheSweep(t *testing.T) {
	opts := confirming(func() { t.Error("the tool ran") })
	opts.Limits.WaitTimeout = 700 * time.Millisecond
	m := join(t, pgtest.URL(t), setup{role: hinted, Options: opts})
	run := m.send("s", "go")
	expect.Eventually(t, "the run has ended", func() bool { return m.wait(run).Phase == heddle.PhaseTerminal })
	m.expect(run, "done")
}

func TestContextPushedOnAnotherNodeReachesTheModel(t *testing.T) {
	url, scripted := pgtest.URL(t), heddletest.Always(say("done"))
	join(t, url, setup{role: hinted, Options: heddle.Options{Model: scripted}})
	far := join(t, url, setup{role: front})
	expect.NoError(t, far.session("s").SetContext(far.ctx, []window.Contribution{{Key: "page", Text: "the checkout page"}}))
	far.expect(far.send("s", "where am I?"), "done")
	if sent := scripted.Requests()[0].Snapshot; !strings.Contains(sent, "the checkout page") {
		t.Errorf("the model got %s", sent)
	}
}

// Each prompt is sent as the run before it ends, while the writer may still hold the lease.
func TestNoPromptIsLostToALeaseWithoutTheSweep(t *testing.T) {
	url := pgtest.URL(t)
	members := []*member{join(t, url, setup{role: hinted}), join(t, url, setup{role: hinted})}
	var sending sync.WaitGroup
	for s := range 6 {
		sessions := []*heddle.Session{members[0].session(fmt.Sprint(s)), members[1].session(fmt.Sprint(s))}
		sending.Go(func() {
			for i := range 25 {
				run, err := sessions[i%2].Prompt(members[0].ctx, heddle.Text("again"))
				if err == nil {
					_, err = run.Wait(members[0].ctx)
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	sending.Wait()
	expect.Eventually(t, "the queue is empty", func() bool { return members[0].queued() == 0 })
}
