package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/heddle/heddle/bench/compare/workload"
)

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func header(cells ...string) {
	fmt.Println()
	row(cells...)
	fmt.Println("|" + strings.Repeat("---|", len(cells)))
}

// cost returns the heading of a trial's column, and a contender's cell.
func (r result) cost(contender int) (heading, cell string) {
	cpu := r.cpu[contender] / float64(r.runs)
	switch r.name {
	case "chunks":
		return "µs per chunk", fmt.Sprintf("%.1f", cpu/float64(r.script.Chunks)*1e6)
	case "sessions":
		return "1,000 sessions: CPU, peak RSS", fmt.Sprintf("%.2f s, %.0f MB", r.cpu[contender], r.peak[contender]/1e6)
	default:
		return fmt.Sprintf("ms per step, N = %d", r.script.Steps), fmt.Sprintf("%.2f", cpu/float64(r.script.Steps)*1e3)
	}
}

func printCosts(results []result) {
	headings := []string{"Client CPU"}
	for _, r := range results {
		heading, _ := r.cost(floor)
		headings = append(headings, heading)
	}
	header(headings...)
	for i, c := range contenders {
		cells := []string{c.name}
		for _, r := range results {
			_, cell := r.cost(i)
			cells = append(cells, cell)
		}
		row(cells...)
	}
}

func ratio(what string, measured, target float64) {
	if !(measured > 0) || math.IsInf(measured, 0) {
		workload.Must(fmt.Errorf("%s: nothing was measured", what))
	}
	verdict := "met"
	if measured > target {
		verdict = "**short**"
	}
	row(what, fmt.Sprintf("%.2f", measured), fmt.Sprintf("%.2f", target), verdict)
}

func printTargets(results []result) {
	header("Heddle", "Ratio", "Target, at most", "")
	bestPeer := func(values []float64) float64 { return min(values[fantasy], values[eino]) }
	for _, r := range results {
		switch steps := r.script.Steps; r.name {
		case "chunks":
			ratio("A chunk delivered to a subscriber, to the best peer", r.cpu[memory]/bestPeer(r.cpu), 0.5)
		case "sessions":
			ratio("1,000 sessions in memory: RSS, to the best peer", r.peak[memory]/bestPeer(r.peak), 0.6)
			ratio("1,000 sessions in memory: CPU, to the best peer", r.cpu[memory]/bestPeer(r.cpu), 0.5)
		default:
			ratio(fmt.Sprintf("A step in memory, N = %d, to the floor", steps), r.cpu[memory]/r.cpu[floor], 1.5)
			ratio(fmt.Sprintf("A step on SQLite, N = %d, to the best peer with no store", steps),
				r.cpu[durable]/bestPeer(r.cpu), map[int]float64{10: 1, 100: 1.0 / 3, 500: 1.0 / 7}[steps])
		}
	}
}

func printGrowth(g workload.Growth) {
	header("Growth, on SQLite", "Ratio", "Target, at most", "")
	pair := func(what string, values [2]float64, scale float64, unit string, target float64) {
		ratio(fmt.Sprintf("%s: %.2f to %.2f %s", what, values[1]*scale, values[0]*scale, unit), values[1]/values[0], target)
	}
	pair("CPU of step 10,000 to step 1,000", g.StepCPU, 1e3, "ms", 1.2)
	pair("Live heap at step 10,000 to step 1,000", g.Heap, 1e-6, "MB", 1.2)
	pair("Reopening 100,000 events to 1,000", g.Reopen, 1e3, "ms", 2)
	pair("A page of 100,000 sessions to 1,000", g.List, 1e3, "ms", 2)
}
