// Package listbench measures how listing one owner's sessions grows with a store.
package listbench

import (
	"slices"
	"testing"
	"time"

	"github.com/heddle/heddle/journal"
)

// Run has fill make stores of 1,000 and 100,000 sessions, 20 of which match the query. It lists
// them in turn, so that a busy machine slows both alike, and reports the median times and their ratio.
func Run(b *testing.B, query journal.Query, fill func(sessions int) journal.Store) {
	stores := [2]journal.Store{fill(1_000), fill(100_000)}
	var times [2][]time.Duration
	for b.Loop() {
		for i, store := range stores {
			start := time.Now()
			heads, _, err := store.List(b.Context(), query)
			if times[i] = append(times[i], time.Since(start)); len(heads) != 20 {
				b.Fatal(len(heads), err)
			}
		}
	}
	small, large := medianMicros(times[0]), medianMicros(times[1])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(small, "µs/among-1000")
	b.ReportMetric(large, "µs/among-100000")
	b.ReportMetric(large/small, "ratio")
}

func medianMicros(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1e6
}
