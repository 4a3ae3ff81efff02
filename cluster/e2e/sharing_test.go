//go:build unix

package e2e_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

func TestAnyNodeServesASessionThatAnotherRuns(t *testing.T) {
	t.Parallel()
	listening := make(chan struct{})
	f := newFleet(t, 1, func(req *apitest.Request) apitest.Reply {
		if req.Step() > 0 {
			return apitest.Text("done")
		}
		select {
		case <-listening:
		case <-t.Context().Done():
		}
		endless, _ := held(apitest.Text("words that are not stored yet"))
		return endless
	})
	near := f.open(f.dial(f.nodes[0]), "s")
	f.send(near, "talk")
	f.awaitRequests(1)

	far := f.open(f.dial(f.start(1)[0]), "s")
	var live strings.Builder
	var ended heddle.Result
	for event, err := range far.Events(f.ctx, 0) {
		expect.NoError(t, err)
		if event.Type == heddle.EventCreated {
			close(listening)
		}
		if event.Type == heddle.EventText {
			if live.WriteString(event.Text); live.String() == "words that are not stored yet" {
				expect.NoError(t, far.Stop(f.ctx))
			}
		}
		if event.Type == heddle.EventRunEnded {
			ended = *event.Result
			break
		}
	}
	if ended.StopReason != heddle.StopCancelled || ended.Text != live.String() {
		t.Fatalf("after the live text %q came %+v", &live, ended)
	}

	f.model.Enqueue(record("record_if_approved", "approved"))
	waiting := f.wait(f.send(far, "go on"))
	expect.NoError(t, far.SetContext(f.ctx, []window.Contribution{{Key: "page", Text: "the checkout page"}}))
	run, err := near.Answer(f.ctx, waiting.Pending[0].ID, tool.Answer{Decision: tool.Approve})
	expect.NoError(t, err)
	f.expect(run, "done")
	if body := f.awaitRequests(3)[2].Body; !bytes.Contains(body, []byte("the checkout page")) || f.effects()["approved"] != 1 {
		t.Errorf("the effects are %v, and the last request is %s", f.effects(), body)
	}
}

func TestAScheduledJobFiresOnceOnThreeNodes(t *testing.T) {
	t.Parallel()
	const jobs = 20
	f := newFleet(t, 3, recordPrompt)
	agent, at := f.balanced(), time.Now().Add(2*time.Second)
	for i := range jobs {
		id := f.open(agent, fmt.Sprint("s", i)).ID()
		_, err := agent.Schedule().Add(f.ctx, schedule.Spec{SessionID: id, Text: id, At: at})
		expect.NoError(t, err)
	}
	var fired []schedule.Job
	expect.Eventually(t, "every job to succeed", func() bool {
		var err error
		fired, err = agent.Schedule().List(f.ctx, schedule.Query{State: schedule.Succeeded})
		expect.NoError(t, err)
		return len(fired) == jobs
	})
	f.awaitRequests(2 * jobs)
	f.awaitRest()
	effects := f.effects()
	for _, job := range fired {
		if job.Firings != 1 || job.LastRunAt.Before(job.At.Truncate(time.Microsecond)) || effects[job.Text] != 1 {
			t.Errorf("%+v took effect %d times", job, effects[job.Text])
		}
	}
}

func TestHeddleRunSharesASessionWithTheNodes(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, recordPrompt)
	session := f.open(f.balanced(), "s")
	for i := range 3 {
		f.expect(f.send(session, fmt.Sprint("served ", i)), fmt.Sprint("did served ", i))
		f.project.Run("run", "-c", "agent.yaml", "-s", "s", fmt.Sprint("alone ", i)).Expect(0, fmt.Sprint("did alone ", i))
	}
	if requests := f.model.Requests(); len(requests) != 12 || requests[11].Step() != 11 {
		t.Errorf("6 runs of one session made %d requests", len(requests))
	}
}

func TestASessionMovedFromSQLiteSendsTheSameNextRequest(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1, recordPrompt)
	f.project.Write("sqlite.yaml", fmt.Sprintf(agentFile, f.model.URL, "{backend: sqlite}"))
	f.model.Enqueue(apitest.Reply{Reasoning: "Hm.", Text: "é\u2028<&>\"", Calls: []apitest.Call{{Name: "record", Arguments: `{"z":1.0, "note":"语"}`}}})
	for _, prompt := range []string{"first 🧵", strings.Repeat("second ", 2000)} {
		f.project.Run("run", "-c", "sqlite.yaml", "-s", "s", prompt).Expect(0)
	}
	export := f.project.Run("-c", "sqlite.yaml", "sessions", "export", "s").Expect(0)
	f.project.Pipe(export.Stdout, "-c", "agent.yaml", "sessions", "import").Expect(0)

	f.project.Run("run", "-c", "sqlite.yaml", "-s", "s", "next").Expect(0)
	f.expect(f.send(f.open(f.balanced(), "s"), "next"), "did next")
	requests := f.awaitRequests(8)
	stayed, moved := requests[4], requests[6]
	if asker(moved) != f.nodes[0].name || moved.Step() != 4 || !bytes.Equal(stayed.Body, moved.Body) {
		t.Errorf("from SQLite:\n%s\nfrom PostgreSQL:\n%s", stayed.Body, moved.Body)
	}
}
