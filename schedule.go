package heddle

import (
	"cmp"
	"context"
	"errors"

	"github.com/heddle/heddle/internal/outbox"
	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/internal/screen"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/schedule"
)

// Schedule is an agent's collection of jobs. It is safe for concurrent use.
type Schedule struct {
	agent  *Agent
	jobs   *scheduler.Scheduler
	outbox *outbox.Outbox
}

// Add stores a job, or refuses it with [ErrInvalid]. It does not wait for the schedule to start.
//
// Adding the same spec under the same id again returns the stored job, so a
// program can declare its jobs each time it starts. A job that failed or was
// cancelled is replaced, and so is one that succeeded with another spec. An
// unfinished job with another spec gives [ErrExists].
func (s *Schedule) Add(ctx context.Context, spec schedule.Spec) (schedule.Job, error) {
	spec, err := screenFor(ctx, s.agent, cmp.Or(spec.SessionID, screen.SessionIn(spec.Payload)), spec, (*screen.Screen).Job)
	if err != nil {
		return schedule.Job{}, err
	}
	job, err := s.jobs.Add(ctx, spec)
	return job, jobError(err)
}

// Get returns a job, or [ErrNotFound].
func (s *Schedule) Get(ctx context.Context, id string) (schedule.Job, error) {
	job, err := s.jobs.Get(ctx, id)
	return job, jobError(err)
}

// List returns jobs in the order of their ids. Generated ids sort by age.
func (s *Schedule) List(ctx context.Context, query schedule.Query) ([]schedule.Job, error) {
	jobs, err := s.jobs.List(ctx, query)
	return jobs, jobError(err)
}

// Cancel ends a job, which stays listed. A firing in progress has its context
// cancelled: at once in this process, and in another when it next renews its
// lease. The prompt or workflow that a cron job has queued is withdrawn. A job that has
// succeeded or failed gives [schedule.ErrFinished].
func (s *Schedule) Cancel(ctx context.Context, id string) (schedule.Job, error) {
	job, err := s.jobs.Cancel(ctx, id)
	return job, jobError(err)
}

// Delete erases a job in any state. A firing in progress or queued ends as after [Schedule.Cancel].
func (s *Schedule) Delete(ctx context.Context, id string) error {
	return jobError(s.jobs.Delete(ctx, id))
}

// Due returns the ids of the jobs that are overdue or whose lease has run out, and
// of up to 1,000 such notices for plugins. A [Dispatcher] passes them, now and then, to [Schedule.Fire].
func (s *Schedule) Due(ctx context.Context) ([]string, error) {
	jobs, jobsErr := s.jobs.Due(ctx)
	notices, noticesErr := s.outbox.Due(ctx)
	return append(jobs, notices...), cmp.Or(jobsErr, noticesErr)
}

// Fire runs a job's firing if it is due and nobody else has it, and returns when
// that has ended. It is for the workers of a [Dispatcher].
//
// It is safe to call early, twice and on several nodes at once: it waits out up
// to a second, and otherwise does nothing. A firing that fails is recorded in its
// job. An error means that Fire should be called again.
func (s *Schedule) Fire(ctx context.Context, jobID string) error {
	if outbox.IsNotice(jobID) {
		return jobError(s.outbox.Fire(ctx, jobID))
	}
	return jobError(s.jobs.Fire(ctx, jobID))
}

// jobError gives the scheduler's refusal its code.
func jobError(err error) error {
	switch {
	case errors.Is(err, scheduler.ErrInvalid):
		return errorf(CodeInvalid, "%w", err)
	case errors.Is(err, scheduler.ErrClosed):
		return errorf(CodeClosed, "%w", err)
	case errors.Is(err, journal.ErrNotFound):
		return errorf(CodeNotFound, "%w", err)
	case errors.Is(err, journal.ErrExists):
		return errorf(CodeExists, "%w", err)
	case errors.Is(err, schedule.ErrFinished):
		return err
	default:
		return storeError(err)
	}
}
