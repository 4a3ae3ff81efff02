package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/appversion"
	"github.com/heddle/heddle/internal/backoff"
	"github.com/heddle/heddle/schedule"
)

// shortestPause is the first pause of a firing that is put off, before jitter.
const shortestPause = time.Second

// Later is an error of [Config.Run] that has the firing tried again, with the same key.
type Later struct {
	Err error
	// After is the pause. If it is zero, the pause grows with each failure.
	After time.Duration
	// Longest is how far the pause grows. Zero is 30 seconds.
	Longest time.Duration
	// Limit is how long after its first failure the firing fails with Err. Zero is never.
	Limit time.Duration
}

func (l *Later) Error() string { return l.Err.Error() }

func (l *Later) Unwrap() error { return l.Err }

// putOff makes the firing pending again, unless it has been failing for as long as it may.
func (r *record) putOff(later *Later) bool {
	since := cmp.Or(r.FailingSince, now())
	pause := cmp.Or(max(later.After, 0), backoff.Between(since, shortestPause, later.Longest))
	if later.Limit > 0 {
		pause = min(pause, time.Until(since.Add(later.Limit)))
	}
	if pause <= 0 {
		return false
	}
	r.leave(schedule.Pending, r.NextAt)
	r.FailingSince, r.RetryAt, r.LastError = since, now().Add(pause).Truncate(time.Microsecond), later.Error()
	return true
}

// leavesToOthers reports whether a firing that is due should wait for a process that is newer,
// or that has its action. The wait counts from this one's start too, since they may be starting as well.
func (s *Scheduler) leavesToOthers(r record) bool {
	if s.config.HandOffWait == nil {
		return false
	}
	since := slices.MaxFunc([]time.Time{r.due(), s.started}, time.Time.Compare)
	return time.Since(since) < s.config.HandOffWait() &&
		(appversion.Newer(r.AppVersion, s.config.AppVersion) || !s.config.CanRun(r.Spec))
}
