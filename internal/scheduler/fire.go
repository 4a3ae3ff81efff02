package scheduler

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/heddle/heddle/internal/appversion"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/schedule"
)

// skew is how far a queue's clock may be ahead without Fire missing its firing.
const skew = time.Second

// errRevoked means that a claim no longer stands: the job was cancelled or
// deleted, or another process took the firing over.
var errRevoked = errors.New("the job was cancelled or taken over")

// Fire is heddle.Schedule.Fire.
func (s *Scheduler) Fire(ctx context.Context, jobID string) error {
	if !s.enter() {
		return ErrClosed
	}
	defer s.leave()
	select {
	case <-s.ready:
	case <-s.open.Done():
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.patience, cancel)()

	r, claimed, err := s.claim(ctx, jobID)
	if early := time.Until(r.due()); err == nil && r.State == schedule.Pending && early <= skew {
		sleep(ctx, early, s.open.Done())
		if s.open.Err() != nil {
			return ErrClosed
		}
		r, claimed, err = s.claim(ctx, jobID)
	}
	if !claimed {
		return err
	}
	return s.attempt(ctx, r)
}

// claim takes a job's firing, if it is due or its last claim has run out.
func (s *Scheduler) claim(ctx context.Context, id string) (r record, claimed bool, err error) {
	r, err = s.update(ctx, id, func(r *record) error {
		at := now()
		if r.finished() || r.due().After(at) || s.leavesToOthers(*r) {
			return errUnchanged
		}
		if appversion.Newer(r.AppVersion, s.config.AppVersion) { // so that the next firing does not wait too
			r.AppVersion = s.config.AppVersion
		}
		r.Attempts++
		r.State, r.LastRunAt, r.Claim, r.Lease = schedule.Running, at, rand.Text(), at.Add(s.config.Lease)
		return nil
	})
	if errors.Is(err, errUnchanged) {
		return r, false, nil
	}
	return r, err == nil, err
}

// updateClaimed changes a job only while the claim stands.
func (s *Scheduler) updateClaimed(ctx context.Context, claimed record, change func(*record)) (record, error) {
	return s.update(ctx, claimed.ID, func(r *record) error {
		if r.Claim != claimed.Claim {
			return errRevoked
		}
		change(r)
		return nil
	})
}

// attempt runs a claimed firing and records how it ended. It returns an error if
// the firing is left to another attempt.
func (s *Scheduler) attempt(ctx context.Context, claimed record) error {
	interrupted, runErr := s.runLeased(ctx, claimed)
	if claimed.SessionID != "" && errors.Is(runErr, event.ErrNewer) { // a newer process can take it when the claim runs out
		return fmt.Errorf("job %q is put off: %w", claimed.ID, runErr)
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.config.Lease)
	defer cancel()
	later, mayPass := errors.AsType[*Later](runErr)
	r, err := s.recordEnd(ctx, claimed, func(r *record) {
		if interrupted {
			r.leave(schedule.Pending, r.NextAt)
		} else if !mayPass || !r.putOff(later) {
			r.finish(runErr)
		}
	})
	switch {
	case errors.Is(err, errRevoked):
		if r.State == schedule.Cancelled || r.Nonce != claimed.Nonce { // the prompt may have come after Cancel looked
			s.report(ctx, "cannot withdraw a firing", s.withdraw(ctx, claimed), "job", claimed.ID)
		}
		return nil
	case err != nil:
		return fmt.Errorf("record the end of job %q: %w", claimed.ID, err)
	case interrupted:
		return fmt.Errorf("job %q was interrupted: %w", claimed.ID, runErr)
	}
	if r.RetryAt.IsZero() {
		s.report(ctx, s.config.Kind.failed, runErr, "job", r.ID)
	} else {
		s.report(ctx, s.config.Kind.retried, runErr, "job", r.ID, "at", r.RetryAt)
	}
	if r.State == schedule.Pending {
		s.announce(ctx, r.ID, r.due())
	}
	return nil
}

// recordEnd is updateClaimed, repeated while the store fails, since giving up has the firing run again.
func (s *Scheduler) recordEnd(ctx context.Context, claimed record, change func(*record)) (record, error) {
	for {
		r, err := s.updateClaimed(ctx, claimed, change)
		if err == nil || errors.Is(err, errRevoked) || s.patience.Err() != nil || !sleep(ctx, s.config.Lease/100, nil) {
			return r, err
		}
	}
}

// finish ends the firing. A cron job skips the times that have passed meanwhile.
func (r *record) finish(err error) {
	state, next := schedule.Succeeded, time.Time{}
	if err != nil {
		state = schedule.Failed
	}
	if r.Cron != "" {
		var cronErr error
		state = schedule.Pending
		if next, cronErr = nextCron(r.Cron, r.TimeZone, r.NextAt, now()); cronErr != nil {
			state, err = schedule.Failed, errors.Join(err, cronErr)
		}
	}
	r.leave(state, next)
	r.Firings, r.Attempts, r.FailingSince = r.Firings+1, 0, time.Time{}
	if r.LastError = ""; err != nil {
		r.LastError = err.Error()
	}
}

// runLeased calls Run while it keeps the lease. An error after ctx has ended or
// Close was called is an interruption, and no fault of the job's.
func (s *Scheduler) runLeased(ctx context.Context, claimed record) (interrupted bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	s.mu.Lock()
	s.attempts[claimed.Claim] = cancel
	s.mu.Unlock()
	released := make(chan struct{})
	go func() {
		defer close(released)
		cancel(s.keepLease(ctx, claimed))
	}()
	defer func() {
		cancel(nil)
		<-released
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.attempts, claimed.Claim)
	}()
	err = safely.Do(s.config.Logger, "the job", func() error { return s.config.Run(ctx, claimed.Spec, claimed.key()) })
	return err != nil && (ctx.Err() != nil || s.open.Err() != nil), err
}

// keepLease renews a claim until ctx ends, or returns why the claim is lost.
func (s *Scheduler) keepLease(ctx context.Context, claimed record) error {
	for lease := claimed.Lease; sleep(ctx, min(s.config.Lease/4, time.Until(lease)), nil); {
		renewal, cancel := context.WithDeadline(ctx, lease)
		r, err := s.updateClaimed(renewal, claimed, func(r *record) { r.Lease = now().Add(s.config.Lease) })
		cancel()
		switch {
		case err == nil:
			lease = r.Lease
		case errors.Is(err, errRevoked):
			return err
		case !time.Now().Before(lease):
			return fmt.Errorf("the lease could not be renewed: %w", err)
		}
	}
	return nil
}

// interrupt cancels the attempt that holds the claim, if it runs in this process.
func (s *Scheduler) interrupt(claim string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel, ok := s.attempts[claim]; ok {
		cancel(errRevoked)
	}
}
