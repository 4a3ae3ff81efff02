package cluster_test

import (
	"sync/atomic"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/subagent"
)

// joinWithChild starts a node whose agent hands its task to a child, and says "done".
func joinWithChild(t *testing.T, url string, child heddle.Options) *member {
	t.Helper()
	child.ID = "child"
	helper := subagent.Child{Name: "helper", Agent: join(t, url, setup{role: plain, Options: child}).agent}
	return join(t, url, setup{workers: 1, Options: heddle.Options{
		Model:   callsOnce("helper", `{"task":"do it"}`),
		Plugins: []plugin.Plugin{subagent.New(helper)},
	}})
}

func TestASubAgentsApprovalIsAnsweredOnAnotherNode(t *testing.T) {
	url := pgtest.URL(t)
	var calls atomic.Int32
	child := confirming(func() { calls.Add(1) })
	first := joinWithChild(t, url, child)
	waiting := first.wait(first.send("s", "go"))
	if len(waiting.Pending) != 1 || waiting.Pending[0].Tool != "act" {
		t.Fatalf("got %+v, want the child's approval", waiting)
	}
	expect.NoError(t, first.node.Close(first.ctx))

	second := joinWithChild(t, url, child)
	run, err := second.session("s").Answer(second.ctx, waiting.Pending[0].ID, tool.Answer{Decision: tool.Approve})
	expect.NoError(t, err)
	second.expect(run, "done")
	if calls.Load() != 1 {
		t.Errorf("the child's tool ran %d times", calls.Load())
	}
}

func TestASubAgentMovesWithItsParent(t *testing.T) {
	url, step := pgtest.URL(t), newGate()
	stale := joinWithChild(t, url, heddle.Options{Model: heddletest.Always(step.before(say("never")))})
	run := stale.send("s", "go")
	receive(t, step.reached)
	m := joinWithChild(t, url, heddle.Options{Model: heddletest.Always(say("the child's answer"))})
	m.exec(`UPDATE heddle_leases SET expires = now()`)
	stale.expect(run, "done")
	var results []string
	for event, err := range m.session("s").Timeline(m.ctx, 0) {
		expect.NoError(t, err)
		if event.Type == heddle.EventCallEnded {
			results = append(results, event.Call.Result.Content[0].Text)
		}
	}
	if len(results) != 1 || results[0] != "the child's answer" {
		t.Errorf("the parent got %q", results)
	}
}
