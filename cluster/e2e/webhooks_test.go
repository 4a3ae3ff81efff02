//go:build unix

package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

func TestNoWebhookIsLostWithTheNodesThatWereSendingIt(t *testing.T) {
	t.Parallel()
	const sessions = 12
	var up atomic.Bool
	var mu sync.Mutex
	attempted, delivered := map[string]bool{}, map[string]plugin.Notice{}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Data plugin.Notice }
		if json.NewDecoder(r.Body).Decode(&body) != nil { // its node has just died
			return
		}
		mu.Lock()
		id, accepts := r.Header.Get("webhook-id"), up.Load()
		if attempted[id] = true; accepts {
			delivered[id] = body.Data
		}
		hangs := len(attempted)%2 == 0
		mu.Unlock()
		if !accepts {
			if hangs {
				<-r.Context().Done()
			}
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(receiver.Close)
	await := func(what string, holds func() bool) {
		t.Helper()
		expect.Eventually(t, what, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return holds()
		})
	}

	f := newFleet(t, 0, recordPrompt)
	f.project.Write(".env", "WEBHOOK_SECRET=whsec_dGhlLXNlY3JldC1vZi10aGVzZS10ZXN0cy1vbmx5\n")
	f.project.Write("agent.yaml", f.project.Read("agent.yaml")+fmt.Sprintf("webhooks: [{url: %q, secret_env: WEBHOOK_SECRET}]\n", receiver.URL))
	doomed := f.start(3)
	agent := f.balanced()
	for i := range sessions {
		f.wait(f.send(f.open(agent, fmt.Sprint("s", i)), fmt.Sprint("ask ", i)))
	}
	await("an attempt for each wait", func() bool { return len(attempted) == sessions })
	for _, n := range doomed {
		n.Kill()
	}
	up.Store(true)
	f.nodes = nil
	f.start(3)

	var waits []plugin.Notice
	await("the waits' webhooks", func() bool {
		waits = slices.Collect(maps.Values(delivered))
		return len(waits) == sessions
	})
	for _, wait := range waits {
		expect.Value(f.open(agent, wait.SessionID).Answer(f.ctx, wait.Pending.ID, tool.Answer{Decision: tool.Approve}))(t)
	}
	expect.Eventually(t, "every run's end, and an empty outbox", func() bool {
		return f.count(`SELECT (SELECT count(*) FROM heddle_sessions WHERE phase <> 'idle') + (SELECT count(*) FROM heddle_items)`) == 0
	})
	f.awaitRest()

	mu.Lock()
	defer mu.Unlock()
	ends := map[string]string{}
	for _, notice := range delivered {
		if notice.Type == plugin.NoticeRunEnded {
			ends[notice.SessionID] = notice.Result.Text
		}
	}
	for i := range sessions {
		expect.Equal(t, ends[fmt.Sprint("s", i)], fmt.Sprint("did ask ", i))
	}
	expect.Equal(t, len(attempted), 2*sessions, "distinct ids")
}
