package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/schedule"
)

// record is a job as it is stored. Its State is empty if there is no such job.
type record struct {
	schedule.Job
	// Nonce tells this job's keys from those of any other, even one of the same id.
	Nonce string `json:"nonce"`
	// Claim names the attempt that is running, and Lease is when that counts as dead.
	Claim string    `json:"claim,omitzero"`
	Lease time.Time `json:"lease,omitzero"`
	// FailingSince is when the firing was first put off, and RetryAt when it is next tried.
	FailingSince time.Time `json:"failing_since,omitzero"`
	RetryAt      time.Time `json:"retry_at,omitzero"`
	// AppVersion is that of the process that added the job, or of an older one that had to take it over.
	AppVersion string `json:"app_version,omitzero"`
}

func (r record) finished() bool { return r.State != schedule.Pending && r.State != schedule.Running }

// key is the same for every attempt of one firing.
func (r record) key() string { return fmt.Sprintf("job-%s-%d", r.Nonce, r.Firings+1) }

// KeyPrefix returns the start of a firing's key, which all firings of its job share, and no others.
func KeyPrefix(key string) string { return strings.TrimRight(key, "0123456789") }

// due is when the job can next be claimed, or zero for never.
func (r record) due() time.Time {
	if r.State == schedule.Running {
		return r.Lease
	}
	return cmp.Or(r.RetryAt, r.NextAt)
}

// leave moves the job to a state in which nobody holds a claim.
func (r *record) leave(state schedule.State, next time.Time) {
	r.State, r.NextAt, r.Claim, r.Lease, r.RetryAt = state, next, "", time.Time{}, time.Time{}
}

func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

func decode(item journal.Item) (r record, err error) {
	if item.Version == 0 {
		return r, nil
	}
	if err := json.Unmarshal(item.Value, &r); err != nil {
		return r, fmt.Errorf("job %q cannot be read: %w", item.Key, err)
	}
	return r, nil
}

// item returns an item of version 0 for a job that is not there.
func (s *Scheduler) item(ctx context.Context, id string) (journal.Item, error) {
	absent := journal.Item{Agent: s.config.AgentID, Space: s.config.Kind.space, Key: id}
	if !validID(id) {
		return absent, nil
	}
	items, err := s.config.Store.Items(ctx, journal.ItemQuery{Agent: s.config.AgentID, Space: s.config.Kind.space, Key: id})
	if err != nil || len(items) == 0 {
		return absent, err
	}
	return items[0], nil
}

// dueBy returns up to limit jobs that are due by then, or all if limit is 0.
func (s *Scheduler) dueBy(ctx context.Context, t time.Time, limit int) ([]journal.Item, error) {
	if s.config.Paused != nil && s.config.Paused() {
		return nil, nil
	}
	return s.config.Store.Items(ctx, journal.ItemQuery{Agent: s.config.AgentID, Space: s.config.Kind.space, DueBy: t, Limit: limit})
}

// errUnchanged, from a change, makes update store nothing.
var errUnchanged = errors.New("nothing to change")

// update stores what change makes of a job, again if another writer comes
// between. With an error from change it returns the job as change saw it.
func (s *Scheduler) update(ctx context.Context, id string, change func(*record) error) (record, error) {
	for {
		item, err := s.item(ctx, id)
		if err != nil {
			return record{}, err
		}
		r, err := decode(item)
		if err == nil {
			err = change(&r)
		}
		if err != nil {
			return r, err
		}
		r.UpdatedAt = now()
		if item.Value, err = json.Marshal(r); err != nil {
			return r, err
		}
		item.Owner, item.Due = r.SessionID, r.due()
		if r.finished() && s.config.Kind.forgets {
			item.Value, item.Owner = nil, ""
		}
		if _, err := s.config.Store.PutItem(ctx, item); !errors.Is(err, journal.ErrStale) {
			return r, err
		}
	}
}
