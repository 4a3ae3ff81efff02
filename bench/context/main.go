// Command context measures what it costs to keep long conversations in budget.
// It replays transcripts through the runtime and through two other policies,
// and bills the requests that each one sends.
//
//	go run ./context [-budgets 32000,96000] [transcript.jsonl ...]
//
// A transcript has one Chat Completions message a line. The default is those in
// $HEDDLE_TESTDATA/traces. All figures are counts, and the same on any machine.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/heddle/heddle/internal/testkit/transcript"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/window"
)

func main() {
	log.SetFlags(0)
	budgets := flag.String("budgets", "32000,96000", "the budgets to try, in tokens")
	flag.Parse()
	if err := printTable(context.Background(), flag.Args(), strings.Split(*budgets, ",")); err != nil {
		log.Fatal(err)
	}
}

func printTable(ctx context.Context, paths, budgets []string) error {
	if root := os.Getenv("HEDDLE_TESTDATA"); len(paths) == 0 && root != "" {
		paths, _ = filepath.Glob(filepath.Join(root, "traces", "*.jsonl"))
	}
	if len(paths) == 0 {
		return errors.New("name a transcript, or set HEDDLE_TESTDATA to a folder with traces/*.jsonl")
	}
	fmt.Println("| Transcript | Budget | Policy | Repeated | Cost | Heddle ÷ this | Summaries | Largest request |")
	fmt.Println("|---|--:|---|--:|--:|--:|--:|--:|")
	for _, path := range paths {
		trace, err := transcript.Read(path)
		if err != nil {
			return err
		}
		c := newCounter()
		for _, text := range budgets {
			budget, err := strconv.Atoi(text)
			if err != nil || budget <= 0 {
				return fmt.Errorf("the budget %q is not a positive number", text)
			}
			all, err := compare(ctx, c, trace, budget, journal.NewMemory())
			if err != nil {
				return fmt.Errorf("%s at %d: %w", path, budget, err)
			}
			row := func(policy string, o outcome) {
				fmt.Printf("| %s | %d | %s | %.1f%% | %.0fk | %.2f | %d | %d |\n", strings.TrimSuffix(filepath.Base(path), ".jsonl"),
					budget, policy, 100*o.repeatedShare(), o.cost()/1000, all.heddle.cost()/o.cost(), o.summaries, o.largest)
			}
			row("Heddle", all.heddle)
			row("trim each step", all.trimming)
			row("summaries only", all.summarising)
		}
	}
	return nil
}

type comparison struct{ heddle, trimming, summarising outcome }

func compare(ctx context.Context, c *counter, trace *transcript.Trace, budget int, store journal.Store) (all comparison, err error) {
	if all.heddle, err = replay(ctx, c, trace, window.Budget{InputTokens: budget}, store); err != nil {
		return all, err
	}
	if all.trimming, err = runBaseline(ctx, c, trace, budget, true); err != nil {
		return all, err
	}
	all.summarising, err = runBaseline(ctx, c, trace, budget, false)
	return all, err
}
