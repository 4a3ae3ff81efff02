package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

func TestInitWritesAFileThatChecksAndRuns(t *testing.T) {
	t.Parallel()
	p := bintest.NewProject(t)
	p.Run("init", "-m", "nowhere/m").Expect(2, "nowhere")
	p.Run("init").Expect(0, "heddle check")
	p.Run("check").Expect(0, "valid", "read_file", "warning:", "OPENAI_API_KEY")
	expect.Equal(t, exists(filepath.Join(p.Home, "stores")), false, "check made a store")

	server := echo()
	defer server.Close()
	if err := os.Remove(filepath.Join(p.Dir, "agent.yaml")); err != nil {
		t.Fatal(err)
	}
	p.Run("init", "-m", "llamacpp/org/m:7b", "--base-url", server.URL).Expect(0)
	p.Run("run", "hi").Expect(0, "echo hi")
	expect.Equal(t, server.Requests()[0].Model, "org/m:7b", "the model")
}

func TestCheckStatesWhatAFirstRequestCosts(t *testing.T) {
	f := newFixture(t, echo(), "system: "+strings.Repeat("Be brief. ", 50)+effectTools(t))
	report := bintest.JSON[checkReport](f.Run("check", "--json").Expect(0))
	expect.Equal(t, len(f.server.Requests()), 0, "requests")
	expect.Equal(t, strings.Join(report.Warnings, " "), "", "warnings")

	f.Run("run", "-s", "s1", "hi").Expect(0)
	step := bintest.JSON[heddle.Explanation](f.Run("explain", "s1", "0", "--json").Expect(0))
	expect.Equal(t, report.FixedTokens, step.Tokens.Tools+step.Tokens.System, "the fixed cost")
	expect.Equal(t, len(report.Tools), len(f.lastRequest().Tools), "tools")

	f.configure("compaction: {input_budget_tokens: 1000}\nsystem: " + strings.Repeat("Be brief. ", 500))
	f.Run("check").Expect(2, "no request can be sent")
}

func TestVersionAndCompletionNeedNoConfiguration(t *testing.T) {
	t.Parallel()
	p := bintest.NewProject(t)
	p.Run("--version").Expect(0, "heddle version ")
	p.Run("completion", "bash").Expect(0, "__start_heddle")
	p.Run("completion", "tcsh").Expect(2)
}

func TestAPluginsTroubleIsOneWarning(t *testing.T) {
	f := newFixture(t, echo(), "skills: {enabled: true}")
	f.Write("skills/broken/SKILL.md", "There is no front matter.")
	for _, out := range []bintest.Output{f.Run("check"), f.Run("run", "hi")} {
		if out.Expect(0, "warning: ", "broken"); strings.Count(out.Stderr, "SKILL.md") != 1 || strings.Contains(out.Stderr, "level=") {
			t.Error(out)
		}
	}
}
