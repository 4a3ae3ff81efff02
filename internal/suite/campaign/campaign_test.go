//go:build unix

package campaign

import (
	"encoding/json"
	"flag"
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
	for total["kills"] < *kills || !total.coversEverything() && total["kills"] < *kills+5*killsPerStore {
		violations := crash(t, bintest.Path(t), random, min(killsPerStore, max(*kills-total["kills"], 20)), total)
		if len(violations) > 0 {
			t.Fatalf("seed %d: %d violations:\n%s", *seed, len(violations), strings.Join(violations[:min(20, len(violations))], "\n"))
		}
	}
	t.Logf("seed %d: %v", *seed, total)
	if !total.coversEverything() {
		t.Error("the campaign missed a kind of work")
	}
}

func TestTheCampaignCatchesCallsThatRunBeforeTheirCommit(t *testing.T) {
	broken := buildWith(t, "runner.go", "if err = r.journal.commit(ctx); err != nil {", "if len(ready) > 0 {\n} else if err = r.journal.commit(ctx); err != nil {")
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

// buildWith builds the binary with one piece of one of the engine's files replaced, leaving the file alone.
func buildWith(t *testing.T, name, old, replacement string) string {
	dir := t.TempDir()
	original, err := filepath.Abs(filepath.Join("..", "..", "engine", name))
	expect.NoError(t, err)
	source, err := os.ReadFile(original)
	expect.NoError(t, err)
	if strings.Count(string(source), old) != 1 {
		t.Fatalf("%s no longer has exactly one %q", name, old)
	}
	changed, overlay, binary := filepath.Join(dir, name), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "heddle")
	expect.NoError(t, os.WriteFile(changed, []byte(strings.Replace(string(source), old, replacement, 1)), 0o600))
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {original: changed}})
	expect.NoError(t, err)
	expect.NoError(t, os.WriteFile(overlay, replace, 0o600))
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-overlay", overlay, "-o", binary, "../../../cmd/heddle")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

// tally counts what a campaign met.
type tally map[string]int

func (t tally) coversEverything() bool {
	kinds := []string{"steering prompts", "approvals", "summaries", "unknown outcomes", "idempotent repeats"}
	return !slices.ContainsFunc(kinds, func(kind string) bool { return t[kind] == 0 })
}
