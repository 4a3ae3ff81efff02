package cluster_test

import (
	"context"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/tool"
)

// bell returns options with the action bell.ring, which sends the time of each call.
func bell(rings chan<- time.Time) heddle.Options {
	ring := plugin.NewAction("ring", "Ring.", func(context.Context, struct{}) (bool, error) {
		rings <- time.Now()
		return true, nil
	})
	return heddle.Options{Plugins: []plugin.Plugin{{Name: "bell", Actions: []plugin.Action{ring}}}}
}

func (m *member) addRing(spec schedule.Spec) schedule.Job {
	m.t.Helper()
	spec.Plugin, spec.Action = "bell", "ring"
	job, err := m.agent.Schedule().Add(m.ctx, spec)
	expect.NoError(m.t, err)
	return job
}

func TestEachCronTimeFiresOnceOnThreeNodes(t *testing.T) {
	for name, role := range map[string]role{"by hints alone": hinted, "with sweeps": worker} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, rings := pgtest.URL(t), make(chan time.Time, 1000)
			var members []*member
			for range 3 {
				members = append(members, join(t, url, setup{role: role, Options: bell(rings)}))
			}
			job := members[0].addRing(schedule.Spec{Cron: "@every 1s"})
			for i := range 3 {
				if at, due := receive(t, rings), job.NextAt.Add(time.Duration(i)*time.Second); at.Before(due) {
					t.Errorf("ring %d came %v early", i, due.Sub(at))
				}
			}
			for _, m := range members {
				expect.NoError(t, m.node.Close(m.ctx))
			}
			job, err := join(t, url, setup{role: front}).agent.Schedule().Get(t.Context(), job.ID)
			expect.NoError(t, err)
			if rung := 3 + len(rings); rung != job.Firings {
				t.Errorf("%d firings rang %d times", job.Firings, rung)
			}
		})
	}
}

func TestANodeWithNoFreeWorkerKeepsItsSchedule(t *testing.T) {
	rings, step := make(chan time.Time, 1), newGate()
	opts := bell(rings)
	opts.Model = heddletest.Always(step.before(say("never")))
	m := join(t, pgtest.URL(t), setup{role: hinted, workers: 1, Options: opts})
	m.send("s", "go")
	receive(t, step.reached)
	m.addRing(schedule.Spec{Delay: schedule.Duration(time.Millisecond)})
	receive(t, rings)
}

func TestTheSweepFiresAJobThatAProcessWithoutANodeAdded(t *testing.T) {
	url, rings := pgtest.URL(t), make(chan time.Time, 2)
	join(t, url, setup{Options: bell(rings)})
	alone := join(t, url, setup{role: plain, Options: bell(rings)})
	job := alone.addRing(schedule.Spec{Delay: schedule.Duration(time.Second)})
	expect.NoError(t, alone.agent.Close(alone.ctx))
	if at := receive(t, rings); at.Before(job.NextAt) {
		t.Errorf("it rang %v early", job.NextAt.Sub(at))
	}
}

func TestAWorkflowJobRunsOnAnotherNode(t *testing.T) {
	url, calls := pgtest.URL(t), make(chan struct{}, 2)
	opts := heddle.Options{Tools: []tool.Tool{action("report", func() { calls <- struct{}{} })}}
	join(t, url, setup{role: worker, Options: opts})
	adder := join(t, url, setup{role: front, Options: opts})
	_, err := adder.agent.Schedule().Add(adder.ctx, schedule.Spec{SessionID: adder.session("s").ID(), Tool: "report", Delay: schedule.Duration(time.Millisecond)})
	expect.NoError(t, err)
	receive(t, calls)
}
