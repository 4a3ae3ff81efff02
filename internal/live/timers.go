package live

import (
	"sync"
	"time"
)

// timers holds at most one wake-up for each session. The zero value is ready to use.
type timers struct {
	mu   sync.Mutex
	byID map[string]*time.Timer
}

// set replaces a session's timer. The zero time sets none.
func (t *timers) set(id string, at time.Time, wake func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if timer := t.byID[id]; timer != nil {
		timer.Stop()
		delete(t.byID, id)
	}
	if at.IsZero() {
		return
	}
	if t.byID == nil {
		t.byID = map[string]*time.Timer{}
	}
	t.byID[id] = time.AfterFunc(time.Until(at), wake)
}

func (t *timers) stopAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, timer := range t.byID {
		timer.Stop()
	}
}
