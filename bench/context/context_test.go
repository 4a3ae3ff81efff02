package main

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/budget/readback"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/testenv"
	"github.com/heddle/heddle/internal/testkit/transcript"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/window"
)

const targetBudget = 32_000

func TestReplays(t *testing.T) {
	for _, target := range []struct {
		name                string
		repeated, summaries float64
	}{{"coding", 0.93, 0.6}, {"support", 0.97, 1}} {
		t.Run(target.name, func(t *testing.T) {
			t.Parallel()
			trace, err := transcript.Read(testenv.Data(t, "traces", target.name+".jsonl"))
			expect.NoError(t, err)
			c, store := newCounter(), journal.NewMemory()
			all, err := compare(t.Context(), c, trace, targetBudget, store)
			expect.NoError(t, err)
			own := all.heddle
			atMost(t, "the largest request", float64(own.largest), targetBudget)
			atMost(t, "the share that is not repeated", 1-own.repeatedShare(), 1-target.repeated)
			atMost(t, "the cost beside trimming at each step", own.cost()/all.trimming.cost(), 0.70)
			atMost(t, "the cost beside summaries only", own.cost()/all.summarising.cost(), 1.10)
			atMost(t, "the summaries beside summaries only", float64(own.summaries)/float64(all.summarising.summaries), target.summaries)

			t.Run("the baselines' loop bills as the runtime does", func(t *testing.T) {
				untrimmed, err := replay(t.Context(), c, trace, window.Budget{InputTokens: targetBudget, DisableTrim: true}, journal.NewMemory())
				expect.NoError(t, err)
				if untrimmed != all.summarising {
					t.Errorf("without trims the runtime has %+v, and the baseline %+v", untrimmed, all.summarising)
				}
			})
			t.Run("estimates", func(t *testing.T) { checkEstimates(t, store) })
			t.Run("search", func(t *testing.T) { checkSearch(t, store, trace) })
			t.Run("read", func(t *testing.T) { checkReading(t, store, trace) })
		})
	}
}

func TestTheMeterBillsOnlyAnUnbrokenPrefixAsRepeated(t *testing.T) {
	a, b, c, other := &block{100}, &block{20}, &block{3}, &block{20}
	m := &meter{}
	m.charge([]*block{a, b})
	m.charge([]*block{a, b, c})
	m.charge([]*block{a, other, c})
	m.summaryOutput = 10
	if want := (bill{input: 366, repeated: 220, summaryOutput: 10, largest: 123}); m.bill != want || m.cost() != 22+182.5+50 {
		t.Errorf("the bill is %+v and costs %v, want %+v", m.bill, m.cost(), want)
	}
}

func checkEstimates(t *testing.T, store journal.Store) {
	var percents []float64
	for step, err := range reopen(t, store, nil).Steps(t.Context(), 1) {
		expect.NoError(t, err)
		percents = append(percents, 100*math.Abs(float64(step.Estimate)/float64(step.Usage.InputTokens)-1))
	}
	slices.Sort(percents)
	p95 := percents[len(percents)*95/100]
	t.Logf("%d estimates are off by %.2f%% at the 95th percentile, and %.1f%% at worst", len(percents), p95, slices.Max(percents))
	atMost(t, "the 95th percentile of the error", p95, 5)
}

func checkSearch(t *testing.T, store journal.Store, trace *transcript.Trace) {
	words := strings.Fields(trace.Messages[0].Text())
	query := strings.Join(words[len(words)-8:], " ")
	answer := callAll(t, store, []model.Part{heddletest.Call(readback.SearchName, map[string]string{"query": query})})[0]
	if !strings.Contains(answer, `"ref":"message:0"`) {
		t.Errorf("a search for %q gives %s", query, answer)
	}
}

func checkReading(t *testing.T, store journal.Store, trace *transcript.Trace) {
	const pageChars = 8000
	want := map[string]string{}
	for n, message := range trace.Messages {
		var lines []string
		for b, part := range message.Parts {
			switch {
			case part.Call != nil:
				lines = append(lines, fmt.Sprintf("[call %s] %s", part.Call.Name, part.Call.Arguments))
			case part.Result != nil:
				want[readback.ResultRef(n, b)] = part.Result.Text()
				lines = append(lines, fmt.Sprintf("[%s %s] %s", readback.ResultRef(n, b), part.Result.Name, part.Result.Text()))
			default:
				lines = append(lines, part.Text)
			}
		}
		want[readback.MessageRef(n)] = strings.Join(lines, "\n")
	}
	var calls []model.Part
	for ref, text := range want {
		for offset := 0; offset == 0 || offset < utf8.RuneCountInString(text); offset += pageChars {
			calls = append(calls, heddletest.Call(readback.ReadName, fmt.Sprintf(`{"ref":%q,"offset":%d,"limit":%d}`, ref, offset, pageChars)))
		}
	}
	got := map[string]string{}
	for _, answer := range callAll(t, store, calls) {
		var page struct{ Ref, Content string }
		expect.NoError(t, json.Unmarshal([]byte(answer), &page))
		got[page.Ref] += page.Content
	}
	for ref, text := range want {
		if read, found := got[ref]; !found || read != text {
			t.Errorf("%s reads back as %.80q, want %.80q", ref, read, text)
		}
	}
}

// callAll has the model of the replayed session make the calls, and returns their results.
func callAll(t *testing.T, store journal.Store, calls []model.Part) (results []string) {
	var turns []heddletest.Turn
	for batch := range slices.Chunk(calls, 100) {
		turns = append(turns, heddletest.Reply(batch...))
	}
	session := reopen(t, store, heddletest.NewModel(append(turns, heddletest.Say("done"))...))
	before, err := session.Info(t.Context())
	expect.NoError(t, err)
	run, err := session.Prompt(t.Context(), heddle.Text("Look back."))
	expect.NoError(t, err)
	_, err = run.Wait(t.Context())
	expect.NoError(t, err)
	for message, err := range session.Messages(t.Context(), before.Messages) {
		expect.NoError(t, err)
		for _, part := range message.Parts {
			if part.Result != nil {
				results = append(results, part.Result.Text())
			}
		}
	}
	return results
}

func reopen(t *testing.T, store journal.Store, m model.Model) *heddle.Session {
	agent, err := heddle.New(heddle.Options{Model: m, Store: store, Budget: window.Budget{InputTokens: 1 << 30}})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = agent.Close(t.Context()) })
	session, err := agent.Sessions().Get(t.Context(), sessionID)
	expect.NoError(t, err)
	return session
}

func atMost(t *testing.T, what string, got, limit float64) {
	t.Helper()
	if !(got <= limit) {
		t.Errorf("%s is %.3f, want at most %.3f", what, got, limit)
	}
}
