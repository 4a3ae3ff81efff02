//go:build unix

package campaign

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
)

// eventName says which event a webhook is about.
type eventName struct {
	session string
	seq     int64
}

// delivery is what the world saw of one event's webhook.
type delivery struct {
	id       string
	accepted int
}

// receiveWebhooks starts a receiver that is slow, and refuses one request in five. It returns the agent's setting.
func (w *world) receiveWebhooks() string {
	w.deliveries = map[eventName]delivery{}
	receiver := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		var body struct{ Data plugin.Notice }
		if json.NewDecoder(request.Body).Decode(&body) != nil { // its server has just died
			panic(http.ErrAbortHandler)
		}
		name, id, accepts := eventName{body.Data.SessionID, body.Data.Seq}, request.Header.Get("webhook-id"), rand.IntN(5) > 0
		w.mu.Lock()
		d := w.deliveries[name]
		if d.id != "" && d.id != id {
			w.failures = append(w.failures, fmt.Sprintf("the webhook of event %v came as %s and as %s", name, d.id, id))
		}
		if d.id = id; accepts {
			d.accepted++
		}
		w.deliveries[name] = d
		w.mu.Unlock()
		if time.Sleep(5 * time.Millisecond); !accepts {
			response.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	w.t.Cleanup(receiver.Close)
	w.project.Env = append(w.project.Env, "WEBHOOK_URL="+receiver.URL, "WEBHOOK_SECRET=whsec_dGhlLXNlY3JldC1vZi10aGVzZS10ZXN0cy1vbmx5")
	return fmt.Sprintf("webhooks: [{url: %q, secret_env: WEBHOOK_SECRET}]", receiver.URL)
}

// auditWebhooks checks that the webhook of each wait and each end was accepted, or is still stored to be sent.
func (w *world) auditWebhooks(a *audit, store journal.Store, session *heddle.Session) {
	if w.deliveries == nil {
		return
	}
	stored := map[eventName]string{}
	for _, item := range expect.Value(store.Items(w.t.Context(), journal.ItemQuery{Agent: "campaign", Space: "notices"}))(w.t) {
		var job struct{ Payload int64 }
		expect.NoError(w.t, json.Unmarshal(item.Value, &job))
		stored[eventName{item.Owner, job.Payload}] = item.Key
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for e, err := range session.Timeline(w.t.Context(), 0) {
		expect.NoError(w.t, err)
		name := eventName{session.ID(), e.Seq}
		switch d := w.deliveries[name]; {
		case e.Type != heddle.EventRunEnded && (e.Type != heddle.EventCallWaiting || e.Pending.Kind == "timer"):
			a.expect(d.id == "" || e.Type == heddle.EventAnswered, "event %v, of type %s, had a webhook", name, e.Type)
		case d.accepted > 0:
			a.total["webhooks"]++
			a.total["webhooks repeated"] += d.accepted - 1
		default:
			a.total["webhooks still to be sent"]++
			a.expect(stored[name] != "" && strings.HasPrefix(stored[name], d.id), "the webhook of event %v, of type %s, is lost", name, e.Type)
		}
	}
}
