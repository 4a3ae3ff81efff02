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
		overdue, err := s.dueBy(ctx, now())
		s.report(ctx, "cannot read the schedule", err)
		for _, item := range overdue {
			s.announce(ctx, item.Key, item.Due)
		}
		return
	}
	slots := make(chan struct{}, maxParallel)
	for ctx.Err() == nil {
		sleep(ctx, time.Until(s.startDue(ctx, slots)), s.wake)
	}
}

// startDue starts what is due, the oldest first, and returns when to look again.
func (s *Scheduler) startDue(ctx context.Context, slots chan struct{}) time.Time {
	horizon := time.Now().Add(poll)
	items, err := s.dueBy(ctx, horizon.UTC())
	s.report(ctx, "cannot read the schedule", err)
	slices.SortStableFunc(items, func(a, b journal.Item) int { return a.Due.Compare(b.Due) })
	for _, item := range items {
		if item.Due.After(now()) {
			return item.Due
		}
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return horizon
		}
		if !s.enter() {
			return horizon
		}
		done := func() { <-slots; s.leave() }
		// Close must not cut a claim off halfway, or the job would wait out its lease.
		r, claimed, err := s.claim(s.patience, item.Key)
		s.report(ctx, "cannot claim a job", err, "job", item.Key)
		if !claimed {
			done()
			continue
		}
		go func() {
			defer done()
			s.report(ctx, "firing will be tried again", s.attempt(s.patience, r), "job", r.ID)
		}()
	}
	return horizon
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
