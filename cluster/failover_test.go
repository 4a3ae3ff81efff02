package cluster_test

import (
	"testing"
	"time"

	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/schedule"
)

func TestWorkGoesOnAfterAFailover(t *testing.T) {
	primary := pgtest.Start(t)
	url := primary.Database(t)
	standby := primary.Standby(t)
	url = standby.Also(url)
	rings, step := make(chan time.Time, 1), newGate()
	opts := bell(rings)
	opts.Model = heddletest.Always(step.before(say("done")))
	join(t, url, setup{Options: opts})
	entry := join(t, url, setup{role: front, Options: opts})
	inFlight := entry.send("s", "before")
	receive(t, step.reached)

	primary.FailOver(t, standby)
	step.open()

	entry.expect(inFlight, "done")
	entry.expect(entry.send("s", "after"), "done")
	entry.addRing(schedule.Spec{Delay: schedule.Duration(time.Millisecond)})
	receive(t, rings)
}

func TestBehindPgBouncer(t *testing.T) {
	url := pgtest.URL(t)
	direct := join(t, url, setup{role: plain}).store.Pool()
	expect.Value(direct.Exec(t.Context(), `CREATE SCHEMA agents`))(t)
	m := join(t, pgtest.Bouncer(t, url, "pool_mode = session")+"&search_path=agents", setup{role: hinted})
	m.expect(m.send("s", "go"), "done")
	expect.Value(direct.Exec(t.Context(), `SELECT FROM agents.river_job`))(t)
}
