// Package watch passes notices to callbacks that are registered under a key.
package watch

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Hub holds callbacks by key. It starts no goroutine, and its zero value is ready to use.
type Hub[K comparable, N any] struct {
	mu sync.RWMutex
	// The slices are copied on removal, so that Notify can walk one without the lock.
	watchers map[K][]*watcher[N]
}

type watcher[N any] struct {
	notify  func(N)
	stopped atomic.Bool
}

// Add registers notify until stop is called. Stop may be called twice, and from notify.
func (h *Hub[K, N]) Add(key K, notify func(N)) (stop func()) {
	added := &watcher[N]{notify: notify}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers == nil {
		h.watchers = map[K][]*watcher[N]{}
	}
	h.watchers[key] = append(h.watchers[key], added)
	return func() {
		if !added.stopped.Swap(true) {
			h.remove(key, added)
		}
	}
}

func (h *Hub[K, N]) remove(key K, stopped *watcher[N]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := h.watchers[key]
	if len(all) == 1 {
		delete(h.watchers, key)
		return
	}
	i := slices.Index(all, stopped)
	h.watchers[key] = slices.Concat(all[:i], all[i+1:])
}

// Notify calls the key's callbacks, on the caller's goroutine.
func (h *Hub[K, N]) Notify(key K, notice N) {
	h.mu.RLock()
	all := h.watchers[key]
	h.mu.RUnlock()
	for _, w := range all {
		if !w.stopped.Load() {
			w.notify(notice)
		}
	}
}

// Has reports whether the key has a callback.
func (h *Hub[K, N]) Has(key K) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return len(h.watchers[key]) > 0
}

// Len returns the number of keys that have a callback.
func (h *Hub[K, N]) Len() int {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return len(h.watchers)
}

// Keys returns the keys that have a callback.
func (h *Hub[K, N]) Keys() []K {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.Collect(maps.Keys(h.watchers))
}

// Signal leaves a signal in a channel that has room for one, and never blocks.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
