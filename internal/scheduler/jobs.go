package scheduler

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/heddle/heddle/internal/safely"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/schedule"
)

const listPage = 256

// Add is heddle.Schedule.Add.
func (s *Scheduler) Add(ctx context.Context, spec schedule.Spec) (schedule.Job, error) {
	if s.open.Err() != nil {
		return schedule.Job{}, ErrClosed
	}
	created := now()
	first, err := firstFiring(spec, created)
	if err := cmp.Or(checkSpec(spec), err); err != nil {
		return schedule.Job{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if spec.ID == "" {
		spec.ID = uuid.Must(uuid.NewV7()).String()
	}
	if s.config.Check != nil {
		if err := safely.Do(s.config.Logger, "the check", func() error { return s.config.Check(ctx, spec) }); err != nil {
			if later, ok := errors.AsType[*Later](err); ok { // the job may well be valid
				return schedule.Job{}, later.Err
			}
			return schedule.Job{}, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	}
	r, err := s.update(ctx, spec.ID, func(r *record) error {
		if slices.Contains([]schedule.State{schedule.Pending, schedule.Running, schedule.Succeeded}, r.State) && sameSpec(r.Spec, spec) {
			return errUnchanged
		}
		if !r.finished() {
			return fmt.Errorf("job %q %w", spec.ID, journal.ErrExists)
		}
		job := schedule.Job{Spec: spec, State: schedule.Pending, NextAt: first.Truncate(time.Microsecond), CreatedAt: created}
		*r = record{Job: job, Nonce: rand.Text(), AppVersion: s.config.AppVersion}
		return nil
	})
	switch {
	case err == nil:
		s.announce(ctx, r.ID, r.NextAt)
	case errors.Is(err, journal.ErrNotFound):
		return schedule.Job{}, fmt.Errorf("%w: session %q: %w", ErrInvalid, spec.SessionID, err)
	case !errors.Is(err, errUnchanged):
		return schedule.Job{}, err
	}
	return r.Job, nil
}

// Item returns a job that fires once, at spec.At, for the caller to store in a commit
// of spec's session and then to pass to [Scheduler.Announce]. The spec is not checked.
func (s *Scheduler) Item(spec schedule.Spec) journal.Item {
	r := record{Job: schedule.Job{Spec: spec, State: schedule.Pending, NextAt: spec.At, CreatedAt: spec.At, UpdatedAt: spec.At}}
	value, _ := json.Marshal(r) // only a payload that is not JSON would fail
	return journal.Item{Agent: s.config.AgentID, Space: s.config.Kind.space, Key: spec.ID, Owner: spec.SessionID, Value: value, Due: r.due()}
}

func errNoJob(id string) error { return fmt.Errorf("job %q %w", id, journal.ErrNotFound) }

// Get is heddle.Schedule.Get.
func (s *Scheduler) Get(ctx context.Context, id string) (schedule.Job, error) {
	item, err := s.item(ctx, id)
	if err != nil {
		return schedule.Job{}, err
	}
	if item.Version == 0 {
		return schedule.Job{}, errNoJob(id)
	}
	r, err := decode(item)
	return r.Job, err
}

// List is heddle.Schedule.List.
func (s *Scheduler) List(ctx context.Context, query schedule.Query) ([]schedule.Job, error) {
	if states := []schedule.State{schedule.Pending, schedule.Running, schedule.Succeeded, schedule.Failed, schedule.Cancelled}; query.State != "" && !slices.Contains(states, query.State) {
		return nil, fmt.Errorf("%w: the state %q is not one of %v", ErrInvalid, query.State, states)
	}
	jobs := []schedule.Job{}
	page := journal.ItemQuery{Agent: s.config.AgentID, Space: s.config.Kind.space, After: query.After, Limit: listPage}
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

// Cancel is heddle.Schedule.Cancel.
func (s *Scheduler) Cancel(ctx context.Context, id string) (schedule.Job, error) {
	var claim string
	r, err := s.update(ctx, id, func(r *record) error {
		switch r.State {
		case "":
			return errNoJob(id)
		case schedule.Cancelled:
			return errUnchanged
		case schedule.Succeeded, schedule.Failed:
			return fmt.Errorf("job %q %w: it %s", id, schedule.ErrFinished, r.State)
		}
		claim = r.Claim
		r.leave(schedule.Cancelled, time.Time{})
		return nil
	})
	if err != nil && !errors.Is(err, errUnchanged) {
		return schedule.Job{}, err
	}
	s.interrupt(claim)
	return r.Job, s.withdraw(ctx, r)
}

// withdraw takes back the firing that a cron job has queued in its session, if there is one.
func (s *Scheduler) withdraw(ctx context.Context, r record) error {
	if s.config.Withdraw == nil || r.Cron == "" || r.SessionID == "" {
		return nil
	}
	return s.config.Withdraw(ctx, r.SessionID, r.key())
}

// Delete is heddle.Schedule.Delete.
func (s *Scheduler) Delete(ctx context.Context, id string) error {
	for {
		item, err := s.item(ctx, id)
		if err != nil {
			return err
		}
		if item.Version == 0 {
			return errNoJob(id)
		}
		r, _ := decode(item) // a job that cannot be read can still be deleted
		if err := s.withdraw(ctx, r); err != nil {
			return err
		}
		item.Value, item.Owner = nil, ""
		if _, err := s.config.Store.PutItem(ctx, item); !errors.Is(err, journal.ErrStale) {
			if err == nil {
				s.interrupt(r.Claim)
			}
			return err
		}
	}
}

// Due is heddle.Schedule.Due.
func (s *Scheduler) Due(ctx context.Context) ([]string, error) {
	items, err := s.dueBy(ctx, now(), s.config.Kind.dueLimit)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.Key
	}
	return ids, nil
}
