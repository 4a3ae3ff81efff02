package cluster_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/schedule"
)

func reportMilliseconds(b *testing.B, name string, times []time.Duration) (median float64) {
	slices.Sort(times)
	median = times[len(times)/2].Seconds() * 1000
	b.ReportMetric(median, name+"-median-ms")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1000, name+"-p99-ms")
	b.ReportMetric(0, "ns/op")
	return median
}

// BenchmarkDispatch times a run of one instant step from prompt to result, in
// turn through the queue of three nodes and in a process without a node.
func BenchmarkDispatch(b *testing.B) {
	url := pgtest.URL(b)
	join(b, url, setup{})
	join(b, url, setup{})
	node, alone := join(b, url, setup{}), join(b, pgtest.URL(b), setup{role: plain})
	times := map[*member][]time.Duration{}
	for b.Loop() {
		for _, m := range []*member{node, alone} {
			id := m.session(fmt.Sprint(len(times[m]))).ID()
			start := time.Now()
			m.expect(m.send(id, "go"), "done")
			times[m] = append(times[m], time.Since(start))
		}
	}
	b.ReportMetric(reportMilliseconds(b, "queued", times[node])/reportMilliseconds(b, "direct", times[alone]), "queued/direct")
}

// BenchmarkFiring measures how long after its time a delayed job fires.
func BenchmarkFiring(b *testing.B) {
	rings := make(chan time.Time, 1)
	m := join(b, pgtest.URL(b), setup{Options: bell(rings)})
	var late []time.Duration
	for b.Loop() {
		job := m.addRing(schedule.Spec{Delay: schedule.Duration(700 * time.Millisecond)})
		late = append(late, receive(b, rings).Sub(job.NextAt))
	}
	reportMilliseconds(b, "late", late)
}
