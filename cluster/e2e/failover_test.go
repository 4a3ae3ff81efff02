//go:build unix

package e2e_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

// held returns a reply that stays unfinished until release is called.
func held(reply apitest.Reply) (_ apitest.Reply, release func()) {
	hold := make(chan struct{})
	reply.Hold = hold
	return reply, func() { close(hold) }
}

func TestAFrozenNodeAppendsNothingWhenItContinues(t *testing.T) {
	t.Parallel()
	for name, others := range map[string]int{"another took over": 1, "nobody took over": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, 1, recordPrompt)
			frozen := f.nodes[0]
			stale, release := held(record("record", "stale"))
			f.model.Enqueue(stale)
			session := f.open(f.dial(frozen), "s")
			run := f.send(session, "fresh")
			f.awaitRequests(1)

			frozen.Signal(syscall.SIGSTOP)
			expect.Eventually(t, "the lease to expire", func() bool {
				return f.count(`SELECT count(*) FROM heddle_leases WHERE expires > now()`) == 0
			})
			release() // the node will find a whole reply with a call to start
			for _, other := range f.start(others) {
				moved, err := f.open(f.dial(other), "s").Run(f.ctx, run.ID())
				expect.NoError(t, err)
				f.expect(moved, "did fresh")
			}
			frozen.Signal(syscall.SIGCONT)
			frozen.Await(journal.ErrFenced.Error())

			f.expect(run, "did fresh")
			f.awaitRest()
			if effects := f.effects(); !maps.Equal(effects, map[string]int{"fresh": 1}) {
				t.Errorf("the effects are %v", effects)
			}
			if n := f.count(`SELECT count(*) FROM heddle_records WHERE position('stale' IN data) > 0`); n != 0 {
				t.Errorf("%d records hold the stale reply", n)
			}
		})
	}
}

func TestATerminatedNodeFinishesItsStepAndHandsOver(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1, recordPrompt)
	first, release := held(record("record", "go"))
	f.model.Enqueue(first)
	leaving := f.nodes[0]
	agent := f.dial(leaving)
	id := f.send(f.open(agent, "s"), "go").ID()
	f.awaitRequests(1)
	staying := f.start(1)[0]
	leaving.Signal(syscall.SIGTERM)
	expect.Eventually(t, "the node to refuse new work", func() bool {
		_, err := agent.Sessions().Create(f.ctx, heddle.SessionOptions{})
		return errors.Is(err, heddle.ErrClosed)
	})
	release()
	leaving.Wait().Expect(0)

	run, err := f.open(f.dial(staying), "s").Run(f.ctx, id)
	expect.NoError(t, err)
	f.expect(run, "did go")
	if requests, effects := f.model.Requests(), f.effects(); len(requests) != 2 || asker(requests[1]) != staying.name || effects["go"] != 1 {
		t.Errorf("the model was asked %d times, and the effects are %v", len(requests), effects)
	}
}

// BenchmarkFailover times the gap from the kill of a node that is in a step to
// the next request of that run, from another of three nodes.
func BenchmarkFailover(b *testing.B) {
	f := newFleet(b, 3, func(*apitest.Request) apitest.Reply { return apitest.Text("resumed") })
	agent := f.balanced()
	var gaps []time.Duration
	for b.Loop() {
		endless, _ := held(apitest.Text("never"))
		f.model.Enqueue(endless)
		before := len(f.model.Requests())
		run := f.send(f.open(agent, fmt.Sprint("s", before)), "go")
		name := asker(f.awaitRequests(before + 1)[before])
		time.Sleep(rand.N(2 * time.Second)) // to any point between two renewals of the lease

		died := time.Now()
		f.replace(f.nodes[slices.IndexFunc(f.nodes, func(n *node) bool { return n.name == name })])
		f.awaitRequests(before + 2)
		gaps = append(gaps, time.Since(died))
		f.expect(run, "resumed")
	}
	slices.Sort(gaps)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(gaps[len(gaps)/2].Seconds(), "median-s")
	b.ReportMetric(gaps[len(gaps)-1].Seconds(), "worst-s")
}
