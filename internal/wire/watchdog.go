package wire

import (
	"context"
	"errors"
	"io"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// A server may hold a stream open after its last event. This much is spent on
// reaching the end, which lets the connection be used again.
const (
	drainTimeout = 250 * time.Millisecond
	drainBytes   = 64 << 10
)

const notWaiting = -1

// never is a timeout that does not expire.
const never time.Duration = math.MaxInt64

var errIdle = errors.New("idle timeout")

// watchdog cancels an exchange whose server has gone silent. A read only notes
// the time; the timer looks at that when it fires. Time that the consumer spends
// between reads does not count.
type watchdog struct {
	source  io.Reader
	cancel  context.CancelCauseFunc
	started time.Time
	// waitingSince is when the current wait began, counted from started.
	waitingSince atomic.Int64

	mu      sync.Mutex
	timeout time.Duration
	timer   *time.Timer // nil once stopped
}

// watch starts with the wait for the response.
func watch(timeout time.Duration, cancel context.CancelCauseFunc) *watchdog {
	w := &watchdog{cancel: cancel, started: time.Now(), timeout: timeout}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(timeout, w.check)
	return w
}

func (w *watchdog) Read(p []byte) (int, error) {
	w.waitingSince.Store(int64(time.Since(w.started)))
	n, err := w.source.Read(p)
	w.waitingSince.Store(notWaiting)
	return n, err
}

func (w *watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	left := w.timeout
	if since := w.waitingSince.Load(); since != notWaiting {
		left -= time.Since(w.started) - time.Duration(since)
	}
	if left <= 0 {
		w.cancel(errIdle)
	} else if w.timer != nil {
		w.timer.Reset(left)
	}
}

func (w *watchdog) drain() {
	timer := time.AfterFunc(drainTimeout, func() { w.cancel(errIdle) })
	defer timer.Stop()
	_, _ = io.CopyN(io.Discard, w.source, drainBytes) // A failure only costs the connection.
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	w.timer = nil
}
