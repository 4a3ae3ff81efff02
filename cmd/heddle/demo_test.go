package main

import (
	"os"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

func TestDemoNeedsNothingAndLeavesNothing(t *testing.T) {
	t.Parallel()
	p, temp := bintest.NewProject(t), t.TempDir()
	p.Env = append(p.Env, "TMPDIR="+temp, "TMP="+temp)
	out := p.Run("demo").Expect(0, "scripted", "→ read_file", "state: append order",
		"compaction started", "compaction completed", "→ context_search", "→ context_read", "The door code is")
	expect.Equal(t, out.Stderr, "", "stderr")
	report := bintest.JSON[struct{ Runs []struct{ Text string } }](p.Run("demo", "--json").Expect(0))
	if len(report.Runs) != 3 || !strings.Contains(report.Runs[2].Text, "The door code is") {
		t.Errorf("--json gives %+v", report)
	}
	for _, folder := range []string{p.Dir, p.Home, temp} {
		if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
			t.Errorf("the demo left %v in %s (%v)", left, folder, err)
		}
	}
}
