package heddle

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// Retention archives and deletes sessions by their age, which is the time since their
// last event. A zero field means never. The agent applies it in the background: when it
// starts, and then every hour, or ten times within the shorter age if that is more often.
//
// A session is left alone while it or a child is younger, has an unfinished run or
// background call or, unless it is archived, has a job or a notice that is still to come.
type Retention struct {
	ArchiveAfter time.Duration
	// DeleteAfter holds for archived sessions and others alike.
	DeleteAfter time.Duration
}

func (r Retention) check() error {
	switch {
	case min(r.ArchiveAfter, r.DeleteAfter) < 0:
		return errors.New("an age of retention is negative")
	case r.DeleteAfter > 0 && r.DeleteAfter < r.ArchiveAfter:
		return errors.New("retention would delete a session before it archives it")
	}
	return nil
}

// retain replaces the background work that applies retention. The caller is New, or holds a.reloading.
func (a *Agent) retain(r Retention) {
	if a.stopRetention != nil {
		a.stopRetention()
	}
	if r == (Retention{}) {
		return
	}
	current, replace := context.WithCancel(context.Background())
	a.stopRetention = replace
	interval := min(max(cmp.Or(r.ArchiveAfter, r.DeleteAfter)/10, time.Second), time.Hour)
	a.engine.Lifetime.Go(func(ctx context.Context) {
		defer context.AfterFunc(ctx, replace)()
		for current.Err() == nil {
			archived, deleted, err := a.expire(current, r)
			if archived+deleted > 0 {
				a.Logger().Info("retention was applied", "archived", archived, "deleted", deleted)
			}
			if err != nil && current.Err() == nil {
				a.Logger().Warn("retention could not be applied in full", "error", err)
			}
			select {
			case <-time.After(interval):
			case <-current.Done():
			}
		}
	})
}

// expire applies retention once. A session is archived before it is deleted, so it takes
// no input between the last look at its age and its deletion, and ReleaseSession runs.
func (a *Agent) expire(ctx context.Context, r Retention) (archived, deleted int, problems error) {
	now, stored := time.Now().Truncate(time.Microsecond), a.forErasure()
	since := now.Add(-cmp.Or(r.ArchiveAfter, r.DeleteAfter))
	ids, problems := stored.Expired(ctx, false, since)
	for _, id := range ids {
		expired, err := stored.IsExpired(ctx, id, since) // the list may be minutes old
		if expired {
			err = a.Sessions().Archive(ctx, id.Session)
		}
		if expired && err == nil {
			archived++
		} else if !isLeftAlone(err) {
			problems = cmp.Or(problems, err)
		}
	}
	if r.DeleteAfter == 0 {
		return archived, 0, problems
	}
	ids, err := stored.Expired(ctx, true, now.Add(-r.DeleteAfter))
	problems = cmp.Or(problems, err)
	for _, err := range deleteArchived(ctx, a.store, ids) {
		if err == nil {
			deleted++
		} else if !isLeftAlone(err) {
			problems = cmp.Or(problems, err)
		}
	}
	return archived, deleted, problems
}
