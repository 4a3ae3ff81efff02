package indextest

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/toolkit/memory"
)

const benchItems = 30_000

// corpus makes up text whose words follow Zipf's law. None is a stop word, and
// the commonest is in nearly every item of its language.
type corpus struct {
	*rand.Rand
	ranks *rand.Zipf
}

func spaced(rank int) string {
	syllables := strings.Fields("ba ko mi du ze fo ga lu ne pi ro ta vu wo xa chi")
	var word strings.Builder
	for rank += len(syllables); rank > 0; rank /= len(syllables) {
		word.WriteString(syllables[rank%len(syllables)])
	}
	return word.String() + "n "
}

func unspaced(rank int) string {
	return string([]rune{'一' + rune(rank%3000), '一' + rune(rank*7%2999)})
}

func (c corpus) text(word func(rank int) string, words int) string {
	var text strings.Builder
	for range words {
		text.WriteString(word(int(c.ranks.Uint64())))
	}
	return text.String()
}

// Benchmark fills one space of an empty index, and reports the 95th percentile of
// the time to find the best ten, for several kinds of query. It also reports that
// of this process's CPU time, which leaves out waiting for a core on a busy machine.
func Benchmark(b *testing.B, index memory.Index) {
	random := rand.New(rand.NewPCG(1, 2))
	c := corpus{random, rand.NewZipf(random, 1.1, 1, 20_000)}
	space := memory.Space{Agent: "agent", Namespace: "project"}
	for i := range benchItems {
		word := spaced
		if i%5 == 0 {
			word = unspaced
		}
		expect.NoError(b, index.Add(b.Context(), space, strconv.Itoa(i), c.text(word, 10+c.IntN(30))))
	}
	for _, kind := range []struct {
		name  string
		query func() string
	}{
		{"rare", func() string { return spaced(500 + c.IntN(500)) }},
		{"common", func() string { return spaced(c.IntN(3)) }},
		{"three_common", func() string { return spaced(0) + spaced(1) + spaced(2+c.IntN(5)) }},
		{"sentence", func() string { return c.text(spaced, 6) }},
		{"chinese", func() string { return c.text(unspaced, 1+c.IntN(4)) + " " + unspaced(c.IntN(100)) }},
	} {
		b.Run(kind.name, func(b *testing.B) {
			var times, cpuTimes []time.Duration
			for b.Loop() {
				query := memory.Query{Text: kind.query()}
				start, cpuStart := time.Now(), cpuTime()
				items, err := index.Find(b.Context(), space, query)
				times, cpuTimes = append(times, time.Since(start)), append(cpuTimes, cpuTime()-cpuStart)
				if err != nil || len(items) == 0 {
					b.Fatalf("%q: %d items, %v", query.Text, len(items), err)
				}
			}
			b.ReportMetric(percentile(times, 50), "p50-ms")
			b.ReportMetric(percentile(times, 95), "p95-ms")
			if cpu := percentile(cpuTimes, 95); cpu > 0 {
				b.ReportMetric(cpu, "p95-cpu-ms")
			}
		})
	}
}

// percentile is in milliseconds.
func percentile(times []time.Duration, percent int) float64 {
	slices.Sort(times)
	return times[len(times)*percent/100].Seconds() * 1000
}
