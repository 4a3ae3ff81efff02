//go:build unix

package growth_test

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/tool"
)

var sleepers = flag.Int("sleepers", 100_000, "how many calls sleep at once")

func durable(run func(context.Context, *tool.Call) error) []tool.Tool {
	return []tool.Tool{{Name: "flow", Durable: true, Run: func(ctx context.Context, call *tool.Call) (tool.Result, error) {
		return tool.Text("done"), run(ctx, call)
	}}}
}

func onEachStore(b *testing.B, measure func(b *testing.B, kind string)) {
	for _, kind := range []string{"memory", "sqlite"} {
		b.Run(kind, func(b *testing.B) {
			for b.Loop() {
				measure(b, kind)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// rest is what a process uses while nothing is asked of it.
type rest struct {
	cpuPerSecond time.Duration
	goroutines   int
	heap         float64
}

func measureRest(b *testing.B) rest {
	const seconds = 10
	time.Sleep(time.Second) // for the last writers to leave
	debug.FreeOSMemory()    // or the runtime would do that during the measurement
	began := cpuTime(b)
	time.Sleep(seconds * time.Second)
	used := cpuTime(b) - began
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return rest{used / seconds, runtime.NumGoroutine(), float64(memory.HeapAlloc)}
}

// BenchmarkSleepingCalls compares an agent at rest with one sleeping call, and with many. Each has a session of its own.
func BenchmarkSleepingCalls(b *testing.B) {
	onEachStore(b, func(b *testing.B, kind string) {
		agent, _ := start(b, heddle.Options{Store: openStore(b, kind), Tools: durable(func(ctx context.Context, call *tool.Call) error {
			return tool.Sleep(ctx, call, "a day", 24*time.Hour)
		})})
		expect.NoError(b, putToSleep(b.Context(), agent))
		one := measureRest(b)
		var callers errgroup.Group
		callers.SetLimit(64)
		for range *sleepers - 1 {
			callers.Go(func() error { return putToSleep(b.Context(), agent) })
		}
		expect.NoError(b, callers.Wait())
		many := measureRest(b)
		b.ReportMetric(float64(one.goroutines), "goroutines-one")
		b.ReportMetric(float64(many.goroutines), "goroutines-many")
		b.ReportMetric(float64(one.cpuPerSecond.Microseconds()), "cpu-µs/s-one")
		b.ReportMetric(float64(many.cpuPerSecond.Microseconds()), "cpu-µs/s-many")
		b.ReportMetric((many.heap-one.heap)/float64(*sleepers), "heap-B/call")
		if many.goroutines > one.goroutines {
			b.Errorf("sleeping calls hold %d goroutines", many.goroutines-one.goroutines)
		}
	})
}

func putToSleep(ctx context.Context, agent *heddle.Agent) error {
	session, err := agent.Sessions().Create(ctx, heddle.SessionOptions{})
	if err != nil {
		return err
	}
	run, err := session.Call(ctx, heddle.Workflow{Tool: "flow"})
	if err != nil {
		return err
	}
	for e, err := range run.Events(ctx) {
		if err != nil || e.Type == heddle.EventRunWaiting {
			return err
		}
	}
	return fmt.Errorf("run %s ended without sleeping", run.ID())
}

// BenchmarkDurableSteps compares the CPU time of the 200 steps around a call's 10,000th with that of its first 200.
// It also reports what entering the call again costs for each finished step.
func BenchmarkDurableSteps(b *testing.B) {
	const calls, steps, span = 5, 10_100, 200
	onEachStore(b, func(b *testing.B, kind string) {
		var early, late, replay time.Duration
		for range calls {
			var clock [steps + 1]time.Duration // before a step, and after the last
			_, session := start(b, heddle.Options{Store: openStore(b, kind), Tools: durable(func(ctx context.Context, call *tool.Call) error {
				for i := range steps {
					if i == 0 || i == span || i == steps-span {
						clock[i] = cpuTime(b)
					}
					if _, err := tool.Step(ctx, call, fmt.Sprint("step ", i), func(context.Context, string) (int, error) { return i, nil }); err != nil {
						return err
					}
				}
				clock[steps] = cpuTime(b)
				_, err := tool.Approval(ctx, call, "end", "", 0)
				return err
			})})
			waiting := await(b, expect.Value(session.Call(b.Context(), heddle.Workflow{Tool: "flow"}))(b))
			early, late = early+clock[span]-clock[0], late+clock[steps]-clock[steps-span]
			began := cpuTime(b)
			expect.Equal(b, await(b, expect.Value(session.Answer(b.Context(), waiting.Pending[0].ID, tool.Answer{Decision: tool.Approve}))(b)).Text, "done")
			replay += cpuTime(b) - began
		}
		b.ReportMetric(float64(late)/float64(early), "ratio")
		b.ReportMetric(float64(early.Microseconds())/(calls*span), "cpu-µs/step-100")
		b.ReportMetric(float64(late.Microseconds())/(calls*span), "cpu-µs/step-10000")
		b.ReportMetric(float64(replay.Microseconds())/(calls*steps), "cpu-µs/replayed-step")
	})
}
