//go:build unix

package campaign

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

var (
	kills = flag.Int("kills", 60, "how often to kill the binary")
	seed  = flag.Uint64("seed", 1, "the seed of every choice; scheduling still varies")
)

// killsPerStore keeps each journal small enough to check quickly.
const killsPerStore = 100

func TestMain(m *testing.M) { os.Exit(bintest.Main(m)) }

func TestNothingIsLostOrRepeatedUnderKills(t *testing.T) {
	random, total := rand.New(rand.NewPCG(*seed, 0)), tally{}
	// A short campaign on a slow machine goes on until it has met every kind of work.
	for total["kills"] < *kills || total.lacks(workUnderKills) != nil && total["kills"] < *kills+5*killsPerStore {
		expectNone(t, crash(t, bintest.Path(t), random, min(killsPerStore, max(*kills-total["kills"], 20)), total))
	}
	t.Logf("seed %d: %v", *seed, total)
	expect.Equal(t, total.lacks(workUnderKills), nil, "the kinds of work that the campaign missed")
}

func expectNone(t *testing.T, violations []string) {
	t.Helper()
	if len(violations) > 0 {
		t.Fatalf("seed %d: %d violations:\n%s", *seed, len(violations), strings.Join(violations[:min(20, len(violations))], "\n"))
	}
}

func TestTheCampaignCatchesCallsThatRunBeforeTheirCommit(t *testing.T) {
	broken := buildWith(t, "../../../cmd/heddle", edit{"internal/engine/runner.go", "if err = r.journal.commit(ctx); err != nil {", "if len(ready) > 0 {\n} else if err = r.journal.commit(ctx); err != nil {"})
	random, total := rand.New(rand.NewPCG(*seed, 0)), tally{}
	for total["kills"] < 5*killsPerStore {
		violations := crash(t, broken, random, 20, total)
		if i := slices.IndexFunc(violations, func(v string) bool { return strings.HasPrefix(v, "effect ") }); i >= 0 {
			t.Logf("caught within %d kills: %s", total["kills"], violations[i])
			return
		}
	}
	t.Fatalf("the broken order went unnoticed: %v", total)
}

// edit replaces one piece of a source file, whose path starts at the module's root.
type edit struct{ path, old, replacement string }

// buildWith builds a program with an edit to each of some files, leaving the files alone.
func buildWith(t *testing.T, program string, edits ...edit) string {
	dir, changed := t.TempDir(), map[string]string{}
	for i, e := range edits {
		original := expect.Value(filepath.Abs(filepath.Join("..", "..", "..", e.path)))(t)
		source := string(expect.Value(os.ReadFile(original))(t))
		if strings.Count(source, e.old) != 1 {
			t.Fatalf("%s no longer has exactly one %q", e.path, e.old)
		}
		changed[original] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		expect.NoError(t, os.WriteFile(changed[original], []byte(strings.Replace(source, e.old, e.replacement, 1)), 0o600))
	}
	overlay, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, filepath.Base(program))
	replace, err := json.Marshal(map[string]map[string]string{"Replace": changed})
	expect.NoError(t, err)
	expect.NoError(t, os.WriteFile(overlay, replace, 0o600))
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-overlay", overlay, "-o", binary, program)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

// tally counts what a campaign met.
type tally map[string]int

var workUnderKills = []string{"steering prompts", "approvals", "summaries", "unknown outcomes", "idempotent repeats", "webhooks"}

// lacks returns those of the kinds that were never met.
func (t tally) lacks(kinds []string) (missed []string) {
	for _, kind := range kinds {
		if t[kind] == 0 {
			missed = append(missed, kind)
		}
	}
	return missed
}
