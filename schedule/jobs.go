package schedule

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/heddle/heddle/journal"
)

const listPage = 256

// Add checks a job and stores it. It does not wait for the schedule to start.
//
// Adding the same spec under the same id again returns the stored job, so a
// program can declare its jobs each time it starts. A job that failed or was
// cancelled is replaced, and so is one that succeeded with another spec. An
// unfinished job with another spec gives [ErrExists].
func (s *Schedule) Add(ctx context.Context, spec Spec) (Job, error) {
	if s.open.Err() != nil {
		return Job{}, ErrClosed
	}
	created := now()
	first, err := spec.first(created)
	if err := cmp.Or(spec.check(), err); err != nil {
		return Job{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if spec.ID == "" {
		spec.ID = uuid.Must(uuid.NewV7()).String()
	}
	if s.config.Check != nil {
		if err := s.contain(func() error { return s.config.Check(ctx, spec) }); err != nil {
			return Job{}, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	}
	r, err := s.update(ctx, spec.ID, func(r *record) error {
		if slices.Contains([]State{Pending, Running, Succeeded}, r.State) && r.equal(spec) {
			return errUnchanged
		}
		if !r.State.finished() {
			return fmt.Errorf("job %q %w", spec.ID, ErrExists)
		}
		job := Job{Spec: spec, State: Pending, NextAt: first.Truncate(time.Microsecond), CreatedAt: created}
		*r = record{Job: job, Nonce: rand.Text()}
		return nil
	})
	switch {
	case err == nil:
		s.announce(ctx, r.ID, r.NextAt)
	case errors.Is(err, journal.ErrNotFound):
		return Job{}, fmt.Errorf("%w: session %q: %w", ErrInvalid, spec.SessionID, err)
	case !errors.Is(err, errUnchanged):
		return Job{}, err
	}
	return r.Job, nil
}

func errNoJob(id string) error { return fmt.Errorf("job %q %w", id, ErrNotFound) }

// Get returns a job, or [ErrNotFound].
func (s *Schedule) Get(ctx context.Context, id string) (Job, error) {
	item, err := s.item(ctx, id)
	if err != nil {
		return Job{}, err
	}
	if item.Version == 0 {
		return Job{}, errNoJob(id)
	}
	r, err := decode(item)
	return r.Job, err
}

// Query selects jobs for [Schedule.List]. Its zero value selects all.
type Query struct {
	State     State
	SessionID string
	// After is the id of the last job of the page before.
	After string
	// Limit is the most jobs to return, or 0 for all.
	Limit int
}

// List returns jobs in the order of their ids. Generated ids sort by age.
func (s *Schedule) List(ctx context.Context, query Query) ([]Job, error) {
	if states := []State{Pending, Running, Succeeded, Failed, Cancelled}; query.State != "" && !slices.Contains(states, query.State) {
		return nil, fmt.Errorf("%w: the state %q is not one of %v", ErrInvalid, query.State, states)
	}
	jobs := []Job{}
	page := journal.ItemQuery{Agent: s.config.AgentID, Space: space, After: query.After, Limit: listPage}
	for {
		items, err := s.config.Store.Items(ctx, page)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			page.After = item.Key
			r, err := decode(item)
			if err != nil {
				return nil, err
			}
			if query.State != "" && r.State != query.State || query.SessionID != "" && r.SessionID != query.SessionID {
				continue
			}
			if jobs = append(jobs, r.Job); len(jobs) == query.Limit {
				return jobs, nil
			}
		}
		if len(items) < listPage {
			return jobs, nil
		}
	}
}

// Cancel ends a job, which stays listed. A firing in progress has its context
// cancelled: at once in this process, and in another when it next renews its
// lease. A job that has succeeded or failed gives [ErrFinished].
func (s *Schedule) Cancel(ctx context.Context, id string) (Job, error) {
	var claim string
	r, err := s.update(ctx, id, func(r *record) error {
		switch r.State {
		case "":
			return errNoJob(id)
		case Cancelled:
			return errUnchanged
		case Succeeded, Failed:
			return fmt.Errorf("job %q %w: it %s", id, ErrFinished, r.State)
		}
		claim = r.Claim
		r.leave(Cancelled, time.Time{})
		return nil
	})
	if err != nil && !errors.Is(err, errUnchanged) {
		return Job{}, err
	}
	s.interrupt(claim)
	return r.Job, nil
}

// Delete erases a job in any state. A firing in progress ends as after [Schedule.Cancel].
func (s *Schedule) Delete(ctx context.Context, id string) error {
	for {
		item, err := s.item(ctx, id)
		if err != nil {
			return err
		}
		if item.Version == 0 {
			return errNoJob(id)
		}
		r, _ := decode(item) // a job that cannot be read can still be deleted
		item.Value, item.Owner = nil, ""
		if _, err := s.config.Store.PutItem(ctx, item); !errors.Is(err, journal.ErrStale) {
			if err == nil {
				s.interrupt(r.Claim)
			}
			return err
		}
	}
}

// Due returns the ids of the jobs that are overdue or whose lease has run out.
// A queue's sweeper passes them to [Schedule.Fire].
func (s *Schedule) Due(ctx context.Context) ([]string, error) {
	items, err := s.dueBy(ctx, now())
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.Key
	}
	return ids, nil
}
