package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/tools/batch"
	"github.com/heddle/heddle/internal/tools/steps"
	"github.com/heddle/heddle/tool"
)

const (
	maxNameBytes = 256
	// stallGrace is how long after its timeout a durable call that records nothing is given up.
	stallGrace = 2 * time.Second
)

var errCallEnded = errors.New("the call has already ended")

// stepper is the journal of a durable tool, from when it is entered until it returns. The
// tool's goroutines call its exported methods, which take the turn. The others need it.
type stepper struct {
	*runner
	call *fold.Call
	// ctx is the call's. The watchdog cancels it when nothing has happened for a timeout.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timeout  time.Duration
	watchdog *time.Timer

	// uses counts how often the tool has reached each step and wait.
	uses map[string]int
	// branches counts those that are at work. When the last ends or blocks, the call is suspended.
	branches int
	// blocked has a channel for each wait that holds up a branch. It is closed to let that go on.
	blocked map[string]chan struct{}
	// stop is why no further step starts. The tool's own result then does not count.
	stop error
	// attempts counts the steps whose functions run. closed is set when nothing more may be recorded.
	attempts sync.WaitGroup
	closed   bool
}

func newStepper(ctx context.Context, r *runner, call *fold.Call, timeout time.Duration) *stepper {
	s := &stepper{runner: r, call: call, timeout: timeout}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.watchdog = time.AfterFunc(timeout+stallGrace, func() { s.cancel(batch.ErrTimeout) })
	return s
}

// handler gives a tool its journal. A middleware may enter the tool more than once.
func (s *stepper) handler(run tool.Handler) tool.Handler {
	return func(ctx context.Context, call *tool.Call) (result tool.Result, err error) {
		s.turn.with(func() {
			if errors.Is(s.stop, errCallEnded) && !s.closed {
				s.stop = nil
			}
			if s.stop == nil {
				s.uses, s.branches, s.blocked = map[string]int{}, 1, map[string]chan struct{}{}
			}
		})
		defer func() {
			s.turn.with(func() {
				if s.stop != nil {
					result, err = tool.Result{}, s.stop
				}
				s.halt(errCallEnded)
			})
			s.attempts.Wait() // for those on goroutines that the tool left behind
		}()
		return run(context.WithValue(ctx, steps.Key{}, s), call)
	}
}

// close ends the stepper, which may be nil, and reports whether the call was suspended. It is
// then paused, unless one of the waits that held it up has ended meanwhile.
func (s *stepper) close() (suspended bool) {
	if s == nil {
		return false
	}
	s.halt(errCallEnded)
	s.closed = true
	s.watchdog.Stop()
	s.cancel(nil)
	if !isSuspension(s.stop) {
		return false
	}
	for key := range s.blocked {
		if s.call.StepAnswers[key] != nil {
			return true
		}
	}
	s.journal.addFor(s.call, event.Event{CallPaused: new(s.call.Ref())})
	return true
}

func isSuspension(err error) bool {
	_, ok := errors.AsType[*tool.Suspension](err)
	return ok
}

// halt lets no further step start, and releases the blocked branches. The first reason given stays.
func (s *stepper) halt(why error) {
	if s.stop == nil {
		s.stop = why
		for _, release := range s.blocked {
			close(release)
		}
	}
}

// check returns why the tool may not begin anything new, if that is so.
func (s *stepper) check(ctx context.Context) error {
	switch {
	case s.ctx.Err() != nil:
		s.halt(context.Cause(s.ctx))
	case s.engine.Lifetime.IsClosing():
		s.halt(s.engine.ErrClosed)
	}
	return cmp.Or(s.stop, context.Cause(ctx))
}

// commit stores what the tool has added.
func (s *stepper) commit() error {
	if err := s.journal.commit(s.ctx); err != nil {
		s.halt(err)
		return s.stop
	}
	s.watchdog.Reset(s.timeout + stallGrace)
	return nil
}

// CheckName reports a name that a step, a wait or a signal cannot have.
func CheckName(name string) error {
	if name == "" || len(name) > maxNameBytes || clip.Clean(name) != name {
		return fmt.Errorf("the name %q must have 1 to %d bytes of UTF-8, and no NUL", clip.Head(name, 40), maxNameBytes)
	}
	return nil
}

// use notes that the tool has reached a name, and returns its key in the journal. Only a signal's may come again.
func (s *stepper) use(kind, name string) (key string, err error) {
	if s.stop != nil {
		return "", s.stop
	}
	if err := CheckName(name); err != nil {
		return "", err
	}
	key = kind + ":" + name
	s.uses[key]++
	switch n := s.uses[key]; {
	case kind == string(tool.WaitSignal):
		return fmt.Sprintf("%s#%d", key, n), nil
	case n > 1:
		return "", fmt.Errorf("the %s %q comes twice in one call: give each a name of its own", kind, name)
	default:
		return key, nil
	}
}

// Parallel implements [tool.Parallel].
func (s *stepper) Parallel(branches []func() error) error {
	left, errs := len(branches), make([]error, len(branches))
	s.turn.with(func() { s.branches += max(left-1, 0) }) // the caller is at work again when the last one ends
	var all sync.WaitGroup
	for i, branch := range branches {
		all.Go(func() {
			defer s.turn.with(func() {
				if left--; left > 0 {
					s.rest()
				}
			})
			errs[i] = safely.Do(s.engine.Logger, "a branch", branch)
		})
	}
	all.Wait()
	s.turn.take()
	defer s.turn.give()
	if s.stop != nil {
		return s.stop
	}
	return errors.Join(errs...)
}

// rest notes that a branch has ended or is blocked, and suspends the call if all the others are blocked.
func (s *stepper) rest() {
	s.resume()
	if s.branches--; s.branches <= 0 && len(s.blocked) > 0 {
		s.halt(&tool.Suspension{})
	}
}

// resume releases the branches whose waits have ended. The stepper may be nil.
func (s *stepper) resume() {
	if s == nil || s.stop != nil {
		return
	}
	for key, release := range s.blocked {
		if s.call.StepAnswers[key] != nil {
			close(release)
			delete(s.blocked, key)
			s.branches++
		}
	}
}
