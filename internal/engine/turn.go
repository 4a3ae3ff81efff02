package engine

import (
	"sync"
	"time"
)

// turn is the lock on a session's fold, writer and mailbox. The loop holds it, except while
// it waits for the model or for calls. Background calls and durable steps take it in between.
//
// It is a channel and not a mutex, so that time can pass for its holder under testing/synctest.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take() { t <- struct{}{} }

func (t turn) give() { <-t }

// with calls fn with the turn, for a caller that does not hold it.
func (t turn) with(fn func()) {
	t.take()
	defer t.give()
	fn()
}

// without lets others have the turn while its holder calls fn.
func (t turn) without(fn func()) {
	t.give()
	defer t.take()
	fn()
}

// beacon wakes all who wait for a change. The zero value is ready to use.
type beacon struct {
	mu      sync.Mutex
	changed chan struct{}
}

// next returns a channel that the next change closes. Call it before looking at what may change.
func (b *beacon) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return b.changed
}

func (b *beacon) fire() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// alarm returns a channel that gets a value at a time, or never if that is zero.
func alarm(at time.Time) <-chan time.Time {
	if at.IsZero() {
		return nil
	}
	return time.After(time.Until(at))
}
