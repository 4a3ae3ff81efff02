package live

import (
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/engine"
	"github.com/heddle/heddle/internal/pluginhost"
)

// pool runs the plugins of profiles: each set once, however many sessions use it, until it has been idle.
type pool struct {
	lifetime  *engine.Lifetime
	errClosed error
	// running counts the sets that have not stopped.
	running sync.WaitGroup

	// mu also guards the users and the timer of each set.
	mu   sync.Mutex
	sets map[poolKey]*pluginSet
}

type poolKey struct {
	settings [sha256.Size]byte
	// session is set if the plugins are one session's alone.
	session string
}

type pluginSet struct {
	key poolKey
	// stop cancels the start, or stops the plugins.
	stop context.CancelFunc
	// started is closed once layer or err is set.
	started chan struct{}
	layer   *engine.Layer
	err     error

	users int
	timer *time.Timer
}

func newPool(e *engine.Engine) *pool {
	return &pool{lifetime: e.Lifetime, errClosed: e.ErrClosed, sets: map[poolKey]*pluginSet{}}
}

// acquire returns the plugins with a key, and calls start if they are not running.
// They stop once the last caller has been done for the idle time.
func (p *pool) acquire(ctx context.Context, key poolKey, idle time.Duration, start func(context.Context) (pluginhost.Layer, error)) (_ *engine.Layer, done func(), err error) {
	set := p.hold(key, start)
	if set == nil {
		return nil, nil, p.errClosed
	}
	select {
	case <-set.started:
		if set.err == nil {
			return set.layer, func() { p.release(set, idle) }, nil
		}
		err = engine.Errorf(engine.CodeHook, "Resolve: %w", set.err)
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-p.lifetime.Closing():
		err = p.errClosed
	}
	p.release(set, idle)
	return nil, nil, err
}

// hold returns nil if the pool is closed.
func (p *pool) hold(key poolKey, start func(context.Context) (pluginhost.Layer, error)) *pluginSet {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sets == nil {
		return nil
	}
	set := p.sets[key]
	if set == nil {
		ctx, stop := context.WithCancel(context.Background())
		set = &pluginSet{key: key, stop: stop, started: make(chan struct{})}
		p.sets[key] = set
		p.running.Go(func() { p.run(ctx, set, start) })
	}
	set.users++
	set.stopTimer()
	return set
}

// run starts a set's plugins, and stops them when ctx ends. After a failure, the next run tries again.
func (p *pool) run(ctx context.Context, set *pluginSet, start func(context.Context) (pluginhost.Layer, error)) {
	layer, err := start(ctx)
	if set.layer, set.err = (&engine.Layer{Layer: layer}), err; err != nil {
		p.mu.Lock()
		p.remove(set)
		p.mu.Unlock()
	}
	close(set.started)
	if <-ctx.Done(); err == nil {
		_ = layer.Close(p.lifetime.Context) // a plugin's failure to stop is logged
	}
}

func (p *pool) release(set *pluginSet, idle time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch set.users--; {
	case set.users > 0:
	case idle == 0 || p.sets[set.key] != set:
		p.remove(set)
	default:
		var timer *time.Timer
		timer = time.AfterFunc(idle, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if set.timer == timer { // or else it has been used since
				p.remove(set)
			}
		})
		set.timer = timer
	}
}

// remove has a set stopped. It needs the lock.
func (p *pool) remove(set *pluginSet) {
	if p.sets[set.key] == set {
		delete(p.sets, set.key)
	}
	set.stopTimer()
	set.stop()
}

func (s *pluginSet) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}

// close stops all plugins. It waits for that, but not for long once the agent has been told to hurry.
func (p *pool) close() {
	p.mu.Lock()
	for _, set := range slices.Collect(maps.Values(p.sets)) {
		p.remove(set)
	}
	p.sets = nil
	p.mu.Unlock()
	patience, stopped := engine.WithHookGrace(p.lifetime.Context)
	go func() {
		p.running.Wait()
		stopped()
	}()
	<-patience.Done()
}
