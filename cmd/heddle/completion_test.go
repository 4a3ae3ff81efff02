package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/testenv"
)

// offered returns the candidates for the last argument, and then cobra's directive.
func offered(p *bintest.Project, args ...string) string {
	var words []string
	for line := range strings.Lines(p.Run(append([]string{"__completeNoDesc"}, args...)...).Expect(0).Stdout) {
		words = append(words, strings.TrimSpace(line))
	}
	return strings.Join(words, " ")
}

func TestCompletionOffersValuesAndFilesWhereTheyFit(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Calling("ask_question", `{"question":"Why?"}`)), "tools: {builtin: [human.ask]}")
	wait := resultOf(f.Run("run", "-s", "s1", "--json", "hello").Expect(3)).Pending[0].ID
	const files, noFiles = ":0", ":4"
	for line, want := range map[string]string{
		"sessions show ":         "s1 " + noFiles,
		"sessions unarchive ":    noFiles,
		"sessions list --phase ": "active waiting terminal " + noFiles,
		"resume -s s1 --answer ": wait + " " + noFiles,
		"run --allow ":           "writes execute " + noFiles,
		"run --attach ":          files,
		"sessions import ":       files,
		"run --base-url ":        noFiles,
		"check ":                 noFiles,
	} {
		expect.Equal(t, offered(f.Project, strings.Split(line, " ")...), want, line)
	}
	if models := strings.Fields(offered(f.Project, "-m", "")); !slices.Contains(models, "anthropic/") || !slices.Contains(models, "ollama/") {
		t.Errorf("-m is offered %q", models)
	}
}

func TestCompletionCreatesNoStoreAndUsesNoUntrustedFile(t *testing.T) {
	f := newFixture(t, echo(), "session: {path: data/sessions.db}")
	expect.Equal(t, offered(f.Project, "explain", ""), ":4", "the offer without a store")
	if _, err := os.Stat(filepath.Join(f.Dir, "data")); err == nil {
		t.Error("completion created the store")
	}
	f.Run("run", "-s", "s1", "hello").Expect(0)
	expect.Equal(t, offered(f.Project, "-c", "agent.yaml", "explain", ""), "s1 :4", "the offer with -c")
	f.Run("trust", "--revoke").Expect(0)
	expect.Equal(t, offered(f.Project, "explain", ""), ":4", "the offer without trust")
	expect.Equal(t, offered(f.Project, "-c", "agent.yaml", "explain", ""), ":4", "the offer with -c and without trust")
}

func TestCompletionWorksInFish(t *testing.T) {
	fish := testenv.Program(t, "fish")
	f := newFixture(t, echo(), "")
	f.Run("run", "-s", "order-7", "hello").Expect(0)
	shell := exec.Command(fish, "--no-config", "-c", `
		set PATH $argv[1] $PATH; heddle completion fish | source
		for line in 'heddle sess' 'heddle run --foll' 'heddle explain ord'; complete -C $line | string split -f1 \t; end`,
		filepath.Dir(bintest.Path(t)))
	shell.Dir, shell.Env = f.Dir, f.Env
	expect.Equal(t, f.Launch(shell).Wait().Expect(0).Stdout, "sessions\n--follow-up\norder-7\n", "the offers")
}
