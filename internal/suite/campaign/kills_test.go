//go:build unix

package campaign

import (
	"context"
	"math/rand/v2"
	"net/http"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

// crash kills the binary so many times over one store, lets it finish, and returns what is wrong.
func crash(t *testing.T, binary string, random *rand.Rand, kills int, total tally) []string {
	w := newWorld(t, binary, random)
	defer w.model.Close()
	w.project.Write("agent.yaml", w.receiveWebhooks()+plainAgentFile(w.model.URL))
	for range 3 {
		w.newUser()
	}
	for range kills {
		w.live(random.IntN(10) == 0, time.Duration(random.Int64N(int64(200*time.Millisecond))))
		total["kills"]++
	}
	w.finish()
	for _, u := range w.users {
		if len(u.unavailable) > 0 {
			w.fail("the server failed: %v", u.unavailable)
		}
	}
	return w.verify(w.openSQLite(), total)
}

// live runs the server until its death, which comes a span after it starts or after it listens.
func (w *world) live(diesStarting bool, span time.Duration) {
	server := w.serve("agent.yaml")
	ctx, cancel := context.WithCancel(w.t.Context())
	var users sync.WaitGroup
	if diesStarting {
		span /= 4
	} else {
		url := address(w.t, server)
		for _, u := range w.users {
			users.Go(func() {
				for u.act(ctx, url, u.random.IntN(4) == 0) == nil {
					time.Sleep(time.Duration(u.random.IntN(20)) * time.Millisecond)
				}
			})
		}
	}
	time.Sleep(span)
	w.kill(server)
	cancel()
	users.Wait()
}

// kill ends a server, which must have lived until now without a panic or a logged error.
func (w *world) kill(server *bintest.Process) {
	server.Kill()
	if end := server.Wait(); end.Code != bySignal || complaint.MatchString(end.Stderr) {
		w.fail("the server failed before it was killed, with code %d: %.500s", end.Code, end.Stderr)
	}
	w.noteCrash()
}

var complaint = regexp.MustCompile(`level=ERROR|panic|fatal error`)

// finish approves whatever is left, until no session has work.
func (w *world) finish() {
	server := w.serve("agent.yaml")
	defer w.kill(server)
	url := address(w.t, server)
	for _, u := range w.users {
		expect.Eventually(w.t, u.session+" has no work left", func() bool {
			expect.NoError(w.t, u.act(w.t.Context(), url, false))
			status, _ := u.send(w.t.Context(), http.MethodPost, u.at(url)+"/archive", struct{}{}, &struct{}{})
			return status/100 == 2
		})
	}
}
