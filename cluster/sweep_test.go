package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/tool"
)

func (m *member) exec(statement string) {
	m.t.Helper()
	_, err := m.store.Pool().Exec(m.ctx, statement)
	expect.NoError(m.t, err)
}

func TestTheSweepTakesOverFromAWriterWhoseLeaseExpired(t *testing.T) {
	url, step := pgtest.URL(t), newGate()
	stale := join(t, url, setup{role: hinted, workers: 1, Options: heddle.Options{Model: heddletest.Always(step.before(say("stale")))}})
	run := stale.send("s", "go")
	receive(t, step.reached)
	join(t, url, setup{})
	stale.exec(`UPDATE heddle_leases SET expires = now()`)
	stale.expect(run, "done")
	step.open()
	expect.Eventually(t, "the old writer is refused", func() bool { return strings.Contains(stale.log.String(), journal.ErrFenced.Error()) })
	stale.expect(run, "done")
}

func TestACallThatHadStartedIsNotRepeatedByTheNextWriter(t *testing.T) {
	url, started, finish := pgtest.URL(t), make(chan struct{}, 1), make(chan struct{})
	defer close(finish)
	acting := func(do func()) heddle.Options {
		return heddle.Options{Tools: []tool.Tool{action("act", do)}, Model: callsOnce("act", "{}")}
	}
	stale := join(t, url, setup{role: hinted, workers: 1, Options: acting(func() { started <- struct{}{}; <-finish })})
	run := stale.send("s", "go")
	receive(t, started)
	m := join(t, url, setup{Options: acting(func() { t.Error("the call ran again") })})
	m.exec(`UPDATE heddle_leases SET expires = now()`)
	stale.expect(run, "done")
	var unknown []bool
	for event, err := range m.session("s").Timeline(m.ctx, 0) {
		expect.NoError(t, err)
		if event.Type == heddle.EventCallEnded {
			unknown = append(unknown, event.Call.OutcomeUnknown)
		}
	}
	if len(unknown) != 1 || !unknown[0] {
		t.Errorf("the calls ended with unknown outcomes %v, want one that is", unknown)
	}
}

func TestAHintThatADeadNodeFetchedDoesNotBlockItsSession(t *testing.T) {
	url := pgtest.URL(t)
	far := join(t, url, setup{role: front})
	run := far.send("s", "go")
	far.exec(`UPDATE river_job SET state = 'running', attempt = 1, attempted_at = now() - interval '2 seconds'`)
	join(t, url, setup{})
	far.expect(run, "done")
	expect.Eventually(t, "the queue is empty", func() bool { return far.queued() == 0 })
}

func TestALostHintIsMadeGood(t *testing.T) {
	url := pgtest.URL(t)
	far := join(t, url, setup{role: front})
	run := far.send("s", "go")
	far.exec(`DELETE FROM river_job`)
	join(t, url, setup{})
	far.expect(run, "done")
}

func TestABacklogHoldsOneHintForEachSession(t *testing.T) {
	step := newGate()
	m := join(t, pgtest.URL(t), setup{workers: 1, Options: heddle.Options{Model: heddletest.Always(step.before(say("done")))}})
	runs := []*heddle.Run{m.send("0", "go")}
	receive(t, step.reached)
	for i := range 30 {
		runs = append(runs, m.send(fmt.Sprint(i%3), "go"))
		expect.NoError(t, m.node.Sweep())
	}
	if n := m.queued(); n != 3 {
		t.Errorf("3 sessions have %d hints", n)
	}
	step.open()
	for _, run := range runs {
		m.expect(run, "done")
	}
}

func TestASecondHintForARunningSessionIsDropped(t *testing.T) {
	url, step := pgtest.URL(t), newGate()
	scripted := heddletest.Always(step.before(say("done")))
	m := join(t, url, setup{Options: heddle.Options{Model: scripted}})
	join(t, url, setup{Options: heddle.Options{Model: scripted}})
	run := m.send("s", "go")
	receive(t, step.reached)
	for _, id := range []string{"s", "s", "s", "no such session"} {
		expect.NoError(t, m.node.DispatchSession(m.ctx, id, time.Now()))
		expect.Eventually(t, "the queue is empty", func() bool { return m.queued() == 0 })
	}
	step.open()
	m.expect(run, "done")
	if n, log := len(scripted.Requests()), m.log.String(); n != 1 || log != "" {
		t.Errorf("the model was asked %d times, and the log has %q", n, log)
	}
}

func TestADamagedSessionIsTriedLessAndLessOften(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	far := join(t, url, setup{role: front})
	run := far.send("damaged", "go")
	far.exec(`UPDATE heddle_records SET data = 'x' || data`)
	m := join(t, url, setup{})
	expect.Eventually(t, "the pause has grown", func() bool { return strings.Contains(m.log.String(), "session=damaged in=2s") })
	m.expect(m.send("sound", "go"), "done")
	far.exec(`UPDATE heddle_records SET data = substr(data, 2) WHERE get_byte(data, 0) = ascii('x')`)
	far.expect(run, "done")
}

func TestAProcessWithoutANodeSharesASession(t *testing.T) {
	url, step := pgtest.URL(t), newGate()
	alone := join(t, url, setup{role: plain, Options: heddle.Options{Model: heddletest.Always(step.before(say("plain")))}})
	first := alone.send("s", "first")
	receive(t, step.reached)

	// The hint finds the lease taken, by a writer that leaves the prompts of others alone.
	m := join(t, url, setup{})
	second := m.send("s", "second")
	expect.Eventually(t, "the hint is dropped", func() bool { return m.queued() == 0 })
	step.open()
	alone.expect(first, "plain")
	m.expect(second, "done")
}

func TestANodeFinishesWhatAProcessWithoutOneLeft(t *testing.T) {
	url, step := pgtest.URL(t), newGate()
	alone := join(t, url, setup{role: plain, Options: heddle.Options{Model: heddletest.Always(step.before(say("never")))}})
	id := alone.send("s", "go").ID()
	receive(t, step.reached)
	m := join(t, url, setup{})
	alone.abort()
	run, err := m.session("s").Run(m.ctx, id)
	expect.NoError(t, err)
	m.expect(run, "done")
}

func TestANodeClosesWhileTheServerIsDown(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	m := join(t, server.Database(t), setup{})
	m.expect(m.send("s", "go"), "done")
	expect.Eventually(t, "the lease is released", func() bool {
		var free bool
		expect.NoError(t, m.store.Pool().QueryRow(m.ctx, `SELECT NOT EXISTS (SELECT FROM heddle_leases)`).Scan(&free))
		return free
	})
	server.Crash()
	expect.Eventually(t, "the node has noticed", func() bool { return strings.Contains(m.log.String(), "Error fetching jobs") })
	expect.NoError(t, m.node.Close(m.ctx))
}
