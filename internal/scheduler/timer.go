package scheduler

import (
	"context"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/internal/storage/watch"
	"github.com/heddle/heddle/journal"
)

const (
	// poll is how soon a job that another process added is noticed.
	poll = time.Second
	// maxParallel limits the firings that the timer runs at once.
	maxParallel = 64
)

// serve is the background goroutine. Its context ends when Close is called.
func (s *Scheduler) serve(ctx context.Context) {
	for s.config.Ready != nil {
		err := safely.Do(s.config.Logger, "the job", func() error { return s.config.Ready(ctx) })
		if err == nil {
			break
		}
		s.report(ctx, "schedule cannot start yet", err)
		if !sleep(ctx, poll, nil) {
			return
		}
	}
	close(s.ready)
	if s.config.Dispatch != nil {
		overdue, err := s.dueBy(ctx, now(), s.config.Kind.dueLimit)
		s.report(ctx, "cannot read the schedule", err)
		s.Announce(ctx, overdue)
		return
	}
	for ctx.Err() == nil {
		sleep(ctx, time.Until(s.startDue(ctx)), s.wake)
	}
}

// startDue starts what is due, the oldest first, and returns when to look again.
func (s *Scheduler) startDue(ctx context.Context) time.Time {
	horizon := time.Now().Add(poll)
	items, err := s.dueBy(ctx, horizon.UTC(), 0)
	s.report(ctx, "cannot read the schedule", err)
	slices.SortStableFunc(items, func(a, b journal.Item) int { return a.Due.Compare(b.Due) })
	for _, item := range items {
		if item.Due.After(now()) {
			return item.Due
		}
		select {
		case s.slots <- struct{}{}:
		case <-ctx.Done():
			return horizon
		}
		if !s.enter() {
			return horizon
		}
		done := func() { <-s.slots; s.leave() }
		// Close must not cut a claim off halfway, or the job would wait out its lease.
		r, claimed, err := s.claim(s.patience, item.Key)
		s.report(ctx, "cannot claim a job", err, "job", item.Key)
		if !claimed {
			done()
			continue
		}
		go func() {
			defer done()
			s.report(ctx, s.config.Kind.retried, s.attempt(s.patience, r), "job", r.ID)
		}()
	}
	return horizon
}

// Flush starts what is due now, unless that is a queue's business. It is
// for just before Close: if ctx ends meanwhile, all firings are cancelled.
func (s *Scheduler) Flush(ctx context.Context) {
	defer context.AfterFunc(ctx, s.giveUp)()
	if s.config.Dispatch == nil {
		s.startDue(ctx)
	}
}

// Announce tells the timer or the queue of jobs that are stored.
func (s *Scheduler) Announce(ctx context.Context, items []journal.Item) {
	for _, item := range items {
		s.announce(ctx, item.Key, item.Due)
	}
}

// announce tells the timer or the queue of a job's next firing.
func (s *Scheduler) announce(ctx context.Context, id string, at time.Time) {
	if s.config.Dispatch != nil {
		err := safely.Do(s.config.Logger, "the job", func() error { return s.config.Dispatch(ctx, id, at) })
		s.report(ctx, "cannot queue a firing", err, "job", id)
		return
	}
	watch.Signal(s.wake)
}

// report logs an error that nobody waits for, unless it comes of shutting down.
func (s *Scheduler) report(ctx context.Context, message string, err error, args ...any) {
	if err != nil && ctx.Err() == nil {
		s.config.Logger.Warn(message, append(args, "error", err)...)
	}
}

// sleep reports whether ctx is still alive after the time, or a value from wake.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
