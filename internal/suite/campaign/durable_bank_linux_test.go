package campaign

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

// effectTime is how long the bank takes to answer, once an effect has happened.
const effectTime = 15 * time.Millisecond

// effectName is one step of a durable call, or the whole of another call.
type effectName struct{ Nonce, Step string }

func (e effectName) String() string { return e.Step + " of " + e.Nonce }

func (e effectName) isClaimed() bool { return e.Step == "print" || e.Step == "scan" }

func (e effectName) isIdempotent() bool { return e.Step == "quote" || e.Step == "scan" }

// attempt is one time that an effect happened.
type attempt struct {
	key, receipt string
	at           time.Time
}

// bank records the shop's effects.
type bank struct {
	url string
	// serverEffects and workerEffects tell whoever is receiving at the time.
	serverEffects, workerEffects chan struct{}

	mu      sync.Mutex
	effects map[effectName][]attempt
	// accepted has the receipts that a worker has given as an answer, and was acknowledged for.
	accepted map[string]bool
}

func newBank(t *testing.T) *bank {
	b := &bank{serverEffects: make(chan struct{}), workerEffects: make(chan struct{}), effects: map[effectName][]attempt{}, accepted: map[string]bool{}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /effects", b.takeEffect)
	routes.HandleFunc("POST /accepted", func(response http.ResponseWriter, request *http.Request) {
		receipt := bodyOf[string](request)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.accepted[receipt] = true
		fmt.Fprint(response, "{}")
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

func bodyOf[T any](request *http.Request) (body T) {
	if json.NewDecoder(request.Body).Decode(&body) != nil { // its sender has just died
		panic(http.ErrAbortHandler)
	}
	return body
}

func (b *bank) takeEffect(response http.ResponseWriter, request *http.Request) {
	body := bodyOf[struct{ Nonce, Step, Key string }](request)
	name, listener := effectName{body.Nonce, body.Step}, b.serverEffects
	b.mu.Lock()
	receipt := fmt.Sprintf("%s/%s/%d", name.Nonce, name.Step, len(b.effects[name])+1)
	b.effects[name] = append(b.effects[name], attempt{body.Key, receipt, time.Now()})
	b.mu.Unlock()
	if name.isClaimed() {
		listener = b.workerEffects
	}
	select {
	case listener <- struct{}{}:
	default:
	}
	time.Sleep(effectTime)
	fmt.Fprintf(response, "%q", receipt)
}
