package shell

import (
	"regexp"
	"strings"
	"testing"

	"github.com/heddle/heddle/tool"
)

// It judges text, and runs nothing.
func FuzzRulesAllowOnlyWhatTheyName(f *testing.F) {
	f.Add(`git status -s 2>&1 | ls 'a;b' && (ls "c") >/dev/null`)
	f.Add("ls $(rm x) <<E\n`rm y`\nE\n")
	f.Add("ls a; ls b & git status\nls | ls")
	rules := ruleSet{otherwise: tool.Confirm, inDoubt: tool.Confirm, rules: []rule{
		{[]string{"ls"}, tool.Allow}, {[]string{"git", "status"}, tool.Allow}, {[]string{"rm"}, tool.Deny},
	}}
	var (
		quoted    = regexp.MustCompile(`(?s)\\.|'[^']*'`)
		expansion = regexp.MustCompile(`\$[({\w]|\x60`)
		separator = regexp.MustCompile(`[;&|()\n]`)
		named     = regexp.MustCompile(`^\s*(?:(?:ls|git\s+status)(?:\s|$)|$)`)
	)
	f.Fuzz(func(t *testing.T, line string) {
		if rules.decide("rm x\n"+line) == tool.Allow || rules.decide(line+"\nrm x") == tool.Allow {
			t.Fatal("the line hides a denied command")
		}
		// The patterns are a second reading of the lines that are simple enough for them.
		if rules.decide(line) != tool.Allow || strings.Contains(line, `"`) {
			return
		}
		if expansion.MatchString(quoted.ReplaceAllString(line, "_")) {
			t.Fatal("an expansion is allowed")
		}
		if strings.ContainsAny(line, `'\>!`) {
			return
		}
		for _, command := range separator.Split(line, -1) {
			if !named.MatchString(command) {
				t.Fatalf("%q is allowed", command)
			}
		}
	})
}
