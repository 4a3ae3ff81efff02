package campaign

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"net/url"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

var (
	parked = flag.Int("parked", 100, "how many sessions to park")
	outage = flag.Duration("outage", 8*time.Second, "how long the provider stays down once they are all parked")
)

func TestParkedSessionsSpareTheProviderAndAllFinish(t *testing.T) {
	onEachStore(t, func(t *testing.T, store backend) {
		w := newWorld(t, bintest.Path(t), rand.New(rand.NewPCG(*seed, 0)))
		defer w.model.Close()
		f, down := newFleet(w, store, newer, newer), apitest.Error(http.StatusServiceUnavailable, "down")
		w.refuse(&down)
		var senders errgroup.Group
		senders.SetLimit(usersAtOnce)
		for range *parked {
			u := w.newUser()
			senders.Go(func() error { return u.act(t.Context(), f.anyNode(u.random).url, true) })
		}
		expect.NoError(t, senders.Wait())
		f.awaitAll("parked", func(s heddle.SessionSummary) bool { return !s.ParkedUntil.IsZero() })

		began := time.Now()
		before := w.refuse(&down)
		time.Sleep(*outage)
		probes, lasted := w.refuse(new(apitest.Text("Back."))), time.Since(began)
		// A slow machine can only lower the rate.
		if probes > int(lasted/time.Second) {
			t.Errorf("the provider got %d requests in %s", probes, lasted)
		}

		f.awaitAll("done", func(s heddle.SessionSummary) bool { return s.Phase == heddle.PhaseTerminal })
		t.Logf("%d sessions made %d requests until they were parked, then %d in %s, and were done %s after the outage",
			*parked, before, probes, lasted.Round(time.Second), (time.Since(began) - lasted).Round(time.Second))
		expect.Equal(t, w.refuse(nil), *parked, "requests after the outage")
		expectNone(t, w.verify(f.stop(), tally{}))
	})
}

// awaitAll waits until every user's session has been seen in some state.
func (f *fleet) awaitAll(state string, is func(heddle.SessionSummary) bool) {
	seen, reader, server := map[string]bool{}, &user{}, f.current()[0].url
	expect.Eventually(f.t, "all sessions are "+state, func() bool {
		time.Sleep(500 * time.Millisecond) // a list of them all is not cheap
		for cursor, more := "", true; more; more = cursor != "" {
			var page heddle.SessionPage
			expect.Value(reader.send(f.t.Context(), http.MethodGet, server+"/v1/sessions?limit=500&cursor="+url.QueryEscape(cursor), nil, &page))(f.t)
			for _, session := range page.Items {
				if is(session) {
					seen[session.ID] = true
				}
			}
			cursor = page.NextCursor
		}
		return len(seen) == len(f.users)
	})
}
