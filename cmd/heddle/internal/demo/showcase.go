package demo

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// The showcase is a longer session for the console, in which every kind of
// thing that the inspector shows has happened.
const (
	showcaseBudget = 10_000
	reviewPrompt   = "Review the last two years of sales."
	reviewMonths   = 24
	salesHeading   = "Books sold, by month:"
)

var salesSlot = state.NewSlot("sales", state.Merge[int]())

type monthSales struct {
	Month string `json:"month"`
	Sold  int    `json:"sold"`
}

// prepareShowcase adds the old ledgers to the shop, and what their review needs to the agent.
func prepareShowcase(opts *heddle.Options, base script) error {
	folder := filepath.Join(opts.Workspace, "archive")
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	for i := range reviewMonths {
		rows := ledger(time.Month(1+i%12).String(), 2+i/5+i%3)
		if err := os.WriteFile(filepath.Join(folder, monthName(i)+".csv"), []byte(rows), 0o600); err != nil {
			return err
		}
	}
	record := tool.New("record_sales", "Record how many books were sold in a month.",
		func(_ context.Context, call *tool.Call, in monthSales) (string, error) {
			salesSlot.Write(call, map[string]int{in.Month: in.Sold})
			return "recorded", nil
		})
	opts.Model = newSimulation(base)
	opts.Tools = append(opts.Tools, record)
	opts.Slots = append(opts.Slots, salesSlot)
	opts.Sources = append(opts.Sources, showState)
	opts.Budget = window.Budget{InputTokens: showcaseBudget}
	return nil
}

func monthName(i int) string { return fmt.Sprintf("%d-%02d", 2024+i/12, 1+i%12) }

// showState keeps the totals in front of the model, whatever is trimmed or summarised.
func showState(_ context.Context, scope window.Scope) (shown []window.Contribution, _ error) {
	if order := orderSlot.Get(scope.State); len(order) > 0 {
		shown = append(shown, window.Contribution{Key: "order", Text: "On order: " + strings.Join(order, ", ")})
	}
	sales := salesSlot.Get(scope.State)
	if len(sales) > 0 {
		words := []string{salesHeading}
		for _, month := range slices.Sorted(maps.Keys(sales)) {
			words = append(words, fmt.Sprintf("%s=%d", month, sales[month]))
		}
		shown = append(shown, window.Contribution{Key: "sales", Text: strings.Join(words, " ")})
	}
	return shown, nil
}

// PlayShowcase fills a session at full speed, and leaves it waiting for an
// approval. The demo must have been opened with [Options.Showcase].
func (d *Demo) PlayShowcase(ctx context.Context, id string) error {
	session, err := d.Agent.Sessions().Open(ctx, id)
	if err != nil {
		return err
	}
	session.SetModel(newSimulation(script{}))
	defer session.SetModel(nil)
	tour := Tour()
	for _, prompt := range []string{tour[0].Prompt, reviewPrompt, tour[2].Prompt, "note Collect the order on Friday."} {
		if prompt == reviewPrompt {
			if err := d.Agent.SetInstruction(d.Agent.Instruction() + " Report figures in tables."); err != nil {
				return err
			}
		}
		run, err := session.Prompt(ctx, heddle.Text(prompt))
		if err == nil {
			_, err = run.Wait(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// review records the ledger that was just read and reads the next. It knows the
// earlier totals from the snapshot alone.
func review(snapshot string, results []*model.ToolResult) []model.Part {
	var sold []int
	for word := range strings.FieldsSeq(snapshot) {
		var year, month, n int
		if _, err := fmt.Sscanf(word, "%d-%d=%d", &year, &month, &n); err == nil {
			sold = append(sold, n)
		}
	}
	readMonth := func(i int) []model.Part { return read("archive/" + monthName(i) + ".csv") }
	switch {
	case len(results) == 0:
		return slices.Concat(say("I will read each month's ledger, and record its total."), readMonth(0))
	case len(sold) == reviewMonths:
		return report(sold)
	}
	total := monthSales{Month: monthName(len(sold))}
	for row := range strings.Lines(results[len(results)-1].Text()) {
		total.Sold += number(strings.TrimSpace(row[strings.LastIndex(row, ",")+1:]))
	}
	if len(sold) == reviewMonths-1 {
		return call("record_sales", total)
	}
	return slices.Concat(call("record_sales", total), readMonth(len(sold)+1))
}

func report(sold []int) []model.Part {
	var table strings.Builder
	var totals []int
	for year := range slices.Chunk(sold, 12) {
		fmt.Fprintf(&table, "| %.4s |", monthName(12*len(totals)))
		total := 0
		for quarter := range slices.Chunk(year, 3) {
			sum := quarter[0] + quarter[1] + quarter[2]
			fmt.Fprintf(&table, " %d |", sum)
			total += sum
		}
		fmt.Fprintf(&table, " **%d** |\n", total)
		totals = append(totals, total)
	}
	return say("## Books sold\n\n| Year | Q1 | Q2 | Q3 | Q4 | Total |\n|---|--:|--:|--:|--:|--:|\n%s\nSales grew by **%d%%**. The best month was `%s`.",
		&table, 100*(totals[1]-totals[0])/totals[0], monthName(slices.Index(sold, slices.Max(sold))))
}
