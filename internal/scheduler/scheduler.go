// Package scheduler keeps the jobs of package schedule in a store, and fires them.
// The contracts of its operations are those of heddle.Schedule.
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/schedule"
)

// Errors that a [Scheduler] returns, beside those of packages schedule and journal.
var (
	ErrInvalid = errors.New("invalid job")
	ErrClosed  = errors.New("the schedule is closed")
)

const (
	defaultLease = 10 * time.Second
	// closeGrace is how long Close still waits for firings that it has cancelled.
	closeGrace = 2 * time.Second
)

// Config connects a [Scheduler] to its agent. Only Run is required.
type Config struct {
	// Kind defaults to [Jobs].
	Kind    Kind
	AgentID string
	// AppVersion is stored with each job that this process adds.
	AppVersion string
	// Store defaults to memory.
	Store journal.Store
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Lease is how long after the death of its process a firing is tried again.
	// It must be well above the difference between nodes' clocks. The default is 10 seconds.
	Lease time.Duration

	// Ready holds back all firings until it has returned nil. After an error it is asked again.
	Ready func(ctx context.Context) error
	// Paused, if set, keeps the scheduler from looking for jobs that are due while it reports true.
	Paused func() bool
	// Check may refuse a job that is being added.
	Check func(ctx context.Context, spec schedule.Spec) error
	// Run does a firing's work. The key is unique to the firing and the same on
	// every attempt. An error or a panic fails the firing, unless it is a [Later].
	Run func(ctx context.Context, spec schedule.Spec, key string) error
	// Withdraw, if set, takes back what a cron job that has ended left queued in its
	// session. The key has the job's [KeyPrefix].
	Withdraw func(ctx context.Context, sessionID, key string) error
	// HandOffWait, if set, says how long a firing is left to other processes if a
	// newer version added its job, or if CanRun, which is then required, refuses it.
	HandOffWait func() time.Duration
	CanRun      func(spec schedule.Spec) bool
	// Dispatch, if set, replaces the schedule's timer with a queue. It is given each
	// next firing, and the queue calls [Scheduler.Fire] at that time. An error is
	// only logged, since the job is stored: the queue must also sweep [Scheduler.Due].
	Dispatch func(ctx context.Context, jobID string, at time.Time) error
}

// Scheduler holds one agent's jobs. It is safe for concurrent use.
type Scheduler struct {
	config  Config
	started time.Time
	// open ends when Close is called, and patience when it gives up waiting.
	open, patience context.Context
	shut, giveUp   context.CancelFunc
	// ready is closed when firings may start, and drained when the last worker has left.
	ready, drained chan struct{}
	// wake makes the timer look at the store again.
	wake chan struct{}
	// slots holds a value for each firing that the timer has started.
	slots chan struct{}

	mu sync.Mutex
	// workers counts the background goroutine and the firings in progress.
	workers int
	// attempts cancels those of this process, by claim.
	attempts map[string]context.CancelCauseFunc
}

// New returns a schedule that starts in the background: it waits for
// [Config.Ready], then runs each overdue job once.
func New(config Config) *Scheduler {
	config.Kind, config.Logger = cmp.Or(config.Kind, Jobs), cmp.Or(config.Logger, slog.Default())
	if config.Store == nil {
		config.Store = journal.NewMemory()
	}
	if config.Lease <= 0 {
		config.Lease = defaultLease
	}
	s := &Scheduler{
		config:   config,
		started:  time.Now(),
		ready:    make(chan struct{}),
		drained:  make(chan struct{}),
		wake:     make(chan struct{}, 1),
		slots:    make(chan struct{}, maxParallel),
		workers:  1,
		attempts: map[string]context.CancelCauseFunc{},
	}
	s.open, s.shut = context.WithCancel(context.Background())
	s.patience, s.giveUp = context.WithCancel(context.Background())
	go func() {
		defer s.leave()
		s.serve(s.open)
		<-s.open.Done()
	}()
	return s
}

// Close starts no more firings and waits for those in progress. If ctx ends
// first, it cancels them and waits up to two seconds more; they are then pending
// again, with the same keys. It may be called twice.
func (s *Scheduler) Close(ctx context.Context) error {
	defer s.giveUp()
	s.shut()
	select {
	case <-s.drained:
		return nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	cutShort := len(s.attempts) > 0
	s.mu.Unlock()
	s.giveUp()
	select {
	case <-s.drained:
		if !cutShort {
			return nil
		}
	case <-time.After(closeGrace):
	}
	return ctx.Err()
}

// enter counts one more worker, unless the schedule is closed.
func (s *Scheduler) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.Err() != nil {
		return false
	}
	s.workers++
	return true
}

func (s *Scheduler) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.workers--; s.workers == 0 {
		close(s.drained)
	}
}
