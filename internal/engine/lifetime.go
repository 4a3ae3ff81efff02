package engine

import (
	"cmp"
	"context"
	"sync"
	"time"
)

const (
	// hookGrace is how long the hooks that handle a cancelled run's results and prompts may take.
	hookGrace = 5 * time.Second
	// closeGrace is how long Drain still waits for steps after they were cancelled.
	closeGrace = 3 * hookGrace
)

// Lifetime takes an agent from open, through closing, to drained. While it is
// closing, the steps in flight finish and no new work starts.
type Lifetime struct {
	// Context is the parent of all work. Cancel ends it.
	Context context.Context
	Cancel  func()

	open    context.Context
	close   context.CancelFunc
	drained chan struct{}
	// mu orders Enter and Close, so that nothing enters after Drain has begun to wait.
	mu      sync.Mutex
	working sync.WaitGroup
}

func newLifetime(errClosed error) *Lifetime {
	ctx, cancel := context.WithCancelCause(context.Background())
	l := &Lifetime{Context: ctx, Cancel: func() { cancel(errClosed) }, drained: make(chan struct{})}
	l.open, l.close = context.WithCancel(context.Background())
	return l
}

// Enter registers one goroutine's work, unless the agent is closing. Leave ends it.
func (l *Lifetime) Enter() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.IsClosing() {
		return false
	}
	l.working.Add(1)
	return true
}

// Leave ends the work that Enter registered.
func (l *Lifetime) Leave() { l.working.Done() }

// Go runs work in the background, with a context that ends when the agent
// starts closing. It reports false, and does nothing, if that has happened.
func (l *Lifetime) Go(work func(ctx context.Context)) bool {
	if !l.Enter() {
		return false
	}
	go func() {
		defer l.Leave()
		work(l.open)
	}()
	return true
}

// Close starts closing.
func (l *Lifetime) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.close()
}

// Drain waits until all work has left, or has ignored Cancel for closeGrace. It
// returns the error of ctx, or of the work's context, if either had ended by then.
func (l *Lifetime) Drain(ctx context.Context) error {
	defer close(l.drained)
	patience, done := withGrace(l.Context, closeGrace)
	go func() {
		l.working.Wait()
		done()
	}()
	<-patience.Done()
	return cmp.Or(ctx.Err(), l.Context.Err())
}

// Closing is closed when Close is called.
func (l *Lifetime) Closing() <-chan struct{} { return l.open.Done() }

// IsClosing reports whether Close has been called.
func (l *Lifetime) IsClosing() bool { return l.open.Err() != nil }

// Drained is closed when Drain returns.
func (l *Lifetime) Drained() <-chan struct{} { return l.drained }

// IsDrained reports whether Drain has returned.
func (l *Lifetime) IsDrained() bool {
	select {
	case <-l.drained:
		return true
	default:
		return false
	}
}

// awaitPlugins waits for the first plugins to start. It gives up when the agent
// closes, because their starts are cancelled only after all work has left.
func (e *Engine) awaitPlugins(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(e.Lifetime.open, func() { cancel(e.ErrClosed) })()
	if e.Plugins.Ready(ctx) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// WithHookGrace returns a context that outlasts ctx by the time that hooks get after a cancellation.
func WithHookGrace(ctx context.Context) (_ context.Context, done func()) {
	return withGrace(ctx, hookGrace)
}

// withGrace returns a context that ends a grace period after ctx does, with the same cause.
func withGrace(ctx context.Context, grace time.Duration) (_ context.Context, done func()) {
	later, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	disarm := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(grace):
			cancel(context.Cause(ctx))
		case <-later.Done():
		}
	})
	return later, func() {
		disarm()
		cancel(nil)
	}
}
