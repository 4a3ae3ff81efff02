package batch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

const (
	retries    = 2
	retryDelay = 100 * time.Millisecond
	// grace is how long a cancelled tool has to return before it is abandoned.
	grace = 2 * time.Second
)

// ErrTimeout is the cause of a call that ran out of time.
var ErrTimeout = errors.New("the call timed out")

// Job is one call, ready to run.
type Job struct {
	Run tool.Handler
	// Middleware wraps Run, the first outermost.
	Middleware []tool.Middleware
	// NewCall gives each attempt a call of its own, with no writes.
	NewCall    func() *tool.Call
	Slots      []state.Declaration
	Idempotent bool
	// Timeout is zero if the caller keeps the time.
	Timeout time.Duration
	Logger  *slog.Logger
}

// Outcome is how a job ended.
type Outcome struct {
	Result tool.Result
	Writes []state.Write
	Err    error
	// Interrupted reports that the job was cancelled, with Err as the cause, so it may
	// or may not have taken effect.
	Interrupted bool
	// Entered is false only if the middleware failed without calling the tool, which then never runs.
	Entered bool
}

// Start runs a job in the background and calls done exactly once, even if the
// tool panics or ignores its context.
func Start(ctx context.Context, job Job, done func(Outcome)) {
	cancel := func() {}
	if job.Timeout > 0 {
		ctx, cancel = context.WithTimeoutCause(ctx, job.Timeout, ErrTimeout)
	}
	var once sync.Once
	returned := make(chan struct{})
	stopWatching := context.AfterFunc(ctx, func() {
		select {
		case <-returned:
		case <-time.After(grace):
			once.Do(func() { done(Outcome{Err: context.Cause(ctx), Interrupted: true, Entered: true}) })
		}
	})
	go func() {
		outcome := Outcome{Err: errors.New("the tool exited without a result"), Entered: true} // after runtime.Goexit
		defer func() {
			stopWatching()
			close(returned)
			cancel()
			once.Do(func() { done(outcome) })
		}()
		outcome = job.runOnce(ctx)
	}()
}

// The states of a job's tool. It leaves the first once, by a compare-and-swap.
const (
	notEntered = iota
	entered
	barred
)

// runOnce notes whether the tool is entered. If it was not, no goroutine that the middleware left behind can enter it later.
func (j Job) runOnce(ctx context.Context) Outcome {
	var progress atomic.Int32
	outcome := j.run(ctx, func(ctx context.Context, call *tool.Call) (tool.Result, error) {
		run := func(ctx context.Context, call *tool.Call) (tool.Result, error) {
			if progress.CompareAndSwap(notEntered, entered); progress.Load() == barred {
				return tool.Result{}, errors.New("the call has already ended")
			}
			return j.Run(ctx, call)
		}
		for _, wrap := range slices.Backward(j.Middleware) {
			run = wrap(run)
		}
		return run(ctx, call)
	})
	outcome.Entered = outcome.Err == nil || !progress.CompareAndSwap(notEntered, barred)
	return outcome
}

func (j Job) run(ctx context.Context, handler tool.Handler) Outcome {
	for attempt := 0; ; attempt++ {
		call := j.NewCall()
		result, err := safely.Get(j.Logger, "tool "+call.Name, func() (tool.Result, error) { return handler(ctx, call) })
		if j.Idempotent && attempt < retries && errors.Is(err, tool.ErrTransient) {
			select {
			case <-time.After(retryDelay << attempt):
				continue
			case <-ctx.Done():
			}
		}
		if _, suspended := errors.AsType[*tool.Suspension](err); err != nil && !suspended && ctx.Err() != nil {
			return Outcome{Result: result, Err: context.Cause(ctx), Interrupted: true}
		}
		writes := call.Writes()
		for _, write := range writes {
			if problem := write.Check(j.Slots...); problem != nil && err == nil {
				err = fmt.Errorf("the tool ran, but its writes were refused: %w", problem)
			}
		}
		return Outcome{Result: result, Writes: writes, Err: err}
	}
}
