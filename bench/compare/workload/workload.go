// Package workload is what every contender does, and how it is measured. It needs Linux.
package workload

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// What every contender tells the model.
const (
	Model           = "bench"
	Instruction     = "You look things up."
	Prompt          = "Look everything up."
	ToolName        = "lookup"
	ToolDescription = "Look up a key."
)

// Client gives the others the transport that Heddle has by default: a kept
// connection for each session.
var Client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}

// Arguments are the tool's.
type Arguments struct {
	Key string `json:"key"`
}

const (
	resultBytes = 2048
	// resultLines is how often a whole result holds lineStart, which no encoder escapes.
	resultLines = 40
	lineStart   = "The record lists"
)

var filler = strings.Repeat(lineStart+" a \"status\", an owner and 3 notes.\n", resultLines+1)

// Lookup is the tool: 2 KB of text that differs by key.
func Lookup(in Arguments) string { return (in.Key + ": " + filler)[:resultBytes] }

// Job is one measurement.
type Job struct {
	// URL is the model server's.
	URL string
	// Steps is the length of each run.
	Steps int
	// Dir, if set, is where to keep sessions.
	Dir string
	// Lookups counts the tool's calls, as proof that the work was done.
	Lookups *atomic.Int64
}

// Lookup counts a call of the tool and answers it.
func (j Job) Lookup(in Arguments) string {
	j.Lookups.Add(1)
	return Lookup(in)
}

// RunFunc does one run in a new session, and hands each piece of streamed text to onText.
type RunFunc func(ctx context.Context, onText func(string)) error

// Report is what a contender prints.
type Report struct {
	CPU       time.Duration
	PeakBytes int64
	Lookups   int64
	// Chunks counts the pieces of text that were delivered, and TextBytes their size.
	Chunks, TextBytes int64
}

// Main measures the runs that the flags ask for, after one to warm up.
func Main(setUp func(context.Context, Job) (RunFunc, error)) {
	job := Job{Lookups: new(atomic.Int64)}
	flag.StringVar(&job.URL, "url", "", "the model server")
	flag.IntVar(&job.Steps, "steps", 1, "the steps of each run")
	flag.StringVar(&job.Dir, "dir", "", "a folder for the store")
	runs := flag.Int("runs", 1, "how many runs to measure")
	together := flag.Bool("together", false, "start all runs at once")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this file")
	flag.Parse()

	ctx := context.Background()
	var chunks, textBytes atomic.Int64
	onText := func(text string) {
		chunks.Add(1)
		textBytes.Add(int64(len(text)))
	}
	run, err := setUp(ctx, job)
	Must(err)
	Must(run(ctx, func(string) {}))
	job.Lookups.Store(0)
	if *profile != "" {
		file, err := os.Create(*profile)
		Must(err)
		Must(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}

	start := CPU()
	var group sync.WaitGroup
	for range *runs {
		if *together {
			group.Go(func() { Must(run(ctx, onText)) })
		} else {
			Must(run(ctx, onText))
		}
	}
	group.Wait()
	Must(json.NewEncoder(os.Stdout).Encode(Report{CPU() - start, peakBytes(), job.Lookups.Load(), chunks.Load(), textBytes.Load()}))
}

// CPU returns the user and system time that this process has used.
func CPU() time.Duration {
	var usage syscall.Rusage
	Must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// peakBytes does not use rusage, whose peak includes the parent's from before exec.
func peakBytes() int64 {
	status, err := os.ReadFile("/proc/self/status")
	Must(err)
	_, rest, found := strings.Cut(string(status), "VmHWM:")
	if !found {
		Must(errors.New("no VmHWM in /proc/self/status"))
	}
	kilobytes, err := strconv.ParseInt(strings.Fields(rest)[0], 10, 64)
	Must(err)
	return kilobytes << 10
}

// Must ends the program on an error.
func Must(err error) {
	if err != nil {
		log.Fatal(fmt.Errorf("%s: %w", os.Args[0], err))
	}
}

// Growth holds pairs of costs, for a small size and a large one, in seconds or bytes.
type Growth struct{ StepCPU, Heap, Reopen, List [2]float64 }
