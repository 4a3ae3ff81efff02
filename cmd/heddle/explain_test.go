package main

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/budget/summary"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/llamatest"
	"github.com/heddle/heddle/model"
)

func isSummary(r *apitest.Request) bool { return strings.Contains(r.Last().Text, summary.Instruction) }

func TestExplainGivesEveryRequestByteForByte(t *testing.T) {
	f := newFixture(t, apitest.NewFunc(func(r *apitest.Request) apitest.Reply {
		switch {
		case isSummary(r):
			return apitest.Text("Files were read.")
		case r.Last().Role == model.RoleUser:
			return apitest.Calling("read_file", fmt.Sprintf(`{"path":"%s.txt"}`, r.Last().Text[strings.LastIndex(r.Last().Text, " ")+1:]))
		}
		return apitest.Text(strings.Repeat("It has <many> words, 很多\u202e. ", 12))
	}), "")
	for turn := range 16 {
		// Every restart changes the instruction, and some change the provider.
		provider := []string{"openai", "anthropic", "gemini", "openai, api_style: responses"}[turn/4]
		f.Write("agent.yaml", fmt.Sprintf("model: {name: m, base_url: %q, provider: %s}\nsystem: This is restart %d.\n"+
			"compaction: {input_budget_tokens: 5000}\ncontext_policy: {preserve_recent_tool_groups: 1, old_result_preview_chars: 80}\n", f.server.URL, provider, turn))
		f.Write(fmt.Sprint(turn, ".txt"), strings.Repeat(fmt.Sprintf("line of file %d\n", turn), 120))
		f.Run("run", "-s", "s1", fmt.Sprint("read ", turn)).Expect(0)
	}
	step, stages := 0, map[string]bool{}
	for _, request := range f.server.Requests() {
		if isSummary(request) {
			continue
		}
		out := f.Run("explain", "s1", strconv.Itoa(step), "--request").Expect(0)
		if out.Stdout != string(request.Body) || out.Stderr != "" {
			t.Fatalf("step %d was sent as\n%s\nbut: %s", step, request.Body, out)
		}
		for _, relief := range bintest.JSON[heddle.Explanation](f.Run("explain", "s1", strconv.Itoa(step), "--json").Expect(0)).Relief {
			stages[string(relief.Stage)] = true
			f.Run("explain", "s1", strconv.Itoa(step)).Expect(0, string(relief.Stage)+": ", "why: "+relief.Reason, "history", "The exact request")
		}
		step++
	}
	if !stages["trim"] || !stages["summary"] {
		t.Errorf("the session had only %v", stages)
	}
	expect.Equal(t, strings.Count(f.Run("explain", "s1").Expect(0).Stdout, "\n")-1, step, "steps listed")
	expect.Equal(t, f.Run("explain", "--continue", "--request").Expect(0).Stdout, string(f.lastRequest().Body), "the default step")
}

func TestExplainWarnsOfAReconstruction(t *testing.T) {
	f := newFixture(t, echo(), "")
	f.Run("run", "-s", "s1", "original words").Expect(0)
	edited := strings.ReplaceAll(f.Run("sessions", "export", "s1").Stdout, "original words", "other words")
	f.Pipe(edited, "sessions", "import", "--id", "edited").Expect(0)
	out := f.Run("explain", "edited", "0", "--request").Expect(0, "other words")
	expect.Equal(t, strings.Contains(out.Stderr, "reconstruction"), true, "the warning")
}

func TestALongSessionFitsARealServersSmallWindow(t *testing.T) {
	t.Parallel()
	server := llamatest.Start(t, llamatest.Options{ContextSize: 8192})
	for _, c := range []struct {
		budget    int
		overflows bool
	}{{7000, false}, {96000, true}} {
		p := bintest.NewProject(t)
		p.Write("a.yaml", fmt.Sprintf("model: {provider: llamacpp, name: tiny, base_url: %s/v1}\n"+
			"compaction: {input_budget_tokens: %d}\ntools: {builtin: [file.read]}\n", server.URL, c.budget))
		p.Write(llamatest.ToolPath, strings.Repeat("A line of the README.\n", 20))
		var stderr strings.Builder
		for turn := range 9 {
			out := p.Run("-c", "a.yaml", "run", "-s", "s1", fmt.Sprint("Turn ", turn, ". ", strings.Repeat("Read it again. ", 20))).Expect(0)
			expect.Equal(t, out.Stdout, llamatest.Answer+"\n", "the reply")
			stderr.WriteString(out.Stderr)
		}
		log := stderr.String()
		if !strings.Contains(log, "compaction completed") || strings.Contains(log, "overflowed") != c.overflows {
			t.Errorf("with a budget of %d:\n%s", c.budget, log)
		}
		usage := bintest.JSON[shown](p.Run("-c", "a.yaml", "sessions", "show", "s1", "--json").Expect(0)).Usage
		if usage.CachedTokens < usage.InputTokens/2 {
			t.Errorf("with a budget of %d, little was cached: %+v", c.budget, usage)
		}
	}
}

func TestExplainCountsReasoningWhereThereIsSome(t *testing.T) {
	for reasoning, want := range map[int]string{0: "and 8 out", 5: "and 8 out, 5 of them reasoning"} {
		got := counted(heddle.Step{Usage: model.Usage{InputTokens: 9, OutputTokens: 8, ReasoningTokens: reasoning}})
		expect.Equal(t, got, "9 tokens in, 0 of them cached, "+want, "the sentence")
	}
}
