package campaign

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
)

var durableKills = flag.Int("durable-kills", 12, "how often to kill a server that runs durable calls, on each store")

var durableWork = []string{
	"servers killed", "workers killed", "workflows", "steps", "steps of unknown outcome", "steps repeated", "sleeps", "signals", "early signals",
	"background results", "claims", "claims of unknown outcome", "claims offered again", "webhooks",
}

func TestDurableCallsAreNotLostOrRepeated(t *testing.T) {
	t.Parallel()
	shop := buildWith(t, "./shop")
	onEachStore(t, func(t *testing.T, store backend) {
		total := tally{}
		c := campaign{shop, store, rand.New(rand.NewPCG(*seed, 0)), 2 * time.Minute, total}
		// A short campaign goes on until it has met every kind of work.
		for total["servers killed"] < *durableKills || total.lacks(durableWork) != nil && total["servers killed"] < *durableKills+2*killsPerStore {
			size := min(max(*durableKills-total["servers killed"], 10), killsPerStore)
			t.Run("round", func(t *testing.T) { expectNone(t, c.playDurableRound(t, size)) })
			if t.Logf("seed %d: %v", *seed, total); t.Failed() {
				return
			}
		}
		expect.Equal(t, total.lacks(durableWork), nil, "the kinds that the campaign missed")
	})
}

// The broken program repeats an interrupted step, offers any lapsed call again, drops a
// signal that finds no wait, empties a background result, and stores no webhook with its event.
func TestTheCampaignCatchesBrokenDurableCalls(t *testing.T) {
	t.Parallel()
	broken := buildWith(t, "./shop",
		edit{"internal/engine/steps.go", "case progress.Started && ", "case false && "},
		edit{"internal/engine/waits.go", "claimed && wait.Pending.Idempotent && ", "claimed && "},
		edit{"internal/engine/aside.go", "s.journal.add(event.Event{Signaled: &signal})", "if len(s.fold.Calls().Pending()) > 0 { s.journal.add(event.Event{Signaled: &signal}) }"},
		edit{"internal/engine/handles.go", "[]string{result.Text()}", "[]string{}"},
		edit{"internal/engine/writer.go", "slices.Clip(notices)", "notices[:0:0]"},
	)
	unnoticed := []*regexp.Regexp{
		regexp.MustCompile(`^effect (reserve|notify|charge|ship) of \S+ happened \d+ times`),
		regexp.MustCompile(`^effect print of \S+ happened \d+ times`),
		regexp.MustCompile(`^call \S+ got the signals`),
		regexp.MustCompile(`^the background result of \S+ entered 0 times`),
		regexp.MustCompile(`^the webhook of .* is lost`),
	}
	total := tally{}
	c := campaign{broken, sqliteBackend, rand.New(rand.NewPCG(*seed, 0)), 15 * time.Second, total}
	for len(unnoticed) > 0 && total["servers killed"] < 2*killsPerStore && !t.Failed() {
		t.Run("round", func(t *testing.T) { unnoticed = unmatched(t, unnoticed, c.playDurableRound(t, 10)) })
	}
	if len(unnoticed) > 0 {
		t.Fatalf("no violation matched %v: %v", unnoticed, total)
	}
}

// unmatched returns the signs that match no violation.
func unmatched(t *testing.T, signs []*regexp.Regexp, violations []string) []*regexp.Regexp {
	return slices.DeleteFunc(signs, func(sign *regexp.Regexp) bool {
		i := slices.IndexFunc(violations, sign.MatchString)
		if i >= 0 {
			t.Logf("caught: %s", violations[i])
		}
		return i >= 0
	})
}
