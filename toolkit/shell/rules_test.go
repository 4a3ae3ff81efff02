//go:build unix

package shell

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/tool"
)

type rules = map[string]tool.Permission

func expectVerdicts(t *testing.T, otherwise tool.Permission, set rules, lines map[tool.Permission][]string) {
	t.Helper()
	policy, err := ByPrefix(otherwise, set)
	expect.NoError(t, err)
	for want, lines := range lines {
		for _, line := range lines {
			if got, err := policy(t.Context(), calling(line)); got != want || err != nil {
				t.Errorf("otherwise %s, %.80q: got %s, %v; want %s", otherwise, line, got, err, want)
			}
		}
	}
}

func TestAnAllowedPrefixCarriesNothingElse(t *testing.T) {
	for _, otherwise := range []tool.Permission{tool.Confirm, tool.Deny} {
		expectVerdicts(t, otherwise, rules{"git status": tool.Allow, "ls": tool.Allow}, map[tool.Permission][]string{
			tool.Allow: {"git status", " git  'status' -s", `ls *.go "a;b" '$(x)'`, "ls | ls && git status; ls\n(ls)", "ls 2>&1 >/dev/null"},
			otherwise: {
				"", "git", "git statusx", "git stash", "lsof", "./ls", "/tmp/ls", "l?", "git st*", "git -c a=b status", "env ls",
				"ls; x", "ls && x", "ls || x", "ls | x", "ls & x", "ls\nx", "ls $(x)", "ls `x`", `ls "$(x)"`, "ls <(x)", "ls $(ls)",
				"ls > f", "ls >> f", "ls >& f", "ls < f", "ls &>/dev/null x", "ls {PATH}>/dev/null", "> f", "ls <<E\n$(x)\nE", "(ls) > f",
				"PATH=. ls", "PATH=.; ls", "export PATH=.; ls", "ls $X", "ls ${X:=y}", "ls $((X))", `ls $'\''`, "ls() { ls; }; ls",
				"for PATH in .; do ls; done", "ls \\\r\nx", "ls #\\\nx", `ls ""#;x`, "ls '", "ls\x00",
				strings.Repeat("(", maxParsedBytes) + "ls", "ls " + strings.Repeat("$(", 1<<20),
			},
		})
	}
}

func TestAStricterPrefixIsFoundAnywhere(t *testing.T) {
	expectVerdicts(t, tool.Allow, rules{"rm": tool.Deny, "git push": tool.Deny, "git push --dry-run": tool.Allow, "curl": tool.Confirm}, map[tool.Permission][]string{
		tool.Allow:   {"ls *", "echo rm", "rmdir a", "git log", "git push --dry-run"},
		tool.Confirm: {"curl a", "$X a", `\rm a`, "{rm,a}", "r? a", "git pus[h]", "git $X", "sh -c 'rm a'", "ls | xargs rm", "env rm", "rm a\n'"},
		tool.Deny:    {"rm a", "/bin/rm a", `r''"m" a`, "ls; rm a", "echo $(rm a)", "X=1 rm a", "if true; then rm a; fi", "git -C . push", "curl a | rm"},
	})
	expectVerdicts(t, tool.Allow, nil, map[tool.Permission][]string{tool.Allow: {"echo $(date) > f", "sh -c ls"}})
}

func TestBadRulesAreRefused(t *testing.T) {
	for _, set := range []rules{{"": tool.Allow}, {"git *": tool.Allow}, {"a; b": tool.Deny}, {"$X": tool.Deny}, {"ls": "yes"}} {
		if _, err := ByPrefix(tool.Confirm, set); err == nil {
			t.Errorf("%v was accepted", set)
		}
	}
	if _, err := ByPrefix("", nil); err == nil {
		t.Error("an empty permission was accepted")
	}
}
