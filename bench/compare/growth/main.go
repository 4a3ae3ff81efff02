// Growth measures, on SQLite at the default budget, how the cost of a step, of
// reopening a session and of listing sessions changes as they grow.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/bench/compare/workload"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/store/sqlite"
	"github.com/heddle/heddle/tool"
)

const stepsPerRun = 20

var ctx = context.Background()

func main() {
	url := flag.String("url", "", "a model server that never stops calling the tool")
	dir := flag.String("dir", "", "a folder for the stores")
	flag.Parse()
	open := func(name string) journal.Store {
		return must(sqlite.Open(ctx, filepath.Join(*dir, name), sqlite.Options{}))
	}

	var g workload.Growth
	young, old := newSession(*url, open("young.db")), newSession(*url, open("old.db"))
	// The window fills and empties every few hundred steps, so each figure is a mean
	// over several cycles. The two sessions take turns, so that both meet the same machine.
	young.runUntil(func(info heddle.SessionInfo) bool { return info.Steps >= 500 })
	old.runUntil(func(info heddle.SessionInfo) bool { return info.Steps >= 9_500 })
	const runs = 1000 / stepsPerRun
	for range runs {
		for i, s := range []*session{young, old} {
			g.StepCPU[i] += cpuOf(s.run).Seconds() / (runs * stepsPerRun)
		}
	}
	workload.Must(young.agent.Close(ctx))
	workload.Must(old.agent.Close(ctx))

	// Heap is the process's, so it takes one session by itself.
	s := newSession(*url, open("long.db"))
	var reopens [2][]float64
	for info := must(s.Info(ctx)); info.Seq < 102_500; info = must(s.Info(ctx)) {
		for i, around := range []int{1_000, 10_000} {
			if info.Steps >= around-500 && info.Steps < around+500 {
				g.Heap[i] += liveHeap() / runs
			}
		}
		for i, within := range [][2]int64{{500, 1_500}, {97_500, 102_500}} {
			if info.Seq >= within[0] && info.Seq <= within[1] {
				reopens[i] = append(reopens[i], s.reopen())
			}
		}
		s.run()
	}
	g.Reopen = [2]float64{mean(reopens[0]), mean(reopens[1])}
	g.List = listing(filled(open("few.db"), 1_000), filled(open("many.db"), 100_000))
	workload.Must(json.NewEncoder(os.Stdout).Encode(g))
}

type session struct {
	*heddle.Session
	agent *heddle.Agent
	store journal.Store
}

func newSession(url string, store journal.Store) *session {
	lookup := tool.New(workload.ToolName, workload.ToolDescription,
		func(_ context.Context, _ *tool.Call, in workload.Arguments) (string, error) {
			return workload.Lookup(in), nil
		})
	agent := must(heddle.New(heddle.Options{
		Model: openai.New(openai.Options{Model: workload.Model, BaseURL: url}), Instruction: workload.Instruction,
		Tools: []tool.Tool{lookup}, Store: store, Limits: heddle.Limits{Steps: stepsPerRun},
	}))
	return &session{must(agent.Sessions().Open(ctx, "s")), agent, store}
}

func (s *session) run() {
	result, err := must(s.Prompt(ctx, heddle.Text(workload.Prompt))).Wait(ctx)
	if result.Error == nil || result.Error.Code != heddle.CodeStepLimit {
		workload.Must(err)
	}
}

func (s *session) runUntil(done func(heddle.SessionInfo) bool) {
	for !done(must(s.Info(ctx))) {
		s.run()
	}
}

// reopen is the CPU time that a new agent takes to fold the session.
func (s *session) reopen() float64 {
	const times = 10
	return cpuOf(func() {
		for range times {
			agent := must(heddle.New(heddle.Options{Store: s.store}))
			must(must(agent.Sessions().Get(ctx, "s")).Info(ctx))
			workload.Must(agent.Close(ctx))
		}
	}).Seconds() / times
}

func filled(store journal.Store, sessions int) *heddle.Sessions {
	const writers = 200
	all := must(heddle.New(heddle.Options{Store: store})).Sessions()
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for range sessions / writers {
				must(all.Create(ctx, heddle.SessionOptions{}))
			}
		})
	}
	group.Wait()
	return all
}

// listing is the CPU time of a page, over the first ten pages.
func listing(stores ...*heddle.Sessions) (seconds [2]float64) {
	const rounds, pages = 100, 10
	for range rounds {
		for i, sessions := range stores {
			seconds[i] += cpuOf(func() {
				var opts heddle.ListOptions
				for range pages {
					page := must(sessions.List(ctx, opts))
					if opts.Cursor = page.NextCursor; len(page.Items) != 50 {
						log.Fatalf("a page has %d sessions", len(page.Items))
					}
				}
			}).Seconds() / (rounds * pages)
		}
	}
	return seconds
}

func cpuOf(work func()) time.Duration {
	start := workload.CPU()
	work()
	return workload.CPU() - start
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func mean(values []float64) (mean float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	return mean
}

func must[T any](value T, err error) T {
	workload.Must(err)
	return value
}
