// Compare runs Heddle beside its peers and a bare loop, and prints the tables of
// docs/performance.md. Each contender runs in a process of its own against one
// loopback server, in turns, and each figure is a median.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/heddle/heddle/bench/compare/workload"
)

type contender struct {
	name, program string
	durable       bool
}

// The order of the contenders.
const (
	floor = iota
	fantasy
	eino
	memory
	durable
)

var contenders = []contender{
	{"Floor", "floor", false}, {"Fantasy", "fantasy", false}, {"Eino", "eino", false},
	{"Heddle, in memory", "heddle", false}, {"Heddle, on SQLite", "heddle", true},
}

type trial struct {
	name     string
	script   workload.Script
	runs     int
	together bool
}

var trials = []trial{
	{"steps10", workload.Script{Steps: 10, Chunks: 5}, 100, false},
	{"steps100", workload.Script{Steps: 100, Chunks: 5}, 10, false},
	{"steps500", workload.Script{Steps: 500, Chunks: 5}, 2, false},
	{"chunks", workload.Script{Steps: 1, Chunks: 5000}, 10, false},
	{"sessions", workload.Script{Steps: 5, Chunks: 5, Delay: 200 * time.Millisecond}, 1000, true},
}

var (
	rounds   = flag.Int("rounds", 5, "how often to repeat each measurement")
	only     = flag.String("only", "", "run the trials that match: steps10, steps100, steps500, chunks, sessions, growth")
	profiles = flag.String("profiles", "", "keep Heddle's CPU profiles in this folder")
)

func main() {
	flag.Parse()
	selected, err := regexp.Compile(*only)
	workload.Must(err)
	chosen := slices.DeleteFunc(trials, func(t trial) bool { return !selected.MatchString(t.name) })
	if len(chosen) == 0 && !selected.MatchString("growth") {
		workload.Must(fmt.Errorf("-only %q matches no trial", *only))
	}
	if *rounds < 1 {
		workload.Must(fmt.Errorf("-rounds is %d: it must be at least 1", *rounds))
	}
	if *profiles != "" {
		workload.Must(os.MkdirAll(*profiles, 0o750))
	}
	dir, err := os.MkdirTemp("", "heddle-compare")
	workload.Must(err)
	defer os.RemoveAll(dir)
	build := exec.Command("go", "build", "-o", dir, "./floor", "./fantasy", "./eino", "./heddle", "./growth")
	build.Stderr = os.Stderr
	workload.Must(build.Run())

	var results []result
	for _, t := range chosen {
		results = append(results, measure(dir, t))
	}
	if len(results) > 0 {
		printCosts(results)
		printTargets(results)
	}
	if selected.MatchString("growth") {
		server := workload.Serve(workload.Script{Chunks: 1000})
		defer server.Close()
		printGrowth(execute[workload.Growth](dir, "growth", true, "-url", server.URL))
	}
}

// result holds a trial's medians, by contender.
type result struct {
	trial
	cpu, peak []float64
}

func measure(dir string, t trial) result {
	server := workload.Serve(t.script)
	defer server.Close()
	cpu, peak := make([][]float64, len(contenders)), make([][]float64, len(contenders))
	for range *rounds {
		for i, c := range contenders {
			args := []string{"-url", server.URL, "-steps", strconv.Itoa(t.script.Steps), "-runs", strconv.Itoa(t.runs), fmt.Sprint("-together=", t.together)}
			if *profiles != "" && i >= memory {
				args = append(args, "-cpuprofile", filepath.Join(*profiles, fmt.Sprintf("%s-%t.pprof", t.name, c.durable)))
			}
			report := execute[workload.Report](dir, c.program, c.durable, args...)
			if want := int64(t.runs * (t.script.Steps - 1)); report.Lookups != want || report.TextBytes != int64(t.runs*t.script.TextBytes()) {
				workload.Must(fmt.Errorf("%s made %d calls, not %d, or did not deliver the whole text", c.name, report.Lookups, want))
			}
			// Heddle may hand a reader that lags the rest of a reply in one piece, so CPU is divided by what was delivered.
			if t.name == "chunks" {
				report.CPU = report.CPU * time.Duration(t.runs*t.script.Chunks) / time.Duration(report.Chunks)
			}
			cpu[i], peak[i] = append(cpu[i], report.CPU.Seconds()), append(peak[i], float64(report.PeakBytes))
		}
	}
	r := result{trial: t}
	for i := range contenders {
		r.cpu, r.peak = append(r.cpu, median(cpu[i])), append(r.peak, median(peak[i]))
	}
	return r
}

func execute[Report any](dir, program string, stores bool, args ...string) (report Report) {
	if stores {
		data, err := os.MkdirTemp(dir, "store")
		workload.Must(err)
		defer os.RemoveAll(data)
		args = append(args, "-dir", data)
	}
	command := exec.Command(filepath.Join(dir, program), args...)
	command.Stderr = os.Stderr
	output, err := command.Output()
	workload.Must(err)
	workload.Must(json.Unmarshal(output, &report))
	return report
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
