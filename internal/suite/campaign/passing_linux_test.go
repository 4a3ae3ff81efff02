package campaign

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

var faults = flag.Int("faults", 120, "how many passing faults must hit each store")

// A round is short enough to check quickly, and long enough for every kind of fault.
const shortestRound, longestRound = 60, 525

func TestEveryPromptIsAnsweredUnderPassingFaults(t *testing.T) {
	onEachStore(t, func(t *testing.T, store backend) {
		kinds := append(map[backend][]string{
			sqliteBackend:   {"full disks", "answers of 503"},
			postgresBackend: {"cut connections", "read-only spells", "database restarts", "failovers"},
		}[store], "provider outages", "429 storms", "kills", "deploys", "parked for model_unavailable", "parked for model_rate_limit",
			"steering prompts", "approvals", "summaries", "jobs with a prompt", "jobs with an action")
		total := tally{}
		c := campaign{bintest.Path(t), store, rand.New(rand.NewPCG(*seed, 0)), 2 * time.Minute, total}
		// A short campaign goes on until it has met every kind of fault and of work.
		for total["faults"] < *faults || total.lacks(kinds) != nil && total["faults"] < *faults+longestRound {
			size := min(max(*faults-total["faults"], shortestRound), longestRound)
			t.Run("round", func(t *testing.T) { expectNone(t, c.playRound(t, size)) })
			if t.Logf("seed %d: %v", *seed, total); t.Failed() {
				return
			}
		}
		expect.Equal(t, total.lacks(kinds), nil, "the kinds that the campaign missed")
	})
}

// The broken binary fails a run on a 429, hands no call on, repeats no commit, and tries no session again.
func TestTheCampaignCatchesWorkThatIsDropped(t *testing.T) {
	broken := buildWith(t, "../../../cmd/heddle",
		edit{"internal/engine/postpone.go", " || failure.Failure == model.FailureRateLimit", ""},
		edit{"internal/engine/deploy.go", `return e.Dispatched || e.AppVersion != ""`, "return false"},
		edit{"internal/engine/writer.go", "storePatience = 30 * time.Second", "storePatience = 0"},
		edit{"internal/live/driver.go", "d.startAt(id, time.Now().Add(backoff.After(since, firstRetry)))", "_ = backoff.After(since, firstRetry)"},
	)
	unnoticed := []*regexp.Regexp{
		regexp.MustCompile(`^run \S+ ended as failed.*slow down`),
		regexp.MustCompile(`^call \S+ failed.*Unknown tool "refund"`),
		regexp.MustCompile(`^call \S+ lost its result`),
		regexp.MustCompile(`^session \S+ was left active, parked: false`),
	}
	total := tally{}
	c := campaign{broken, sqliteBackend, rand.New(rand.NewPCG(*seed, 0)), 15 * time.Second, total}
	for len(unnoticed) > 0 && total["faults"] < longestRound {
		unnoticed = unmatched(t, unnoticed, c.playRound(t, shortestRound))
	}
	if len(unnoticed) > 0 {
		t.Fatalf("no violation matched %v: %v", unnoticed, total)
	}
}
